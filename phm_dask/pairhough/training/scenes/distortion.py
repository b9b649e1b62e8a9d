"""Random changes of light, surroundings and shape, which stand in for examples not yet seen."""

import cv2
import numpy as np

_GREYS = np.linspace(0, 255, 256)


def distort(image: np.ndarray, extent: float, rng: np.random.Generator) -> np.ndarray:
    """Return a changed image whose boxes still hold. ``extent`` is its objects' size in pixels."""
    if rng.random() < 0.5:
        image = _warped(image, extent, rng)
    if rng.random() < 0.2:  # a faint, shifted negative acts like a shadow
        shift = np.rint(rng.normal(0, 0.04 * extent, 2)).astype(int)
        weight = rng.uniform(0.3, 0.9)
        shadow = np.roll(image, shift, (0, 1))
        image = cv2.addWeighted(image, 1, shadow, -weight, weight * float(image[::4, ::4].mean()))
    if rng.random() < 0.3:
        image = _shaded(image, extent, rng)
    if rng.random() < 0.6:  # other things show through
        other = np.roll(image[::-1], rng.integers(image.shape), (0, 1))
        weight = rng.uniform(0.1, 0.4)
        image = cv2.addWeighted(image, 1 - weight, other, weight, 0)
    # A tone curve through random points flattens some greys and stretches others.
    tones = np.cumsum(np.append(0, rng.dirichlet(np.full(5, 1.5))))
    curve = np.interp(_GREYS, np.linspace(0, 255, 6), tones * 255 * rng.uniform(0.5, 1))
    if rng.random() < 0.3:
        curve = 255 - curve
    return cv2.LUT(image, curve.astype(np.uint8))


def _shaded(image: np.ndarray, extent: float, rng: np.random.Generator) -> np.ndarray:
    """Cast ragged shadows of about the objects' size, as trees and buildings do."""
    height, width = image.shape
    knots = int(2 * height / extent) + 2, int(2 * width / extent) + 2
    fine = cv2.resize(rng.normal(size=knots), None, fx=4, fy=4, interpolation=cv2.INTER_CUBIC)
    fine = rng.normal(fine, 0.25)
    light = 1 - rng.uniform(0.4, 0.85) * (4 * (fine - 0.5)).clip(0, 1)
    return cv2.multiply(
        image, cv2.resize((255 * light).astype(np.uint8), (width, height)), scale=1 / 255
    )


def _warped(image: np.ndarray, extent: float, rng: np.random.Generator) -> np.ndarray:
    """Move the pixels smoothly, by a few hundredths of the extent."""
    height, width = image.shape
    knots = (2, int(2.5 * height / extent) + 2, int(2.5 * width / extent) + 2)
    shifts = rng.normal(0, 0.03 * extent, knots).astype(np.float32)
    x, y = (cv2.resize(shift, (width, height)) for shift in shifts)
    x += np.arange(width, dtype=np.float32)
    y += np.arange(height, dtype=np.float32)[:, None]
    return cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
