"""Whole sets of labels: nothing is dropped, misplaced or taken for background without a word."""

import json
import logging
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from phm_dask.data.detections import Detections
from phm_dask.errors import PhmError
from phm_dask.estimators.inputs import training_set
from phm_dask.files.formats import (
    list_images,
    list_sources,
    load_dataset,
    read_contents,
    read_detections,
    write_annotations,
)
from phm_dask.files.images import read_grey
from phm_dask.files.missing import without_unreadable
from phm_dask.geometry.boxes import corners
from tests.test_formats import ALIGNED, HEADER, NUT, QUAD, YOLO, coco, make, studio, summary, voc

PROJECT = {"data.yaml": "train: images/train\nval: images/val\nnames: [nut]"}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("label_2/a.txt", "Car 0.0 0 -1.5 10 15 50 25"),
        ("export.json", {"assets": [{"name": "a.jpg"}]}),
        ("truth.mat", b"MATLAB"),
        ("bolts/a.pts", "version: 1"),
    ],
)
def test_unknown_labels_never_pass_for_a_folder_per_class(tmp_path, name, content):
    make(
        tmp_path,
        {
            "bolts/a.jpg": None,
            "README.txt": "See a.jpg, of day 1, 2, 3, 4",
            "list.txt": "bolts/a.jpg",
        },
    )
    assert load_dataset(tmp_path).labels == ("bolts",)
    make(tmp_path, {name: content})
    with pytest.raises(PhmError, match=f"{name} may hold labels"):
        load_dataset(tmp_path)


def test_a_coco_file_is_read_one_way(tmp_path):
    def angles(*outlines):
        content = coco()
        content["annotations"] = [coco(segmentation=[o])["annotations"][0] for o in outlines]
        make(tmp_path, {"x.json": content})
        return [round(box[4]) for _, box in summary(tmp_path)["a.jpg"]]

    exact, drawn = [10, 0, 40, 30, 30, 40, 0, 10], [10, 0, 40, 30, 27, 37, 0, 10]
    free = [0, 0, 9, 1, 12, 8, 5, 14, 1, 9]
    assert angles(exact, drawn, [*exact, 10, 0]) == [45, 45, 45]
    assert angles(exact, free, free) == [0, 0, 0]


def test_parts_that_a_file_names_stay_apart(tmp_path):
    box = '<box label="nut" xtl="10" ytl="15" xbr="50" ybr="25"/>'
    images = "".join(f'<image name="a.jpg" subset="{s}">{box}</image>' for s in ("default", "Test"))
    rows = "image,split,label\nimages/default/a.jpg,train,nut\nimages/Test/a.jpg,test,nut"
    make(tmp_path, {"x.xml": f"<annotations>{images}</annotations>", "x.csv": rows})
    make(tmp_path, dict.fromkeys(["images/default/a.jpg", "images/Test/a.jpg"]))
    for name in ("x.xml", "x.csv"):
        assert list(summary(tmp_path, name)) == ["images/default/a.jpg"]
        assert list(summary(tmp_path, name, "test")) == ["images/Test/a.jpg"]


def test_scores_survive(tmp_path):
    rows = "filename,class,xmin,ymin,xmax,ymax,confidence\na.jpg,nut,10,15,50,25,0.4"
    make(tmp_path, {"a.jpg": None, "x.csv": rows, "a.txt": f"{QUAD} nut 0.4"})
    for name in ("x.csv", "a.txt"):
        (found,) = read_detections(tmp_path / name).values()
        assert isinstance(read_contents(tmp_path / name).annotations, dict)
        assert (found.labels[0], found.scores[0]) == ("nut", 0.4)


def test_saved_predictions_belong_to_the_ground_truth(tmp_path):
    make(tmp_path / "set", {**PROJECT, "images/val/a.jpg": None, "labels/val/a.txt": YOLO})
    make(tmp_path / "runs/detect/predict", {"a.jpg": None, "labels/a.txt": YOLO + " 0.9"})
    found = read_detections(tmp_path / "runs/detect/predict/labels", tmp_path / "set/data.yaml")
    assert found[str(tmp_path / "set/images/val/a.jpg")].labels.tolist() == ["nut"]


