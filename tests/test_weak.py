"""Learning from image labels, and Gram matrices, through the public interface."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import zarr
from sklearn.svm import SVC

from phm_dask import (
    Dataset,
    HighOrderClassifier,
    PhmError,
    cluster,
    evaluate,
    gram_matrix,
    load_dataset,
    load_model,
)
from phm_dask.data.dataset import LabelledImage, Objects
from phm_dask.data.image import Image, NamedArray
from phm_dask.demo import scenes as generated
from phm_dask.demo.scenes import Scenery, make_scene, write_scenes
from phm_dask.files.images import read_rgb, write_picture
from phm_dask.geometry.boxes import angle_error
from phm_dask.geometry.overlap import iou
from phm_dask.graphs.highorder import localised
from tests.running import contents

ONE = Scenery(("board", "key"), objects=1, angles=(0, 0), sizes=(70, 90), shape=(144, 192))
SMALL = {"words": 300}
PAPER = Path(__file__).parents[1] / "conf" / "high-order-paper.yaml"


def without_boxes(dataset):
    blank = (replace(item.objects, boxes=np.ones_like(item.objects.boxes)) for item in dataset)
    return Dataset(tuple(LabelledImage(i.image, o) for i, o in zip(dataset, blank, strict=True)))


def scenes(folder, count, scenery=ONE, seed=0):
    return load_dataset(write_scenes(folder, count, scenery, seed))


@pytest.fixture(scope="module")
def train(tmp_path_factory):
    return scenes(tmp_path_factory.mktemp("train"), 36)


@pytest.fixture(scope="module")
def unseen(tmp_path_factory):
    return scenes(tmp_path_factory.mktemp("unseen"), 12, seed=1)


@pytest.fixture(scope="module")
def classifier(train):
    return HighOrderClassifier(weak=SMALL).fit(without_boxes(train))


def mean_figures(model, dataset):
    figures = evaluate(model, dataset).figures
    return figures["categorisation"]["mean"]["accuracy_vs_all"], figures["oriented"]["mean"]["ap50"]


def test_it_categorises_and_localises_without_boxes(classifier, unseen):
    assert min(mean_figures(classifier, unseen)) > 95
    table = classifier.classify(unseen).compute()
    assert list(table.columns) == ["image", "label", "score"]
    assert len(table) == 2 * len(unseen)
    assert list(table.label[table.score > 0.5]) == [item.objects.labels[0] for item in unseen]


def test_it_finds_many_objects_at_other_scales_in_a_large_scene(classifier):
    picture, objects = make_scene(replace(ONE, objects=24, sizes=(55, 150), shape=(700, 1000)), 2)
    found = classifier.predict(picture)
    hits = (iou(found.boxes, objects.boxes) > 0.5) & (found.labels[:, None] == objects.labels)
    assert hits.any(axis=0).mean() > 0.85
    assert hits.any(axis=1).mean() > 0.85


def test_classification_does_not_depend_on_resolution(classifier):
    picture, objects = make_scene(ONE, 3)
    scores = classifier.scores(picture.repeat(2, axis=0).repeat(2, axis=1))
    assert [label for label, score in scores.items() if score > 0.5] == list(objects.labels)
    scores = classifier.scores(picture.repeat(12, axis=0).repeat(12, axis=1))
    assert max(scores, key=scores.get) == objects.labels[0]


def test_padding_moves_the_boxes_and_nothing_else(classifier):
    picture, objects = make_scene(ONE, 3)
    found = classifier.predict(np.pad(picture, [(30, 10), (50, 0), (0, 0)], constant_values=255))
    assert iou(found.boxes, objects.boxes + np.array([50, 30, 0, 0, 0])).item() > 0.6


def test_several_labels_an_image(tmp_path):
    two = replace(ONE, kinds=("board", "fish", "key"), objects=2, shape=(192, 256))
    model = HighOrderClassifier(weak=SMALL).fit(without_boxes(scenes(tmp_path / "a", 36, two)))
    assert min(mean_figures(model, scenes(tmp_path / "b", 9, two, seed=1))) > 90


def test_upright_objects_of_different_shapes_need_neither_rotation_nor_colour(classifier):
    facts = classifier.summary()
    assert facts["kernel"].endswith("translation and scale")
    assert facts["colour"] == "not used"


def test_a_fixed_backdrop_is_not_taken_for_the_object(tmp_path, monkeypatch):
    table = generated._cluttered_table(ONE, np.random.default_rng(0))
    monkeypatch.setattr(generated, "_cluttered_table", lambda *_: table.copy())
    model = HighOrderClassifier(weak=SMALL).fit(without_boxes(scenes(tmp_path / "a", 30)))
    assert min(mean_figures(model, scenes(tmp_path / "b", 8, seed=1))) > 90


def test_rotated_training_objects_get_rotation_invariance_and_are_aligned(tmp_path):
    rotating = replace(ONE, angles=(0, 360))
    model = HighOrderClassifier(weak=SMALL).fit(without_boxes(scenes(tmp_path, 40, rotating)))
    assert model.summary()["kernel"].endswith("rotation")
    offsets = []
    for index in range(1, 17, 2):
        picture, objects = make_scene(rotating, 1, index)
        best = model.predict(picture, 0)[:1]
        assert iou(best.boxes, objects.boxes).item() > 0.5
        offsets.append(best.boxes[0, 4] - objects.boxes[0, 4])
    assert np.abs(angle_error(offsets, offsets[0])).max() < 20


def test_classes_that_are_each_others_mirror_images_stay_apart(train, classifier, tmp_path):
    assert all(each.mirrors for each in classifier.model_.classes)
    items = []
    for index, item in enumerate(train.images[1::2]):
        for label, step in (("left", 1), ("right", -1)):
            path = str(tmp_path / f"{label}{index}.png")
            write_picture(path, read_rgb(item.image)[:, ::step].copy())
            items.append(LabelledImage(path, Objects.of([1] * 5, label)))
    model = HighOrderClassifier(weak={**SMALL, "classify_by_windows": False})
    model.fit(Dataset(tuple(items)))
    assert not any(each.mirrors for each in model.model_.classes)
    assert model.scores(make_scene(ONE, 1, 1)[0])["left"] > 0.5


def test_both_exact_searches_localise_alike(train, unseen):
    ways = ("integral", "branch_and_bound")
    models = [HighOrderClassifier(weak={**SMALL, "windows": way}).fit(train) for way in ways]
    assert mean_figures(models[0], unseen)[1] > 90
    for item in unseen:
        one, other = (model.predict(item.image, 0)[:1] for model in models)
        assert one.scores == pytest.approx(other.scores)


def test_the_papers_preset_categorises_and_localises(train, unseen):
    model = HighOrderClassifier(config=PAPER).fit(without_boxes(train))
    assert min(mean_figures(model, unseen)) > 90
    assert all(len(model.predict(item.image)) <= 1 for item in unseen)  # no later window is sure


def test_the_search_can_be_narrowed(classifier, unseen, tmp_path):
    classifier.save(tmp_path / "model")
    assert len(load_model(tmp_path / "model").predict(unseen.images[0].image)) == 1
    for search in ({"max_size": 30}, {"min_size": 170}, {"min_angle": 40, "max_angle": 90}):
        assert not len(
            load_model(tmp_path / "model", search=search).predict(unseen.images[0].image)
        )


@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (17, 5), (200, 200)])
def test_blank_and_tiny_images_hold_nothing(classifier, shape):
    for image in (
        np.zeros(shape, np.uint8),
        np.indices(shape).sum(0).astype(np.uint8) // 3 % 2 * 255,
    ):
        assert not len(classifier.predict(image))
        assert all(0 <= score <= 1 for score in classifier.scores(image).values())


def test_patch_scores_explain_the_object(classifier):
    picture, objects = make_scene(ONE, 4)
    model = classifier.model_
    reasons = model.explain(Image(picture[..., 1]), classifier.settings.search, 0.5)
    best = reasons.points[np.argsort(-reasons.patch_scores)[:20]]
    assert (np.abs(best - objects.boxes[0, :2]) < objects.boxes[0, 2:4] / 2 + 5).all()
    assert classifier.explain(picture).ndim == 3


def test_its_windows_train_a_detector_of_rotated_objects(classifier, train, tmp_path):
    boxed = localised(without_boxes(train), classifier.model_, classifier.settings)
    assert len(boxed) == len(train)
    for made, true in zip(boxed, train, strict=True):
        assert iou(made.objects.boxes, true.objects.boxes).item() > 0.5
    detector = classifier.then_detector(train, ranking={"effort": 0.3})
    rotated = scenes(tmp_path, 8, replace(ONE, angles=(0, 360)), seed=1)
    assert evaluate(detector, rotated).figures["oriented"]["mean"]["ap50"] > 80


def test_arrays_train_the_same_model_as_files(train, unseen):
    files = Dataset(train.images[:6])
    arrays = Dataset(tuple(replace(i, image=NamedArray("", read_rgb(i.image))) for i in files))
    one, other = (HighOrderClassifier(weak=SMALL).fit(each) for each in (files, arrays))
    assert one.scores(unseen.images[0].image) == other.scores(unseen.images[0].image)


def test_classes_need_examples_and_counterexamples(train, caplog):
    with pytest.raises(PhmError, match=r"background.*'board' is in 18 of 18 images"):
        HighOrderClassifier().fit(Dataset(train.images[::2]))
    rare = LabelledImage(train.images[4].image, Objects.of([1, 1, 1, 1, 0], "rare"))
    with caplog.at_level(logging.WARNING, "phm_dask"):
        model = HighOrderClassifier().fit(Dataset((*train.images[:4], rare)))
    assert model.model_.labels == ("board", "key")
    assert "'rare' is in 1 of 5 images" in caplog.text


def test_blank_training_images(train, unseen, tmp_path):
    blanks = []
    for index, label in enumerate(["board", "key", "fog", "fog"]):
        write_picture(str(tmp_path / f"{index}.png"), np.zeros((40, 40, 3), np.uint8))
        blanks.append(LabelledImage(str(tmp_path / f"{index}.png"), Objects.of([1] * 5, label)))
    with pytest.raises(PhmError, match="blank"):
        HighOrderClassifier().fit(Dataset(tuple(blanks)))
    model = HighOrderClassifier(weak=SMALL).fit(Dataset((*train.images, *blanks)))
    assert model.predict(unseen.images[0].image).labels.tolist() == ["board"]


def test_gram_matrices_suit_scikit_learn(train, unseen):
    gram = gram_matrix(train, weak=SMALL)
    assert gram.numblocks == (3, 3)
    gram = gram.compute()
    assert np.array_equal(gram, gram.T)
    assert gram.diagonal() == pytest.approx(1)
    svm = SVC(kernel="precomputed", C=10).fit(gram, [item.objects.labels[0] for item in train])
    predicted = svm.predict(gram_matrix(unseen, train, weak=SMALL))
    assert predicted.tolist() == [item.objects.labels[0] for item in unseen]

    rows = [train.images[20].image, make_scene(ONE, 0, 3)[0], train.images[20].image]
    orders = gram_matrix(rows, train, by_order=True, weak=SMALL).compute()
    np.testing.assert_allclose(orders.mean(axis=0), gram[[20, 3, 20]], rtol=1e-5)


def test_a_cluster_gives_the_same_gram_matrix_and_model(train, classifier, tmp_path):
    with cluster(workers=2):
        gram_matrix(train, weak=SMALL).to_zarr(tmp_path / "gram.zarr")
        HighOrderClassifier(weak=SMALL).fit(train).save(tmp_path / "there")
    local = gram_matrix(train, weak=SMALL).compute()
    assert np.array_equal(zarr.open_array(tmp_path / "gram.zarr")[:], local)
    classifier.save(tmp_path / "here")  # and this one never saw the boxes
    assert contents(tmp_path / "here") == contents(tmp_path / "there")


def test_caltech(data):
    train, test = (load_dataset(data / "caltech" / name) for name in ("train", "test.csv"))
    model = HighOrderClassifier().fit(Dataset(train.images[::3]))
    accuracy, ap = mean_figures(model, Dataset(test.images[::6]))
    assert accuracy > 95
    assert ap > 88
