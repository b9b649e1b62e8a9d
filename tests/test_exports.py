"""Each writer, through its reader and through other people's."""

import csv
import json
import shutil
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from phm_dask.data.dataset import Dataset, LabelledImage, Objects
from phm_dask.data.detections import Detections
from phm_dask.errors import PhmError
from phm_dask.files import paths
from phm_dask.files.formats import (
    EXPORT_FORMATS,
    is_detections,
    load_dataset,
    read_detections,
    write_annotations,
)
from phm_dask.files.images import read_grey, write_picture
from phm_dask.geometry.boxes import corners

LABELS = ["tennis court", "tennis-court", "=1+1", "<écrou> & 'co'", "no", "007", "-x,;", "'@a"]
OUTPUTS = [("x.csv", None), ("x.parquet", None), *(("x", format) for format in EXPORT_FORMATS)]


@pytest.fixture
def dataset(tmp_path):
    """Each image's shade tells it apart after copying, though the names collide."""
    rng, images = np.random.default_rng(0), []
    for shade, name in enumerate(["day1/a.png", "day2/a.png", "day2/a.tif", "ü.png"]):
        path, count = str(tmp_path / "in" / name), 8 * (shade != 2)
        write_picture(path, np.full((300, 400 + shade), shade, np.uint8))
        boxes = rng.uniform([0, 0, 5, 5, 0], [400, 300, 90, 90, 360], (count, 5))
        boxes[:4, 4] = [0, 90, 180, 270][:count]
        images.append(LabelledImage(path, Objects.of(boxes, LABELS[:count], np.arange(count) == 1)))
    return Dataset(tuple(images))


def detections_of(dataset, roundness=1.0):
    return {
        item.image: Detections.of(
            item.objects.boxes,
            item.objects.labels,
            1 / np.arange(1, len(item.objects) + 1),
            roundness,
        )
        for item in dataset
    }


@pytest.mark.parametrize("remote", [False, True])
@pytest.mark.parametrize(("name", "format"), OUTPUTS)
def test_round_trips_keep_every_box_and_heading(tmp_path, dataset, name, format, remote):
    path = f"memory://{tmp_path.name}/{name}" if remote else tmp_path / name
    write_annotations(path, dataset, format)
    assert not is_detections(path)
    back = sorted(load_dataset(path), key=lambda item: read_grey(item.image)[0, 0])
    for before, after in zip(dataset, back, strict=True):
        assert after.objects.labels.tolist() == before.objects.labels.tolist()
        assert corners(after.objects.boxes) == pytest.approx(
            corners(before.objects.boxes), abs=1e-3
        )
        assert format == "yolo-obb" or (after.objects.difficult == before.objects.difficult).all()
    with pytest.raises(PhmError, match="--overwrite"):
        write_annotations(path, dataset, format)
    write_annotations(path, Dataset(dataset.images[:1]), format, overwrite=True)
    assert len(load_dataset(path)) == 1


@pytest.mark.parametrize("name", ["x.csv", "x.parquet"])
def test_detections_round_trip_exactly(tmp_path, dataset, name):
    path, found = tmp_path / name, detections_of(dataset)
    write_annotations(path, iter(found.items()))
    table = pd.read_csv(path) if name == "x.csv" else pd.read_parquet(path)
    assert ",".join(table) == "image,label,cx,cy,width,height,angle,score" and len(table) == 24
    assert is_detections(path) and len(read_detections(path)) == 3
    for image, back in read_detections(path).items():
        assert back.to_pandas().equals(found[image].to_pandas())
    write_annotations(path, {}, overwrite=True)
    assert is_detections(path) and read_detections(path) == {}
    write_annotations(path, dataset, overwrite=True)
    assert not is_detections(path)


def test_scores_come_back_from_other_formats(tmp_path, dataset):
    found, listed = detections_of(dataset), tmp_path / "results.json"
    write_annotations(tmp_path / "coco.json", found, "coco")
    write_annotations(f"{tmp_path}/cvat/", found, "cvat")
    listed.write_text(json.dumps(json.loads((tmp_path / "coco.json").read_text())["annotations"]))
    for path in (tmp_path / "coco.json", tmp_path / "cvat/annotations.xml", listed):
        back = read_detections(path, tmp_path / "coco.json")
        for image, detections in found.items():
            assert back[image].scores == pytest.approx(detections.scores, abs=1e-5)
    with pytest.raises(PhmError, match="needs the COCO file"):
        read_detections(listed)


