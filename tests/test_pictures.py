import numpy as np
import pytest

from phm_dask.data.detections import Detections
from phm_dask.data.explanation import Explanation
from phm_dask.geometry.boxes import as_boxes
from phm_dask.pictures.close_ups import LABEL_COLOUR, close_up, window_around
from phm_dask.pictures.drawing import CLASS_COLOURS, overlay
from phm_dask.pictures.explaining import explanation_picture
from phm_dask.pictures.sheets import contact_sheet

BLACK = np.zeros((200, 200), np.uint8)
FOUND = Detections.of([100, 100, 80, 40, 90], ["Bär"], [0.9])


def test_an_overlay_has_the_class_colour_and_an_arrow_along_the_heading():
    picture = overlay(BLACK, FOUND, labels=["ant", "Bär"])
    assert tuple(picture[100, 120]) == tuple(picture[100, 80]) == CLASS_COLOURS[1]
    assert picture[148, 100].any()  # 90° points down
    assert not picture[72, 100].any()
    assert not BLACK.any()


@pytest.mark.parametrize("found", [Detections.of(), FOUND])
@pytest.mark.parametrize("shape", [(1, 1), (3, 500, 3)])
def test_odd_images_and_empty_results_can_be_drawn(found, shape):
    image = np.zeros(shape, np.uint8)
    assert overlay(image, found).shape == (*shape[:2], 3)
    nothing = Explanation(found, np.empty((0, 2)), np.empty(0), np.empty(0), np.empty(0))
    assert explanation_picture(image, nothing).dtype == np.uint8


def test_the_vote_map_glows_where_the_votes_are():
    votes, pairs = np.array([[150.0, 50, 1]]), np.array([[[10.0, 10], [30, 30]]])
    why = Explanation(FOUND, pairs[0], np.ones(2), pairs=pairs, votes=votes)
    picture = explanation_picture(BLACK, why)
    panel = picture[picture.shape[0] // 2 + 3 :, 6:][:640, :640].sum(axis=2)
    rows, columns = np.nonzero(panel > 400)
    np.testing.assert_allclose([columns.mean(), rows.mean()], [480, 160], atol=2)


def test_a_sheet_shows_every_patch():
    sheet = contact_sheet([np.full((10, 20), grey) for grey in range(7)], ["x"] * 7)
    assert all((sheet == grey).all(axis=2).sum() >= 48 * 96 for grey in range(7))
    assert contact_sheet([]).ndim == 3


def test_a_close_up_stays_inside_the_image():
    box = as_boxes([190, 10, 20, 20, 0])
    window = window_around(box, BLACK.shape)
    assert window == (slice(0, 34), slice(166, 200))
    picture = close_up(BLACK[window], window, box, box[:0])
    np.testing.assert_allclose(picture[50, 80:85].max(axis=0), LABEL_COLOUR, rtol=0.3)
