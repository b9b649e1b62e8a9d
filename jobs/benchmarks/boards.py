"""Drawn circuit boards: flat, richly textured, and alike in all but their layout."""

import string

import cv2
import numpy as np

from phm_dask.seeds import generator

WIDTH, HEIGHT = 600, 400
_MASK, _COPPER = (22, 104, 66), (52, 150, 92)
_GOLD, _TIN, _SILK, _EPOXY = (214, 182, 96), (196, 200, 204), (236, 238, 228), (30, 30, 34)
_BODIES = ((40, 38, 40), (176, 140, 96), (214, 160, 40), (60, 84, 160))  # of two-pin parts


def draw_board(layout: int) -> np.ndarray:
    """Return an RGBA picture. All layouts have the same outline, connectors and kinds of parts."""
    rng, board = generator(0, "board", layout), np.full((HEIGHT, WIDTH, 3), _MASK, np.uint8)
    for _ in range(45):
        _bus(board, rng)
    taken = np.ones((HEIGHT, WIDTH), bool)
    taken[52:-14, 14:-14] = False
    taken[150:270, -100:] = taken[-50:, :50] = taken[-50:, -50:] = True
    for draw, count, least, most in ((_chip, 7, 50, 110), (_can, 5, 30, 52), (_part, 70, 14, 34)):
        for _ in range(count):
            if spot := _free_spot(taken, rng.integers(least, most, 2), rng):
                board[spot] = draw(board[spot].copy(), rng)
    _fittings(board)
    return np.dstack([board, np.full((HEIGHT, WIDTH), 255, np.uint8)])


def _free_spot(
    taken: np.ndarray, sides: np.ndarray, rng: np.random.Generator
) -> tuple[slice, slice] | None:
    for top, left in rng.integers(0, taken.shape - sides, (30, 2)):
        spot = np.s_[top : top + sides[0], left : left + sides[1]]
        if not taken[spot].any():
            taken[spot] = True
            return spot
    return None


def _bus(board: np.ndarray, rng: np.random.Generator) -> None:
    """Draw parallel traces that bend by 45°, and end in vias."""
    eighths = rng.integers(8) + np.cumsum(rng.choice([-1, 1], 4))
    steps = rng.uniform(15, 80, 4) * np.exp(1j * np.pi / 4 * eighths)
    path = complex(*rng.uniform(0, (WIDTH, HEIGHT))) + np.cumsum(steps)
    for lane in range(rng.integers(1, 5)):
        trace = path + 9j * lane * np.exp(1j * np.pi / 4 * eighths[2])
        points = np.column_stack([trace.real, trace.imag]).astype(np.int32)
        cv2.polylines(board, [points], False, _COPPER, 2, cv2.LINE_AA)
        for end in points[[0, -1]].tolist():
            cv2.circle(board, end, 3, _GOLD, 2, cv2.LINE_AA)


def _chip(spot: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    spot[2:-2, 12:-12][:, np.arange(spot.shape[1] - 24) % 8 < 4] = _TIN
    if rng.random() < 0.5:
        spot[12:-12, 2:-2][np.arange(len(spot) - 24) % 8 < 4] = _TIN
    spot[10:-10, 10:-10] = _EPOXY
    for baseline in range(26, len(spot) - 14, 16):
        _print(spot, (14, baseline), (spot.shape[1] - 28) // 9, rng)
    return spot


def _can(spot: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    radius, side = min(spot.shape[:2]) // 2 - 2, 90 * int(rng.integers(4))
    centre = spot.shape[1] // 2, len(spot) // 2
    cv2.circle(spot, centre, radius, _TIN, -1, cv2.LINE_AA)
    cv2.ellipse(spot, centre, (radius, radius), side, -50, 50, _EPOXY, -1, cv2.LINE_AA)
    cv2.circle(spot, centre, radius, _EPOXY, 2, cv2.LINE_AA)
    return spot


def _part(spot: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if spot.shape[1] > 26 and rng.random() < 0.6:
        _print(spot, (0, 12), 3, rng)
        return spot
    lengthwise = spot if spot.shape[1] > len(spot) else spot.swapaxes(0, 1)
    lengthwise[2:12, 1:-1] = _TIN
    lengthwise[2:12, 5:-5] = _BODIES[rng.integers(len(_BODIES))]
    return spot


def _print(
    spot: np.ndarray, corner: tuple[int, int], letters: int, rng: np.random.Generator
) -> None:
    text = "".join(rng.choice(list(string.ascii_uppercase + string.digits), letters))
    cv2.putText(spot, text, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.42, _SILK, 1, cv2.LINE_AA)


def _fittings(board: np.ndarray) -> None:
    """Draw a pin header, a socket and the mounting holes."""
    board[10:46, 70:390] = _EPOXY
    for x in range(77, 386, 16):
        board[16:23, x : x + 7] = board[33:40, x : x + 7] = _GOLD
    board[156:264, -94:] = _TIN
    board[176:194, -56:-28] = board[226:244, -56:-28] = _EPOXY
    for x in (26, WIDTH - 26):
        for y in (26, HEIGHT - 26):
            cv2.circle(board, (x, y), 17, _GOLD, -1, cv2.LINE_AA)
            cv2.circle(board, (x, y), 10, _EPOXY, -1, cv2.LINE_AA)
