"""Seeded cluttered scenes with known objects, for the demo and for tests."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from phm_dask.data.dataset import Objects
from phm_dask.demo.sprites import KINDS, sprite
from phm_dask.geometry.boxes import BOX_COLUMNS, as_boxes, corners
from phm_dask.geometry.overlap import intersections
from phm_dask.seeds import generator

_TABLE_COLOURS = ((58, 78, 104), (74, 92, 110), (52, 84, 96), (92, 84, 106))
_CLUTTER_COLOURS = (
    (214, 205, 186),
    (150, 168, 184),
    (32, 40, 54),
    (176, 110, 96),
    (112, 150, 138),
    (190, 168, 116),
)


@dataclass(frozen=True)
class Scenery:
    """What the scenes of one set have in common."""

    kinds: Sequence[str] = KINDS  # dealt in turn; with none, the scenes are background
    objects: int = 3  # in each scene, as far as they fit without touching
    angles: tuple[float, float] = (0, 360)  # (0, 0) is upright
    sizes: tuple[float, float] = (64, 96)  # the longer side, in pixels
    shape: tuple[int, int] = (240, 320)  # height and width
    clutter: float = 1.0


def make_scene(scenery: Scenery, seed: int = 0, index: int = 0) -> tuple[np.ndarray, Objects]:
    """Return scene number ``index`` of a seed's set, as an RGB picture and its objects."""
    random = generator(seed, "scene", index)
    picture = _cluttered_table(scenery, random)
    boxes, labels = as_boxes([]), list[str]()
    for number in range(scenery.objects if scenery.kinds else 0):
        kind = scenery.kinds[(index * scenery.objects + number) % len(scenery.kinds)]
        box = _free_place(scenery, sprite(kind), boxes, random)
        if box is not None:
            _paste(picture, sprite(kind), box, brightness=random.uniform(0.85, 1.05))
            boxes, labels = np.vstack([boxes, box]), [*labels, kind]
    picture += 2 * random.standard_normal((*scenery.shape, 1), np.float32)
    return np.clip(picture, 0, 255).astype(np.uint8), Objects.of(boxes, labels)


def write_scenes(folder: str | Path, count: int, scenery: Scenery, seed: int = 0) -> str:
    """Write ``count`` scenes and their native table into a folder, and return the table's path."""
    table = Path(folder).absolute() / "labels.csv"
    table.parent.mkdir(parents=True, exist_ok=True)
    with table.open("w", newline="", encoding="utf-8") as file:
        rows = csv.DictWriter(file, ["image", "label", *BOX_COLUMNS])
        rows.writeheader()
        for index in range(count):
            picture, objects = make_scene(scenery, seed, index)
            name = f"scene-{index:03d}.png"
            Image.fromarray(picture).save(table.parent / name, compress_level=1)
            for label, box in zip(objects.labels, objects.boxes.round(3), strict=True):
                rows.writerow(
                    {"image": name, "label": label} | dict(zip(BOX_COLUMNS, box, strict=True))
                )
            if not len(objects):
                rows.writerow({"image": name})
    return str(table)


def _cluttered_table(scenery: Scenery, random: np.random.Generator) -> np.ndarray:
    """Scatter buttons, rings, sticks and scraps over an unevenly lit surface."""
    height, width = scenery.shape
    colour = _TABLE_COLOURS[random.integers(len(_TABLE_COLOURS))]
    table = np.full((height, width, 3), colour, np.uint8)
    for _ in range(round(scenery.clutter * height * width / 1800)):
        x, y, radius = (int(n) for n in random.integers([0, 0, 4], [width, height, 16]))
        colour, other = (_CLUTTER_COLOURS[i] for i in random.permutation(len(_CLUTTER_COLOURS))[:2])
        points = (random.normal(0, radius, (4, 2)) + np.array([x, y])).astype(np.int32)
        match random.integers(4):
            case 0:
                cv2.circle(table, (x, y), radius, colour, -1, cv2.LINE_AA)
                cv2.circle(table, (x, y), radius // 3, other, -1, cv2.LINE_AA)
            case 1:
                axes = (radius, radius * 2 // 3)
                cv2.ellipse(
                    table, (x, y), axes, random.uniform(0, 180), 0, 360, colour, 2, cv2.LINE_AA
                )
            case 2:
                cv2.polylines(table, [points[:3]], False, colour, 2, cv2.LINE_AA)
            case _:
                cv2.fillConvexPoly(table, cv2.convexHull(points), colour, cv2.LINE_AA)
    light = np.ones((height, width), np.float32)
    for cell, strength in ((120, 0.1), (6, 0.025)):
        noise = random.standard_normal((height // cell + 2, width // cell + 2), np.float32)
        light += strength * cv2.resize(noise, (width, height), interpolation=cv2.INTER_CUBIC)
    return table * light[..., None]


def _free_place(
    scenery: Scenery, rgba: np.ndarray, taken: np.ndarray, random: np.random.Generator
) -> np.ndarray | None:
    for _ in range(200):
        size = np.exp(random.uniform(*np.log(scenery.sizes)))
        box = as_boxes(
            [0, 0, size, size * len(rgba) / rgba.shape[1], random.uniform(*scenery.angles)]
        )
        margin = corners(box)[0].max(axis=0) + 3
        room = scenery.shape[::-1] - 2 * margin
        box[0, :2] = margin + room * random.random(2)
        if room.min() >= 0 and not intersections(box * [1, 1, 1.1, 1.1, 1], taken).any():
            return box[0]
    return None


def _paste(picture: np.ndarray, rgba: np.ndarray, box: np.ndarray, brightness: float) -> None:
    """Lay a sprite and its shadow on the picture, in place."""
    outline = corners(box[None])[0]
    left, top = np.maximum(outline.min(axis=0) - 10, 0).astype(int)
    right, bottom = (outline.max(axis=0) + 10).astype(int)
    window = picture[top:bottom, left:right]
    width, height = np.ceil(1.5 * box[2:4]).astype(int).tolist()
    small = cv2.resize(rgba, (width, height), interpolation=cv2.INTER_AREA).astype(np.float32)
    source = np.array([[0, 0], [width, 0], [width, height]], np.float32) - 0.5
    target = (outline[:3] - [left + 0.5, top + 0.5]).astype(np.float32)
    layer = cv2.warpAffine(small, cv2.getAffineTransform(source, target), window.shape[1::-1])
    cover = layer[..., 3:] / 255
    window *= 1 - 0.5 * np.roll(cv2.GaussianBlur(cover, (0, 0), 2), (2, 2), (0, 1))[..., None]
    window[:] = window * (1 - cover) + layer[..., :3] * brightness  # clear pixels are black
