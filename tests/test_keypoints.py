import cv2
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from phm_dask.demo.scenes import Scenery, make_scene
from phm_dask.features import dog
from phm_dask.features.codebook import as_vectors, fit_kmeans
from phm_dask.features.extraction import extract
from phm_dask.features.gradients import Pooling, gradient_histograms, unbatched
from phm_dask.features.pyramid import GREY_LEVEL, Pyramid, resized
from phm_dask.features.scale_space import FIRST_SIGMA, LEVELS, STEPS, gaussian_pyramid
from phm_dask.features.sift import describe, dominant_angles
from phm_dask.files.images import read_grey
from phm_dask.geometry.rotation import rotate_image, rotation_matrix
from phm_dask.settings.features import FeatureSettings
from tests import naive_pairhough as naive

DEFAULT = FeatureSettings()


@pytest.fixture(scope="module")
def grey():
    return read_grey(make_scene(Scenery(shape=(256, 256)), seed=3)[0])


def pyramid_of(image):
    pyramid = Pyramid.allocate([image.shape], "test", np.int16)
    pyramid[0][:] = np.rint(GREY_LEVEL * image)
    return pyramid


def partners(xy, scale, others):
    """Return each point's nearest of the others, and whether that is the same point."""
    distances = np.linalg.norm(xy[:, None] - others.xy, axis=2) / scale[:, None]
    distances += np.abs(np.log(scale[:, None] / others.scale))
    return distances.argmin(axis=1), distances.min(axis=1) < 0.8


@pytest.mark.parametrize("bins", [8, 12, 24])
def test_gradient_histograms_equal_the_reference_also_beyond_the_edges(bins):
    rng = np.random.default_rng(0)
    image, centres = rng.uniform(0, 255, (50, 60)), rng.uniform(-10, 70, (19, 2)) @ [1, 1j]
    frames = np.column_stack([centres, rng.normal(0, 0.8, (19, 2, 2)) @ [1, 1j]])
    poolings = Pooling.linear(2, 8), Pooling.linear(3, 9)
    batches = gradient_histograms(pyramid_of(image), np.zeros(19, int), frames, *poolings, bins)
    for found, frame in zip(unbatched(batches, 19) / GREY_LEVEL, frames, strict=True):
        expected = naive.gradient_histograms(image, frame, (2, 3), (8, 9), bins).ravel()
        np.testing.assert_allclose(found, expected, atol=bins / 800 * expected.max() + 0.05)


@pytest.mark.parametrize("shape", [(40, 150), (27, 25), (3, 5), (1, 1)])
@pytest.mark.parametrize("fixed_point", [False, True])
def test_the_scale_space_equals_the_reference(shape, fixed_point):
    image = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    pyramid, expected, blur = gaussian_pyramid(image, fixed_point), [image.astype(float)], 0.5
    for level in range(len(pyramid.layout)):
        sigma = FIRST_SIGMA * 2 ** (level % LEVELS / STEPS)
        if level and level % LEVELS == 0:
            height, width = pyramid[level].shape
            blocks = expected[STEPS - LEVELS][: 2 * height, : 2 * width]
            expected.append(blocks.reshape(height, 2, width, 2).mean(axis=(1, 3)))
        else:
            added = np.sqrt(sigma**2 - blur**2)
            expected.append(gaussian_filter(expected[-1], added, mode="nearest", truncate=2.55))
        blur = sigma
        np.testing.assert_allclose(
            pyramid.greys(level), expected[-1], atol=0.06 if fixed_point else 1e-3
        )


@pytest.mark.parametrize("fixed_point", [False, True])
def test_extrema_equal_the_reference(grey, fixed_point):
    pyramid = gaussian_pyramid(grey[60:170, 40:200].copy(), fixed_point)
    found = dog.extrema(pyramid.pixels, pyramid.layout, 1.0)
    for octave in (0, 1):
        levels = np.array([pyramid.greys(octave * LEVELS + step) for step in range(LEVELS)])
        own, expected = found[found[:, 4] == octave], naive.extrema(levels, 1.0)
        assert len(own) == len(expected) > 10
        assert np.abs(own[:, None, :3] - expected).max(axis=2).min(axis=0).max() <= 1


