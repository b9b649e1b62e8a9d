"""The detector from labels to detections, on generated scenes."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from phm_dask import PairHoughDetector, load_dataset
from phm_dask.data.dataset import Dataset, LabelledImage, Objects
from phm_dask.data.image import Image
from phm_dask.demo.scenes import Scenery, make_scene, write_scenes
from phm_dask.errors import PhmError
from phm_dask.files.images import read_grey, read_image, write_picture
from phm_dask.geometry.boxes import angle_error, as_boxes, axis_aligned, scaled, sizes
from phm_dask.metrics.matching import match
from phm_dask.metrics.precision import average_precision, precision_recall_f1
from phm_dask.pairhough.ranking.candidates import Candidates
from phm_dask.pairhough.training.scenes import plan
from phm_dask.settings.features import SearchSettings

ANYTHING = SearchSettings()
QUICK = {"ranking": {"effort": 0.3}}
PAPER = Path(__file__).parents[1] / "conf" / "paper.yaml"


def score(detector, dataset, zoom=1):
    """Return AP50 over all classes together, F1 at 0.5, and the hits' angle errors."""
    scores, hits, errors = [], [], []
    for item in dataset:
        pixels = read_image(item.image).pixels.repeat(zoom, axis=0).repeat(zoom, axis=1)
        found = detector.model_.detect(Image(pixels), ANYTHING)
        matches = match(found, replace(item.objects, boxes=scaled(item.objects.boxes, zoom)))
        scores.append(found.scores), hits.append(matches.hit)
        true = item.objects.boxes[matches.target[matches.hit], 4]
        errors.extend(np.abs(angle_error(found.boxes[matches.hit, 4], true)))
    ranking = (
        np.concatenate(scores),
        np.concatenate(hits),
        sum(len(item.objects) for item in dataset),
    )
    return average_precision(*ranking), precision_recall_f1(*ranking)[2], np.array(errors)


def relabelled(dataset, change):
    return Dataset(tuple(LabelledImage(item.image, change(item.objects)) for item in dataset))


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder, scenery = tmp_path_factory.mktemp("keys"), Scenery(kinds=("key",), objects=4)
    return [load_dataset(write_scenes(str(folder / str(n)), n, scenery, seed=n)) for n in (20, 8)]


def test_upright_training_finds_turned_and_rescaled_objects_of_each_class(detector, scenes):
    precision, f1, errors = score(detector, scenes[1])
    assert precision > 0.95
    assert f1 > 0.9
    assert np.mean(errors < 15) > 0.95
    assert "AP50" in detector.summary()["held-out quality"]
    assert set(detector.example_labels_) == set(detector.model_.labels)


def test_one_object_is_claimed_by_one_class(detector, scenes):
    for item in scenes[1]:
        found = detector.model_.detect(read_image(item.image), ANYTHING)
        false_modes = replace(found, labels=np.full(len(found), "x"))[found.scores > 0.1]
        matches = match(false_modes, replace(item.objects, labels=np.full(len(item.objects), "x")))
        assert not (~matches.hit & (matches.overlap > 0.6)).any()


def test_a_box_that_partly_overlaps_a_better_one_keeps_a_tenth_of_its_score(detector):
    model, boxes = detector.model_, as_boxes([[x, 50, 60, 60, 0] for x in (50, 51, 70, 200)])
    table = np.outer([4, 1, 2, 3], np.array(model.ranker.evidence) == "svm")
    found = model.soft_nms(Candidates(boxes, np.zeros(4, int), np.ones(4), table, table[:, None]))
    assert found.boxes[:, 0] == pytest.approx([50, 200, 70], abs=0.5)
    assert found.certainty.tolist() == [1, 1, 0.1]


def test_angles_and_sizes_can_be_restricted(detector, scenes):
    mosaic = np.vstack([read_grey(item.image) for item in scenes[1]])
    everything = detector.model_.detect(Image(mosaic), ANYTHING)
    everything = everything[everything.scores > 0.9]
    search = SearchSettings(min_angle=-100, max_angle=60, min_size=70, max_size=110)
    found = detector.model_.detect(Image(mosaic), search)

    def within(boxes, slack):
        angles = np.abs(angle_error(boxes[:, 4], -20)) <= 80 - slack
        return angles & (np.abs(sizes(boxes) - 90) <= 20 - slack)

    assert within(found.boxes, 0).all()
    assert (found.scores > 0.5).sum() >= within(everything.boxes, 4).sum() > 2


def test_there_is_no_cap_on_detections(detector):
    picture, objects = make_scene(Scenery(), seed=9)
    found = detector.predict(np.tile(read_grey(picture), (11, 11)))
    assert (found.scores >= 0.5).sum() >= 0.95 * 121 * len(objects)


