"""Training from image labels. Patches and the Gram matrix stay on the workers."""

import logging
from dataclasses import replace

import numpy as np
from dask.delayed import delayed

from phm_dask.data.dataset import Dataset, LabelledImage, Objects
from phm_dask.data.detections import Detections
from phm_dask.errors import PhmError
from phm_dask.graphs.cluster import bag_of, compute, persist, shared
from phm_dask.graphs.gram import Blocks, gram_array
from phm_dask.graphs.patches import fit_encoder, view_of
from phm_dask.graphs.threads import one_thread
from phm_dask.highorder.kernel import Kernel
from phm_dask.highorder.learning import Sample, learn_class
from phm_dask.highorder.model import HighOrderModel, WeakClass
from phm_dask.highorder.patches import PatchSets
from phm_dask.highorder.supports import Supports
from phm_dask.highorder.svm import Svm, fit_svm
from phm_dask.seeds import generator
from phm_dask.settings import Settings
from phm_dask.tiling import find_tiled

MOST_IMAGES = 20_000  # the SVM needs the whole Gram matrix on one worker
_MOST_MIRRORED = 4000  # mirror images triple the work, and larger sets gain little
_FEWEST_IMAGES = 2  # with a label, and without it: cross-validation holds one out
_POSITIVES, _NEGATIVES = 150, 300  # from which a class's windows are learned

log = logging.getLogger("phm_dask")


def train(dataset: Dataset, settings: Settings) -> HighOrderModel:
    if len(dataset) > MOST_IMAGES:
        raise PhmError(
            f"weak training takes at most {MOST_IMAGES:,} images, not {len(dataset):,}: "
            "train on a sample"
        )
    labels, has_label = _learnable(dataset)
    background = np.array([not len(item.objects) for item in dataset])
    images = [item.image for item in dataset]

    (encoder,) = compute(fit_encoder(images, settings), title="Fitting the codebook")
    encoder_node = shared(encoder)
    blocks = Blocks.of(images, encoder_node, settings)
    blocks = replace(blocks, parts=persist(*blocks.parts, title="Describing images"))
    gram = delayed(np.asarray)(gram_array(blocks, None, settings.weak))
    mirrored = None
    if settings.weak.mirror and len(images) <= _MOST_MIRRORED:
        mirror_images = Blocks.of(images, encoder_node, settings, mirror=True)
        mirrored = delayed(np.asarray)(gram_array(mirror_images, blocks, settings.weak))
    fits = (
        delayed(_fit_svm)(gram, mirrored, positive, background, label, settings)
        for label, positive in zip(labels, has_label, strict=True)
    )
    svms = compute(*fits, title="Comparing images")

    coefficients = np.column_stack([svm.coefficients for svm in svms])
    used = np.flatnonzero(coefficients.any(axis=1))
    (supports,) = compute(delayed(_supports)(blocks.select(used), coefficients[used], settings))

    # One shuffled order serves every class, so that their samples share most views.
    shuffled = generator(settings.random_state, "windows").permutation(len(images))
    views = [delayed(view_of)(image, encoder_node, settings) for image in images]
    supports_node, tasks = shared(supports), []
    for label, positive, svm in zip(labels, has_label, svms, strict=True):
        with_label, without = shuffled[positive[shuffled]], shuffled[~positive[shuffled]]
        chosen = np.concatenate([with_label[:_POSITIVES], without[:_NEGATIVES]])
        seen = [views[image] for image in chosen]
        sample = delayed(Sample)(label, positive, shared(svm), supports_node, used, chosen, seen)
        tasks.append(delayed(_learn_class)(sample, encoder.describer.zoom, settings))
    return HighOrderModel(encoder, supports, compute(*tasks, title="Learning windows"))


def localised(dataset: Dataset, model: HighOrderModel, settings: Settings) -> Dataset:
    """Replace each image's objects by the model's windows for the labels that the image has.

    A window is kept if it is likelier right than wrong, or is the best of its image and better
    than most such. An image in which some label gets no window is left out.
    """
    items = bag_of(list(dataset)).map(_windows, shared(model), settings)
    (found,) = compute(items, title="Localising")
    best: dict[str, list[float]] = {label: [] for label in model.labels}
    for windows in found:
        for label in set(windows.labels):
            best[label].append(windows.scores[windows.labels == label].max())
    floors = {label: np.median(scores or [1.0]) for label, scores in best.items()}
    kept = []
    for item, windows in zip(dataset, found, strict=True):
        sure = windows.scores >= 0.5
        for label, first in zip(*np.unique(windows.labels, return_index=True), strict=True):
            sure[first] |= windows.scores[first] >= floors[label]
        if set(windows.labels[sure]) == set(item.objects.labels) & set(model.labels):
            objects = Objects.of(windows.boxes[sure], windows.labels[sure])
            kept.append(LabelledImage(item.image, objects))
    return Dataset(tuple(kept))


def _learnable(dataset: Dataset) -> tuple[list[str], np.ndarray]:
    """Return the labels that enough images have and lack, and (labels, images) which have them."""
    present = [set(item.objects.labels) for item in dataset]
    labels, rows, faults = [], [], []
    for label in dataset.labels:
        row = np.array([label in own for own in present])
        if min(row.sum(), (~row).sum()) >= _FEWEST_IMAGES:
            labels.append(label)
            rows.append(row)
        else:
            faults.append(f"{label!r} is in {row.sum()} of {len(row)} images")
    need = (
        f"learning from image labels needs {_FEWEST_IMAGES} images with a class and as many without"
    )
    if not labels:
        raise PhmError(f"{need} (such as a folder named background), but {', '.join(faults)}")
    if faults:
        log.warning("Some classes are left out, because %s: %s", need, ", ".join(faults))
    return labels, np.array(rows)


def _fit_svm(
    gram: np.ndarray,
    mirrored: np.ndarray | None,
    positive: np.ndarray,
    background: np.ndarray,
    label: str,
    settings: Settings,
) -> Svm:
    rng = generator(settings.random_state, "svm", label)
    with one_thread():
        return fit_svm(gram, mirrored, positive, background, settings.weak.cost, rng)


def _supports(patches: PatchSets, coefficients: np.ndarray, settings: Settings) -> Supports:
    kernel = Kernel(settings.weak)
    return Supports(kernel, patches, kernel.factors(patches), coefficients)


def _learn_class(sample: Sample, zoom: float, settings: Settings) -> WeakClass:
    rng = generator(settings.random_state, "class", sample.label)
    with one_thread():
        return learn_class(sample, zoom, rng)


def _windows(item: LabelledImage, model: HighOrderModel, settings: Settings) -> Detections:
    if not len(item.objects):
        return Detections.of()
    with one_thread():
        found = find_tiled(model, item.image, settings, 0.0)
    return found[np.isin(found.labels, item.objects.labels)]
