"""Each writer, through its reader and through other people's."""

import base64
import csv
import io
import json
import shutil
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import PIL.Image
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from phm_dask.data.dataset import Dataset, LabelledImage, Objects
from phm_dask.data.detections import Detections
from phm_dask.errors import PhmError
from phm_dask.files import paths
from phm_dask.files.formats import (
    EXPORT_FORMATS,
    dataset_from_frame,
    load_dataset,
    read_contents,
    read_detections,
    write_annotations,
)
from phm_dask.files.images import read_grey, write_picture
from phm_dask.geometry.boxes import corners
from tests.running import phm

LABELS = ["tennis court", "tennis-court", "=1+1", "<écrou> & 'co'", "no", "007", "-x,;", "'@a"]
ORIENTED = [format for format in EXPORT_FORMATS if format != "yolo"]
OUTPUTS = [("x.csv", None), ("x.parquet", None), *(("x", format) for format in ORIENTED)]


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


def is_detections(path):
    return not isinstance(read_contents(path).annotations, Dataset)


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
    for format in ("coco", "cvat", "dota", "label-studio", "labelme", "voc"):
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
    images = [str(tmp_path / name) for name in ("a.pgm", "b.gif", "c.jfif", "d.bmp", "e.heic")]
    for image in images:
        write_picture(image, np.full((9, 9), 80, np.uint8))
    write_annotations(tmp_path / "x", dict.fromkeys(images, Detections.of()), "yolo-obb")
    copies = paths.files_in(str(tmp_path / "x/images"))
    assert [*map(paths.name, copies)] == ["a.png", "b.png", "c.jpg", "d.bmp", "e.png"]
    assert all(read_grey(copy) == pytest.approx(80, abs=1) for copy in copies)


@pytest.mark.parametrize("format", ["voc", "labelme", "label-studio", "coco", "cvat"])
def test_detections_come_back_whole(tmp_path, dataset, format):
    found = detections_of(dataset)
    write_annotations(tmp_path / "x", found, format, labels=["unseen"])
    back, labels = read_contents(tmp_path / "x")
    assert labels == {*LABELS, "unseen"}
    in_order = sorted(back, key=lambda image: read_grey(image)[0, 0])
    for before, after in zip(found.values(), map(back.get, in_order), strict=True):
        assert after.labels.tolist() == before.labels.tolist()
        assert after.scores == pytest.approx(before.scores, abs=1e-5)
        assert corners(after.boxes) == pytest.approx(corners(before.boxes), abs=1e-3)


def test_plain_yolo_holds_tight_boxes_within_the_image(tmp_path, dataset):
    discs = [[100, 100, 40, 40, 45], [-5, 290, 40, 40, 0]]
    found = {dataset[0].image: Detections.of(discs, ["no", "007"], [0.9, 0.8], roundness=2.0)}
    found[dataset[2].image] = Detections.of()
    write_annotations(tmp_path / "x", found, "yolo", labels=["unseen"])
    rows = np.loadtxt(tmp_path / "x/labels/train/day1_a.txt")
    assert rows[:, 0].tolist() == [1, 0] and 0 <= rows.min() <= rows.max() <= 1
    (first, empty), labels = read_contents(tmp_path / "x")
    assert labels == {"no", "007", "unseen"} and not len(empty.objects)
    assert first.objects.boxes.round(3).tolist() == [[100, 100, 40, 40, 0], [7.5, 285, 15, 30, 0]]


def test_convert_keeps_classes_without_objects(tmp_path, dataset):
    write_annotations(tmp_path / "a.json", dataset, "coco", labels=["unseen"])
    assert phm("convert", tmp_path / "a.json", "-o", tmp_path / "x", "--format", "yolo") == 0
    assert read_contents(tmp_path / "x").labels == {*LABELS, "unseen"}


def test_voc_suits_labelimg_and_rolabelimg(tmp_path, dataset):
    objects = Objects.of([[30, 20, 40, 10, 0], [30, 20, 40, 10, 90]], "nut", poses=["left", ""])
    write_annotations(tmp_path / "x", Dataset((LabelledImage(dataset[0].image, objects),)), "voc")
    plain, rotated = ElementTree.parse(tmp_path / "x/Annotations/a.xml").iter("object")
    assert [int(end.text) for end in plain.find("bndbox")] == [11, 16, 50, 25]
    assert [int(end.text) for end in rotated.find("bndbox")] == [26, 1, 35, 40]
    assert (plain.findtext("type"), plain.find("robndbox")) == ("bndbox", None)
    assert rotated.findtext("type") == "robndbox"
    assert float(rotated.findtext("robndbox/angle")) == pytest.approx(np.pi / 2)
    (back,) = load_dataset(tmp_path / "x/ImageSets/Main/default.txt")
    assert back.objects.poses.tolist() == ["left", ""]


