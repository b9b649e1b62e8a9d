"""The graph that adds a pretrained network to a weak model. The network sees each image once."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from dask.delayed import Delayed

from phm_dask.detection.network_gain import NetworkGain
from phm_dask.features.network import Network
from phm_dask.files.images import ImageSource, read_image
from phm_dask.graphs.cluster import compute, persist, shared
from phm_dask.graphs.gram import Blocks, gram_array
from phm_dask.graphs.patches import Sources, task
from phm_dask.highorder.model import HighOrderModel, WeakClass
from phm_dask.highorder.pretrained import KERNEL, DescribedImage, NetworkEncoder, NetworkSvms
from phm_dask.highorder.support_vectors import SupportVectors
from phm_dask.highorder.training import pretrained
from phm_dask.highorder.training.kernel_svm import fit_svm
from phm_dask.highorder.training.labels import ImageLabels
from phm_dask.highorder.training.vocabulary import vocabulary_sample
from phm_dask.settings import Settings


def with_network(
    model: HighOrderModel,
    log_odds: Sequence[np.ndarray],
    network: Network,
    images: Sources,
    labels: ImageLabels,
    settings: Settings,
) -> HighOrderModel:
    """Keep the network if it improves on each class's held-out ``log_odds``."""
    seed = settings.random_state
    gain = NetworkGain.over(network.name, _accuracy(model.classes), len(images))
    if not gain.is_possible:
        return replace(model, network_gain=gain)
    settings = settings.model_copy(update={"weak": KERNEL})
    encoder, blocks, vectors = _encode(images, shared(network), settings)
    gram = task(pretrained.joined_gram)(gram_array(blocks, None, KERNEL), vectors)
    fits = [task(fit_svm)(gram, None, labels, label, settings) for label in labels.positives]
    svms = compute(*fits, title="Comparing images")

    each = zip(model.classes, log_odds, svms, labels.positives.values(), strict=True)
    classes, calibrations = zip(*(pretrained.join(*own, seed) for own in each), strict=True)
    gain = replace(gain, with_network=_accuracy(classes))
    if not gain.is_enough:
        return replace(model, network_gain=gain)
    coefficients = np.column_stack([svm.coefficients for svm in svms])
    used = np.flatnonzero(coefficients.any(axis=1))
    supports, weights = compute(
        task(SupportVectors.of)(blocks.select(used), coefficients[used], KERNEL),
        task(np.matmul)(vectors.T, coefficients),
    )
    scorer = NetworkSvms(network, encoder, supports, weights, calibrations)
    return replace(model, classes=classes, pretrained=scorer, network_gain=gain)


def _encode(
    images: Sources, network: Delayed, settings: Settings
) -> tuple[NetworkEncoder, Blocks, Delayed]:
    """Only a sample's descriptors wait for the words. The others become words as they are made."""
    sample = vocabulary_sample(len(images), settings)[0].tolist()
    seen = [task(_describe)(image, network, settings) for image in images]
    kept = persist(*(seen[index] for index in sample), title="Running the network")
    (encoder,) = compute(task(pretrained.fit_encoder)(kept, settings.random_state))
    for index, described in zip(sample, kept, strict=True):
        seen[index] = described
    node = shared(encoder)
    blocks = Blocks.of_patches([task(NetworkEncoder.patches)(node, each) for each in seen])
    vectors = task(np.array)([task(NetworkEncoder.vector)(node, each) for each in seen])
    vectors, *parts = persist(vectors, *blocks.parts, title="Running the network")
    return encoder, replace(blocks, parts=parts), vectors


def _describe(image: ImageSource, network: Network, settings: Settings) -> DescribedImage:
    return DescribedImage.of(read_image(image, settings.bands, colour=False), network)


def _accuracy(classes: Sequence[WeakClass]) -> float:
    return float(np.mean([each.accuracy for each in classes]))
