"""Training from image labels, stage by stage. Patches and the Gram matrix stay on the workers."""

from dataclasses import replace

import numpy as np

from phm_dask.data.dataset import Dataset, LabelledImage
from phm_dask.data.detections import Detections
from phm_dask.graphs.cluster import bag_of, compute, persist, shared
from phm_dask.graphs.gram import Blocks, gram_array
from phm_dask.graphs.patches import encode_image, fit_encoder, task
from phm_dask.graphs.threads import one_thread
from phm_dask.highorder.model import HighOrderModel
from phm_dask.highorder.support_vectors import SupportVectors
from phm_dask.highorder.training.kernel_svm import fit_svm, tries_mirroring
from phm_dask.highorder.training.labels import ImageLabels
from phm_dask.highorder.training.pseudo_labels import pseudo_labelled
from phm_dask.highorder.training.windows import ClassSample, learn_class, window_sample
from phm_dask.settings import Settings
from phm_dask.tiling import find_tiled


def train(dataset: Dataset, settings: Settings) -> HighOrderModel:
    labels, images = ImageLabels.of(dataset), [item.image for item in dataset]
    weak, seed = settings.weak, settings.random_state

    # 1. Visual words, and each image as a set of patches.
    (encoder,) = compute(fit_encoder(images, settings), title="Fitting the codebook")
    encoder_node = shared(encoder)
    blocks = Blocks.of(images, encoder_node, settings)
    blocks = replace(blocks, parts=persist(*blocks.parts, title="Describing images"))

    # 2. The Gram matrix, and one SVM for each class.
    gram, mirrored = task(np.asarray)(gram_array(blocks, None, weak)), None
    if tries_mirroring(len(images), weak):
        mirror_images = Blocks.of(images, encoder_node, settings, mirror=True)
        mirrored = task(np.asarray)(gram_array(mirror_images, blocks, weak))
    fits = [task(fit_svm)(gram, mirrored, labels, name, settings) for name in labels.positives]
    svms = compute(*fits, title="Comparing images")
    coefficients = np.column_stack([svm.coefficients for svm in svms])
    used = np.flatnonzero(coefficients.any(axis=1))
    (supports,) = compute(task(SupportVectors.of)(blocks.select(used), coefficients[used], weak))

    # 3. Each class's windows and probabilities.
    encoded = [task(encode_image)(image, encoder_node, settings) for image in images]
    supports_node, classes = shared(supports), []
    for (label, positive), svm in zip(labels.positives.items(), svms, strict=True):
        chosen = window_sample(positive, seed)
        seen = [encoded[image] for image in chosen]
        sample = task(ClassSample)(label, positive, shared(svm), supports_node, used, chosen, seen)
        classes.append(task(learn_class)(sample, encoder.extractor.zoom, seed))
    return HighOrderModel(encoder, supports, compute(*classes, title="Learning windows"))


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
