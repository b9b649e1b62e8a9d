"""The Python API as users of NumPy, pandas and scikit-learn meet it."""

import inspect
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score, train_test_split
from sklearn.utils.validation import check_is_fitted

import phm_dask
from phm_dask import (
    Dataset,
    HighOrderClassifier,
    PairHoughDetector,
    PhmError,
    evaluate,
    gram_matrix,
    load_dataset,
    load_model,
)
from phm_dask.estimators.classifier import train_weak_then_detector
from phm_dask.files.config import load_settings
from phm_dask.files.images import read_rgb
from phm_dask.geometry.boxes import BOX_COLUMNS
from phm_dask.settings import Settings
from tests.tiny import BlobDetector, blob_detector, blob_image, write_blob_images

STORED = Path(__file__).parent / "stored" / "format-1"
SCENE = STORED / "scenes" / "scene-000.png"
IMAGE, BOX = blob_image([(4, 4, 12, 250)]), [10, 10, 12, 12, 0]


@pytest.fixture
def blobs():
    """Each image has one labelled blob, and a brighter speck that is no object."""
    images = [blob_image([(4 + 5 * n, 4, 12, 200), (40, 40, 3, 250)]) for n in range(6)]
    boxes = [[[10 + 5 * n, 10, 12, 12, 0]] for n in range(6)]
    return Dataset.from_arrays(images, boxes, [["blob"]] * 6)


def names(dataset):
    return [str(item.image) for item in dataset]


def test_a_data_set_is_indexed_like_an_array(blobs):
    assert blobs[-1] is blobs[np.int64(5)] is blobs.images[5]
    for index in (slice(1, 4, 2), [1, 3], np.array([1, -3]), np.isin(range(6), [1, 3])):
        assert names(blobs[index]) == ["array-1", "array-3"]
    assert len(blobs[[]]) == 0
    train, test = train_test_split(blobs, test_size=2, random_state=0)
    assert (train.labels, sorted(names(train) + names(test))) == (("blob",), names(blobs))


def test_a_grid_search_finds_the_setting_that_helps(blobs):
    search = GridSearchCV(BlobDetector(), {"search__min_size": [1, 8, 20]}, cv=2).fit(blobs)
    assert search.cv_results_["mean_test_score"].tolist() == pytest.approx([0.38, 1, 0], abs=0.01)
    assert search.best_estimator_.search == {"min_size": 8}
    assert (search.score(blobs), len(search.predict(IMAGE))) == (1, 1)
    assert cross_val_score(search.best_estimator_, blobs, cv=3).tolist() == [1, 1, 1]


@pytest.mark.parametrize("name", ["default", "weak"])
def test_real_estimators_are_cloned_checked_and_pickled(name):
    estimator = load_model(STORED / f"{name}.zarr")
    found = estimator.predict(SCENE, 0)
    check_is_fitted(estimator)
    with pytest.raises(NotFittedError):
        check_is_fitted(clone(estimator))
    copy = pickle.loads(pickle.dumps(estimator))
    np.testing.assert_array_equal(copy.predict(SCENE, 0).scores, found.scores)


@pytest.mark.parametrize("kind", [PairHoughDetector, HighOrderClassifier])
def test_the_constructor_names_every_group_of_settings(kind):
    assert set(inspect.signature(kind).parameters) == {"config", *Settings.model_fields}


def test_arrays_score_as_their_files_do():
    detector, files = load_model(STORED / "default.zarr"), load_dataset(SCENE.parent / "labels.csv")
    arrays = Dataset.from_arrays(
        [read_rgb(item.image) for item in files],
        [item.objects.boxes for item in files],
        [item.objects.labels for item in files],
    )
    expected = detector.score(files)
    assert expected > 0.8
    assert detector.score(arrays) == pytest.approx(expected)
    assert evaluate(detector.detect(arrays, 0), arrays).score == pytest.approx(expected)


def test_a_data_frame_serves_as_labels(tmp_path):
    image = write_blob_images(tmp_path, 2)[1]
    frame = pd.DataFrame(
        [[image, "blob", 10, 11, 12, 12, 0]], None, ["image", "label", *BOX_COLUMNS]
    )
    assert BlobDetector().fit(frame).score(frame) == 1


def test_settings_that_a_model_would_ignore_are_refused_before_the_work(blobs):
    for call in (
        lambda: HighOrderClassifier(codebook={"words": 9}).fit(blobs),
        lambda: gram_matrix(blobs, codebook={"words": 9}),
        lambda: PairHoughDetector(weak={"words": 9}).fit(blobs),
        lambda: load_model(STORED / "weak.zarr").then_detector(blobs, weak={"words": 9}),
        lambda: train_weak_then_detector(blobs, load_settings({"weak.window_power": 0.1})),
    ):
        with pytest.raises(PhmError, match="has no effect"):
            call()