def test_no_labelled_yolo_image_becomes_background(tmp_path, caplog):
    names = {"1/2/3/4/5/a": "1/2/3/4/5/a", "b.webp": "b.webp", "c d": "c%20d"}
    make(tmp_path, PROJECT | {f"images/train/{name}.jpg": None for name in names})
    make(tmp_path, {f"labels/train/{name}.txt": YOLO for name in names.values()})
    make(tmp_path, {"images/train/a.overlay.jpg": None, "images/val/e.jpg": None})
    for data in (".", "labels", "images/train"):
        assert summary(tmp_path, data) == {f"images/train/{name}.jpg": NUT for name in names}
    with pytest.raises(PhmError, match="no image of the val part"):
        load_dataset(tmp_path, "test")
    make(tmp_path, {"images/train/renamed.jpg": None, "labels/train/old.txt": YOLO})
    with pytest.raises(PhmError, match=r"old\.jpg.*--skip-missing"):
        training_set(tmp_path, None)
    assert "old.txt" in caplog.text
    make(tmp_path, {"images/train/c d.png": None})
    with pytest.raises(PhmError, match=r"may label .*c d\.jpg or .*c d\.png"):
        load_dataset(tmp_path)


def test_the_layouts_of_aerial_benchmarks(tmp_path):
    values = {"mbox_cx": 30, "mbox_cy": 20, "mbox_w": 40, "mbox_h": 10, "mbox_ang": -1.5707963}
    tags = "".join(
        f"<{k}>{v}</{k}>" for k, v in (values | {"header_x": 30, "header_y": 40}).items()
    )
    for name, part in (("a", "trainval"), ("b", "test")):
        ship = f"<HRSC_Image><HRSC_Object>{tags}</HRSC_Object></HRSC_Image>"
        files = {f"Annotations/{name}.xml": ship, f"AllImages/{name}.bmp": None}
        make(tmp_path / "hrsc/FullDataSet", files)
        make(tmp_path / "hrsc", {f"ImageSets/{part}.txt": name})
    ship = [("ship", [30, 20, 40, 10, 90])]
    assert summary(tmp_path / "hrsc") == {"FullDataSet/AllImages/a.bmp": ship}
    make(
        tmp_path / "ucas",
        {"CAR/a.png": None, "CAR/a.txt": f"{QUAD} 90 25 0 10 40", "Neg/b.png": None},
    )
    assert summary(tmp_path / "ucas") == {"CAR/a.png": [("CAR", ship[0][1])], "Neg/b.png": []}
    files = {"Annotations/Oriented Bounding Boxes/a.xml": voc(), "ImageSets/Main/train.txt": "a"}
    make(tmp_path / "dior", files | {"JPEGImages-trainval/a.jpg": None})
    assert summary(tmp_path / "dior") == {"JPEGImages-trainval/a.jpg": NUT}


def test_label_studio_choices_and_waiting_tasks(tmp_path):
    tasks = studio({"choices": ["nut"]}, image="/data/local-files/?d=my%20set/a.jpg")
    del tasks[0]["annotations"][0]["result"][0]["original_width"]
    tasks.append({"data": {"image": "b.jpg"}, "annotations": [{"was_cancelled": 1, "result": []}]})
    make(tmp_path, {"x.json": tasks, "a.jpg": None, "b.jpg": None})
    assert summary(tmp_path, "x.json") == {"a.jpg": [("nut", [50, 25, 100, 50, 0])]}


def test_geojson_comes_back_with_its_headings(tmp_path):
    rasterio = pytest.importorskip("rasterio")
    from phm_dask.files.geojson import read_georeference, write_geojson

    scene, path = str(tmp_path / "scene.tif"), tmp_path / "drawn.geojson"
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(0.5, 0, 5e5, 0, -0.5, 5e6)}
    with rasterio.open(scene, "w", "GTiff", 100, 50, 1, dtype="uint8", **place) as raster:
        raster.write(np.zeros((1, 50, 100), np.uint8))
    found = Detections.of([30, 20, 40, 10, 200], ["nut"], [0.5])
    write_geojson(str(path), [(scene, read_georeference(scene), found)])
    assert corners(read_detections(path)[scene].boxes) == pytest.approx(
        corners(found.boxes), abs=0.01
    )
    content = json.loads(path.read_text())
    content["features"][0]["properties"] = {"species": "seal"}
    path.write_text(json.dumps(content))
    ((label, box),) = summary(tmp_path)["scene.tif"]
    assert label == "seal" and box[:2] == pytest.approx([30, 20], abs=0.01)


def sized(width, height):
    return {
        "a.jpg": None,
        "a.xml": voc(head=f"<size><width>{width}</width><height>{height}</height></size>"),
    }


@pytest.mark.parametrize(
    ("size", "factor"),
    [((200, 100), 0.5), ((201, 100), 0.5), ((50, 25), 2), ((0, 0), 1), ((20, 10), 1)],
)
def test_boxes_follow_a_resized_image(tmp_path, size, factor):
    make(tmp_path, sized(*size))
    assert summary(tmp_path)["a.jpg"][0][1] == pytest.approx(np.multiply(ALIGNED, factor), abs=0.2)


