import numpy as np
import pytest

from phm_dask.data.image import Image
from phm_dask.pairhough.training.scenes.grey_mix import choose_mix, edge_strengths
from phm_dask.pairhough.working_image import LUMA, grey_of
from tests.training_scenes import planned, scene_of

GROUND = 120
SAME_LUMA = [(190, 90, 90), (60, 155, 98), (120, 104, 200)]


def squares(colours):
    """Return a picture with a row of squares in these colours, and their boxes."""
    pixels = np.random.default_rng(0).normal(0, 2, (80, 80 * len(colours), 3)) + GROUND
    for index, colour in enumerate(colours):
        pixels[20:60, 80 * index + 20 : 80 * index + 60] += np.subtract(colour, GROUND)
    return pixels.astype(np.uint8), [[80 * i + 40, 40, 40, 40, 0] for i in range(len(colours))]


def contrast(colour, mix):
    grey = grey_of(Image(squares([colour])[0]), mix)
    return abs(grey[20:60, 20:60].mean() - grey[:20].mean())


@pytest.mark.parametrize("colour", SAME_LUMA)
def test_an_object_with_the_luma_of_its_ground_gets_edges(colour):
    mix = choose_mix(edge_strengths(scene_of(*squares([colour]))))
    assert contrast(colour, LUMA) < 2
    assert contrast(colour, mix) > 40
    assert sum(mix) == pytest.approx(1)  # so that grey stays as it is


@pytest.mark.parametrize("colour", [(30, 30, 30), (230, 210, 170)])
def test_luma_stays_where_it_shows_the_objects(colour):
    assert choose_mix(edge_strengths(scene_of(*squares([colour])))) == LUMA


def test_grey_images_keep_luma():
    pixels, boxes = squares([(200, 200, 200)])
    assert choose_mix(edge_strengths(scene_of(pixels[..., 0], boxes))) == LUMA


def test_the_faintest_class_decides_even_if_it_is_rare():
    pixels, boxes = squares([(230, 230, 230)] * 4 + SAME_LUMA[:1])
    _, scenes = planned([pixels, pixels], [boxes, []], [["white"] * 4 + ["red"], []])
    mix = choose_mix(np.concatenate([edge_strengths(scene) for scene in scenes]))
    assert contrast(SAME_LUMA[0], mix) > 40
