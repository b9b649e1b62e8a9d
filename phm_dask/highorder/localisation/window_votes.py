"""Where many images agree that an object is: each Hough bin transfers another image's window."""

import numpy as np

from phm_dask.compiled import kernel
from phm_dask.geometry.boxes import Boxes, as_boxes, centres, headings
from phm_dask.highorder.high_order_kernel import HoughBins

# The reach of a vote: in place as a share of each side, in log size, and in radians.
_PLACE, _SIZE, _ANGLE = 0.3, 0.4, 0.6
_STEPS = 4  # of mean shift, which starts at a strong vote and so close to its mode
_CLAIMED = 0.3  # closeness to a climb at which a vote seeds no other


def transferred_windows(bins: HoughBins, windows: Boxes) -> Boxes:
    """Move the other images' windows by the bins' transformations."""
    places = bins.poses * centres(windows)[bins.others] + bins.shifts
    sides = np.abs(bins.poses)[:, None] * windows[bins.others, 2:4]
    angles = windows[bins.others, 4] + np.degrees(np.angle(bins.poses))
    return np.column_stack([places.real, places.imag, sides, angles])


def top_k(weights: np.ndarray, most: int) -> np.ndarray:
    """Return the indices of at most ``most`` weights, largest first."""
    top = np.argpartition(-weights, most)[:most] if len(weights) > most else np.arange(len(weights))
    return top[np.argsort(-weights[top], kind="stable")]


def window_modes(votes: Boxes, weights: np.ndarray, most: int) -> tuple[Boxes, np.ndarray]:
    """Return up to ``most`` maxima of the votes' density, and the densities, highest first."""
    by_x = np.argsort(votes[:, 0], kind="stable")
    votes, weights, heading = votes[by_x], weights[by_x], headings(votes[by_x])
    table = np.array([*votes[:, :2].T, *np.log(votes[:, 2:4]).T, heading.real, heading.imag])
    modes, density = _shift_to_modes(table, weights, np.argsort(-weights, kind="stable"), most)
    angles = np.degrees(np.arctan2(modes[:, 5], modes[:, 4]))
    order = np.argsort(-density, kind="stable")
    boxes = as_boxes(np.column_stack([modes[:, :2], np.exp(modes[:, 2:4]), angles]))
    return boxes[order], density[order]


@kernel
def _shift_to_modes(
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
                angle = ((votes[4, v] - cos) ** 2 + (votes[5, v] - sin) ** 2) / _ANGLE**2
                closeness = 1 - along * along - across * across - size * size - angle
                near[v] = weights[v] * closeness if closeness > 0 else 0.0
                visited[v] |= closeness > _CLAIMED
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
