"""Settings that come from the data: zoom, contrast, h0, q, sweeping and overlap."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from phm_dask.columns import Columns
from phm_dask.features.extraction import extract
from phm_dask.geometry.overlap import iou
from phm_dask.pairhough.categories import Category, Views
from phm_dask.pairhough.training.copies import FAINTEST, pictures_of
from phm_dask.pairhough.training.plan import Plan
from phm_dask.pairhough.training.scenes import Scene, Truth, covered, held_out
from phm_dask.pairhough.training.targets import finders
from phm_dask.pairhough.voter import Voter, grey_spread
from phm_dask.settings.detector import VotingSettings
from phm_dask.settings.features import FeatureSettings

_SMALL_EXTENT = 60  # pixels, as the root of the area, that zoom gives a class's small objects
_ENOUGH_POINTS = 24  # on a faint object
_HIGHEST_CONTRAST = 5.0
_BANDWIDTHS, _POWERS = (0.18, 0.26), (0.0, 0.25)
_MISSED = 1e8  # rivals that a missed object counts as, since no later stage can recover it
_MANY_RIVALS, _RARELY = 25, 0.06  # votes suit a class if this few objects have this many rivals
_LEAST_EXAMPLES, _LEAST_SCENES = 40, 5  # that can prove it


def choose_zoom(examples: Truth) -> float:
    """Enlarge small objects until they have key points, and shrink large ones for speed."""
    extents = np.sqrt(examples.boxes[:, 2] * examples.boxes[:, 3])
    small = min(np.percentile(extents[examples.classes == c], 5) for c in set(examples.classes))
    # A few examples say little about how small the next object will be.
    caution = 1 + 1.5 / np.sqrt(len(examples))
    zoom = float(np.clip(caution * _SMALL_EXTENT / small, 0.25, 2))
    return 1.0 if 0.92 < zoom < 1.15 else round(zoom, 2)  # resampling costs time and sharpness


def contrasts(
    scene: Scene,
    rng: np.random.Generator,
    categories: Sequence[Category],
    shares: np.ndarray,
    features: FeatureSettings,
    zoom: float,
) -> np.ndarray:
    """Return rows of (class, a threshold that leaves enough key points, the scene's spread)."""
    rows, spread = [], grey_spread(scene.image)
    lenient = features.model_copy(update={"contrast": FAINTEST, "zoom": 1.0})
    for row, picture, box in pictures_of(scene, categories, shares, zoom, 0, rng):
        points = extract(picture, lenient)
        strengths = np.sort(points.strength[covered(box, points.xy, 0.1)])
        # An object with few points at any threshold keeps its stronger ones.
        enough = min(_ENOUGH_POINTS, len(strengths) * 2 // 3)
        threshold = strengths[-enough] if enough else FAINTEST
        rows.append((scene.examples.classes[row], threshold, spread))
    return np.reshape(rows, (-1, 3))


def choose_contrast(rows: np.ndarray) -> tuple[float, float]:
    """Return the threshold, and the spread of greys below which an image needs a lower one."""
    faint = min(np.percentile(rows[rows[:, 0] == c, 1], 25) for c in set(rows[:, 0]))
    contrast = round(float(np.clip(faint, FAINTEST, _HIGHEST_CONTRAST)), 2)
    return contrast, float(np.percentile(rows[:, 2], 10))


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
    floors: np.ndarray  # the weakest density that its scene had room for


def try_estimators(
    scene: Scene,
    voter: Voter,
    categories: Sequence[Category],
    size_ranges: np.ndarray,
    estimators: Sequence[tuple[float, float]],
) -> Trial:
    pairs, examples = voter.pairs(scene.image), scene.examples
    densities, rivals, floors = np.zeros((3, len(examples), len(estimators)))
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
            floors[own, column] = found.scores[-1] if len(found) else 0
    return Trial(examples.views, densities, np.where(densities > 0, rivals, _MISSED), floors)


def tuned(
    voter: Voter, trial: Trial, estimators: Sequence[tuple[float, float]]
) -> tuple[Voter, Trial]:
    """Take the estimator under which objects have the fewest rivals, and rescale its densities.

    Return its column of the trial too.
    """
    # A higher q favours objects smaller than the examples, which the trial cannot show.
    best = int(np.argmin(np.log1p(trial.rivals).mean(axis=0) - np.array(estimators)[:, 1]))
    trial = Trial(
        trial.views, trial.densities[:, best], trial.rivals[:, best], trial.floors[:, best]
    )
    found = trial[trial.densities > 0]
    densities, typical = found.densities, np.ones(len(voter.views))
    for view in range(len(typical) if len(found) else 0):
        own = densities[found.views == view]
        typical[view] = np.median(own if len(own) else densities)
    weak = np.percentile(densities / typical[found.views], 3) if len(found) else 0
    floor = np.median(trial.floors / typical[trial.views])
    voter = replace(
        voter,
        bandwidth=estimators[best][0],
        density_power=estimators[best][1],
        gains=voter.gains / typical,
        least_density=float(min(0.2 * weak, 0.02)),
        sure_density=float(max(8 * floor, 0.2)),
    )
    return voter, trial


def choose_sweep(
    examples: Truth, views: Views, trial: Trial, sweep: bool | None
) -> tuple[np.ndarray, bool]:
    """Return the views to sweep, and whether a well-sampled class is too varied for votes.

    Votes alone must prove themselves: a handful of examples cannot show that they are enough.
    """
    objects, tried = np.bincount(examples.classes), views.classes[trial.views]
    expected = _RARELY * np.bincount(tried, minlength=len(objects))
    buried = np.bincount(tried, trial.rivals > _MANY_RIVALS, len(objects))
    fails = buried > expected + 2 * np.sqrt(expected) + 2
    unproven = len(examples) < _LEAST_EXAMPLES or len(set(examples.scenes)) < _LEAST_SCENES
    wanted = fails | unproven if sweep is None else np.full(len(objects), sweep)
    return np.flatnonzero(wanted[views.classes]), bool((objects[fails] >= _LEAST_EXAMPLES).any())


def choose_max_iou(plan: Plan) -> float:
    """Let objects overlap a little more than nearly all labelled neighbours do."""
    overlaps = [np.zeros(1)]
    for truth in (scene.truth for scene in plan.scenes):
        truth = truth[truth.examples][:500]
        table = iou(truth.boxes, truth.boxes) * (truth.classes[:, None] == truth.classes)
        overlaps.append((table - np.eye(len(truth))).max(axis=1, initial=0))
    return float(np.clip(np.percentile(np.concatenate(overlaps), 98) + 0.12, 0.35, 0.5))
