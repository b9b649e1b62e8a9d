"""With PHM_CONTRIB set, a missing contrib extractor is a failure, not a reason to skip."""

import os
import sys

import cv2
import numpy as np
import pytest

from phm_dask import PairHoughDetector, evaluate
from phm_dask.demo.scenes import Scenery, make_scene, write_scenes
from phm_dask.errors import PhmError
from phm_dask.features import extractors, library_extractors
from phm_dask.features.codebook import as_vectors
from phm_dask.features.extraction import extract
from phm_dask.geometry.boxes import angle_error
from phm_dask.geometry.rotation import rotate_image, rotation_matrix
from phm_dask.pairhough.training.scenes import plan
from phm_dask.settings.features import FeatureSettings

SCENE = cv2.cvtColor(make_scene(Scenery())[0], cv2.COLOR_RGB2GRAY)


@pytest.fixture(params=extractors.BUILT_IN)
def settings(request):
    chosen = FeatureSettings(extractor=request.param)
    try:
        extract(SCENE[:20, :20].copy(), chosen)
    except PhmError as error:
        if "contrib" in str(error) and os.environ.get("PHM_CONTRIB"):
            raise
        pytest.skip(str(error))
    return chosen


@pytest.mark.parametrize("angle", [40, 180])
def test_points_move_rotate_and_keep_their_descriptors_with_the_image(settings, angle):
    before, after = extract(SCENE, settings), extract(rotate_image(SCENE, angle), settings)
    a, b = as_vectors(before.descriptors), as_vectors(after.descriptors)
    nearest = after[((b * b).sum(axis=1) - 2 * a @ b.T).argmin(axis=1)]
    matrix, _ = rotation_matrix(SCENE.shape, angle)
    shift = nearest.xy - (before.xy @ matrix[:, :2].T + matrix[:, 2])
    same = np.hypot(*shift.T) < 3
    assert same.mean() > (0.1 if settings.extractor == "surf" else 0.3)
    assert np.abs(shift[same].mean(axis=0)).max() < 0.5
    rotation = angle_error(np.degrees(nearest.angle - before.angle), angle)
    assert np.median(np.abs(rotation[same])) < 8


def test_every_extractor_keeps_the_same_conventions(settings):
    points = extract(SCENE, settings)
    assert {c.dtype.name for c in (points.xy, points.scale, points.angle, points.strength)} == {
        "float32"
    }
    binary = settings.extractor in ("orb", "brisk")
    assert points.descriptors.dtype == (np.uint8 if binary else np.float32)
    assert (points.xy >= 0).all() and (points.xy <= SCENE.shape[::-1]).all()
    strict = extract(SCENE, settings.model_copy(update={"contrast": 6.0}))
    assert 0 < len(strict) < len(points)
    assert strict.strength.min() > 5.5
    assert len(extract(SCENE[100:140, 100:200].copy(), settings)) > 0  # a tight crop


@pytest.mark.parametrize("shape", [(1, 1), (2, 300), (9, 9), (17, 33), (64, 64)])
@pytest.mark.parametrize("upright", [False, True])
def test_flat_and_tiny_images_are_no_error(settings, shape, upright):
    usual = extract(SCENE[:64, :64].copy(), settings).descriptors
    settings = settings.model_copy(update={"upright": upright})
    nothing = extract(np.full(shape, 90, np.uint8), settings).descriptors
    assert (nothing.shape, nothing.dtype) == ((0, usual.shape[1]), usual.dtype)
    noise = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    assert np.isfinite(extract(noise, settings).descriptors).all()


def test_a_checkerboard_gives_a_bounded_number_of_points(settings):
    board = (np.indices((128, 128)) // 4).sum(axis=0) % 2 * 255
    assert len(extract(board.astype(np.uint8), settings)) < board.size / 16


def test_a_detector_learns_with_it_from_votes_alone(settings, tmp_path, monkeypatch):
    if settings.extractor in ("dog", "sift"):
        pytest.skip("the tests of the detector and of the paper's tables train with these")
    monkeypatch.setattr(plan, "_LEAST_PIXELS", 0)  # no generated clutter: some extractors are slow
    upright = write_scenes(tmp_path / "train", 2, Scenery(["board"], angles=(0, 0)))
    rotated = write_scenes(tmp_path / "test", 4, Scenery(["board"]), seed=1)
    detector = PairHoughDetector(
        features=settings.model_dump(), pairs={"proposals": 30}, ranking={"refine": False}
    )
    assert evaluate(detector.fit(upright), rotated).figures["oriented"]["mean"]["ap50"] > 70


def test_missing_libraries_say_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "mahotas.features.surf", None)
    monkeypatch.delattr(cv2, "xfeatures2d", raising=False)
    with pytest.raises(PhmError, match=r"phm_dask\[surf\]"):
        extract(SCENE, FeatureSettings(extractor="surf"))
    with pytest.raises(PhmError, match="pip install opencv-contrib-python-headless"):
        extract(SCENE, FeatureSettings(extractor="harris-laplace"))


def test_users_register_or_install_their_own(monkeypatch, tmp_path):
    monkeypatch.setattr(extractors, "_registered", {})
    extractors.register_extractor("mine", lambda *given: library_extractors.orb(*given)[:7])
    assert len(extract(SCENE, FeatureSettings(extractor="mine"))) == 7
    with pytest.raises(PhmError, match="built-in"):
        extractors.register_extractor("dog", library_extractors.orb)
    with pytest.raises(PhmError, match="a name and a function, not str and int"):
        extractors.register_extractor("seven", 7)

    package = tmp_path / "plugin-1.0.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Name: plugin\nVersion: 1.0\n")
    (package / "entry_points.txt").write_text(
        "[phm_dask.extractors]\ninstalled = phm_dask.features.library_extractors:orb\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert extractors.get_extractor("installed") is library_extractors.orb


def test_a_name_is_never_an_import_path():
    with pytest.raises(PhmError, match="is not one of dog, sift"):
        extractors.get_extractor("phm_dask.features.dog:dog_sift")
