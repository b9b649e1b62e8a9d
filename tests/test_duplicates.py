import cv2
import numpy as np
import pytest

from phm_dask import Dataset
from phm_dask.demo.scenes import Scenery, make_scene
from phm_dask.geometry.rotation import rotate
from phm_dask.pairhough.folds import FOLDS
from phm_dask.pairhough.training.scenes import duplicates
from phm_dask.pairhough.training.scenes.scene import mirrored
from tests.training_scenes import planned

EQUAL_PARTS = Scenery(kinds=["board"], objects=2, sizes=(70, 70), angles=(0, 0))


def photo(index):
    pixels, objects = make_scene(EQUAL_PARTS, index=index)
    return pixels, objects.boxes


def shifted(pixels, boxes):
    return np.pad(pixels, [(7, 0), (13, 0), (0, 0)], "edge"), boxes + np.array([13, 7, 0, 0, 0])


def re_encoded(pixels, boxes):
    encoded = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 30])[1]
    return cv2.imdecode(encoded, cv2.IMREAD_COLOR), boxes


COPIES = {
    "shifted": shifted,
    "re-encoded": re_encoded,
    "flipped": lambda pixels, boxes: (pixels[:, ::-1], mirrored(boxes, pixels.shape[1], False)),
    "rotated": lambda pixels, boxes: rotate(pixels, boxes, 90),
    "darker": lambda pixels, boxes: (pixels // 2, boxes),
    "labelled anew": lambda pixels, boxes: (pixels, boxes + np.array([1, -1, 2, 1, 0])),
}


def originals_of(photos, labels=None):
    images, boxes = zip(*photos, strict=True)
    plan, scenes = planned(images, boxes, labels or ["board"] * len(photos))
    pictures = np.concatenate([duplicates.thumbnails(scene) for scene in scenes])
    return plan, duplicates.find_originals(plan, pictures)


@pytest.mark.parametrize("copy", COPIES)
def test_copies_are_duplicates_of_the_first(copy):
    _, originals = originals_of([photo(0), photo(1), COPIES[copy](*photo(0))])
    assert originals.tolist() == [0, 1, 2, 3, 0, 1]


def test_equal_parts_on_other_ground_are_not_duplicates():
    assert originals_of([photo(index) for index in range(12)])[1].tolist() == list(range(24))


def test_objects_of_another_class_are_not_duplicates():
    assert originals_of([photo(0), photo(0)], ["a", "b"])[1].tolist() == [0, 1, 2, 3]


def test_equal_objects_in_one_scene_are_not_duplicates():
    pixels, boxes = photo(0)
    twice = np.vstack([boxes, boxes + np.array([pixels.shape[1], 0, 0, 0, 0])])
    assert originals_of([(np.hstack([pixels, pixels]), twice)])[1].tolist() == [0, 1, 2, 3]


def test_copies_share_a_fold_and_count_once():
    photos = [photo(index) for index in range(6)]
    copies = [copy(*each) for copy in (shifted, re_encoded) for each in photos]
    plan, different = duplicates.with_folds(*originals_of(photos + copies), seed=0)
    folds = plan.truth.folds.reshape(3, -1)
    assert different == len(photos)
    assert (folds == folds[0]).all()
    assert set(folds[0]) == set(range(FOLDS))
    assert plan.truth.examples.tolist() == [True] * 12 + [False] * 24


def test_only_images_with_nothing_new_are_left_out():
    pixels, boxes = photo(0)
    photos = [(pixels, boxes[:1]), shifted(pixels, boxes[:1]), (pixels, boxes), (pixels, boxes[:0])]
    dataset = Dataset.from_arrays(*zip(*photos, strict=True), ["board"] * 4)
    kept = duplicates.without_repeated_images(dataset, *originals_of(photos))
    assert [str(item.image) for item in kept] == ["array-0", "array-2", "array-3"]
