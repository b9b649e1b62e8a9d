"""Checks of the public API's arguments, so that a wrong type is named where it was given."""

import os
from collections.abc import Collection, Sequence

import numpy as np
import PIL.Image

from phm_dask.data.image import NamedArray
from phm_dask.errors import PhmError
from phm_dask.files import paths
from phm_dask.graphs.tasks import check_min_score

_NUMBERS = (int, float, np.integer, np.floating)


def wrong_type(name: str, wanted: str, value: object) -> PhmError:
    return PhmError(f"{name} must be {wanted}, not {type(value).__name__}")


def checked_path(name: str, path: paths.PathLike) -> str:
    """Return the absolute path or URL."""
    if not isinstance(path, str | os.PathLike):
        raise wrong_type(name, "a path or a URL", path)
    return paths.absolute(path)


def checked_labels(labels: Sequence[str] | None) -> list[str] | None:
    """Return a list of class names, of which one may be given alone."""
    if labels is None:
        return None
    names = labels if isinstance(labels, Collection) and not isinstance(labels, str) else [labels]
    for name in names:
        if not isinstance(name, str):
            raise wrong_type("labels", "the names of the classes to use", name)
    return [str(name) for name in names]


def check_number(name: str, value: object, whole: bool = False) -> None:
    if not isinstance(value, (int, np.integer) if whole else _NUMBERS):
        raise wrong_type(name, "a whole number" if whole else "a number", value)


def check_image(image: object) -> None:
    """Refuse all but one image. NumPy would read a list of images as the bands of one."""
    known = isinstance(image, np.ndarray | str | os.PathLike | PIL.Image.Image | NamedArray)
    if not known and not hasattr(image, "__array__"):
        error = wrong_type("the image", "one path, URL, array or Pillow image", image)
        raise PhmError(f"{error}; `detect` and `classify` take several")


def checked_score(min_score: float) -> float:
    check_number("min_score", min_score)
    check_min_score(min_score)
    return float(min_score)
