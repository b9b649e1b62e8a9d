"""Slow, obvious references for the high-order kernel and the subwindow searches."""

import cmath
import itertools
import math

import numpy as np

from phm_dask.highorder.high_order_kernel import ANGLE_BINS


def votes(a, b, settings):
    """List (patch of a, weight, bin) for every two patches with one word."""
    found = []
    for i, j in itertools.product(range(len(a)), range(len(b))):
        if a.words[i] != b.words[j]:
            continue
        x, y, octave, angle, weight = a.rows[i].tolist()
        x2, y2, octave2, angle2, weight2 = b.rows[j].tolist()
        scale = angle_bin = 0
        if settings.invariance != "translation":
            scale = round((octave - octave2) / settings.scale_step)
        if settings.invariance == "rotation":
            angle_bin = round(math.remainder(angle - angle2, math.tau) * ANGLE_BINS / math.tau)
        root = cmath.sqrt(
            cmath.rect(2 ** (scale * settings.scale_step), angle_bin * math.tau / ANGLE_BINS)
        )
        shift = (complex(x, y) / root - root * complex(x2, y2)) / settings.cell
        found.append(
            (i, weight * weight2, (scale, angle_bin, round(shift.real), round(shift.imag)))
        )
    return found


def features(a, b, settings, order):
    """Yield (patches of a, weight) for every n-tuple of matches with one transformation."""
    for chosen in itertools.combinations(votes(a, b, settings), order):
        patches, weights, bins = zip(*chosen, strict=True)
        if len(set(bins)) == 1:
            yield patches, math.prod(weights)


def count(a, b, settings, order):
    return sum(weight for _, weight in features(a, b, settings, order))


def norm(image, settings, order):
    if settings.normalisation == "l1":
        return sum(map(math.prod, itertools.combinations(image.rows[:, 4].tolist(), order)))
    return math.sqrt(count(image, image, settings, order))


def window_kernel(a, b, settings, order, inside):
    """Section 3.2: a feature counts by the share of its patches that are in the window."""
    shares = (weight * inside[list(own)].mean() for own, weight in features(a, b, settings, order))
    return sum(shares) / (norm(a, settings, order) * norm(b, settings, order))


def window_score(scores, counts, window, power):
    top, left, bottom, right = window
    return (
        scores[top:bottom, left:right].sum() / max(counts[top:bottom, left:right].sum(), 1) ** power
    )


def best_score(scores, counts, allowed, power):
    rows, columns = (itertools.combinations(range(side + 1), 2) for side in scores.shape)
    found = [
        window_score(scores, counts, (top, left, bottom, right), power)
        for (top, bottom), (left, right) in itertools.product(rows, columns)
        if allowed[bottom - top, right - left]
    ]
    return np.max([0.0, *found])