@pytest.mark.parametrize("size", [(100, 100), (50, 100)])
def test_another_aspect_ratio_is_refused(tmp_path, size):
    make(tmp_path, sized(*size))
    with pytest.raises(PhmError, match=r"a\.jpg is 100×50, but was labelled at .*aspect ratio"):
        load_dataset(tmp_path)


@pytest.mark.parametrize(
    "labels",
    [
        {f"nut/{name}.txt": YOLO for name in "abc"},
        {"x.csv": "image,label\n" + "".join(f"nut/{name}.jpg,nut\n" for name in "abc")},
        {"x.csv": HEADER + "".join(f"nut/{name}.jpg,nut,.3,.4,.4,.2,0\n" for name in "abc")},
    ],
)
def test_missing_and_truncated_images_can_be_skipped(tmp_path, labels, caplog):
    make(tmp_path, labels | {"nut/a.jpg": None})
    noise = np.random.default_rng(0).integers(0, 255, (99, 99), np.uint8)
    Image.fromarray(noise).save(cut := tmp_path / "nut/b.jpg")
    cut.write_bytes(cut.read_bytes()[:2000])
    dataset = load_dataset(tmp_path)
    with pytest.raises(PhmError, match=r"c\.jpg"):
        write_annotations(tmp_path / "out.csv", dataset)
    assert [item.image for item in without_unreadable(dataset)] == [str(tmp_path / "nut/a.jpg")]
    assert "b.jpg" in caplog.text and "c.jpg" in caplog.text
    (tmp_path / "nut/a.jpg").unlink()
    with pytest.raises(PhmError, match="none of"):
        without_unreadable(dataset)


def test_overlays_and_other_files_are_left_out_and_counted(tmp_path, caplog):
    make(
        tmp_path, {"a.jpg": None, "a.overlay.jpg": None, "a.xml": voc(), "b.cr2": b"", "c.cr2": b""}
    )
    with caplog.at_level(logging.INFO):
        assert list_images(tmp_path) == [str(tmp_path / "a.jpg")]
    assert "3 files" in caplog.text and "2 .cr2" in caplog.text and ".xml" not in caplog.text
    assert list_images(tmp_path / "*.jpg") == [str(tmp_path / "a.jpg")]
    assert list_images(tmp_path / "a.overlay.jpg") == [str(tmp_path / "a.overlay.jpg")]


def test_arrays_and_data_frames(tmp_path):
    make(tmp_path, {"a.jpg": None})
    image, pixels = str(tmp_path / "a.jpg"), np.zeros((5, 5), np.uint8)
    listed = list_sources([pixels, image, Image.fromarray(pixels)])
    assert [*map(str, listed)] == ["array-0", image, "array-2"]
    frame = pd.DataFrame(
        [[image, "007", *ALIGNED], [image, *[None] * 6]], columns=HEADER.strip().split(",")
    )
    (item,) = training_set(frame, None)
    assert item.objects.labels.tolist() == ["007"] and item.objects.boxes.tolist() == [ALIGNED]
    with pytest.raises(PhmError, match="the DataFrame: the column 'cy' is missing"):
        training_set(frame.drop(columns="cy"), None)
    with pytest.raises(PhmError, match="not int"):
        training_set(3, None)


def test_zip_archives_are_read_in_place(tmp_path):
    files = {**PROJECT, "images/train/é.tif": None, "labels/train/é.txt": YOLO}
    make(tmp_path / "in/export", files | {"images/val/b.jpg": None, "labels/val/b.txt": ""})
    make(tmp_path / "in/__MACOSX", {"export/._data.yaml": b"\0"})
    archive = shutil.make_archive(str(tmp_path / "set[1]"), "zip", tmp_path / "in")
    (item,) = load_dataset(archive)
    assert item.objects.labels.tolist() == ["nut"] and read_grey(item.image).shape == (50, 100)
    assert len(list_images(archive)) == 2
    write_annotations(tmp_path / "x.csv", load_dataset(archive))
    assert load_dataset(tmp_path / "x.csv").images[0].image == item.image

    make(tmp_path, {"labels/a.xml": voc(), "a.jpg": None, "bad.zip": "not an archive"})
    archive = shutil.make_archive(str(tmp_path / "set[1]"), "zip", tmp_path / "labels")
    assert summary(tmp_path, archive) == {"a.jpg": NUT}
    with pytest.raises(PhmError, match=r"bad\.zip.*not a zip"):
        load_dataset(tmp_path / "bad.zip")
