"""Extractors by name: the built-in ones, and those that users register or install.

Settings and stored models hold only the name, so a model file can never choose code to import.
"""

from collections.abc import Callable, Mapping
from functools import cache
lazy from importlib.metadata import entry_points

import numpy as np

from phm_dask.errors import PhmError
from phm_dask.features import library_extractors
from phm_dask.features.dog import dog_sift
from phm_dask.features.harris_hessian import harris_hessian
from phm_dask.features.keypoints import Keypoints
from phm_dask.settings.features import FeatureSettings

# Takes a grey image of any size. Returns the points whose strength reaches ``settings.contrast``.
Extractor = Callable[[np.ndarray, FeatureSettings], Keypoints]

ENTRY_POINT_GROUP = "phm_dask.extractors"
BUILT_IN: Mapping[str, Extractor] = {
    "dog": dog_sift,
    "sift": library_extractors.sift,
    "orb": library_extractors.orb,
    "brisk": library_extractors.brisk,
    "harris-laplace": library_extractors.harris_laplace,
    "harris-hessian": harris_hessian,
    "surf": library_extractors.surf,
}
_registered: dict[str, Extractor] = {}


def get_extractor(name: str) -> Extractor:
    """Return the extractor that ``features.extractor`` names."""
    return BUILT_IN.get(name) or _registered.get(name) or _installed(name)


def register_extractor(name: str, extractor: Extractor) -> None:
    """Make an extractor known to this process, and to the workers of jobs that it starts later.

    Parameters
    ----------
    name : str
        What ``features.extractor`` will call it. The built-in names are taken.
    extractor : callable
        A thread-safe function of a (height, width) uint8 image and the feature settings, which
        returns `Keypoints`.
    """
    if not isinstance(name, str) or not callable(extractor):
        given = f"{type(name).__name__} and {type(extractor).__name__}"
        raise PhmError(f"register_extractor takes a name and a function, not {given}")
    if name in BUILT_IN:
        raise PhmError(f"{name!r} is a built-in extractor; choose another name")
    _registered[name] = extractor


def registered_extractors() -> dict[str, Extractor]:
    """Return what `register_extractor` was given, to pass on to workers."""
    return dict(_registered)


@cache
def _installed(name: str) -> Extractor:
    installed = entry_points(group=ENTRY_POINT_GROUP)
    if name not in installed.names:
        known = ", ".join([*BUILT_IN, *_registered, *sorted(installed.names)])
        raise PhmError(
            f"features.extractor: {name!r} is not one of {known}; "
            "an extractor of your own must be installed or registered first"
        )
    return installed[name].load()
