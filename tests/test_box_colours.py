import cv2
import numpy as np
import pytest

from phm_dask.features import colour
from phm_dask.features.colour import CELLS, CONTRAST_BINS, RIM, SIDE, random_cameras
from phm_dask.features.octaves import Octaves
from phm_dask.geometry.boxes import as_boxes
from phm_dask.geometry.rotation import rotate

PIXELS = cv2.resize(
    np.random.default_rng(0).integers(256, size=(16, 16, 3), dtype=np.uint8), (128, 128)
)
WINDOWS = as_boxes([[50.3, 60.1, 23, 17, 33], [70.2, 61.7, 90, 60, 200], [2.2, 125.3, 21, 26, 100]])
PLAIN = np.eye(3, dtype=np.float32)


def describe(pixels, windows, camera=PLAIN):
    cameras = np.tile(camera, (len(windows), 1, 1))
    return colour.describe_colours(Octaves(pixels), windows, cameras).astype(float)


def soft_bins(values, count):
    return np.maximum(1 - np.abs(values[..., None] * (count - 1) - np.arange(count)), 0)


def reference(pixels, window, camera):
    """Return the picture and the joint histograms of a window that is read at full size."""
    y, x = (np.indices((SIDE, SIDE)) + 0.5) / SIDE - 0.5
    heading = np.exp(1j * np.radians(window[4]))
    places = complex(*window[:2]) + (x * window[2] + 1j * y * window[3]) * heading
    rows, columns = (
        axis.astype(int).clip(0, len(pixels) - 1) for axis in (places.imag, places.real)
    )
    r, g, b = np.minimum(pixels[rows, columns] @ camera.T, 255).transpose(2, 0, 1)
    luma, chroma = (r + g + b) / 3, np.array([r - g, (r + g) / 2 - b])
    u, v = 0.5 + 0.5 * chroma / (np.abs(chroma).max(axis=0) + colour.HALF_CHROMA * (luma + 32))
    picture = np.dstack([luma / 255, u, v]).reshape(CELLS, SIDE // CELLS, CELLS, -1, 3)
    bins = soft_bins(luma / 255, colour.LUMA_BINS), *soft_bins(np.array([u, v]), colour.CHROMA_BINS)
    joint = np.einsum("yxi,yxj,yxk->yxijk", *bins)
    inside = np.pad(np.ones((SIDE - 2 * RIM,) * 2, bool), RIM)
    histograms = [2 * np.sqrt(joint[part].mean(axis=0)) for part in (~inside, inside)]
    return 255 * np.concatenate([picture.mean(axis=(1, 3)), *histograms], axis=None).clip(0, 1)


@pytest.mark.parametrize("window", WINDOWS[[0, 2]], ids=["inside", "over a corner"])
@pytest.mark.parametrize("camera", [PLAIN, *random_cameras(2, np.random.default_rng(1), 0.4)])
def test_colours_equal_the_reference(window, camera):
    found = describe(PIXELS, window[None], camera)[0, :-CONTRAST_BINS]
    np.testing.assert_allclose(found, reference(PIXELS, window, camera), atol=2)


def test_windows_of_several_sizes_keep_their_order():
    alone = [describe(PIXELS, window[None])[0] for window in WINDOWS]
    np.testing.assert_array_equal(describe(PIXELS, WINDOWS), alone)
    assert describe(PIXELS, WINDOWS[:0]).shape == (0, colour.LENGTH)


@pytest.mark.parametrize("angle", [90, 180])
def test_colours_rotate_with_the_image(angle):
    found = describe(*rotate(PIXELS, WINDOWS, angle))
    np.testing.assert_allclose(found, describe(PIXELS, WINDOWS), atol=1)


@pytest.mark.parametrize("ground", [70, 170])
def test_contrast_tells_dark_from_light_on_any_ground(ground):
    def balance(level):
        pixels = np.full((SIDE, SIDE, 3), ground, np.uint8)
        pixels[RIM:-RIM, RIM:-RIM] = level
        bins = describe(pixels, as_boxes([SIDE / 2, SIDE / 2, SIDE, SIDE, 0]))[0, -CONTRAST_BINS:]
        return np.average(np.linspace(-1, 1, CONTRAST_BINS), weights=bins)

    assert balance(ground - 60) < -0.4
    assert balance(ground) == pytest.approx(0, abs=0.01)
    assert balance(ground + 60) > 0.4


@pytest.mark.parametrize("far", [0, 0.2])
def test_the_given_share_of_random_cameras_sees_no_hue(far):
    cameras = random_cameras(2000, np.random.default_rng(0), far)
    assert np.mean(np.linalg.matrix_rank(cameras, 1e-4) == 1) == pytest.approx(far, abs=0.03)
    np.testing.assert_allclose(np.median(cameras, axis=0), PLAIN, atol=0.15)
