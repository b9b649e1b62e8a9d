"""The voter's settings that come from the data: zoom, contrast, h0, q and how weak a mode may be."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from phm_dask.tweak import debug
from phm_dask.columns import Columns
from phm_dask.features.extraction import extract
from phm_dask.geometry.boxes import sizes
from phm_dask.pairhough.categories import Category, Views
from phm_dask.pairhough.training.review import Coverage
from phm_dask.pairhough.training.copies import FAINTEST, pictures_of
from phm_dask.pairhough.training.scenes import Scene, Truth, covered, held_out
from phm_dask.pairhough.training.targets import finders
from phm_dask.pairhough.voter import Voter
from phm_dask.settings.detector import VotingSettings
from phm_dask.settings.features import FeatureSettings
from phm_dask.tweak import tweak

_SMALL_EXTENT = tweak("extent", 52)  # pixels, as the root of the area, that zoom gives a class's small objects
_ENOUGH_POINTS = tweak("points", 24)  # on a faint object
_HIGHEST_CONTRAST = tweak("maxcontrast", 3.0)
_BANDWIDTHS, _POWERS = (0.13, 0.18, 0.25), (0.0, 0.4)
_ENOUGH_RECALL = 0.95
_LEAST_PROOF = 30  # examples


def choose_zoom(examples: Truth) -> float:
    """Enlarge small objects until they have key points, and shrink large ones for speed."""
    extents = np.sqrt(examples.boxes[:, 2] * examples.boxes[:, 3])
    small = min(np.percentile(extents[examples.classes == c], 5) for c in set(examples.classes))
    # A few examples say little about how small the next object will be.
    caution = 1 + 1.5 / np.sqrt(len(examples))
    return round(float(np.clip(caution * _SMALL_EXTENT / small, 0.25, 2)), 2)


def contrasts(
    scene: Scene,
    categories: Sequence[Category],
    shares: np.ndarray,
    zoom: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return rows of (class, the threshold that leaves enough key points) for some examples."""
    rows = []
    for row, picture, box in pictures_of(scene, categories, shares, zoom, 0, rng):
        points = extract(picture, FeatureSettings(contrast=FAINTEST, upright=True))
        strengths = np.sort(points.strength[covered(box, points.xy @ [1, 1j], 0.1)[0]])
        # An object with few points at any threshold keeps its stronger ones.
        enough = min(_ENOUGH_POINTS, len(strengths) * 2 // 3)
        rows.append((scene.examples.classes[row], strengths[-enough] if enough else FAINTEST))
    return np.reshape(rows, (-1, 2))


def choose_contrast(rows: np.ndarray) -> float:
    faint = min(np.percentile(rows[rows[:, 0] == c, 1], 25) for c in set(rows[:, 0]))
    return round(float(np.clip(faint, FAINTEST, _HIGHEST_CONTRAST)), 2)


def estimators_to_try(settings: VotingSettings) -> list[tuple[float, float]]:
    """Return pairs of h0 and q."""
    bandwidths = _BANDWIDTHS if settings.bandwidth is None else [settings.bandwidth]
    powers = _POWERS if settings.density_power is None else [settings.density_power]
    return list(product(bandwidths, powers))


@dataclass(frozen=True, eq=False)
class Trial(Columns):
    """How held-out examples fared, with a column for each estimator that was tried."""

    views: np.ndarray
    densities: np.ndarray  # of the best mode on the object; 0 if there is none
    rivals: np.ndarray  # stronger modes of its view that lie on no object


def try_estimators(
    scene: Scene,
    voter: Voter,
    categories: Sequence[Category],
    size_ranges: np.ndarray,
    estimators: Sequence[tuple[float, float]],
) -> Trial:
    pairs, examples = voter.pairs(scene.image), scene.examples
    densities, rivals = np.zeros((2, len(examples), len(estimators)))
    for fold in np.unique(examples.folds):
        space, own = voter.vote(pairs, size_ranges, held_out(fold)), examples.folds == fold
        for column, (bandwidth, power) in enumerate(estimators):
            trying = replace(voter, bandwidth=bandwidth, density_power=power)
            found = trying.propose(space, scene.image.shape)
            finds = finders(found.boxes, scene.truth, categories)
            on_examples = finds[:, scene.truth.examples][:, own]
            best = (on_examples * found.scores[:, None]).max(axis=0, initial=0)
            false = found[~finds.any(axis=1)]
            beats = (false.scores[:, None] > best) & (false.views[:, None] == examples.views[own])
            densities[own, column], rivals[own, column] = best, beats.sum(axis=0)
    return Trial(examples.views, densities, rivals)


def tuned(voter: Voter, trial: Trial, estimators: Sequence[tuple[float, float]]) -> Voter:
    """Take the estimator under which objects have the fewest rivals, and rescale its densities."""
    ranks = np.where(trial.densities > 0, trial.rivals, 1000)
    best = int(np.log1p(ranks).mean(axis=0).argmin())
    debug("   tune", np.log1p(ranks).mean(axis=0).round(2), (trial.densities > 0).mean(axis=0).round(3))  # DEBUG
    found = trial[trial.densities[:, best] > 0]
    densities, typical = found.densities[:, best], np.ones(len(voter.views))
    for view in range(len(typical) if len(found) else 0):
        own = densities[found.views == view]
        typical[view] = np.median(own if len(own) else densities)
    weak = np.percentile(densities / typical[found.views], 3) if len(found) else 0
    return replace(
        voter,
        bandwidth=estimators[best][0],
        density_power=estimators[best][1],
        gains=voter.gains / typical,
        least_density=float(min(tweak("weak", 0.4) * weak, tweak("least", 0.05))),
    )


def choose_sweep(views: Views, examples: Coverage, sweep: bool | None) -> tuple[np.ndarray, bool]:
    """Return the views to sweep, and whether votes clearly miss the held-out examples of a class.

    Votes alone must prove themselves: a handful of examples cannot show that they are enough.
    """
    counts = np.bincount(examples.classes, minlength=views.classes.max() + 1)
    hits = np.bincount(examples.classes, examples.proposed, len(counts))
    debug("   vote recall", (hits / counts).round(3))  # DEBUG
    missed = hits + 1.5 < _ENOUGH_RECALL * counts
    wanted = missed | (len(examples) < _LEAST_PROOF) if sweep is None else np.full(len(counts), sweep)
    return np.flatnonzero(wanted[views.classes]), bool(missed.any())
