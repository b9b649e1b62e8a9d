import numpy as np
import pytest

from phm_dask.features.octaves import Octaves

SLOPE = 4  # grey levels a pixel, so that an error of half a pixel shows
RAMPS = np.uint8(SLOPE * np.indices((61, 63))[[1, 0, 0]].transpose(1, 2, 0)).copy()


def places_of(samples, shrink):
    """Read back the coordinates at which the ramps were sampled."""
    return (samples[..., :2] / SLOPE + 0.5) @ [1, 1j] * shrink


@pytest.mark.parametrize("shrink", [1, 0.4])
@pytest.mark.parametrize("pixels", [0.6, 1, 1.5, 2, 3.3, 4.7])
def test_resampled_values_lie_at_the_middles_of_their_steps(pixels, shrink):
    step, rim, count = pixels * shrink, 3, int(54 / pixels)
    samples = Octaves(RAMPS, shrink).resampled(step, rim, (count + rim, count + rim + 40))
    assert samples.shape == (count + rim, count + rim + 40, 3)
    y, x = (np.indices((count, count)) + 0.5) * step
    found = places_of(samples[rim:, rim : rim + count], shrink)
    np.testing.assert_allclose(found[1:, 1:], (x + 1j * y)[1:, 1:], atol=0.3 * shrink)
    assert (samples[:rim] == samples[rim]).all()


@pytest.mark.parametrize("shrink", [1, 0.4])
@pytest.mark.parametrize(
    ("across", "down"), [(1, 1j), (2 + 1j, -1 + 2j), (-3j, -4.5), (0.5, -0.4j)]
)
def test_a_patch_is_centred_and_follows_its_steps(across, down, shrink):
    centre, side = 30.3 + 28.6j, 8
    patch = Octaves(RAMPS, shrink).patch(centre * shrink, across * shrink, down * shrink, side)
    y, x = np.indices((side, side)) - (side - 1) / 2
    np.testing.assert_allclose(places_of(patch, 1), centre + x * across + y * down, atol=0.25)


@pytest.mark.parametrize("step", [2, 3, 7])
def test_coarse_samples_do_not_alias(step):
    checks = Octaves(np.uint8(np.indices((64, 64)).sum(axis=0) % 2 * 255))
    assert np.ptp(checks.resampled(step, 0, (8, 8))) <= 1
    assert np.ptp(checks.patch(31.5 + 31.5j, step, step * 1j, 5)) <= 1


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (5, 3, 3)])
def test_steps_larger_than_the_image_give_its_value(shape):
    octaves = Octaves(np.full(shape, 77, np.uint8))
    np.testing.assert_array_equal(
        octaves.resampled(100, 2, (6, 7)), np.full((6, 7, *shape[2:]), 77)
    )
    assert (octaves.patch(-50j, 100, 100j, 4) == 77).all()
