"""Where many images agree that an object is: each match carries another image's window here."""

import numpy as np

from phm_dask.compiled import kernel
from phm_dask.geometry.boxes import Boxes, as_boxes, centres, headings
from phm_dask.highorder.kernel import Matches

# The reach of a vote: in place as a share of each side, in log size, and in radians.
_PLACE, _SIZE, _ANGLE = 0.3, 0.4, 0.6
_STEPS = 4


def carried(matches: Matches, windows: Boxes) -> Boxes:
    """Move the other images' windows by their matches."""
    places = matches.poses * centres(windows)[matches.others] + matches.shifts
    sides = np.abs(matches.poses)[:, None] * windows[matches.others, 2:4]
    angles = windows[matches.others, 4] + np.degrees(np.angle(matches.poses))
    return np.column_stack([places.real, places.imag, sides, angles])


def strongest(weights: np.ndarray, most: int) -> np.ndarray:
    """Return the indices of at most ``most`` weights, largest first."""
    top = np.argpartition(-weights, most)[:most] if len(weights) > most else np.arange(len(weights))
    return top[np.argsort(-weights[top], kind="stable")]


def agreed_windows(votes: Boxes, weights: np.ndarray, most: int) -> tuple[Boxes, np.ndarray]:
    """Return up to ``most`` maxima of the votes' density, and the densities, highest first."""
    by_x = np.argsort(votes[:, 0], kind="stable")
    votes, weights, heading = votes[by_x], weights[by_x], headings(votes[by_x])
    table = np.array([*votes[:, :2].T, *np.log(votes[:, 2:4]).T, heading.real, heading.imag])
    modes, density = _mean_shift(table, weights, np.argsort(-weights, kind="stable"), most)
    angles = np.degrees(np.arctan2(modes[:, 5], modes[:, 4]))
    order = np.argsort(-density, kind="stable")
    boxes = as_boxes(np.column_stack([modes[:, :2], np.exp(modes[:, 2:4]), angles]))
    return boxes[order], density[order]


@kernel
def _mean_shift(
    votes: np.ndarray, weights: np.ndarray, seeds: np.ndarray, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """Climb from each seed that no earlier climb came near.

    ``votes`` has rows x (sorted), y, log width, log height, cos and sin.
    """
    modes, densities, count = np.empty((most, 6)), np.empty(most), 0
    near, visited = np.empty(len(weights)), np.zeros(len(weights), np.bool_)
    for seed in seeds:
        if count == most:
            break
        if visited[seed]:
            continue
        mode, density = votes[:, seed].copy(), 0.0
        for _ in range(_STEPS):
            reach = _PLACE * np.exp(max(mode[2], mode[3]))
            first = np.searchsorted(votes[0], mode[0] - reach)
            span = range(np.uint64(first), np.uint64(np.searchsorted(votes[0], mode[0] + reach)))
            x, y, log_width, log_height, cos, sin = mode
            per_width, per_height = np.exp(-log_width) / _PLACE, np.exp(-log_height) / _PLACE
            density = 0.0
            for v in span:
                dx, dy = votes[0, v] - x, votes[1, v] - y
                along, across = (
                    (dx * cos + dy * sin) * per_width,
                    (dy * cos - dx * sin) * per_height,
                )
                size = (votes[2, v] + votes[3, v] - log_width - log_height) / (2 * _SIZE)
                turn = ((votes[4, v] - cos) ** 2 + (votes[5, v] - sin) ** 2) / _ANGLE**2
                closeness = 1 - along * along - across * across - size * size - turn
                near[v] = weights[v] * closeness if closeness > 0 else 0.0
                visited[v] |= closeness > 0.3
                density += near[v]
            for k in range(6):
                total = 0.0
                for v in span:
                    total += near[v] * votes[k, v]
                mode[k] = total / density
            mode[4:] /= np.hypot(mode[4], mode[5])
        if density > 0:
            modes[count], densities[count] = mode, density
            count += 1
    return modes[:count], densities[:count]
