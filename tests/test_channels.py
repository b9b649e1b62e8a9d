import numpy as np
import pytest
from scipy import ndimage

from phm_dask.features import channels, hog
from phm_dask.features.channels import CELL, CHANNELS, MOST, QUANTUM, cell_channels
from phm_dask.geometry.boxes import as_boxes


def random_pixels(rows, columns):
    rng = np.random.default_rng(0)
    grey = rng.random((CELL * rows + 2, CELL * columns + 2))
    grey *= np.linspace(20, 255, grey.shape[1])  # so that the local contrast varies
    return grey.astype(np.uint8), rng.integers(256, size=(rows, columns, 3), dtype=np.uint8)


def reference_channels(grey, colour):
    """Return each channel up to a positive factor and an offset."""

    def cell_means(plane):
        return plane.reshape(len(colour), CELL, -1, CELL).mean(axis=(1, 3))

    def around(plane):
        return ndimage.uniform_filter(plane, channels._SURROUNDINGS, mode="nearest")

    dy, dx = (plane[1:-1, 1:-1] for plane in np.gradient(2.0 * grey))
    root, angle = np.hypot(dx, dy) ** 0.5, np.arctan2(dy, dx)
    waves = [1, *(wave(order * angle) for order in (1, 2, 4) for wave in (np.cos, np.sin))]
    strength, own = around(cell_means(root)), cell_means(grey[1:-1, 1:-1])
    gain = 1 / (strength + channels._NOISE)
    red, green, blue = colour.astype(float).transpose(2, 0, 1)
    chroma = np.array([red - green, (red + green) / 2 - blue])
    return [
        *(cell_means(root * wave) * gain for wave in waves),
        strength,
        own,
        (own - around(own)) * gain**2,
        *chroma / (np.abs(chroma).sum(axis=0) + channels._HALF_CHROMA),
    ]


@pytest.mark.parametrize("shape", [(9, 37), (1, 16), (2, 21)])
def test_channels_equal_the_reference(shape):
    grey, colour = random_pixels(*shape)
    found = cell_channels(grey, colour).reshape(-1, CHANNELS).T
    for channel, expected in zip(found, reference_channels(grey, colour), strict=True):
        expected, channel = (x[abs(channel) < MOST] for x in (expected.ravel(), channel * QUANTUM))
        factor, offset = np.polyfit(expected, channel, 1)
        assert factor > 0
        np.testing.assert_allclose(channel, factor * expected.ravel() + offset, atol=0.03)


def test_a_quarter_rotation_multiplies_each_harmonic_by_its_phase():
    grey, colour = random_pixels(17, 20)
    expected = np.rot90(cell_channels(grey, colour), -1).astype(np.float32)
    harmonics = expected[..., 1:7].copy().view(np.complex64) * 1j ** np.array([1, 2, 4])
    expected[..., 1:7] = harmonics.view(np.float64)
    found = cell_channels(np.rot90(grey, -1).copy(), np.rot90(colour, -1).copy())
    np.testing.assert_allclose(found, expected, atol=1)


@pytest.mark.parametrize("level", [0, 255])
def test_blank_grey_cells_have_no_direction_and_no_chroma(level):
    grey, colour = (
        np.full((CELL + 2, 16 * CELL + 2), level, np.uint8),
        np.full((1, 16, 3), level, np.uint8),
    )
    found = cell_channels(grey, colour)[0, 0]
    np.testing.assert_allclose(found[[*range(1, 7), 9, 10, 11]], 0, atol=1e-3)


def hog_cells(image):
    window = as_boxes([32, 32, 24, 24, 0])
    return hog.describe(hog.hog_pyramid(image), window, hog.Grid(6, 6))[0].astype(float)


@pytest.mark.parametrize("quarters", [1, 2, 3, -1])
def test_rotated_hog_channels_are_those_of_the_rotated_image(quarters):
    image = ndimage.zoom(np.random.default_rng(0).uniform(40, 200, (16, 16)), 4).astype(np.uint8)
    found = np.rot90(hog.rotated_channels(hog_cells(image), 90 * quarters), -quarters)
    assert np.abs(found - hog_cells(np.rot90(image, -quarters).copy())).mean() < 2


@pytest.mark.parametrize("bins", [1, 5, hog.BINS - 1])
def test_hog_channels_rotate_by_whole_bins_and_blend_between_them(bins):
    (y, x), step = np.indices((64, 64)) - 32, 360 / hog.BINS

    def ramp(degrees):
        along = ((x + 1j * y) * np.exp(-1j * np.radians(degrees))).real
        return hog_cells(np.float32(128 + 2 * along))

    before, here, after = ramp(10), ramp(10 + bins * step), ramp(10 + (bins + 1) * step)
    np.testing.assert_allclose(hog.rotated_channels(before, bins * step), here, atol=6)
    between = hog.rotated_channels(before, (bins + 0.25) * step)
    np.testing.assert_allclose(between, 0.75 * here + 0.25 * after, atol=6)