def test_each_model_of_a_chain_gets_its_own_settings(monkeypatch):
    weak = load_model(STORED / "weak.zarr").model_
    monkeypatch.setattr(HighOrderClassifier, "_train", lambda self, dataset: weak)
    monkeypatch.setattr(PairHoughDetector, "_train", lambda self, dataset: None)
    own = {"random_state": 3, "ranking.effort": 0.3}
    data = load_dataset(SCENE.parent / "labels.csv")
    detector = train_weak_then_detector(data, load_settings(own, {"weak.words": 9}))
    assert detector.settings == load_settings(own)


@pytest.mark.parametrize(
    ("images", "boxes", "labels", "message"),
    [
        ([IMAGE] * 2, [[BOX]], [["a"]] * 2, "2 images, but boxes has 1"),
        ([IMAGE], [[BOX]], "a", "labels needs an entry for each image"),
        (["a.png"], [[BOX]], ["a"], "array-0 must be a NumPy array, not str"),
        (IMAGE, [[BOX]] * 64, ["a"] * 64, r"must be \(height, width\)"),
        ([IMAGE], [[BOX[:4]] * 5], ["a"], r"have the shape \(5, 4\)"),
        ([IMAGE], [[BOX, BOX[:4]]], ["a"], r"must be \(n, 5\)"),
        ([IMAGE], [[[9, 9, np.nan, 9, 0]]], ["a"], "must be finite"),
        ([IMAGE], [[BOX] * 2], [["a"]], "2 boxes, but 1 labels"),
        ([IMAGE], [[BOX]], [[None]], "names or whole numbers"),
    ],
)
def test_arrays_that_do_not_fit_together_are_refused(images, boxes, labels, message):
    with pytest.raises(PhmError, match=message):
        Dataset.from_arrays(images, boxes, labels)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d, data: d.predict([IMAGE, IMAGE]), "one path, .* not list; `detect`"),
        (lambda d, data: d.predict(None), "not NoneType"),
        (lambda d, data: d.explain(data), "not Dataset"),
        (lambda d, data: d.predict(IMAGE, "0.5"), "min_score must be a number, not str"),
        (lambda d, data: d.detect(7), "not int"),
        (lambda d, data: d.detect_to(data, None), "path must be a path"),
        (lambda d, data: d.fit([IMAGE], ["a"]), "Dataset.from_arrays"),
        (lambda d, data: d.fit(data, [1]), "labels must be the names"),
        (lambda d, data: d.score(7), "not int"),
        (lambda d, data: d.save(7), "path must be a path"),
        (lambda d, data: load_model(d), "the model must be a path"),
        (lambda d, data: evaluate(data, d), "not BlobDetector"),
        (lambda d, data: evaluate(7, data), "the subject must be"),
        (lambda d, data: evaluate(d, data, rotations="10"), "rotations must be a number"),
        (lambda d, data: PairHoughDetector(data), "keywords alone"),
        (lambda d, data: PairHoughDetector(config=7).fit(data), "config must be"),
        (lambda d, data: PairHoughDetector(search=7, search__min_size=9), "must be a dictionary"),
        (lambda d, data: Dataset(["a.png"]), "load_dataset"),
    ],
)
def test_a_wrong_type_is_named(blobs, call, message):
    with pytest.raises(PhmError, match=message):
        call(blob_detector(), blobs)


def test_every_exported_name_is_there_and_documented():
    assert all(getattr(phm_dask, name).__doc__ for name in phm_dask.__all__)


def test_predicting_imports_no_heavy_library():
    script = (
        "import sys, phm_dask; phm_dask.load_model(sys.argv[1]).predict(sys.argv[2]);"
        "print(*{'sklearn', 'pandas', 'dask'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, STORED / "default.zarr", SCENE]
    assert subprocess.check_output(command, text=True).strip() == ""


@pytest.mark.parametrize("name", ["load_dataset", "load_model", "read_detections"])
def test_a_number_is_no_path(name):
    with pytest.raises(PhmError, match=r"path.* int"):
        getattr(phm_dask, name)(7)


@pytest.mark.parametrize("arguments", [{"workers": "2"}, {"workers": 1.5}, {"scheduler": 8786}])
def test_a_cluster_names_a_wrong_type(arguments):
    with pytest.raises(PhmError, match="must be"), phm_dask.cluster(**arguments):
        pass
