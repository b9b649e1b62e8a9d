"""Sliding templates, and the series of boxes that ranks by them."""

import cv2
import numpy as np
import pytest

from phm_dask.data.image import Image
from phm_dask.features.hog import CHANNELS, Grid, describe
from phm_dask.geometry.boxes import angle_error, as_boxes, centres, headings, scaled
from phm_dask.geometry.overlap import iou
from phm_dask.pairhough.categories import Views
from phm_dask.pairhough.folds import ALL_FOLDS
from phm_dask.pairhough.proposals.source import Proposals
from phm_dask.pairhough.ranking.box_series import BoxSeries, SeriesStep
from phm_dask.pairhough.templates import SAMPLES, HogTemplate, template_features, template_grid
from phm_dask.pairhough.working_image import WorkingImage

OBJECTS = as_boxes([[110, 100, 90, 45, 30], [280, 190, 60, 60, 200], [120, 220, 40, 80, 0]])
VIEWS = Views(np.array([0, 1, 1]), OBJECTS[:, 2] / OBJECTS[:, 3], np.full(3, 40.0))


@pytest.fixture
def image():
    noise = np.random.default_rng(0).integers(256, size=(30, 40), dtype=np.uint8)
    grey = cv2.resize(noise, (400, 300), interpolation=cv2.INTER_CUBIC)
    return WorkingImage(grey, Image(grey))


def template_of(image, box, rim=2):
    """Return a template whose margin is 1 on this patch of texture, and about -1 elsewhere."""
    grid = template_grid(box[2] / box[3], 48, rim)
    own = template_features(image.pyramid, box[None], grid)[0].reshape(-1, CHANNELS)
    weights = own - own.mean(axis=0)
    weights = (2 * weights / (weights**2).sum()).reshape(1, grid.rows, grid.columns, CHANNELS)
    return HogTemplate(weights.astype(np.float32), np.array([-1], np.float32), rim)


def predict(image, boxes, views, series=None):
    templates = [template_of(image, box) for box in OBJECTS]
    hypotheses = Proposals(boxes, np.array(views, np.int64), np.ones(len(boxes)))
    return (series or BoxSeries()).predict(templates, VIEWS, image, hypotheses, ALL_FOLDS)


@pytest.mark.parametrize("rim", [0, 1, 2])
def test_sliding_equals_the_reference(image, rim):
    template, cell, steps = template_of(image, OBJECTS[0], rim), 9, 2
    boxes = OBJECTS[0] + np.random.default_rng(1).uniform(-20, 20, (300, 5)) * [1, 1, 0, 0, 1]
    moved, margins = template.slide(image.pyramid, boxes, steps * cell / 90, SAMPLES)

    (rows, columns, _), windows = template.weights[0].shape, boxes.copy()
    grid = Grid(rows + 2 * steps, columns + 2 * steps)
    windows[:, 2:4] = cell * grid.columns, cell * grid.rows
    for n, cells in enumerate(describe(image.pyramid, windows, grid)):
        margin, y, x = max(
            ((cells[y : y + rows, x : x + columns] * template.weights[0]).sum() - 1, y, x)
            for y, x in np.ndindex(2 * steps + 1, 2 * steps + 1)
        )
        shift = (centres(moved)[n] - centres(boxes)[n]) / headings(boxes)[n]
        assert margins[n] == pytest.approx(margin, abs=1e-4)
        assert shift == pytest.approx(cell * complex(x - steps, y - steps))


@pytest.mark.parametrize("error", [(14, -9, 1.1, 7), (-12, 10, 1.4, -6), (3, 15, 0.9, 0)])
def test_a_rough_hypothesis_leads_to_its_object(image, error):
    x, y, scale, angle = error
    rough = OBJECTS[:1] * [1, 1, scale, scale, 1] + [x, y, 0, 0, angle]
    (box,) = predict(image, rough, [0]).boxes
    assert iou(rough, OBJECTS[:1]) < 0.6
    assert iou(box[None], OBJECTS[:1]) > 0.85
    assert abs(angle_error(box[4], OBJECTS[0, 4])) < 4


def test_a_hypothesis_keeps_its_class_and_takes_the_best_view(image):
    found = predict(image, OBJECTS[[0, 2]], [0, 1])
    assert found.logits.argmax(axis=1).tolist() == [0, 1]
    assert found.margins.argmax(axis=1).tolist() == [0, 2]
    np.testing.assert_allclose(found.boxes, OBJECTS[[0, 2]], atol=1e-6)
    np.testing.assert_allclose(found.margins.max(axis=1), 1, atol=1e-3)


def test_repeated_hypotheses_merge_but_opposite_ones_do_not(image):
    hypotheses = OBJECTS[0] + [[0, 0, 0, 0, 0], [2, 1, 0, 0, 3], [0, 0, 0, 0, 180]]
    assert len(predict(image, hypotheses, [0] * 3, BoxSeries((SeriesStep(1.0, 0.6),)))) == 2
    assert len(predict(image, hypotheses, [0] * 3, BoxSeries((SeriesStep(1.0, 1.0),)))) == 3


def test_boxes_that_take_no_further_part_are_kept(image):
    places = np.mgrid[40:400:40, 30:300:40].reshape(2, -1).T
    crowd = np.column_stack([places, np.tile(scaled(OBJECTS[0:1], 0.3)[:, 2:], (len(places), 1))])
    assert len(predict(image, crowd, [0] * len(crowd))) == len(crowd)


def test_no_hypotheses_give_no_boxes(image):
    found = predict(image, OBJECTS[:0], [])
    assert (found.boxes.shape, found.logits.shape, found.margins.shape) == ((0, 5), (0, 2), (0, 3))