@pytest.mark.parametrize("format", ["voc", "labelme", "yolo"])
def test_awkward_names_come_back_and_corrections_are_never_replaced(tmp_path, format):
    names = ["photo 1", "test", "labels", "classes", ".a", "a.b"]
    images = [str(tmp_path / f"in/{name}.png") for name in names]
    for image in images:
        write_picture(image, np.zeros((50, 50), np.uint8))
    two = Detections.of([[20, 20, 10, 10, 0]] * 2, ["data", "result"], [0.9, 0.8])
    write_annotations(tmp_path / "x", dict.fromkeys(images, two), format)
    assert [len(item.objects) for item in load_dataset(tmp_path / "x")] == [2] * len(names)
    (file,) = (f for f in (tmp_path / "x").rglob("photo 1.*") if f.suffix != ".png")
    file.write_text(file.read_text() + "\n")
    with pytest.raises(PhmError, match="has been changed"):
        write_annotations(tmp_path / "x", {}, format, overwrite=True)


def test_label_studio_gets_predictions_and_images_that_it_can_show(tmp_path, dataset, monkeypatch):
    monkeypatch.setenv("LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT", str(tmp_path))
    found = dict.fromkeys(
        detections_of(dataset), Detections.of([100, 90, 40, 30, 90], ["a"], [0.7])
    )
    write_annotations(tmp_path / "x.json", found, "label-studio")
    tasks = json.loads((tmp_path / "x.json").read_text())
    assert tasks[3]["data"]["image"] == "/data/local-files/?d=in/%C3%BC.png"
    tiff = base64.b64decode(tasks[2]["data"]["image"].removeprefix("data:image/jpeg;base64,"))
    assert PIL.Image.open(io.BytesIO(tiff)).size == (402, 300)
    (result,) = tasks[0]["predictions"][0]["result"]
    numbers = [result["value"][key] for key in ("x", "y", "width", "height", "rotation")]
    assert numbers == pytest.approx([115 / 4, 70 / 3, 10, 10, 90]) and result["score"] == 0.7

    tasks[2]["annotations"] = tasks[2]["predictions"]  # only this task was reviewed
    (tmp_path / "x.json").write_text(json.dumps(tasks))
    assert [item.image for item in load_dataset(tmp_path / "x.json")] == [dataset[2].image]
    with pytest.raises(PhmError, match="not phm_dask's own output"):
        write_annotations(tmp_path / "x.json", found, "label-studio", overwrite=True)


@pytest.mark.parametrize(("name", "format"), [*OUTPUTS[1:], ("x", "yolo")])
def test_arrays_are_written_as_images_or_refused(tmp_path, name, format):
    pixels = np.arange(60 * 80, dtype=np.uint8).reshape(60, 80)
    data = Dataset.from_arrays([pixels], [[[30, 20, 40, 10, 0]]], [["nut"]])
    if format in (None, "coco", "cvat", "label-studio"):
        with pytest.raises(PhmError, match=r"array-0 is an array.*dota, labelme"):
            write_annotations(tmp_path / name, data, format)
        return
    write_annotations(tmp_path / name, data, format)
    (back,) = load_dataset(tmp_path / name)
    assert (read_grey(back.image) == pixels).all()
    assert back.objects.boxes == pytest.approx(data[0].objects.boxes, abs=1e-3)


@pytest.mark.parametrize("wrong", [7, "labels.csv", {"a.png": 7}, pd.Series([1])])
def test_wrong_types_are_named(tmp_path, wrong):
    with pytest.raises(PhmError, match=type(wrong).__name__):
        write_annotations(tmp_path / "x.csv", wrong)
    with pytest.raises(PhmError, match=type(wrong).__name__):
        dataset_from_frame(wrong)
    assert not any(tmp_path.iterdir())


def test_label_studio_predictions_at_the_far_edges_pass_its_validation(tmp_path, dataset):
    boxes = [[390, 290, 60, 30, angle] for angle in range(10, 360, 45)]
    found = Detections.of(boxes, ["nut"] * 8, [0.5] * 8)
    write_annotations(tmp_path / "x.json", {dataset[0].image: found}, "label-studio")
    (task,) = json.loads((tmp_path / "x.json").read_text())
    values = [result["value"] for result in task["predictions"][0]["result"]]
    assert max(value[key] for value in values for key in "xy") <= 100
    (back,) = read_detections(tmp_path / "x.json").values()
    assert back.boxes == pytest.approx(found.boxes)