def test_labels_convert_without_their_images(tmp_path, dataset):
    write_annotations(tmp_path / "x.json", dataset, "coco")
    shutil.rmtree(tmp_path / "in")
    for format in EXPORT_FORMATS:
        write_annotations(tmp_path / format, load_dataset(tmp_path / "x.json"), format)
    for format in ("coco", "cvat", "dota"):
        assert sum(len(item.objects) for item in load_dataset(tmp_path / format)) == 24
    assert json.loads((tmp_path / "coco").read_text())["images"][1]["width"] == 401
    first = np.loadtxt(tmp_path / "yolo-obb/labels/train/day1_a.txt")[:, 1:].reshape(-1, 4, 2)
    assert first * (400, 300) == pytest.approx(corners(dataset.images[0].objects.boxes), abs=1e-3)
    with pytest.raises(PhmError, match="4 images are missing"):
        write_annotations(tmp_path / "sizes-unknown", dataset, "yolo-obb")


def test_no_cell_is_a_formula(tmp_path, dataset):
    write_annotations(tmp_path / "x.csv", dataset)
    with open(tmp_path / "x.csv", encoding="utf-8") as file:
        labels = [row["label"] for row in csv.DictReader(file)]
    assert "'=1+1" in labels and not any(label.startswith(tuple("=+-@")) for label in labels)


def test_perfect_detections_score_1_in_pycocotools(tmp_path, dataset):
    easy = Dataset(tuple(LabelledImage(i.image, i.objects[~i.objects.difficult]) for i in dataset))
    write_annotations(tmp_path / "truth.json", easy, "coco")
    write_annotations(tmp_path / "found.json", reversed(detections_of(easy).items()), "coco")
    truth = COCO(tmp_path / "truth.json")
    found = truth.loadRes(json.loads((tmp_path / "found.json").read_text())["annotations"])
    evaluation = COCOeval(truth, found, "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    assert evaluation.stats[0] == pytest.approx(1)
    assert truth.imgs[2]["file_name"] == "day2/a.png" and truth.imgs[2]["width"] == 401


def test_axis_aligned_exports_are_tight(tmp_path, dataset):
    disc = Detections.of([100, 100, 40, 40, 45], ["disc"], [0.9], roundness=2.0)
    write_annotations(tmp_path / "x.json", {dataset.images[0].image: disc}, "coco", labels=["bolt"])
    written = json.loads((tmp_path / "x.json").read_text())
    assert written["annotations"][0]["bbox"] == [80, 80, 40, 40]
    assert written["annotations"][0]["area"] == 1600  # of the segmentation
    assert [category["name"] for category in written["categories"]] == ["bolt", "disc"]


def test_overwriting_spares_what_is_not_output(tmp_path, dataset):
    with pytest.raises(PhmError, match="not part of this output"):
        write_annotations(tmp_path, dataset, "dota", overwrite=True)
    write_annotations(tmp_path / "x", dataset, "dota")
    with pytest.raises(PhmError, match="holds this command's input"):
        write_annotations(tmp_path / "x", load_dataset(tmp_path / "x"), "dota", overwrite=True)
    (tmp_path / "x/.git").mkdir()
    with pytest.raises(PhmError, match=r"holds \.git"):
        write_annotations(tmp_path / "x", dataset, "dota", overwrite=True)
    with pytest.raises(PhmError, match=r"must end in \.csv or \.parquet"):
        write_annotations(tmp_path / "x.json", dataset)
    assert all(paths.exists(item.image) for item in dataset)


def test_cvat_declares_every_attribute_that_it_uses(tmp_path, dataset):
    write_annotations(tmp_path / "x.xml", detections_of(dataset), "cvat")
    root = ElementTree.parse(tmp_path / "x.xml")
    declared = {
        (label.findtext("name"), attribute.findtext("name"))
        for label in root.iter("label")
        for attribute in label.iter("attribute")
    }
    used = {(box.get("label"), item.get("name")) for box in root.iter("box") for item in box}
    assert used and used <= declared


def test_yolo_gets_images_that_ultralytics_reads(tmp_path):
    images = [str(tmp_path / name) for name in ("a.pgm", "b.gif", "c.jfif", "d.bmp")]
    for image in images:
        write_picture(image, np.full((9, 9), 80, np.uint8))
    write_annotations(tmp_path / "x", dict.fromkeys(images, Detections.of()), "yolo-obb")
    copies = paths.files_in(str(tmp_path / "x/images"))
    assert [*map(paths.name, copies)] == ["a.png", "b.png", "c.jpg", "d.bmp"]
    assert all((read_grey(copy) == 80).all() for copy in copies)
