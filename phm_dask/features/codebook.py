"""The k-means codebook: each descriptor becomes the number of its nearest centre."""

import warnings
from dataclasses import dataclass

import numpy as np

from phm_dask.compiled import kernel
from phm_dask.simd import full, load, maximum, store, where

_DIMENSIONS = 32  # principal components of real-valued descriptors that are kept
_BATCH, _RUN = 4096, 64  # descriptors that are projected together, and that are compared together


@dataclass(frozen=True, eq=False)
class KMeansCodebook:
    """Centres in a space that ``projection`` maps descriptors to."""

    projection: np.ndarray  # (descriptor length, dimensions) float32
    centres: np.ndarray  # (words, dimensions) float32

    @property
    def size(self) -> int:
        return len(self.centres)

    def assign(self, descriptors: np.ndarray) -> np.ndarray:
        """Return the int32 word of each descriptor."""
        words = np.empty(len(descriptors), np.int32)
        for start in range(0, len(words), _BATCH):
            batch = slice(start, start + _BATCH)
            _nearest(as_vectors(descriptors[batch]) @ self.projection, self.centres, words[batch])
        return words


@kernel
def _nearest(vectors: np.ndarray, centres: np.ndarray, words: np.ndarray) -> None:
    """Take many vectors at once, one in each lane. Of equally near centres, the first wins."""
    dimensions, half_norms = vectors.shape[1], np.zeros(len(centres), np.float32)
    for word in range(len(centres)):
        for k in range(dimensions):
            half_norms[word] += centres[word, k] ** 2 / 2
    columns, found = np.zeros((dimensions, _RUN), np.float32), np.empty(_RUN, np.int32)
    for start in range(0, len(vectors), _RUN):
        count = min(_RUN, len(vectors) - start)
        for n in range(count):
            for k in range(dimensions):
                columns[k, n] = vectors[start + n, k]
        closest, best = full(np.float32(-np.inf), _RUN), full(np.int32(0), _RUN)
        for word in range(len(centres)):
            closeness = full(-half_norms[word], _RUN)
            for k in range(dimensions):
                closeness += load(columns, k * _RUN, _RUN) * centres[word, k]
            best, closest = where(closeness <= closest, best, word), maximum(closeness, closest)
        store(found, 0, best)
        for n in range(count):
            words[start + n] = found[n]


def as_vectors(descriptors: np.ndarray) -> np.ndarray:
    """Unpack binary descriptors, so that squared distance between them is Hamming distance."""
    if descriptors.dtype == np.uint8:
        descriptors = np.unpackbits(descriptors, axis=1)
    return descriptors.astype(np.float32, copy=False)


def fit_kmeans(descriptors: np.ndarray, words: int, seed: int) -> KMeansCodebook:
    """Cluster one or more descriptors into at most ``words`` words."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    vectors, binary = as_vectors(descriptors), descriptors.dtype == np.uint8
    projection = np.eye(vectors.shape[1], dtype=np.float32)
    if not binary:
        centred = (vectors - vectors.mean(axis=0)).astype(np.float64)
        axes = np.linalg.eigh(centred.T @ centred).eigenvectors
        projection = np.ascontiguousarray(axes[:, -_DIMENSIONS:], np.float32)
    clusters = KMeans(min(words, len(vectors)), init="random", n_init=1, max_iter=15)
    with warnings.catch_warnings(category=ConvergenceWarning, action="ignore"):  # repeated rows
        centres = clusters.set_params(random_state=seed).fit(vectors @ projection).cluster_centers_
    # The bitwise majority is the centre under Hamming distance.
    return KMeansCodebook(projection, np.rint(centres) if binary else centres)
