"""Training from image labels, stage by stage. Patches and the Gram matrix stay on the workers."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from dask.delayed import Delayed

from phm_dask.data.dataset import Dataset, LabelledImage
from phm_dask.data.detections import Detections
from phm_dask.files.networks import load_network
from phm_dask.geometry.boxes import Boxes
from phm_dask.graphs.cluster import bag_of, compute, persist, shared
from phm_dask.graphs.gram import Blocks, gram_array
from phm_dask.graphs.highorder_pretrained import with_network
from phm_dask.graphs.patches import Sources, encode_image, fit_encoder, task
from phm_dask.graphs.threads import one_thread
from phm_dask.highorder.encoding import Encoder
from phm_dask.highorder.model import HighOrderModel, WeakClass
from phm_dask.highorder.support_vectors import SupportVectors
from phm_dask.highorder.training.kernel_svm import fit_svm, tries_mirroring
from phm_dask.highorder.training.labels import ImageLabels
from phm_dask.highorder.training.pseudo_labels import pseudo_labelled
from phm_dask.highorder.training.selection import (
    Trial,
    select,
    selection_sample,
    trial_settings,
    with_weak,
)
from phm_dask.highorder.training.windows import (
    ClassSample,
    learn_class,
    learn_windows,
    window_sample,
)
from phm_dask.settings import Settings
from phm_dask.settings.root import WEAK_NETWORK
from phm_dask.tiling import find_tiled


def train(dataset: Dataset, settings: Settings) -> HighOrderModel:
    name = settings.network(WEAK_NETWORK)
    network = load_network(name) if name else None  # before the work, since it may fail
    labels, images = ImageLabels.of(dataset), [item.image for item in dataset]
    model, log_odds = _train(images, labels, _selected(images, labels, settings))
    return with_network(model, log_odds, network, images, labels, settings) if network else model


def _train(
    images: Sources, labels: ImageLabels, settings: Settings
) -> tuple[HighOrderModel, tuple[np.ndarray, ...]]:
    """Also return each class's held-out log-odds."""
    (encoder,) = compute(fit_encoder(images, settings), title="Fitting the codebook")
    supports, samples = _fit_svms(images, labels, encoder, settings)
    learning = [*map(task(learn_windows), samples)]
    classes, log_odds, windows = _learn_classes(samples, learning, settings)
    if not settings.weak.colour:
        return HighOrderModel(encoder, supports, classes), log_odds

    # Grey images need SVMs and calibrations of their own. The words and the windows serve again.
    settings = with_weak(settings, colour=0.0)
    grey_encoder = encoder.with_settings(settings.weak)
    grey_supports, samples = _fit_svms(images, labels, grey_encoder, settings)
    grey_classes = _learn_classes(samples, windows, settings)[0]
    for_grey = HighOrderModel(grey_encoder, grey_supports, grey_classes)
    return HighOrderModel(encoder, supports, classes, for_grey), log_odds


def _selected(images: Sources, labels: ImageLabels, settings: Settings) -> Settings:
    """Choose the invariance and the colour weight on a sample."""
    chosen, trials = selection_sample(labels, settings.random_state), []
    sample = [images[index] for index in chosen]
    for each in trial_settings(settings):
        encoder = fit_encoder(sample, each)
        encoded = [task(encode_image)(image, encoder, each) for image in sample]
        trials.append(task(Trial.of)(encoded, each.weak))
    if not trials:
        return settings
    return compute(task(select)(trials, labels.select(chosen), settings), title="Trying kernels")[0]


def _fit_svms(
    images: Sources, labels: ImageLabels, encoder: Encoder, settings: Settings
) -> tuple[SupportVectors, list[Delayed]]:
    """Return the support vectors, and each class's `ClassSample` for the stages that follow."""
    weak, encoder_node = settings.weak, shared(encoder)
    blocks = Blocks.of(images, encoder_node, settings)
    blocks = replace(blocks, parts=persist(*blocks.parts, title="Describing images"))
    gram, mirrored = task(np.asarray)(gram_array(blocks, None, weak)), None
    if tries_mirroring(len(images), weak):
        mirror_images = Blocks.of(images, encoder_node, settings, mirror=True)
        mirrored = task(np.asarray)(gram_array(mirror_images, blocks, weak))
    fits = [task(fit_svm)(gram, mirrored, labels, name, settings) for name in labels.positives]
    svms = compute(*fits, title="Comparing images")

    coefficients = np.column_stack([svm.coefficients for svm in svms])
    used = np.flatnonzero(coefficients.any(axis=1))
    (supports,) = compute(task(SupportVectors.of)(blocks.select(used), coefficients[used], weak))
    encoded = [task(encode_image)(image, encoder_node, settings) for image in images]
    supports_node, samples = shared(supports), []
    for (label, positive), svm in zip(labels.positives.items(), svms, strict=True):
        chosen = window_sample(positive, settings.random_state)
        seen = [encoded[image] for image in chosen]
        samples.append(
            task(ClassSample)(label, positive, shared(svm), supports_node, used, chosen, seen)
        )
    return supports, samples


def _learn_classes(
    samples: list[Delayed], windows: Sequence[Delayed | Boxes], settings: Settings
) -> tuple[tuple[WeakClass, ...], tuple[np.ndarray, ...], list[Boxes]]:
    pairs = zip(samples, windows, strict=True)
    tasks = [task(learn_class)(sample, own, settings.random_state) for sample, own in pairs]
    learned, found = compute(tasks, windows, title="Learning windows")
    classes, log_odds = zip(*learned, strict=True)
    return classes, log_odds, found


def localised(dataset: Dataset, model: HighOrderModel, settings: Settings) -> Dataset:
    """Replace each image's objects by the model's windows for the labels that the image has."""
    items = bag_of(list(dataset)).map(_windows, shared(model), settings)
    (found,) = compute(items, title="Localising")
    return pseudo_labelled(dataset, found, model.labels)


def _windows(item: LabelledImage, model: HighOrderModel, settings: Settings) -> Detections:
    if not len(item.objects):
        return Detections.of()
    with one_thread():
        found = find_tiled(model, item.image, settings, 0.0)
    return found[np.isin(found.labels, item.objects.labels)]
