"""Generated data sets. Each function writes images, train.csv and test.csv into a folder."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import cv2
import numpy as np

from benchmarks.boards import draw_board
from phm_dask.data.dataset import Dataset, LabelledImage, Objects
from phm_dask.demo.scenes import Scenery, make_scene
from phm_dask.demo.sprites import sprite
from phm_dask.files.formats import write_annotations
from phm_dask.files.images import read_rgb, write_picture
from phm_dask.geometry.boxes import Boxes, as_boxes, corners
from phm_dask.geometry.overlap import intersections
from phm_dask.seeds import generator

Labelled = tuple[np.ndarray, Objects]
_HUES = {"red": 110, "green": 230, "blue": 350}  # degrees from Cb towards Cr
_CHROMA = 36  # in grey levels; more would clip, and so change the luma
_BOARD = (210, 140)  # pixels, in the training photo
_LOOK_ALIKES = 12
_TILTS = (5, 40)  # degrees between the board's normal and the line of sight
_DISTANCE = 2.5  # of the camera, in board lengths
_MOST_BLUR = 1.6  # σ in pixels
_COVERS = (0.1, 0.35)  # shares of a covered board
_MOST_SHIFT = 16  # pixels


def write_hues(folder: str | Path, seed: int = 0) -> tuple[str, str]:
    """Write three classes of one shape, luma and saturation. Return the paths of both tables."""

    def scene(part: str, index: int) -> Labelled:
        rng = generator(seed, "hues", part, index)
        picture, labels = _clutter((360, 480), rng), rng.choice(list(_HUES), 4)
        keys = [_tinted(sprite("key"), _HUES[label]) for label in labels]
        sides = rng.uniform(60, 100, (len(keys), 1)) * [1, len(keys[0]) / keys[0].shape[1]]
        boxes = _scattered(sides, picture.shape, rng)
        for key, outline in zip(keys, corners(boxes), strict=True):
            _lay(picture, key, outline, rng.uniform(0.85, 1.1))
        return _photographed(picture, 0.5, rng), Objects.of(boxes, labels)

    return (
        write_set(folder, "train", (scene("train", index) for index in range(15))),
        write_set(folder, "test", (scene("test", index) for index in range(30))),
    )


def write_boards(folder: str | Path, seed: int = 0) -> tuple[str, str]:
    """Write one photo of a circuit board, and test scenes. Return the paths of both tables.

    Each test scene has up to two such boards and two look-alikes, at any rotation and at 0.5 to
    1.5 times the size, under perspective and blur. Half have glare, and half are partly covered.
    """
    boards = [draw_board(seed * (_LOOK_ALIKES + 1) + k) for k in range(_LOOK_ALIKES + 1)]
    rng, box = generator(seed, "board photo"), as_boxes([320, 240, *_BOARD, 0])
    photo = _clutter((480, 640), rng)
    _lay(photo, boards[0], corners(box)[0], 1.0)

    def scene(index: int) -> Labelled:
        rng, wanted = generator(seed, "boards", index), (1, 2, 1, 2, 0)[index % 5]
        picture = _clutter((720, 960), rng)
        layouts = [0] * wanted + rng.integers(1, len(boards), 2).tolist()
        places = _scattered(rng.uniform(0.5, 1.5, (len(layouts), 1)) * _BOARD, picture.shape, rng)
        outlines = np.array([_in_perspective(place, rng) for place in places])
        for layout, outline in zip(layouts, outlines, strict=True):
            _lay(picture, _spoiled(boards[layout], rng), outline, rng.uniform(0.65, 1.2))
        truth = Objects.of(fitted_boxes(outlines[:wanted]), "board")
        return _photographed(picture, rng.uniform(0.3, _MOST_BLUR), rng), truth

    return (
        write_set(folder, "train", [(_photographed(photo, 0.5, rng), Objects.of(box, "board"))]),
        write_set(folder, "test", map(scene, range(40))),
    )


def write_shifted_copies(folder: str | Path, dataset: Dataset, copies: int = 10) -> str:
    """Write each image many times, as a shaking camera would film it. Return the table's path."""
    rng = generator(0, "shifted copies")

    def frame(item: LabelledImage) -> Labelled:
        rgb, shift = read_rgb(item.image), rng.integers(-_MOST_SHIFT, _MOST_SHIFT + 1, 2)
        matrix, boxes = np.column_stack([np.eye(2), shift]), item.objects.boxes.copy()
        boxes[:, :2] += shift
        moved = cv2.warpAffine(rgb, matrix, rgb.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)
        return moved, Objects.of(boxes, item.objects.labels)

    return write_set(folder, "train", (frame(item) for _ in range(copies) for item in dataset))


