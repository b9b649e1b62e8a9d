"""The k-means codebook: each descriptor becomes the number of its nearest centre."""

import warnings
from dataclasses import dataclass

import numpy as np

_DIMENSIONS = 32  # principal components of real-valued descriptors that are kept
_BATCH = 512  # rows whose distances to all centres stay in the processor's cache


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
        half_norms = 0.5 * np.einsum("ij,ij->i", self.centres, self.centres)
        for start in range(0, len(words), _BATCH):
            batch = as_vectors(descriptors[start : start + _BATCH])
            closeness = batch @ self.projection @ self.centres.T
            closeness -= half_norms
            words[start : start + _BATCH] = closeness.argmax(axis=1)
        return words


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