@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (5, 4), (64, 64), (300, 2)])
@pytest.mark.parametrize("dot", [0, 255])
def test_blank_and_tiny_images_give_no_detections(detector, shape, dot):
    image = np.zeros(shape, np.uint8)
    image[shape[0] // 2, shape[1] // 2] = dot
    found = detector.model_.detect(Image(image), ANYTHING)
    assert found.boxes.shape == (0, 5)
    assert len(detector.model_.explain(Image(image), ANYTHING, 0.5).pairs) == 0


def test_an_object_in_a_corner_is_found(detector):
    picture, objects = make_scene(Scenery(objects=1, angles=(0, 0)), seed=4)
    left, top = (objects.boxes[0, :2] - objects.boxes[0, 2:4] / 2).astype(int)
    found = detector.predict(picture[top:, left:])
    assert match(found, replace(objects, boxes=objects.boxes - [left, top, 0, 0, 0])).hit[0]


@pytest.mark.parametrize("square", [1, 3, 8])
def test_a_checkerboard_casts_a_bounded_number_of_votes(detector, square):
    board = (np.indices((512, 512)) // square).sum(axis=0).astype(np.uint8) % 2 * 255
    explanation = detector.model_.explain(Image(board), ANYTHING, 0.5)
    assert len(explanation.votes) < 1_000_000
    assert not (explanation.detections.scores > 0.5).any()


def test_the_explanation_shows_pairs_on_the_objects(detector, scenes):
    item = scenes[1].images[0]
    middles = detector.model_.explain(read_image(item.image), ANYTHING, 0.5).pairs.mean(axis=1)
    distances = np.linalg.norm(middles[:, None] - item.objects.boxes[:, :2], axis=2)
    assert len(middles) > 30
    assert np.mean((distances < sizes(item.objects.boxes) / 2).any(axis=1)) > 0.9


def test_the_explanation_shows_pairs_for_the_detections_that_reach_min_score(detector, scenes):
    image = read_image(scenes[1].images[0].image)
    counts = [len(detector.model_.explain(image, ANYTHING, least).pairs) for least in (0.5, 1)]
    assert counts[0] > counts[1] == 0


def test_upright_boxes_with_half_missing_and_some_faulty(keys, caplog):
    def spoil(objects):
        faulty = Objects.of([[50, 50, 40, 0, 0], [9000, 50, 40, 40, 0]], "key")
        return Objects.concatenate(
            [replace(objects, boxes=axis_aligned(objects.boxes))[:2], faulty]
        )

    with caplog.at_level(logging.WARNING):
        detector = PairHoughDetector(**QUICK).fit(relabelled(keys[0], spoil))
    precision, f1, _ = score(detector, keys[1])
    assert precision > 0.9
    assert f1 > 0.85
    assert "discovered" in detector.summary()["class key"]
    assert "unlabelled objects" in detector.summary()
    assert f"{keys[0].images[0].image}: skipped the key box of 40 × 0 at (50, 50)" in caplog.text


def test_one_example_in_a_huge_photo_gives_a_usable_detector(keys, tmp_path):
    picture, objects = make_scene(Scenery(kinds=("key",), objects=1), seed=11)
    write_picture(tmp_path / "one.png", picture.repeat(5, axis=0).repeat(5, axis=1))
    one = LabelledImage(str(tmp_path / "one.png"), replace(objects, boxes=scaled(objects.boxes, 5)))
    detector = PairHoughDetector(**QUICK).fit(Dataset((one,)))
    assert detector.model_.shrink < 1
    assert detector.summary()["held-out quality"].startswith("unknown")
    assert "caution" in detector.summary()
    precision, f1, _ = score(detector, keys[1], zoom=5)
    assert precision > 0.9
    assert f1 > 0.65


def test_tight_crops_in_a_folder_train_a_detector(keys, tmp_path):
    (tmp_path / "key").mkdir()
    for index in range(32):
        picture, objects = make_scene(Scenery(kinds=("key",), objects=1, angles=(0, 0)), 3, index)
        (left, top), (right, bottom) = (
            objects.boxes[0, :2] + np.outer([-0.5, 0.5], objects.boxes[0, 2:4])
        ).astype(int)
        write_picture(tmp_path / "key" / f"{index}.png", picture[top:bottom, left:right])
    assert score(PairHoughDetector(**QUICK).fit(tmp_path), keys[1])[0] > 0.9


@pytest.mark.parametrize("single", [False, True])
def test_the_published_method_works(keys, single):
    detector = PairHoughDetector(config=PAPER, pairs={"single": single, "proposals": 30}).fit(
        keys[0]
    )
    assert not detector.model_.ranker.refiners
    assert score(detector, keys[1])[0] > 0.6


def test_boxes_on_a_blank_image_are_a_clear_error(tmp_path):
    write_picture(tmp_path / "blank.png", np.zeros((200, 200), np.uint8))
    blank = LabelledImage(str(tmp_path / "blank.png"), Objects.of([100, 100, 60, 40, 0], "nothing"))
    with pytest.raises(PhmError, match="no key points"):
        PairHoughDetector(ranking={"effort": 0.01}).fit(Dataset((blank,)))


def test_each_object_of_a_large_scene_is_an_example_in_one_window():
    rng = np.random.default_rng(0)
    boxes = as_boxes(rng.uniform([0, 0, 40, 40, 0], [9000, 7000, 90, 90, 360], (400, 5)))
    dataset = Dataset((LabelledImage("scene.tif", Objects.of(boxes, "x")),))
    scenes = plan.make_plan(dataset, [(7000, 9000)], seed=0).scenes
    corners = [[scene.window[1].start, scene.window[0].start, 0, 0, 0] for scene in scenes]
    examples = [s.truth.boxes[s.truth.examples] + c for s, c in zip(scenes, corners, strict=True)]
    np.testing.assert_allclose(np.sort(np.vstack(examples), axis=0), np.sort(boxes, axis=0))
    assert max(scene.area for scene in scenes) < 5e6
