"""What the columns of a table mean, under the names that tools give them or without a header.

Names are in lower case, without spaces or punctuation.
"""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from phm_dask.files.formats.marks import LABEL_KEYS, SCORE_KEYS
from phm_dask.files.images import is_image
from phm_dask.geometry.boxes import BOX_COLUMNS

LABEL_COLUMNS = ("image", "label", *BOX_COLUMNS)

Geometry = Literal["outline", "centre", "corners", "top left", "x y"]

# Each role's names, likeliest first.
_ROLES = {
    "image": "image filename imagepath imagename imagefile imagefilename file filepath path img "
    "imgpath imgname fname imageid imgid imageurl url name id",
    "label": " ".join(LABEL_KEYS),
    "score": " ".join(SCORE_KEYS),
    "degrees": "angle angledeg angledegrees rotationdeg rotationdegrees thetadeg",
    "radians": "anglerad angleradians rotationrad rotationradians thetarad",
    "rotation": "rotation theta rot",  # in either unit
    "image width": "imagewidth imgwidth imagew imgw width",
    "image height": "imageheight imgheight imageh imgh height",
    "difficult": "difficult isgroupof iscrowd",
    "truncated": "truncated istruncated",
    "pose": "pose",
    "part": "split subset set",
}
_CENTRES = (
    "cx cy",
    "xc yc",
    "xcenter ycenter",
    "xcentre ycentre",
    "centerx centery",
    "centrex centrey",
)
_TOP_LEFTS = ("xmin ymin", "minx miny", "left top", "x0 y0", "x1 y1", "xtl ytl")
_BOTTOM_RIGHTS = ("xmax ymax", "maxx maxy", "right bottom", "x1 y1", "x2 y2", "xbr ybr")
_SIDES = ("w h", "bboxwidth bboxheight", "boxwidth boxheight", "width height")
_GEOMETRIES: list[tuple[Geometry, str]] = [
    ("outline", "x1 y1 x2 y2 x3 y3 x4 y4"),
    ("outline", "x0 y0 x1 y1 x2 y2 x3 y3"),
    ("centre", "cx cy width height"),
    *(("corners", f"{a} {b}") for a, b in zip(_TOP_LEFTS, _BOTTOM_RIGHTS, strict=True)),
    *(("centre", f"{c} {s}") for c in _CENTRES for s in _SIDES),
    *(("top left", f"{c} {s}") for c in (*_TOP_LEFTS, "bboxx bboxy") for s in _SIDES),
    *(("x y", f"x y {s}") for s in _SIDES),
]
_COORDINATES = {name for _, names in _GEOMETRIES for name in names.split()}
KNOWN_NAMES = frozenset(_COORDINATES.union(*(names.split() for names in _ROLES.values())))

# By their cells: an Image's name, a Number, or other Text.
_WITHOUT_HEADER = {
    "INNNN[TN]": "filename xmin ymin xmax ymax class",  # RetinaNet
    "INNNNTNN": "filename xmin ymin xmax ymax class imagewidth imageheight",  # SKU-110K
    "ITNNNN": "filename class xmin ymin xmax ymax",
    "INN[TN]NNNN": "filename width height class xmin ymin xmax ymax",  # TensorFlow's tutorials
    "[TN]NNNNINN": "class left top w h filename imagewidth imageheight",  # makesense.ai
    "I[TN]": "filename class",
}


@dataclass(frozen=True)
class Layout:
    """The column that serves each role, and those that hold the box."""

    roles: dict[str, str]
    geometry: Geometry | None
    coordinates: list[str]
    others: list[str]

    @classmethod
    def of(cls, columns: Sequence[str]) -> Layout:
        geometry, coordinates = _geometry_among(columns)
        others = [name for name in dict.fromkeys(columns) if name and name not in coordinates]
        roles = {}
        for role, names in _ROLES.items():
            if name := next((name for name in names.split() if name in others), None):
                roles[role] = name
                others.remove(name)
        return cls(roles, geometry, coordinates, others)

    @property
    def is_open_images(self) -> bool:
        """Its Confidence says whether people confirmed a label, and is no detector's score."""
        names = [self.roles.get(role) for role in ("image", "label", "score")]
        return names == ["imageid", "labelname", "confidence"]

    @property
    def has_scores(self) -> bool:
        return "score" in self.roles and not self.is_open_images

    @property
    def angle_unit(self) -> str | None:
        return next((r for r in ("degrees", "radians", "rotation") if r in self.roles), None)

    @property
    def is_native(self) -> bool:
        names = {*self.roles.values(), *self.coordinates}
        return names >= set(LABEL_COLUMNS)

    @property
    def lacks(self) -> list[str]:
        """The columns that a table of boxes needs besides, so that nothing is passed over."""
        lacking = [] if "image" in self.roles else ["image"]
        if "label" not in self.roles and self.others:
            lacking.append("label")
        if self.geometry is None:
            present = {*self.others, *self.roles.values()}
            wanted = (names.split() for _, names in _GEOMETRIES)
            lacking = min(
                ([name for name in names if name not in present] for names in wanted), key=len
            )
        elif self.geometry != "outline" and self.angle_unit is None:
            lacking += ["angle" for name in self.others if _may_be_angle(name)]
        return lacking


def _geometry_among(columns: Sequence[str]) -> tuple[Geometry | None, list[str]]:
    for geometry, names in _GEOMETRIES:
        for prefix in ("", "bbox", "box"):
            if set(wanted := [prefix + name for name in names.split()]) <= set(columns):
                return geometry, wanted
    return None, []


def has_coordinates(columns: Sequence[str]) -> bool:
    return len({*_COORDINATES, "angle"}.intersection(columns) - {"width", "height", "w", "h"}) >= 2


def _may_be_angle(name: str) -> bool:
    misspelt = difflib.get_close_matches(name, ["angle"], cutoff=0.75)
    return bool(misspelt or re.search("^angle|rotation|theta|heading|^yaw|^orientation$", name))


def implied_header(cells: Sequence[str]) -> list[str] | None:
    """Return the columns of a table without a header, from a row that has every cell."""
    kinds = "".join(
        "I" if is_image(cell) else "N" if re.fullmatch(r"[-+]?[\d.,]+(e[-+]?\d+)?", cell) else "T"
        for cell in cells
    )
    return next((v.split() for k, v in _WITHOUT_HEADER.items() if re.fullmatch(k, kinds)), None)
