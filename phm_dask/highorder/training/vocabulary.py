"""The visual words: k-means on descriptors from a bounded sample of the images."""

import math

import numpy as np
from threadpoolctl import threadpool_limits

from phm_dask.errors import PhmError
from phm_dask.features.codebook import KMeansCodebook, fit_kmeans
from phm_dask.highorder.encoding import Encoder, PatchExtractor
from phm_dask.seeds import generator
from phm_dask.settings import Settings

_IMAGES, _DESCRIPTORS_PER_WORD = 320, 40  # these bound the time that k-means takes
_MIN_PER_WORD = 8  # a small collection gets fewer words


def vocabulary_sample(images: int, settings: Settings) -> tuple[np.ndarray, int]:
    """Return which images to describe, and how many descriptors to take from each."""
    chosen = generator(settings.random_state, "codebook").permutation(images)[:_IMAGES]
    return chosen, math.ceil(_DESCRIPTORS_PER_WORD * settings.weak.words / len(chosen))


def fit_vocabulary(extractor: PatchExtractor, parts: list[np.ndarray], seed: int) -> Encoder:
    descriptors = np.concatenate(parts)
    if not len(descriptors):
        raise PhmError("the images are blank: no patch of them has any contrast")
    return Encoder(extractor, fit_words(descriptors, extractor.weak.words, seed))


def fit_words(descriptors: np.ndarray, most: int, seed: int) -> KMeansCodebook:
    import sklearn.cluster  # noqa: F401  (its OpenMP can be limited only once it is loaded)

    words = min(most, math.ceil(len(descriptors) / _MIN_PER_WORD))
    with threadpool_limits(1, "openmp"):
        return fit_kmeans(descriptors, words, seed)
