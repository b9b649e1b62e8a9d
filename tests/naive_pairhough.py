"""Slow, obvious versions of the detector's kernels."""

import cmath
import itertools
import math

import numpy as np
from scipy import ndimage


def gradient_histograms(image, frame, cells, samples, bins):
    centre, across, down = frame
    (rows, columns), (height, width) = cells, samples
    y, x = np.mgrid[-1 : height + 1, -1 : width + 1]
    places = centre + (x - (width - 1) / 2) * across + (y - (height - 1) / 2) * down
    patch = ndimage.map_coordinates(
        image, [places.imag - 0.5, places.real - 0.5], order=1, mode="nearest"
    )
    histograms = np.zeros((rows, columns, bins))
    for y, x in np.ndindex(height, width):
        gradient = complex(
            patch[y + 1, x + 2] - patch[y + 1, x], patch[y + 2, x + 1] - patch[y, x + 1]
        )
        direction = cmath.phase(gradient) / math.tau * bins
        for row, column, b in np.ndindex(histograms.shape):
            distances = (
                (y + 0.5) / height * rows - row - 0.5,
                (x + 0.5) / width * columns - column - 0.5,
                (direction - b + bins / 2) % bins - bins / 2,
            )
            histograms[row, column, b] += abs(gradient) * math.prod(
                max(1 - abs(d), 0) for d in distances
            )
    return histograms


def normalised_cells(histograms, noise):
    own = histograms.sum(axis=2, keepdims=True)
    block = 9 * ndimage.uniform_filter(own, (3, 3, 1), mode="nearest")
    gain = 1 / (block / 12 + own / 4 + noise)
    unsigned = histograms[..., :6] + histograms[..., 6:]
    ratios = [histograms * gain, unsigned * gain, 0.4 * own * gain, own / (own + 16 * noise)]
    return 255 * np.sqrt(np.minimum(np.concatenate(ratios, axis=2), 1))


def extrema(octave, contrast, edge_ratio=12):
    """Return (x, y, step) of the extrema that are not on edges."""
    d, found = np.diff(octave.astype(float), axis=0), []
    for s, y, x in itertools.product(
        range(1, len(d) - 1), range(2, d.shape[1] - 2), range(2, d.shape[2] - 2)
    ):
        cube = d[s - 1 : s + 2, y - 1 : y + 2, x - 1 : x + 2] * np.sign(d[s, y, x])
        earlier = contrast, cube[1, 1, 0], cube[1, 0, 1]  # of equals, the first wins
        if max(earlier) < cube[1, 1, 1] == cube.max():
            p = cube[1]
            xx, yy = p[1, 0] + p[1, 2] - 2 * p[1, 1], p[0, 1] + p[2, 1] - 2 * p[1, 1]
            xy = (p[0, 0] + p[2, 2] - p[0, 2] - p[2, 0]) / 4
            flat, sharp = -np.linalg.eigvalsh([[xx, xy], [xy, yy]])[::-1]
            if flat > 0 and sharp / flat < edge_ratio:
                found.append((x + 0.5, y + 0.5, s))
    return np.array(found)


def pairs(points, reach):
    """Return {(middle, half): 6-tuple} by the words of section 3.2.2."""
    found = {}
    for i, j in itertools.permutations(range(len(points)), 2):
        half = complex(points.places[i] - points.places[j]) / 2
        octaves = [math.floor(math.log2(abs(half) / points.scales[k] / 0.75)) for k in (i, j)]
        turns = [cmath.phase(points.directions[k] / half) for k in (i, j)]
        if points.words[i] <= points.words[j] and all(0 <= o < reach for o in octaves):
            eighths = [round(turn / math.tau * 8) % 8 for turn in turns]
            found[place_key(points.places[j] + half, half)] = (
                *points.words[[i, j]].tolist(),
                *octaves,
                *eighths,
            )
    return found


def place_key(middle, half):
    return tuple(round(float(v) * 8) for v in (middle.real, middle.imag, half.real, half.imag))


def cast(keys, rows, pairs, unit):
    """Equations 6 to 10, with their trigonometry."""
    votes = []
    for key, middle, half, weight in zip(
        pairs.keys, pairs.middles, pairs.halves, pairs.weights, strict=True
    ):
        (radius, phi), model = cmath.polar(half), rows[keys == key].astype(float)
        for cx, cy, ax, ay, view, _ in model:
            (r, theta), (s, a) = (
                cmath.polar(complex(cx, cy) / unit),
                cmath.polar(complex(ax, ay) / unit),
            )
            x = middle.real + r * radius * math.cos(theta + phi)
            y = middle.imag + r * radius * math.sin(theta + phi)
            votes.append(
                [x, y, s * radius, math.cos(a + phi), math.sin(a + phi), weight / len(model), view]
            )
    return np.array(votes)


def density(votes, place, h0, q, angle_bandwidth=30):
    """Equations 11 and 12, with the term for the angle."""
    votes = votes[votes[:, 6] == place[6]].astype(float)
    distances = ((votes[:, :3] - place[:3]) ** 2).sum(axis=1) / (h0 * place[2]) ** 2
    distances += ((votes[:, 3:5] - place[3:5]) ** 2).sum(axis=1) / math.radians(
        angle_bandwidth
    ) ** 2
    return votes[:, 5] @ np.maximum(1 - distances, 0) / place[2] ** (2 * q)


def network_loss(hidden, output, inputs, classes, fits, backwards, corrections, weight):
    outputs = (
        np.column_stack([np.maximum(inputs @ hidden[:, :-1], 0), np.ones(len(inputs))]) @ output.T
    )
    loss = 0.0
    for row, kind, fit, back, correction in zip(
        outputs, classes, fits, backwards, corrections, strict=True
    ):
        miss = np.abs(row[:5] - correction)
        loss += weight * np.nansum(np.where(miss < 0.5, miss**2, miss - 0.25))
        loss += np.nansum(np.logaddexp(0, row[5]) - back * row[5])
        if kind >= -1:
            loss += np.logaddexp.reduce([0, *row[6:]]) - (fit * row[6 + kind] if kind >= 0 else 0)
    return loss
