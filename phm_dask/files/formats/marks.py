"""What every reader produces, and the ways in which tools describe a box."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from phm_dask.data.dataset import Dataset, LabelledImage, Objects
from phm_dask.files.formats.documents import number
from phm_dask.files.missing import require_readable

Box = tuple[float, float, float, float, float]
Shape = tuple[int, int]  # an image's height and width

MAX_LABEL_LENGTH = 256
FLAGS = ("difficult", "truncated")
UNNAMED = "object"  # the class where a file names none

# What tools call a class and a score, likeliest first, without case or punctuation.
LABEL_KEYS = (
    *("label", "labelname", "classname", "categoryname", "class", "category", "name", "labels"),
    *("classlabel", "species", "type", "object", "tag", "classid", "categoryid", "typeid", "cls"),
)
SCORE_KEYS = ("score", "confidence", "conf", "confidencescore", "probability", "prob")


class Mark(NamedTuple):
    """One labelled or detected object."""

    box: Box
    label: str
    difficult: bool = False
    truncated: bool = False
    pose: str = ""
    score: float | None = None


class Entry(NamedTuple):
    """What a file says of one image."""

    image: str
    marks: list[Mark]
    shape: Shape | None = None  # that the labelling tool saw
    others: int = 0  # how many shapes without an area were passed over
    needs_image: str = ""  # the file whose boxes cannot be read without the unreadable image
    part: str = ""  # of the data set, where the file names it
    doubt: str = ""  # why the marks are right only if they are detections


@dataclass(frozen=True, eq=False)
class DescribedImage(LabelledImage):
    """Remembers the size that its file stated, so that labels convert without their images."""

    shape: Shape | None
    needs_image: bool = False  # its objects are unknown, so it must not pass for background


def require_all_labels(dataset: Dataset) -> None:
    """Raise the error of the images without which some labels could not be read."""
    require_readable(
        str(item.image) for item in dataset if isinstance(item, DescribedImage) and item.needs_image
    )


def are_detections(entries: Iterable[Entry]) -> bool:
    """Some tools give labels the score 1, and corrected detections have scores only in part."""
    scores = {mark.score for entry in entries for mark in entry.marks}
    return None not in scores and bool(scores - {1})


def as_objects(marks: Sequence[Mark]) -> Objects:
    return Objects.of(*zip(*(mark[:5] for mark in marks), strict=True))


def same_marks(a: Sequence[Mark], b: Sequence[Mark]) -> bool:
    """Compare two accounts of an image, up to order and to formats' ways of counting pixels."""
    boxes, labels = np.array([mark.box for mark in b]), np.array([mark.label for mark in b])
    return len(a) == len(b) and all(
        ((labels == mark.label) & (np.abs(boxes - mark.box).max(axis=1) <= 1.5)).any() for mark in a
    )


def label_of(value: object) -> str:
    """Return a class name without stray spaces, and with its accents in one form."""
    label = "" if value is None else " ".join(unicodedata.normalize("NFC", str(value)).split())
    if not label:
        raise ValueError("the object has no label")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in label):
        raise ValueError(f"the label {label[:40]!r} holds a control character")
    if len(label) > MAX_LABEL_LENGTH:
        raise ValueError(f"the label is longer than the limit of {MAX_LABEL_LENGTH} characters")
    return label


def plain_key(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def label_among(attributes: Mapping[str, object]) -> str:
    """Return the class from attributes that the user named, such as {"species": "seal"}."""
    named = {plain_key(key): value for key, value in attributes.items()}
    texts = [key for key, value in named.items() if isinstance(value, str | dict) and value]
    keys = [key for key in LABEL_KEYS if key in named][:1] or texts
    if len(keys) > 1:
        raise ValueError(f"any of {', '.join(keys)} may be the class; name that one 'label'")
    value = named[keys[0]] if keys else UNNAMED
    if isinstance(value, dict):  # of check boxes
        value = " ".join(key for key, is_ticked in value.items() if is_ticked)
    return label_of(value)


def score_among(attributes: Mapping[str, object]) -> float | None:
    values = (attributes.get(key) for key in SCORE_KEYS)
    return next((number(value, "score") for value in values if value not in (None, "")), None)


def stated_shape(height: object, width: object) -> Shape | None:
    """Tools leave the size out, or write 0."""
    sides = [re.fullmatch(r"0*([1-9]\d{0,8})(\.0*)?", str(s).strip()) for s in (height, width)]
    return (int(sides[0][1]), int(sides[1][1])) if sides[0] and sides[1] else None


def from_centre(cx: float, cy: float, width: float, height: float, angle: float = 0.0) -> Box:
    """Sides of 0 pass, for training to name and skip."""
    if width < 0 or height < 0:
        raise ValueError(f"the box has a negative side ({width:g} × {height:g})")
    return cx, cy, width, height, angle


def from_top_left(x: float, y: float, width: float, height: float, angle: float = 0.0) -> Box:
    """Take the top-left corner and the sides, and then a rotation about the centre."""
    return from_centre(x + width / 2, y + height / 2, width, height, angle)


def with_next_heading(box: Box, quarters: int) -> Box:
    """Return the same rectangle, with its heading so many right angles further clockwise."""
    cx, cy, width, height, angle = box
    width, height = (height, width) if quarters % 2 else (width, height)
    return cx, cy, width, height, (angle + 90 * quarters) % 360


def from_corners(x0: float, y0: float, x1: float, y1: float, angle: float = 0.0) -> Box:
    """Take two opposite corners in any order, and then a rotation about the centre."""
    return (x0 + x1) / 2, (y0 + y1) / 2, abs(x1 - x0), abs(y1 - y0), angle


def from_pixels(x0: float, y0: float, x1: float, y1: float, origin: float = 1.0) -> Box:
    """Take the first and last pixel inside the box, counted from ``origin``."""
    cx, cy, width, height, _ = from_corners(x0, y0, x1, y1)
    return cx + 0.5 - origin, cy + 0.5 - origin, width + 1, height + 1, 0.0


def from_outline(coordinates: Sequence[float] | np.ndarray) -> Box:
    """Return the smallest box around the points x, y, x, y, ….

    Four points are corners, and head from the first to the second, also where a fifth closes the
    ring. Other outlines have no heading, so they get the one that is nearest to the x axis.
    """
    flat = np.asarray(coordinates, np.float64).ravel()
    if len(flat) < 6 or len(flat) % 2:
        raise ValueError(f"an outline needs three or more x, y pairs, not {len(flat)} numbers")
    points = flat[::2] + 1j * flat[1::2]
    points = points[:-1] if points[0] == points[-1] else points
    local = points - points[0]
    wanted = math.degrees(np.angle(local[1])) if len(points) == 4 else 0.0
    hull = cv2.convexHull(np.column_stack([local.real, local.imag]).astype(np.float32))
    tightest = cv2.minAreaRect(hull)[2]
    fits = [_enclose(points, a) for a in (wanted, wanted + (tightest - wanted + 45) % 90 - 45)]
    # OpenCV works in single precision; a true rectangle keeps its exact first side.
    return fits[0] if fits[0][2] * fits[0][3] <= fits[1][2] * fits[1][3] * (1 + 1e-6) else fits[1]


def _enclose(points: np.ndarray, angle: float) -> Box:
    heading = np.exp(1j * math.radians(angle))
    local = points / heading
    x, y, width, height, _ = from_corners(
        local.real.min(), local.imag.min(), local.real.max(), local.imag.max()
    )
    centre = complex(x, y) * heading
    return centre.real, centre.imag, width, height, angle