def test_a_blob_is_found_at_its_centre_and_scale():
    y, x = np.mgrid[:96, :96] + 0.5
    blob = 200 * np.exp(-((x - 40.3) ** 2 + (y - 51.8) ** 2) / (2 * 5**2))
    points = extract(blob.astype(np.uint8), DEFAULT)
    best = points.strength.argmax()
    np.testing.assert_allclose(points.xy[best], [40.3, 51.8], atol=0.2)
    assert points.scale[best] == pytest.approx(5, rel=0.2)


@pytest.mark.parametrize("degrees", [0, 37, 200, 359])
def test_a_ramp_has_its_own_angle_and_a_unit_descriptor(degrees):
    y, x = np.mgrid[:40, :40]
    ramp = pyramid_of(x * np.cos(np.radians(degrees)) + y * np.sin(np.radians(degrees)))
    where = np.zeros(1, int), np.array([20 + 20j]), np.ones(1)
    angle = dominant_angles(ramp, *where)
    assert abs((np.degrees(angle[0]) - degrees + 180) % 360 - 180) < 1.5
    descriptor = describe(ramp, *where, angle).reshape(16, 8)
    assert (descriptor[:, 0] ** 2).sum() == pytest.approx(1, abs=0.04)


@pytest.mark.parametrize(("angle", "zoom"), [(90, 1), (33, 1), (200, 0.7)])
def test_key_points_follow_a_turned_and_resized_image(grey, angle, zoom):
    before = extract(grey, DEFAULT)
    before = before[(before.scale > 1.8) & (before.strength > 4)]
    after = extract(resized(rotate_image(grey, angle), zoom), DEFAULT)
    matrix = rotation_matrix(grey.shape, angle)[0] * zoom
    nearest, same = partners(before.xy @ matrix[:, :2].T + matrix[:, 2], before.scale * zoom, after)
    turns = (np.degrees(after.angle[nearest] - before.angle)[same] - angle + 180) % 360 - 180
    likeness = (before.descriptors * after.descriptors[nearest]).sum(axis=1)[same]
    assert same.mean() > 0.65
    assert np.median(np.abs(turns)) < 5
    assert np.median(likeness) > 0.97


def test_most_of_the_strong_points_of_opencv_are_found_with_their_angles(grey):
    theirs = extract(grey, FeatureSettings(extractor="sift"))
    theirs = theirs[(theirs.scale > 1.4) & (theirs.strength > 5)]
    ours = extract(grey, DEFAULT)
    nearest, same = partners(theirs.xy, theirs.scale, ours)
    turns = (np.degrees(ours.angle[nearest] - theirs.angle)[same] + 180) % 360 - 180
    assert len(theirs) > 30
    assert same.mean() > 0.7
    assert np.median(np.abs(turns)) < 20


def test_zoom_keeps_the_image_coordinates(grey):
    plain, zoomed = extract(grey, DEFAULT), extract(grey, FeatureSettings(zoom=1.5))
    strong = plain[(plain.scale > 1.5) & (plain.strength > 5)]
    assert partners(strong.xy, strong.scale, zoomed)[1].mean() > 0.7


def test_a_fine_texture_gives_a_bounded_number_of_points():
    dots = np.zeros((256, 256), np.uint8)
    dots[::6, ::6] = 255
    assert 0 < len(extract(cv2.blur(dots, (3, 3)), DEFAULT)) <= 1.4 * 16 * 64


@pytest.mark.parametrize("binary", [False, True])
def test_each_descriptor_gets_its_nearest_word(binary):
    rng = np.random.default_rng(0)
    descriptors = rng.integers(0, 256, (700, 4), np.uint8) if binary else rng.random((700, 48), "f")
    codebook = fit_kmeans(descriptors, 20, seed=0)
    offsets = (as_vectors(descriptors) @ codebook.projection)[:, None] - codebook.centres
    distances = np.abs(offsets).sum(axis=2) if binary else (offsets**2).sum(axis=2)
    chosen = distances[np.arange(700), codebook.assign(descriptors)]
    np.testing.assert_allclose(chosen, distances.min(axis=1), rtol=1e-4)
