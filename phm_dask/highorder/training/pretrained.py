"""Fitting a pretrained network's words and SVMs, and joining them to a finished weak model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from phm_dask.detection.calibration import Calibration
from phm_dask.highorder.model import WeakClass
from phm_dask.highorder.pretrained import KERNEL, DescribedImage, NetworkEncoder
from phm_dask.highorder.training.kernel_svm import KernelSvm
from phm_dask.highorder.training.platt import fit_platt
from phm_dask.highorder.training.vocabulary import fit_words
from phm_dask.highorder.training.windows import window_sample
from phm_dask.metrics.roc import accuracy_at_equal_error
from phm_dask.seeds import generator

_PATCHES = 20_000  # that the words are fitted to


def fit_encoder(images: Sequence[DescribedImage], seed: int) -> NetworkEncoder:
    rng, each = generator(seed, "network words"), _PATCHES // len(images)
    patches = np.vstack([rng.permutation(image.points.descriptors)[:each] for image in images])
    usual_peaks = np.mean([image.peaks for image in images], axis=0)
    return NetworkEncoder(fit_words(patches, KERNEL.words, seed), usual_peaks)


def joined_gram(gram: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    joined = vectors @ vectors.T
    joined += gram
    return joined


def join(
    plain: WeakClass, log_odds: np.ndarray, svm: KernelSvm, positive: np.ndarray, seed: int
) -> tuple[WeakClass, Calibration]:
    """Weigh the SVM against the class's own held-out ``log_odds``, on the images that gave them."""
    sample = window_sample(positive, seed)
    evidence, truth = np.column_stack([log_odds, svm.held_out[sample]]), positive[sample]
    calibration = fit_platt(evidence, truth, positive.mean())
    accuracy = accuracy_at_equal_error(calibration.log_odds(evidence), truth)
    return replace(plain, accuracy=accuracy), calibration
