"""Checks of the public API's arguments, so that a wrong type is named where it was given."""

import os
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import PIL.Image

from phm_dask.data.image import NamedArray
from phm_dask.data.thresholds import MinScore, Thresholds, require_classes
from phm_dask.errors import PhmError
from phm_dask.files import paths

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


def checked_score(min_score: MinScore, classes: Sequence[str] | None = None) -> Thresholds:
    """Return the thresholds, which may name only these classes if they are given."""
    if isinstance(min_score, Mapping):
        for label, score in min_score.items():
            check_number(f"min_score[{label!r}]", score)
        min_score = Thresholds(
            by_class={str(k): float(min_score[k]) for k in sorted(min_score, key=str)}
        )
    elif not isinstance(min_score, Thresholds):
        check_number("min_score", min_score)
        min_score = Thresholds(float(min_score))
    if classes is not None:
        require_classes(min_score.by_class, classes, "min_score")
    return min_score


def chosen_labels(labels: Sequence[str] | None, classes: Sequence[str]) -> tuple[str, ...] | None:
    """Return some of a model's classes in the model's order, or None for all of them."""
    names = checked_labels(labels)
    if names is None:
        return None
    if not names:
        raise PhmError(f"labels names no class; there are {', '.join(classes)}")
    require_classes(names, classes, "labels")
    return tuple(label for label in classes if label in names)


def checked_step(every: int) -> int:
    check_number("every", every, whole=True)
    if every < 1:
        raise PhmError(f"every is the step between frames, and must be at least 1, not {every}")
    return int(every)
