"""Several data sets as one, and the loop of labelling, detecting, correcting and retraining."""

import json

import numpy as np
import pytest

from phm_dask import Dataset, PhmError, evaluate, load_dataset, write_annotations
from phm_dask.data.dataset import LabelledImage, Objects
from phm_dask.demo.scenes import Scenery, write_scenes
from phm_dask.demo.sprites import KINDS
from phm_dask.files.formats import EXPORT_FORMATS
from phm_dask.files.images import write_picture
from phm_dask.geometry.boxes import as_boxes, corners
from phm_dask.geometry.overlap import iou
from tests.running import phm

LEFT, RIGHT = [15, 20, 20, 10, 0], [45, 20, 20, 10, 0]


def labelled(folder, objects):
    """Make a data set from {file name: (boxes, labels)}. An image's shade follows from its name."""
    for name in objects:
        write_picture(folder / name, np.full((40, 60), ord(name[0]), np.uint8))
    items = (LabelledImage(str(folder / name), Objects.of(*own)) for name, own in objects.items())
    return Dataset(tuple(items))


def labels_of(dataset):
    return [item.objects.labels.tolist() for item in dataset]


@pytest.mark.parametrize("format", EXPORT_FORMATS)
def test_corrections_replace_labels_but_never_empty_an_image(tmp_path, format, caplog):
    one, two = ([LEFT], "nut"), ([LEFT, RIGHT], "nut")
    first = labelled(tmp_path, {"a.bmp": one, "b.pgm": two, "c.bmp": one, "d.bmp": one})
    later = labelled(tmp_path, {"a.bmp": two, "b.pgm": one, "c.bmp": (), "e.bmp": ()})
    write_annotations(tmp_path / "first.csv", first)
    write_annotations(tmp_path / "later", later, format)
    both = load_dataset([tmp_path / "first.csv", tmp_path / "later"])
    assert [len(item.objects) for item in both] == [2, 1, 1, 1, 0]
    assert "Kept the labels of 1 images" in caplog.text


def test_data_sets_of_different_classes_add_up_unless_an_object_was_renamed(tmp_path):
    first = labelled(tmp_path, {"a.png": ([LEFT], "nut"), "b.png": ([RIGHT], "nut")})
    later = labelled(tmp_path, dict.fromkeys(["a.png", "b.png"], ([RIGHT], "bolt")))
    assert labels_of(load_dataset([first, later])) == [["bolt", "nut"], ["bolt"]]


def test_namesakes_stay_apart(tmp_path):
    days = [labelled(tmp_path / day, {"a.bmp": ([LEFT], "nut")}) for day in ("1", "2")]
    write_picture(days[1][0].image, np.zeros((40, 60), np.uint8))
    arrays = [Dataset.from_arrays([np.full((9, 9), n, np.uint8)], None, ["nut"]) for n in (1, 2)]
    assert len({str(item.image) for item in load_dataset([*days, *arrays, *days])}) == 4
    with pytest.raises(PhmError, match="empty"):
        load_dataset([])


def correct(folder, truth):
    """Do in LabelMe's files what a person would: keep, delete and add. Return how many stayed."""
    kept = 0
    for item, file in zip(truth, sorted(folder.glob("scene-*.json")), strict=True):
        content, (found,) = json.loads(file.read_text()), load_dataset(file)
        fits = iou(item.objects.boxes, found.objects.boxes) > 0.6
        fits &= item.objects.labels[:, None] == found.objects.labels
        shapes = []
        for box, label, row in zip(item.objects.boxes, item.objects.labels, fits, strict=True):
            points = corners(as_boxes(box))[0].tolist()
            drawn = {"label": label, "shape_type": "polygon", "points": points}
            shapes.append(content["shapes"][row.argmax()] if row.any() else drawn)
        kept += fits.any(axis=1).sum()
        file.write_text(json.dumps({**content, "shapes": shapes}))
    return kept


def test_correcting_and_retraining_raises_ap(tmp_path):
    """The first labels lack one of the two classes."""
    few = write_scenes(tmp_path / "few", 3, Scenery(KINDS[:1]), seed=1)
    more = write_scenes(tmp_path / "more", 5, Scenery(KINDS[:2]), seed=2)
    test = write_scenes(tmp_path / "test", 4, Scenery(KINDS[:2]), seed=3)
    first, second, review = (tmp_path / name for name in ("first.zarr", "second.zarr", "review"))
    settings = ("ranking.refine=false", "voting.sweep=false", "training.augment=false")
    quick = [f"--set={setting}" for setting in settings]

    assert phm("train", few, "-o", first, *quick) == 0
    assert phm("detect", first, tmp_path / "more", "-o", review, "--format", "labelme") == 0
    assert correct(review, load_dataset(more)) > 0
    assert phm("train", few, review, "-o", second, *quick) == 0
    for model in (first, second):  # a table, unlike a model, is scored on all of the data's classes
        assert phm("detect", model, test, "-o", f"{model}.csv", "--min-score", 0) == 0
    before, after = (evaluate(f"{model}.csv", test).score for model in (first, second))
    assert before <= 0.5 and after >= 0.8
