"""Weak models trust colour as far as held-out images gain by it."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from phm_dask import Dataset, HighOrderClassifier, evaluate, load_model
from phm_dask.data.image import Image
from phm_dask.demo.scenes import Scenery, make_scene
from phm_dask.geometry.boxes import corners
from phm_dask.geometry.overlap import iou
from phm_dask.highorder.colour import has_colour

FISH = Scenery(("fish",), objects=1, angles=(0, 0), sizes=(70, 90), shape=(144, 192))
SMALL = {"words": 300}


def scene(label, seed, index, scenery=FISH):
    """A blue fish is an orange one with its chroma negated, so the two are alike in grey."""
    kinds = ("board",) if label == "board" else scenery.kinds
    picture, objects = make_scene(replace(scenery, kinds=kinds), seed, index)
    if label == "blue":
        bands = cv2.cvtColor(picture, cv2.COLOR_RGB2YCrCb)
        outline = corners(objects.boxes)[0].astype(np.int32)
        inside = cv2.fillConvexPoly(np.zeros(scenery.shape, np.uint8), outline, 1) > 0
        inside &= bands[..., 1] > 155
        bands[inside, 1:] = 128 - 0.7 * (bands[inside, 1:] - 128.0)
        picture = cv2.cvtColor(bands, cv2.COLOR_YCrCb2RGB)
    return picture, objects.boxes, [label]


def scenes(labels, count, seed, scenery=FISH, change=np.asarray):
    rows = [scene(labels[index % len(labels)], seed, index, scenery) for index in range(count)]
    pictures, boxes, names = zip(*rows, strict=True)
    return Dataset.from_arrays([*map(change, pictures)], boxes, names)


def worst_figure(model, dataset):
    figures = evaluate(model, dataset).figures
    accuracy = figures["categorisation"]["mean"]["accuracy_vs_all"]
    return min(accuracy, figures["oriented"]["mean"]["ap50"])


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    path = tmp_path_factory.mktemp("colour") / "model"
    HighOrderClassifier(weak=SMALL).fit(scenes(["orange", "blue", "board"], 42, 0)).save(path)
    return load_model(path)


def test_classes_that_differ_only_in_hue_are_told_apart(classifier):
    assert classifier.summary()["colour"].startswith("used")
    assert worst_figure(classifier, scenes(["orange", "blue", "board"], 15, 1)) > 95
    for label in ("orange", "blue"):
        assert classifier.predict(scene(label, 2, 0)[0]).labels.tolist() == [label]


def test_another_white_balance_does_no_harm(classifier):
    def warmer(picture):
        return np.clip(picture * [1.15, 1.0, 0.8], 0, 255).astype(np.uint8)

    assert worst_figure(classifier, scenes(["orange", "blue", "board"], 15, 1, change=warmer)) > 95


@pytest.mark.parametrize("bands", [1, 3])
def test_grey_images_still_give_what_shape_can_tell(classifier, bands):
    def grey(label):
        picture, boxes, _ = scene(label, 2, 0)
        return np.dstack([Image(picture).grey] * bands), boxes

    picture, boxes = grey("board")
    found = classifier.predict(picture)
    assert found.labels.tolist() == ["board"]
    assert iou(found.boxes, boxes).item() > 0.5
    assert classifier.scores(picture)["board"] > 0.5
    picture, boxes = grey("blue")
    best = classifier.predict(picture, 0.1)[:1]
    assert best.labels[0] in ("orange", "blue")
    assert iou(best.boxes, boxes).item() > 0.5


def test_hue_and_rotation_are_learned_together():
    rotated = replace(FISH, angles=(0, 360))
    model = HighOrderClassifier(weak=SMALL).fit(scenes(["orange", "blue"], 32, 0, rotated))
    assert "rotation" in model.summary()["kernel"]
    assert worst_figure(model, scenes(["orange", "blue"], 10, 1, rotated)) > 90


def test_a_class_of_grey_photos_does_not_make_colour_seem_useful():
    coloured = scenes(["orange"], 10, 0)
    grey = scenes(["old"], 10, 1, change=lambda picture: Image(picture).grey)
    model = HighOrderClassifier(weak=SMALL).fit(Dataset((*coloured, *grey)))
    assert not model.model_.uses_colour


def test_grey_with_a_trace_of_compression_noise_is_grey():
    picture = scene("orange", 0, 0)[0]
    noise = np.random.default_rng(0).integers(0, 3, picture.shape, np.uint8)
    assert has_colour(Image(picture))
    assert not has_colour(Image(Image(picture).grey[..., None] // 2 + noise))