def write_set(folder: str | Path, name: str, scenes: Iterable[Labelled]) -> str:
    """Write JPEG images and their table, and return the table's path."""
    images, table = [], Path(folder, f"{name}.csv").absolute()
    for index, (rgb, objects) in enumerate(scenes):
        write_picture(path := table.with_suffix("") / f"{index:03d}.jpg", rgb)
        images.append(LabelledImage(str(path), objects))
    write_annotations(table, Dataset(tuple(images)), overwrite=True)
    return str(table)


def fitted_boxes(outlines: np.ndarray) -> Boxes:
    """Return oriented boxes with the centre, area and heading of (n, 4, 2) quadrilaterals."""
    a, b, c, d = (outlines @ [1, 1j]).T
    centre, along, down = (a + b + c + d) / 4, (b - a + c - d) / 2, (d - a + c - b) / 2
    width, height = np.abs(along), np.abs((down * along.conj()).imag / along)
    angle = np.degrees(np.angle(along))
    return as_boxes(np.column_stack([centre.real, centre.imag, width, height, angle]))


def _clutter(shape: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    scenery = Scenery(kinds=(), shape=shape)
    return make_scene(scenery, int(rng.integers(2**31)))[0].astype(np.float32)


def _tinted(rgba: np.ndarray, hue: float) -> np.ndarray:
    luma = 70 + 0.45 * cv2.cvtColor(rgba, cv2.COLOR_RGBA2GRAY)
    cr, cb = (np.full_like(luma, 128 + _CHROMA * f(np.radians(hue))) for f in (np.sin, np.cos))
    rgb = cv2.cvtColor(np.dstack([luma, cr, cb]).astype(np.uint8), cv2.COLOR_YCrCb2RGB)
    return np.dstack([rgb, rgba[..., 3]])


def _scattered(sides: np.ndarray, shape: Sequence[int], rng: np.random.Generator) -> Boxes:
    """Return boxes of these sides, at any rotation, that lie apart and inside an image."""
    margins = np.hypot(*sides.T)[:, None] / 2
    while True:
        places = rng.uniform(margins, np.array(shape[1::-1]) - margins)
        boxes = as_boxes(np.column_stack([places, sides, rng.uniform(0, 360, len(sides))]))
        if not np.triu(intersections(boxes, boxes), 1).any():
            return boxes


def _in_perspective(box: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a box's corners after it is tilted about a random line through its centre."""
    axis, tilt = rng.uniform(0, 2 * np.pi), np.radians(rng.uniform(*_TILTS))
    rotation = cv2.Rodrigues(tilt * np.array([np.cos(axis), np.sin(axis), 0]))[0]
    points = (corners(box[None])[0] - box[:2]) @ rotation[:, :2].T
    return box[:2] + points[:, :2] / (1 + points[:, 2:] / (_DISTANCE * box[2]))


def _spoiled(rgba: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Perhaps add a highlight, and perhaps cover one side with a plain sheet."""
    spoiled, (height, width) = rgba.astype(np.float32), rgba.shape[:2]
    places = np.arange(width) + 1j * np.arange(height)[:, None]
    if rng.random() < 0.5:
        centre, radius = complex(*rng.uniform(0, (width, height))), rng.uniform(0.15, 0.35) * width
        glare = rng.uniform(0.5, 0.95) * np.exp(-(np.abs(places - centre) ** 2) / radius**2)
        spoiled += (255 - spoiled) * glare[..., None]
    if rng.random() < 0.5:
        depth = (places * np.exp(1j * rng.uniform(0, 2 * np.pi))).real
        covered = depth < np.quantile(depth[::8, ::8], rng.uniform(*_COVERS))
        spoiled[covered, :3] = rng.uniform(60, 220) + rng.uniform(-30, 30, 3)
    return spoiled


def _lay(picture: np.ndarray, rgba: np.ndarray, outline: np.ndarray, brightness: float) -> None:
    """Warp a picture onto a quadrilateral, in place."""
    zoom = 1.2 * np.linalg.norm(outline[1] - outline[0]) / rgba.shape[1]  # against aliasing
    layer = rgba.astype(np.float32)
    layer[..., :3] *= brightness * layer[..., 3:] / 255
    layer = cv2.resize(layer, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    source = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * layer.shape[1::-1]
    matrix = cv2.getPerspectiveTransform(np.float32(source - 0.5), np.float32(outline - 0.5))
    layer = cv2.warpPerspective(layer, matrix, picture.shape[1::-1])
    picture[:] = picture * (1 - layer[..., 3:] / 255) + layer[..., :3]


def _photographed(picture: np.ndarray, blur: float, rng: np.random.Generator) -> np.ndarray:
    noise = 2 * rng.standard_normal(picture.shape, np.float32)
    return (cv2.GaussianBlur(picture, (0, 0), blur) + noise).clip(0, 255).astype(np.uint8)
