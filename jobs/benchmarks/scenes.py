"""Time per megapixel on scenes that flood a detector with key points, pairs or votes."""

import time
from collections.abc import Iterator
from statistics import median

import cv2
import numpy as np

from benchmarks.inputs import Inputs
from benchmarks.measuring import Row
from phm_dask import load_model
from phm_dask.demo.scenes import Scenery, make_scene
from phm_dask.files.images import read_grey, read_rgb
from phm_dask.geometry.boxes import axis_aligned

_SIDE = 1024


def time_scenes(inputs: Inputs, repeats: int) -> Iterator[Row]:
    detector, usual = load_model(inputs.model("aircraft")), None
    tests = [read_rgb(item.image) for item in inputs.dataset("test")]
    for name, images in [("the test images", tests), *((n, [g]) for n, g in hard_scenes(inputs))]:
        passes = []
        for _ in range(repeats + 1):  # the first one warms up
            start = time.perf_counter()
            found = sum(len(detector.predict(image)) for image in images)
            passes.append(time.perf_counter() - start)
        speed = 1e9 * median(passes[1:]) / sum(len(image) * image.shape[1] for image in images)
        usual = usual or speed
        yield {
            "scene": name,
            "detections": found,
            "ms a megapixel": speed,
            "× the test images": speed / usual,
        }


def hard_scenes(inputs: Inputs) -> Iterator[tuple[str, np.ndarray]]:
    rng, (y, x) = np.random.default_rng(0), np.indices((_SIDE, _SIDE))
    yield "flat", np.full((_SIDE, _SIDE), 128, np.uint8)
    yield "clutter", read_grey(make_scene(Scenery(objects=30, shape=(_SIDE, _SIDE), clutter=4))[0])
    for side in (2, 4, 8, 24):
        yield f"checkerboard of {side} px", ((x // side + y // side) % 2 * 255).astype(np.uint8)
    for pitch in (10, 48):
        yield f"rows of tanks, {pitch} px apart", _tiled(_tank(pitch))
    yield "white noise", rng.integers(0, 256, (_SIDE, _SIDE), np.uint8)
    for grain in (1.5, 4):
        blurred = cv2.GaussianBlur(rng.standard_normal((_SIDE, _SIDE)), (0, 0), grain)
        gravel = (128 + 60 * blurred / blurred.std()).clip(0, 255).astype(np.uint8)
        yield f"gravel of {grain} px", gravel
    item = next(item for item in inputs.dataset("train") if len(item.objects))
    box = axis_aligned(item.objects.boxes)[0]
    own = cv2.getRectSubPix(read_grey(item.image), box[2:4].astype(int).tolist(), tuple(box[:2]))
    yield "a training object, edge to edge", _tiled(own)


def _tank(pitch: int) -> np.ndarray:
    cell = np.full((96, 96), 110, np.uint8)
    cv2.circle(cell, (54, 54), 34, 40, -1)
    cv2.circle(cell, (46, 46), 34, 220, -1)
    cv2.circle(cell, (46, 46), 6, 120, -1)
    return cv2.resize(cell, (pitch, pitch), interpolation=cv2.INTER_AREA)


def _tiled(cell: np.ndarray) -> np.ndarray:
    return np.tile(cell, [1 + _SIDE // side for side in cell.shape])[:_SIDE, :_SIDE].copy()
