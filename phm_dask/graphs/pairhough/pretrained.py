"""The graphs that add a pretrained network to a finished detector, if held-out objects gain."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import add, attrgetter
from typing import Self

import dask.bag as db
import numpy as np
from dask.delayed import Delayed, delayed

from phm_dask.detection.calibration import Calibration
from phm_dask.detection.network_gain import NetworkGain
from phm_dask.features.network import Network
from phm_dask.graphs.cluster import compute, persist, shared
from phm_dask.graphs.pairhough.training_set import TrainingSet
from phm_dask.pairhough.folds import FOLDS
from phm_dask.pairhough.model import PairHoughModel
from phm_dask.pairhough.pretrained import masks
from phm_dask.pairhough.pretrained.crowding import SizeErrors, Tightening
from phm_dask.pairhough.pretrained.mlps import FoldMlps
from phm_dask.pairhough.pretrained.rescorer import CLASS_EVIDENCE, EVIDENCE, Rescorer
from phm_dask.pairhough.pretrained.segmenter import Segmenter
from phm_dask.pairhough.pretrained.selection import Room
from phm_dask.pairhough.ranking.box_coder import BoxCoder
from phm_dask.pairhough.summary import Quality
from phm_dask.pairhough.training.pretrained.cells import Cells, CellSampler, choose_step
from phm_dask.pairhough.training.pretrained.effort import choose_effort
from phm_dask.pairhough.training.pretrained.heads import Heads, fit_member
from phm_dask.pairhough.training.pretrained.mask_samples import MaskSampler, MaskSamples
from phm_dask.pairhough.training.pretrained.mlp_fitting import fit_mlp
from phm_dask.pairhough.training.pretrained.samples import Sampler, Samples, quotas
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
_MASKS = ((Prior(2.5, 2.0),), (Prior(1.4, 0.5),))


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

    @cached_property
    def overall(self) -> Quality:
        return self._quality(1)

    @cached_property
    def as_given(self) -> Quality:
        return self._quality(self.repeats)

    def _quality(self, step: int) -> Quality:
        outcomes, coverage = self.outcomes[::step], self.coverage[::step]
        seen = Outcomes.concatenate(outcomes), Coverage.concatenate(coverage)
        return measure(*seen, self.weighing, self.data.different_scenes)


def with_network(
    model: PairHoughModel, data: TrainingSet, network: Network, seed: int
) -> PairHoughModel:
    """The same held-out objects, under the same conditions, measure the model with and without."""
    plain = _HeldOut.of(model, data, seed)
    objects = int(plain.as_given.objects.sum())
    overall, as_given = (
        NetworkGain.over(network.name, each.mean_average_precision, objects)
        for each in (plain.overall, plain.as_given)
    )
    if not overall.is_possible:
        return replace(model, network_gain=overall)
    rescorer, rescored = _fit_rescorer(model, plain, network, seed)
    gain = replace(overall, with_network=rescored.overall.mean_average_precision).unless_lost(
        replace(as_given, with_network=rescored.as_given.mean_average_precision)
    )
    if not gain.is_enough:
        return replace(model, network_gain=gain)
    # The estimate is of the images as given, as a model without a network reports it.
    return replace(model, rescorer=rescorer, quality=rescored.as_given, network_gain=gain)


def _fit_rescorer(
    model: PairHoughModel, plain: _HeldOut, network: Network, seed: int
) -> tuple[Rescorer, _HeldOut]:
    """Return the new stage, and how the held-out objects fare with it."""
    data, chosen, shortlists = plain.data, plain.chosen, plain.shortlists
    examples = data.examples[np.isin(data.examples.scenes, list(chosen))]
    # Collages are hard for any class, so they do not tell which classes are varied.
    effort = choose_effort(plain.as_given.mean_average_precision, len(examples))
    room = Room(effort.doubtful, float(np.median([data.plan.scenes[i].area for i in chosen])))
    descriptor, mask_head = effort.descriptor(network, examples), None
    if segmenter := _fit_segmenter(plain, network, room.usual_pixels, seed):
        segmenting = shortlists.map(Shortlist.segmented, shared(segmenter), shared(network))
        (shortlists,) = persist(segmenting, title="Segmenting")
        mask_head = _fit_mask_head(replace(plain, shortlists=shortlists), descriptor.coder, seed)
    selected = shortlists.map(Shortlist.selected, shared(room), shared(mask_head))

    counts = quotas(examples, len(model.labels), len(chosen), plain.repeats)
    sampler = Sampler(descriptor, model.categories, *counts, plain.weighing, seed)
    drawing = db.map(Sampler.draw, shared(sampler), selected)
    shortlists, samples = persist(selected, drawing, title="Running the network")
    heads = _fit_heads(samples, descriptor.lengths, len(model.labels), effort.penalty)

    def rescorer(weighing: Weighing, tightening: Tightening) -> Rescorer:
        calibration = Calibration(weighing.calibration.weights, weighing.calibration.bias)
        of_crops = descriptor, room, heads.weights[-1], heads.biases[-1], heads.damping
        of_masks = segmenter, mask_head, heads.mask_gains
        return Rescorer(*of_crops, calibration, weighing.class_weights, *of_masks, tightening)

    weighing = _prior(*(map(add, _JOINED, _MASKS, strict=True) if segmenter else _JOINED))
    nodes = shared(heads), shared(model), shared(rescorer(weighing, Tightening()))
    outcomes, errors = zip(*compute(db.map(_outcomes, shortlists, samples, *nodes))[0], strict=True)
    weighing = weighing.fitted(Outcomes.concatenate(outcomes), plain.repeats)
    shifted = weighing.for_new_scenes(data.different_scenes, float(np.median(data.counts)))
    tightening = Tightening.fitted(SizeErrors.concatenate(errors))
    return rescorer(shifted, tightening), replace(plain, outcomes=outcomes, weighing=weighing)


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
    cells = delayed(Cells.concatenate)(parts)
    return Segmenter(step, _fit_mlps(cells, len(data.categories), seed, "Fitting the segmenter"))


def _fit_mask_head(held_out: _HeldOut, coder: BoxCoder, seed: int) -> FoldMlps:
    categories, count = held_out.data.categories, len(held_out.outcomes)
    sampler = MaskSampler(categories, coder, count, held_out.weighing, seed)
    parts = db.map(MaskSampler.draw, shared(sampler), held_out.shortlists)
    samples = delayed(MaskSamples.concatenate)(parts)
    return _fit_mlps(samples, masks.FIT + 1, seed, "Fitting the mask head")


def _fit_mlps(samples: Delayed, outputs: int, seed: int, title: str) -> FoldMlps:
    members = [delayed(fit_mlp)(samples, fold, outputs, seed) for fold in range(FOLDS)]
    return FoldMlps.of(compute(*members, title=title))


def _fit_heads(samples: db.Bag, lengths: list[int], classes: int, penalty: float) -> Heads:
    joined = delayed(Samples.concatenate)(samples)
    fit = delayed(fit_member)
    members = [fit(joined, fold, lengths, classes, penalty) for fold in range(FOLDS)]
    return compute(delayed(Heads.of)(members, joined), title="Fitting the network's heads")[0]


def _outcomes(
    shortlist: Shortlist, samples: Samples, heads: Heads, model: PairHoughModel, rescorer: Rescorer
) -> tuple[Outcomes, SizeErrors]:
    return shortlist.outcomes(heads.outputs(samples[samples.shortlisted]), model, rescorer)


def _prior(of_objects: tuple[Prior, ...], of_classes: tuple[Prior, ...]) -> Weighing:
    objects, classes = (
        Priors(dict(zip(names, own, strict=False)), 0.0)
        for names, own in ((EVIDENCE, of_objects), (CLASS_EVIDENCE, of_classes))
    )
    return Weighing(objects, classes, objects.calibration, classes.calibration.weights)
