"""The graphs that add a pretrained network to a finished detector, if held-out objects gain."""

from collections.abc import Sequence
from dataclasses import replace
from operator import add, attrgetter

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
from phm_dask.pairhough.training.pretrained import segmentation
from phm_dask.pairhough.training.pretrained.effort import choose_effort
from phm_dask.pairhough.training.pretrained.heads import Heads, fit_member
from phm_dask.pairhough.training.pretrained.samples import Sampler, Samples, quotas
from phm_dask.pairhough.training.pretrained.shortlists import Shortlist
from phm_dask.pairhough.training.scenes.copy_paste import Cutout
from phm_dask.pairhough.training.scenes.scene import Scene
from phm_dask.pairhough.training.validation.out_of_fold import Coverage, Outcomes
from phm_dask.pairhough.training.validation.probabilities import Prior, Priors
from phm_dask.pairhough.training.validation.quality import measure, without_suspects
from phm_dask.pairhough.training.validation.weighing import Weighing
from phm_dask.seeds import generator

_SCENES, _PIXELS = 700, 200e6  # that are searched, at most
_SEARCHES, _MOST_REPEATS = 240, 6  # few scenes are searched under several conditions each
# For an object, and for its class, by the columns of `EVIDENCE`.
_PLAIN = ((Prior(1.0, 0.2),), (Prior(1.0, 0.2),))
_JOINED = ((Prior(0.5, 0.2), Prior(0.7, 0.2)), (Prior(0.5, 0.2), Prior(0.9, 0.2)))
_MASKS = ((Prior(4.0, 3.0),), (Prior(1.4, 0.5),))


def with_network(
    model: PairHoughModel, data: TrainingSet, network: Network, seed: int
) -> PairHoughModel:
    """The same held-out objects, under the same conditions, measure the model with and without."""
    chosen, scenes = data.some(_SCENES, _PIXELS), data.different_scenes
    areas = [data.plan.scenes[index].area for index in chosen]
    repeats = int(np.clip(min(_SEARCHES / len(chosen), _PIXELS / sum(areas)), 1, _MOST_REPEATS))
    arguments = repeats, shared(model), shared(data.cutouts), seed
    searching = data.only(chosen).map(_shortlists, *arguments).flatten()
    (shortlists,) = persist(searching, title="Searching held-out objects")
    (parts,) = compute(shortlists.map(attrgetter("plain.outcomes", "plain.coverage")))
    outcomes, coverage = zip(*parts, strict=True)

    def quality(outcomes: Sequence[Outcomes], weighing: Weighing, step: int = 1) -> Quality:
        seen = Outcomes.concatenate(outcomes[::step]), Coverage.concatenate(coverage[::step])
        return measure(*seen, weighing, scenes)

    weighing = _prior(*_PLAIN).fitted(Outcomes.concatenate(outcomes), repeats)
    plain = quality(outcomes, weighing)
    gain = NetworkGain.over(
        network.name, plain.mean_average_precision, int(plain.objects.sum()) // repeats
    )
    if not gain.is_possible:
        return replace(model, network_gain=gain)

    examples = data.examples[np.isin(data.examples.scenes, list(chosen))]
    as_given = quality(outcomes, weighing, step=repeats)  # collages are hard for any class
    effort = choose_effort(as_given.mean_average_precision, len(examples))
    room = Room(effort.doubtful, float(np.median(areas)))
    descriptor = effort.descriptor(network, examples)
    segmenter = _fit_segmenter(
        shortlists, data, network, weighing, room, len(chosen) * repeats, seed
    )
    if segmenter:
        segmenting = shortlists.map(Shortlist.segmented, shared(segmenter), shared(network))
        (shortlists,) = persist(segmenting, title="Segmenting")
    counts = quotas(examples, len(model.labels), len(chosen), repeats)
    sampler = Sampler(descriptor, room, model.categories, *counts, weighing, seed)
    drawing = db.map(Sampler.draw, shared(sampler), shortlists)
    (samples,) = persist(drawing, title="Running the network")
    heads = _fit_heads(samples, descriptor.lengths, len(model.labels), effort.penalty)

    def rescorer(weighing: Weighing) -> Rescorer:
        calibration = Calibration(weighing.calibration.weights, weighing.calibration.bias)
        weights, biases = heads.weights[-1], heads.biases[-1]
        return Rescorer(
            descriptor,
            room,
            weights,
            biases,
            heads.damping,
            calibration,
            weighing.class_weights,
            segmenter,
        )

    weighing = _prior(*(map(add, _JOINED, _MASKS) if segmenter else _JOINED))
    nodes = shared(heads), shared(model), shared(rescorer(weighing))
    (outcomes,) = compute(db.map(_outcomes, shortlists, samples, *nodes))
    weighing = weighing.fitted(Outcomes.concatenate(outcomes), repeats)
    gain = replace(gain, with_network=quality(outcomes, weighing).mean_average_precision)
    if not gain.is_enough:
        return replace(model, network_gain=gain)
    unchanged = quality(outcomes, weighing, step=repeats)  # as a model without a network reports
    kept = rescorer(weighing.for_new_scenes(scenes, float(np.median(data.counts))))
    return replace(model, rescorer=kept, quality=unchanged, network_gain=gain)


def _shortlists(
    scene: Scene, repeats: int, model: PairHoughModel, cutouts: Sequence[Cutout], seed: int
) -> list[Shortlist]:
    return [Shortlist.of(scene, repeat, model, cutouts, seed) for repeat in range(repeats)]


def _fit_segmenter(
    shortlists: db.Bag,
    data: TrainingSet,
    network: Network,
    weighing: Weighing,
    room: Room,
    count: int,
    seed: int,
) -> Segmenter | None:
    step = segmentation.choose_step(data.examples, room.usual_pixels)
    if step is None or data.plan.is_pasted:
        return None
    arguments = shared(network), step, segmentation.PATCHES / count, shared(weighing), seed
    cells = delayed(segmentation.Cells.concatenate)(shortlists.map(_cells, *arguments).flatten())
    fit = delayed(segmentation.fit_layers)
    members = [fit(cells, fold, len(data.categories), seed) for fold in range(FOLDS)]
    return Segmenter(
        step, *map(np.stack, zip(*compute(*members, title="Fitting the segmenter"), strict=True))
    )


def _cells(
    shortlist: Shortlist,
    network: Network,
    step: float,
    patches: float,
    weighing: Weighing,
    seed: int,
) -> list[segmentation.Cells]:
    scene = without_suspects(shortlist.scene, shortlist.plain, weighing)
    rng = generator(seed, "cells", scene.index, shortlist.repeat)
    return segmentation.draw_cells(scene, network, step, patches, rng)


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
