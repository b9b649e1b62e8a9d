from dataclasses import replace

import cv2
import numpy as np
import pytest

from phm_dask.geometry.boxes import as_boxes, corners
from phm_dask.pairhough.folds import NEVER_HELD_OUT
from phm_dask.pairhough.training.scenes import copy_paste
from phm_dask.pairhough.training.scenes.copy_paste import cutouts_of, with_pasted
from phm_dask.pairhough.training.scenes.scene import covered
from tests.training_scenes import scene_of

BOX = as_boxes([150, 100, 70, 30, 25])
RED, BLUE, GREEN = (220, 40, 40), (30, 60, 200), (40, 160, 60)


def scene_on(background, fold=0, box=BOX):
    """A red ellipse fills the box, so the box's corners show the background."""
    pixels = np.full((300, 400, 3), background, np.uint8)
    cv2.ellipse(pixels, (box[0, :2] - 0.5, box[0, 2:4], box[0, 4]), RED, -1)
    scene = scene_of(pixels, box)
    return replace(scene, truth=replace(scene.truth, folds=np.array([fold])))


def cutouts(fold=0):
    return cutouts_of(scene_on(BLUE, fold), np.ones(1), 0)


def near(pixels, colour):
    return np.abs(pixels.astype(int) - colour).max(axis=2) < 50


@pytest.mark.parametrize("seed", range(4))
def test_pasted_objects_lie_in_their_boxes_and_leave_their_background_behind(seed):
    scene = scene_on(GREEN)
    collage = with_pasted(scene, cutouts(), np.random.default_rng(seed))
    red, boxes = near(collage.pixels, RED), collage.truth.boxes
    assert len(collage.examples) > 5
    assert covered(boxes, np.argwhere(red)[:, ::-1] + 0.5, 0.1).mean() > 0.98
    assert red[boxes[:, 1].astype(int), boxes[:, 0].astype(int)].all()
    assert near(collage.pixels, BLUE).sum() < 0.02 * red.sum()
    np.testing.assert_array_equal(scene.pixels, scene_on(GREEN).pixels)


@pytest.mark.parametrize(("fold", "pasted"), [(0, True), (1, False), (NEVER_HELD_OUT, True)])
def test_an_object_is_never_pasted_into_another_fold(fold, pasted):
    collage = with_pasted(scene_on(GREEN), cutouts(fold), np.random.default_rng(0))
    assert (len(collage.truth) > 1) == pasted


def test_a_grey_scene_stays_grey():
    scene = scene_on(GREEN)
    scene = replace(scene, pixels=scene.image.grey)
    collage = with_pasted(scene, cutouts(), np.random.default_rng(0))
    assert collage.pixels.shape == scene.pixels.shape
    assert (collage.pixels != scene.pixels).any()


def test_an_object_that_the_border_cuts_is_not_cut_out():
    assert not cutouts_of(scene_on(BLUE, box=as_boxes([15, 100, 70, 30, 0])), np.ones(1), 0)


@pytest.mark.parametrize(
    ("columns", "ends", "is_example"),
    [
        (np.s_[166:], (118, 166), True),
        (np.s_[145:155], (118, 182), True),
        (np.s_[134:], (118, 134), False),
    ],
)
def test_a_box_shrinks_to_what_is_seen(columns, ends, is_example):
    truth, owners = scene_on(BLUE, box=as_boxes([150, 100, 64, 30, 0])).truth, np.zeros((300, 400))
    owners[:, columns] = 1
    seen = copy_paste._visible_parts(truth, np.zeros(1), owners)
    np.testing.assert_allclose(corners(seen.boxes)[0, :2, 0], ends)
    assert seen.examples.tolist() == [is_example]
