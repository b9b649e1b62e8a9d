"""The graphs that add a pretrained network to a finished detector, if held-out objects gain."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import add, attrgetter
from typing import Self

import dask.bag as db
import numpy as np
from dask.delayed import delayed

from phm_dask.detection.calibration import Calibration
from phm_dask.detection.network_gain import NetworkGain
from phm_dask.features.network import Network
from phm_dask.graphs.cluster import compute, persist, shared
from phm_dask.graphs.pairhough.training_set import TrainingSet
from phm_dask.pairhough.folds import FOLDS
from phm_dask.pairhough.model import PairHoughModel
from phm_dask.pairhough.pretrained.rescorer import CLASS_EVIDENCE, EVIDENCE, Rescorer, Room
from phm_dask.pairhough.pretrained.segmenter import Segmenter
from phm_dask.pairhough.summary import Quality
from phm_dask.pairhough.training.pretrained.cells import Cells, CellSampler, choose_step
from phm_dask.pairhough.training.pretrained.effort import choose_effort
from phm_dask.pairhough.training.pretrained.heads import Heads, fit_member
from phm_dask.pairhough.training.pretrained.samples import Sampler, Samples, quotas
from phm_dask.pairhough.training.pretrained.segmenter_fitting import fit_layers
from phm_dask.pairhough.training.pretrained.shortlists import Shortlist
from phm_dask.pairhough.training.scenes.copy_paste import Cutout
from phm_dask.pairhough.training.scenes.scene import Scene
from phm_dask.pairhough.training.validation.out_of_fold import Coverage, Outcomes
from phm_dask.pairhough.training.validation.probabilities import Prior, Priors
from phm_dask.pairhough.training.validation.quality import measure
from phm_dask.pairhough.training.validation.weighing import Weighing

_SCENES, _PIXELS = 700, 200e6  # that are searched, at most
_SEARCHES, _MOST_REPEATS = 240, 6  # few scenes are searched under several conditions each
# For an object, and for its class, by the columns of `EVIDENCE`.
_PLAIN = ((Prior(1.0, 0.2),), (Prior(1.0, 0.2),))
_JOINED = ((Prior(0.5, 0.2), Prior(0.7, 0.2)), (Prior(0.5, 0.2), Prior(0.9, 0.2)))
_MASKS = ((Prior(4.0, 3.0),), (Prior(1.4, 0.5),))


@dataclass(frozen=True, eq=False)
class _HeldOut:
    """Scenes that were each searched under several conditions, the first of them as given."""

    data: TrainingSet
    chosen: frozenset[int]
    repeats: int
    shortlists: db.Bag
    outcomes: Sequence[Outcomes]  # of each shortlist
    coverage: Sequence[Coverage]
    weighing: Weighing

    @classmethod
    def of(cls, model: PairHoughModel, data: TrainingSet, seed: int) -> Self:
        chosen = data.some(_SCENES, _PIXELS)
        pixels = sum(data.plan.scenes[index].area for index in chosen)
        repeats = int(np.clip(min(_SEARCHES / len(chosen), _PIXELS / pixels), 1, _MOST_REPEATS))
        arguments = repeats, shared(model), shared(data.cutouts), seed
        searching = data.only(chosen).map(_shortlists, *arguments).flatten()
        (shortlists,) = persist(searching, title="Searching held-out objects")
        (parts,) = compute(shortlists.map(attrgetter("plain.outcomes", "plain.coverage")))
        outcomes, coverage = zip(*parts, strict=True)
        weighing = _prior(*_PLAIN).fitted(Outcomes.concatenate(outcomes), repeats)
        return cls(data, chosen, repeats, shortlists, outcomes, coverage, weighing)

    def quality(self, as_given: bool = False) -> Quality:
        step = self.repeats if as_given else 1
        outcomes, coverage = self.outcomes[::step], self.coverage[::step]
        seen = Outcomes.concatenate(outcomes), Coverage.concatenate(coverage)
        return measure(*seen, self.weighing, self.data.different_scenes)

    def gain(self, name: str, as_given: bool = False) -> NetworkGain:
        """Return the figure that a network has to improve on."""
        objects = int(self.quality(as_given=True).objects.sum())
        return NetworkGain.over(name, self.quality(as_given).mean_average_precision, objects)


def with_network(
    model: PairHoughModel, data: TrainingSet, network: Network, seed: int
) -> PairHoughModel:
    """The same held-out objects, under the same conditions, measure the model with and without."""
    plain = _HeldOut.of(model, data, seed)
    if not plain.gain(network.name).is_possible:
        return replace(model, network_gain=plain.gain(network.name))
    rescorer, rescored = _fit_rescorer(model, plain, network, seed)
    overall, as_given = (
        replace(
            plain.gain(network.name, only),
            with_network=rescored.quality(only).mean_average_precision,
        )
        for only in (False, True)
    )
    # A gain on collages must not be bought with a loss on the user's own images.
    gain = as_given if as_given.is_loss else overall
    if not gain.is_enough:
        return replace(model, network_gain=gain)
    quality = rescored.quality(as_given=True)  # as a model without a network reports
    return replace(model, rescorer=rescorer, quality=quality, network_gain=gain)


def _fit_rescorer(
    model: PairHoughModel, plain: _HeldOut, network: Network, seed: int
) -> tuple[Rescorer, _HeldOut]:
    """Return the new stage, and how the held-out objects fare with it."""
    data, chosen, shortlists = plain.data, plain.chosen, plain.shortlists
    examples = data.examples[np.isin(data.examples.scenes, list(chosen))]
    # Collages are hard for any class, so they do not tell which classes are varied.
    effort = choose_effort(plain.quality(as_given=True).mean_average_precision, len(examples))
    room = Room(effort.doubtful, float(np.median([data.plan.scenes[i].area for i in chosen])))
    if segmenter := _fit_segmenter(plain, network, room.usual_pixels, seed):
        segmenting = shortlists.map(Shortlist.segmented, shared(segmenter), shared(network))
        (shortlists,) = persist(segmenting, title="Segmenting")

    descriptor = effort.descriptor(network, examples)
    counts = quotas(examples, len(model.labels), len(chosen), plain.repeats)
    sampler = Sampler(descriptor, room, model.categories, *counts, plain.weighing, seed)
    drawing = db.map(Sampler.draw, shared(sampler), shortlists)
    (samples,) = persist(drawing, title="Running the network")
    heads = _fit_heads(samples, descriptor.lengths, len(model.labels), effort.penalty)

    def rescorer(weighing: Weighing) -> Rescorer:
        calibration = Calibration(weighing.calibration.weights, weighing.calibration.bias)
        fitted = heads.weights[-1], heads.biases[-1], heads.damping
        return Rescorer(descriptor, room, *fitted, calibration, weighing.class_weights, segmenter)

    weighing = _prior(*(map(add, _JOINED, _MASKS, strict=True) if segmenter else _JOINED))
    nodes = shared(heads), shared(model), shared(rescorer(weighing))
    (outcomes,) = compute(db.map(_outcomes, shortlists, samples, *nodes))
    weighing = weighing.fitted(Outcomes.concatenate(outcomes), plain.repeats)
    shifted = weighing.for_new_scenes(data.different_scenes, float(np.median(data.counts)))
    return rescorer(shifted), replace(plain, outcomes=outcomes, weighing=weighing)


def _shortlists(
    scene: Scene, repeats: int, model: PairHoughModel, cutouts: Sequence[Cutout], seed: int
) -> list[Shortlist]:
    return [Shortlist.of(scene, repeat, model, cutouts, seed) for repeat in range(repeats)]


def _fit_segmenter(
    held_out: _HeldOut, network: Network, usual_pixels: float, seed: int
) -> Segmenter | None:
    """Tight crops are left out, for their masks would only learn what was pasted."""
    data = held_out.data
    step = choose_step(data.examples, usual_pixels)
    if step is None or data.plan.is_pasted:
        return None
    sampler = CellSampler(network, step, len(held_out.outcomes), held_out.weighing, seed)
    parts = db.map(CellSampler.draw, shared(sampler), held_out.shortlists).flatten()
    cells, fit = delayed(Cells.concatenate)(parts), delayed(fit_layers)
    members = [fit(cells, fold, len(data.categories), seed) for fold in range(FOLDS)]
    hidden, output = zip(*compute(*members, title="Fitting the segmenter"), strict=True)
    return Segmenter(step, np.stack(hidden), np.stack(output))


def _fit_heads(samples: db.Bag, lengths: list[int], classes: int, penalty: float) -> Heads:
    joined = delayed(Samples.concatenate)(samples)
    fit = delayed(fit_member)
    members = [fit(joined, fold, lengths, classes, penalty) for fold in range(FOLDS)]
    return compute(delayed(Heads.of)(members, joined), title="Fitting the network's heads")[0]


def _outcomes(
    shortlist: Shortlist, samples: Samples, heads: Heads, model: PairHoughModel, rescorer: Rescorer
) -> Outcomes:
    return shortlist.outcomes(heads.outputs(samples[samples.shortlisted]), model, rescorer)


def _prior(of_objects: tuple[Prior, ...], of_classes: tuple[Prior, ...]) -> Weighing:
    objects, classes = (
        Priors(dict(zip(names, own, strict=False)), 0.0)
        for names, own in ((EVIDENCE, of_objects), (CLASS_EVIDENCE, of_classes))
    )
    return Weighing(objects, classes, objects.calibration, classes.calibration.weights)
