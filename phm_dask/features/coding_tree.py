"""The paper's coding tree (section 3.1): linear tests that tell parts of an object apart."""

import heapq
from dataclasses import dataclass

import numpy as np

from phm_dask.compiled import kernel
from phm_dask.features.codebook import as_vectors
from phm_dask.seeds import generator

MAX_DEPTH = 20
LEAST_IN_SET = 30  # a test between smaller sets separates them by chance
_GRID, _SCALE_RANGES = 4, 3
_SHORTLIST = 3  # pairs of sets that get an SVM at each node
_MOST_IN_SET = 400  # points that an SVM is fitted to


@dataclass(frozen=True, eq=False)
class CodingTree:
    """One row per test. Row 0 is the root; with no rows, every descriptor is word 0."""

    normals: np.ndarray  # (tests, descriptor length) float32
    offsets: np.ndarray  # float32; a descriptor passes where descriptor · normal + offset > 0
    children: np.ndarray  # (tests, 2) int32, for failing and passing: a test's row, or ~word

    @property
    def size(self) -> int:
        return len(self.offsets) + 1

    def assign(self, descriptors: np.ndarray) -> np.ndarray:
        """Return the int32 word of each descriptor."""
        vectors = np.ascontiguousarray(as_vectors(descriptors))
        return _descend(vectors, self.normals, self.offsets, self.children)


def fit_coding_tree(
    descriptors: np.ndarray, place: np.ndarray, inside: np.ndarray, words: int, seed: int
) -> CodingTree:
    """Grow a tree of at most ``words`` leaves, always splitting the fullest one.

    ``place`` holds each point's (x_r, y_r, s_r) by eq. 1 to 3, or NaN in an image without objects.
    ``inside`` marks the points on objects. A node stays a leaf when it is `MAX_DEPTH` deep, when
    it has too few points on objects, or when no test has a balanced precision above 0.5.
    """
    placed = generator(seed, "coding tree").permutation(np.flatnonzero(~np.isnan(place[:, 0])))
    vectors, sets, inside = as_vectors(descriptors[placed]), set_of(place[placed]), inside[placed]
    tests: list[tuple[np.ndarray, float]] = []
    children = np.full((words, 2), -1, np.int32)  # the spare last row points at the root
    leaves = [(0, (words - 1, 0), 0, np.arange(len(placed)))]  # priority, parent, depth, points
    while leaves and len(tests) + 1 < words:
        _, parent, depth, rows = heapq.heappop(leaves)
        if depth == MAX_DEPTH or inside[rows].sum() < LEAST_IN_SET:
            continue
        if test := best_test(vectors[rows], sets[rows]):
            children[parent] = len(tests)
            passed = vectors[rows] @ test[0] + test[1] > 0
            for side, part in enumerate((rows[~passed], rows[passed])):
                heapq.heappush(leaves, (-len(part), (len(tests), side), depth + 1, part))
            tests.append(test)
    children = children[: len(tests)]
    children[children < 0] = ~np.arange((children < 0).sum())
    normals = np.array([normal for normal, _ in tests], np.float32).reshape(-1, vectors.shape[1])
    return CodingTree(normals, np.array([offset for _, offset in tests], np.float32), children)


def set_of(place: np.ndarray) -> np.ndarray:
    """Return each point's set among 3 × 16. A point outside the box joins the nearest cell."""
    counts = np.array([_GRID, _GRID, _SCALE_RANGES])
    cells = np.clip((place + np.array([0.5, 0.5, 0])) * counts, 0, counts - 1).astype(np.int64)
    return np.ravel_multi_index(tuple(cells.T), counts)


def balanced_precision(positive_margins: np.ndarray, negative_margins: np.ndarray) -> float:
    """Eq. 4: the mean of the two sets' shares that a test gets right."""
    return float((positive_margins > 0).mean() + (negative_margins <= 0).mean()) / 2


def best_test(vectors: np.ndarray, sets: np.ndarray) -> tuple[np.ndarray, float] | None:
    """Return the normal and offset of the SVM that best separates two sets, if any does."""
    from sklearn.svm import LinearSVC

    members = [vectors[sets == s] for s in np.flatnonzero(np.bincount(sets) >= LEAST_IN_SET)]
    spread = float(np.sqrt(vectors.var(axis=0).sum()))
    if len(members) < 2 or spread < 1e-6:
        return None
    best, to_beat = None, 0.5
    for positive, negative in _most_separable(members):
        sample = np.vstack([positive[:_MOST_IN_SET], negative[:_MOST_IN_SET]])
        is_positive = np.arange(len(sample)) < min(len(positive), _MOST_IN_SET)
        centre = sample.mean(0)
        svm = LinearSVC(C=0.3, dual=False, class_weight="balanced", tol=1e-2)
        svm.fit((sample - centre) / spread, is_positive)
        normal = svm.coef_[0] / spread
        offset = float(svm.intercept_[0] - normal @ centre)
        precision = balanced_precision(positive @ normal + offset, negative @ normal + offset)
        if precision > to_beat:
            best, to_beat = (normal, offset), precision
    return best


def _most_separable(members: list[np.ndarray]) -> list[tuple[np.ndarray, np.ndarray]]:
    """Rank pairs of sets by the Mahalanobis distance of their means.

    An SVM for each of up to 1,128 pairs at every node is much slower, and the votes are no better.
    """
    means = np.array([points.mean(axis=0) for points in members], np.float64)
    residuals = np.vstack([points[:_MOST_IN_SET] for points in members], dtype=np.float64)
    residuals -= np.repeat(means, [min(len(points), _MOST_IN_SET) for points in members], axis=0)
    covariance = residuals.T @ residuals / len(residuals)
    ridge = (np.trace(covariance) / len(covariance) + 1e-9) * np.eye(len(covariance))
    metric = np.linalg.inv(covariance + ridge)
    first, second = np.triu_indices(len(members), 1)
    gaps = means[first] - means[second]
    # The means of small sets differ by this much through chance alone.
    chance = np.sum(metric * covariance) / np.array([len(points) for points in members])
    distance = np.sum(gaps @ metric * gaps, axis=1) - chance[first] - chance[second]
    best = np.argsort(-distance, kind="stable")[:_SHORTLIST]
    return [(members[first[pair]], members[second[pair]]) for pair in best]


@kernel
def _descend(
    vectors: np.ndarray, normals: np.ndarray, offsets: np.ndarray, children: np.ndarray
) -> np.ndarray:
    words = np.empty(len(vectors), np.int32)
    for row in range(len(vectors)):
        node = 0 if len(offsets) else ~0
        while node >= 0:
            margin = offsets[node]
            for k in range(vectors.shape[1]):
                margin += vectors[row, k] * normals[node, k]
            node = children[node, 1 if margin > 0 else 0]
        words[row] = ~node
    return words
