"""Randomly rotated, rescaled and distorted patches, and the votes that they should cast."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from phm_dask.columns import Columns
from phm_dask.compiled import kernel
from phm_dask.features.channels import CELL, CHANNELS, cell_channels
from phm_dask.features.colour import random_cameras
from phm_dask.geometry.boxes import centres, sizes
from phm_dask.pairhough.categories import ROUND, Category
from phm_dask.pairhough.proposals import dense
from phm_dask.pairhough.proposals.dense import ALONG, HARMONICS, HEADING, RIM, STRIDE
from phm_dask.pairhough.training.scenes.copy_paste import Cutout, with_pasted
from phm_dask.pairhough.training.scenes.distortion import distort
from phm_dask.pairhough.training.scenes.scene import Scene
from phm_dask.seeds import generator

VOTES = 10  # across a patch
TARGETS = HEADING + 2 * len(HARMONICS)
_CELLS = STRIDE * (VOTES - 1) + 2 * RIM + 1
_OWN_SIZES = (-0.65, 0.45)  # octaves from a level's size, of the objects that it must find
_NEAR_SIZES = (-1.2, 1.0)  # and of those that it may
_PASTED, _COLLAGES = 0.35, 2  # share of the patches that come from a scene's copy-paste collages
_CUT = 0.2  # share of the patches that end at a border
_FAR_COLOURS = 0.12  # share of the patches in grey, and as many under a strong cast
_OTHER_HUES = 0.1  # and with their bands swapped


@dataclass(frozen=True, eq=False)
class Patches(Columns):
    channels: np.ndarray  # (n, cells, cells, CHANNELS) int8
    targets: np.ndarray  # (n, VOTES, VOTES, TARGETS) float16; NaN where any output will do


@dataclass(frozen=True, eq=False)
class PatchSampler:
    categories: Sequence[Category]
    positives: np.ndarray  # patches around each example, by class
    density: float  # patches anywhere, for each pixel of a scene
    size_range: tuple[float, float]  # of the levels
    distorted: float  # share of the patches
    cutouts: Sequence[Cutout] = ()

    def draw(self, scene: Scene, seed: int) -> list[Patches]:
        rng = generator(seed, "patches", scene.index)
        positives = self.positives[scene.examples.classes].sum()
        parts = [self._draw(scene, positives, 1 - _PASTED, rng)]
        for _ in range(_COLLAGES):
            collage = with_pasted(scene, self.cutouts, rng)
            parts.append(self._draw(collage, positives, _PASTED / _COLLAGES, rng))
        return parts

    def _draw(
        self, scene: Scene, positives: float, share: float, rng: np.random.Generator
    ) -> Patches:
        """Draw a ``share`` of so many ``positives``, and of the background."""
        examples = scene.examples
        counts = self.positives[examples.classes]
        counts = share * positives * counts / max(counts.sum(), 1e-9) + rng.random(len(examples))
        around = np.repeat(examples.boxes, counts.astype(int), axis=0)
        level = sizes(around) / np.exp2(
            rng.triangular(_OWN_SIZES[0], 0.1, _OWN_SIZES[1], len(around))
        )
        places = centres(around) + level * (rng.uniform(-0.9, 0.9, (len(around), 2)) @ [1, 1j])
        # Fine levels cast most of the votes, so they get most of the background.
        count = int(
            share * self.density * scene.pixels.shape[0] * scene.pixels.shape[1] + rng.random()
        )
        least, most = self.size_range
        level = np.append(level, 1 / rng.uniform(1 / most, 1.15 / least, count))
        anywhere = rng.uniform(0, scene.image.shape[::-1], (count, 2)) @ [1, 1j]
        return self._patches(scene, np.append(places, anywhere), level, rng)

    def _patches(
        self, scene: Scene, places: np.ndarray, levels: np.ndarray, rng: np.random.Generator
    ) -> Patches:
        count, image = len(places), scene.working
        stretch = np.exp(rng.normal(0, 0.05, count))
        cells = levels / ALONG * np.exp(1j * rng.uniform(0, math.tau, count))
        across, down = cells * stretch, 1j * cells / stretch * rng.choice([-1, 1], count)
        cameras = random_cameras(count, rng, _FAR_COLOURS)
        edges = np.where(rng.random(count) < _CUT, rng.integers(3, VOTES, count), VOTES)
        channels = np.empty((count, _CELLS, _CELLS, CHANNELS), np.int8)
        for n, (place, x, y) in enumerate(
            zip(places.tolist(), across.tolist(), down.tolist(), strict=True)
        ):
            grey = image.greys.patch(place, x / CELL, y / CELL, CELL * _CELLS + 2)
            if rng.random() < self.distorted:
                grey = distort(grey, CELL * ALONG, rng)
            camera = cameras[n][rng.permutation(3)] if rng.random() < _OTHER_HUES else cameras[n]
            colour = cv2.transform(image.colours.patch(place, x, y, _CELLS), camera)
            if edges[n] < VOTES:  # as beyond an image's border
                last = STRIDE * edges[n] + RIM - 1
                grey[CELL * last + CELL :], colour[last:] = grey[CELL * last + CELL], colour[last]
            channels[n] = cell_channels(grey, colour)
        truth, kinds = scene.truth, [self.categories[index] for index in scene.truth.classes]
        symmetry = np.array([kind.symmetry for kind in kinds], np.int64)
        # The mirror image of a heading: itself, its opposite, or nothing for a handed object.
        flips = np.array(
            [{"top-bottom": 1.0, "left-right": -1.0, None: 0.0}[k.mirror] for k in kinds]
        )
        targets = _targets(truth.boxes, truth.examples, symmetry, flips, places, across, down)
        targets[np.arange(VOTES) >= edges[:, None]] = np.nan
        return Patches(channels, targets.astype(np.float16))


@kernel
def _targets(
    boxes: np.ndarray,
    examples: np.ndarray,
    symmetry: np.ndarray,
    flips: np.ndarray,
    places: np.ndarray,
    across: np.ndarray,
    down: np.ndarray,
) -> np.ndarray:
    """Votes at an example's centre are positive, and those further out on an object are free."""
    targets = np.full((len(places), VOTES, VOTES, TARGETS), np.nan, np.float32)
    nearest = np.empty((VOTES, VOTES))
    for n in range(len(places)):
        targets[n, :, :, dense.SCORE], nearest[:] = 0, 0.8  # reaches the nearest vote, always
        a, d = across[n] * STRIDE, down[n] * STRIDE
        area = a.real * d.imag - a.imag * d.real  # negative in a mirror image
        for b in range(len(boxes)):
            size = max(boxes[b, 2], boxes[b, 3]) / math.sqrt(abs(area))  # in votes
            octaves = math.log2(size * STRIDE / ALONG)
            centre = _in_patch(complex(boxes[b, 0], boxes[b, 1]) - places[n], a, d, area)
            if abs(centre) > VOTES + size or not _NEAR_SIZES[0] < octaves < _NEAR_SIZES[1]:
                continue
            heading = _in_patch(cmath.exp(1j * math.radians(boxes[b, 4])), a, d, area)
            heading /= abs(heading)
            aspect, wanted = boxes[b, 2] / boxes[b, 3], _OWN_SIZES[0] <= octaves <= _OWN_SIZES[1]
            free_x = max(0.4 * size * min(aspect, 1), 1.5)
            free_y = max(0.4 * size / max(aspect, 1), 1.5)
            for y in range(VOTES):
                for x in range(VOTES):
                    shift = centre - complex(x - (VOTES - 1) / 2, y - (VOTES - 1) / 2)
                    target = targets[n, y, x]
                    local = shift / heading
                    if examples[b] and wanted and abs(shift) < nearest[y, x]:
                        nearest[y, x], target[dense.SCORE] = abs(shift), 1
                        target[dense.SHIFT_X], target[dense.SHIFT_Y] = shift.real, shift.imag
                        target[dense.LOG_SIZE] = 3 * math.log(2) * octaves
                        target[dense.LOG_ASPECT] = math.log(aspect)
                        for k, order in enumerate(HARMONICS):
                            wave = heading**order * (flips[b] if area < 0 and order == 1 else 1.0)
                            wave *= symmetry[b] != ROUND and order % symmetry[b] == 0
                            target[HEADING + 2 * k] = wave.real
                            target[HEADING + 2 * k + 1] = wave.imag
                    elif (
                        target[dense.SCORE] == 0
                        and math.hypot(local.real / free_x, local.imag / free_y) < 1
                    ):
                        target[dense.SCORE] = np.nan
    return targets


@kernel
def _in_patch(vector: complex, across: complex, down: complex, area: float) -> complex:
    x = vector.real * down.imag - vector.imag * down.real
    return complex(x, across.real * vector.imag - across.imag * vector.real) / area
