"""What the numbers after a YOLO line's class mean.

Ultralytics writes a box, a box and key points, four corners or an outline; then, for predictions,
perhaps a confidence, and perhaps a track's number. Nothing marks which, so a file's lines are
judged together.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

_FAR = 1.5  # in spreads of the key points; an outline's second point is never so far from the rest
_BOX_MARGIN = 0.6  # key points lie within this share of the box's sides from its centre


class Line(NamedTuple):
    coordinates: list[float]  # a box's four numbers, or x, y pairs
    score: float | None


def splitter(
    rows: list[list[float]], key_point_values: int | None
) -> Callable[[list[float]], Line]:
    """Return the way to take a file's rows apart. Its project may count the key points' values."""
    points = _count_key_point_values(rows) if key_point_values is None else key_point_values
    are_tracked = _are_tracked(rows)

    def split(row: list[float]) -> Line:
        if points:
            return _line(row[:4], row[4 + points :])
        end = max(4, len(row) - (len(row) % 2 or 2 * are_tracked))
        return _line(row[:end], row[end:])

    return split


def _line(coordinates: list[float], tail: list[float]) -> Line:
    if tail and not (0 <= tail[0] <= 1 or _is_track(tail[0])):
        problem = f"{tail[0]:g} follows the box, but is no confidence or track number"
        raise ValueError(f"{problem}; YOLO holds an oriented box as four corners, not an angle")
    return Line(coordinates, tail[0] if tail and tail[0] <= 1 else None)


def _is_track(value: float) -> bool:
    return value >= 1 and value.is_integer()


def _are_tracked(rows: list[list[float]]) -> bool:
    """An outline can end in 1 too, at the image's lower edge, but never in more."""
    if not all(len(row) >= 6 and _is_track(row[-1]) and 0 <= row[-2] <= 1 for row in rows):
        return False
    return any(
        row[-1] > 1 or (len(row) == 6 and _starts_with_box(row)) or _are_corners(row[:-2])
        for row in rows
    )


def _starts_with_box(row: list[float]) -> bool:
    """Tell whether the first four numbers, taken as a centre and sides, fit in the image."""
    return all(abs(row[axis] - 0.5) + row[axis + 2] / 2 <= 0.51 for axis in (0, 1))


def _are_corners(row: list[float]) -> bool:
    if len(row) != 8:
        return False
    a, b, c, d = np.reshape(row, (4, 2))
    return bool(np.abs(a + c - b - d).max() < 1e-3)  # a rectangle in shares is a parallelogram


def _count_key_point_values(rows: list[list[float]]) -> int:
    """Key points show by their visibility flags, or by lying in a box that is far from them."""
    if len({len(row) for row in rows}) != 1 or len(rows[0]) < 7:
        return 0
    table = np.array(rows)
    count, flags = table.shape[1] - 4, table[:, 6::3]
    if count % 3 == 0 and np.isin(flags, (0, 1, 2)).all() and (count % 2 or (flags == 2).any()):
        return count
    if not all(map(_starts_with_box, rows)) or any(_are_corners(row[:8]) for row in rows):
        return 0
    for step in (3, 2):
        for values in range(count, max(count - 3, 2 * step - 1), -1):
            if values % step == 0 and all(_holds_key_points(r, values, step) for r in table):
                return values
    return 0


def _holds_key_points(row: np.ndarray, values: int, step: int) -> bool:
    centre, sides = row[:2], row[2:4]
    points = row[4 : 4 + values].reshape(-1, step)[:, :2]
    points = np.vstack([centre, points[points.any(axis=1)]])  # hidden ones are at 0, 0
    is_inside = len(points) > 2 and (np.abs(points - centre) <= _BOX_MARGIN * sides).all()
    return bool(is_inside and np.abs(sides - centre).max() > _FAR * np.ptp(points, axis=0).max())
