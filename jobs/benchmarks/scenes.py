"""Time per megapixel on scenes that flood a detector with key points, pairs or votes."""

import time
from collections.abc import Iterator
from statistics import median
from typing import Any

import cv2
import numpy as np

from benchmarks.inputs import Inputs
from phm_dask import load_model
from phm_dask.demo.scenes import Scenery, make_scene
from phm_dask.files.images import read_grey
from phm_dask.geometry.boxes import axis_aligned

_SIDE = 1024


def time_scenes(inputs: Inputs, repeats: int) -> list[dict[str, Any]]:
    detector = load_model(inputs.model)

    def row(name: str, greys: list[np.ndarray]) -> dict[str, Any]:
        passes = []
        for _ in range(repeats + 1):  # the first one warms up
            start = time.perf_counter()
            found = sum(len(detector.predict(grey)) for grey in greys)
            passes.append(time.perf_counter() - start)
        speed = 1e9 * median(passes[1:]) / sum(grey.size for grey in greys)
        return {"scene": name, "detections": found, "ms a megapixel": speed}

    rows = [row("the test images", [read_grey(item.image) for item in inputs.dataset("test")])]
    rows += [row(name, [grey]) for name, grey in hard_scenes(inputs)]
    return [
        {**r, "× the test images": r["ms a megapixel"] / rows[0]["ms a megapixel"]} for r in rows
    ]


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
