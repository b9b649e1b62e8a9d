import json
import shutil
from dataclasses import dataclass, replace
from html.parser import HTMLParser

import cv2
import numpy as np
import pytest
from dask import delayed

from phm_dask.data.dataset import Dataset, LabelledImage, Objects
from phm_dask.data.detections import Detections
from phm_dask.detection.nms import OverlapLimits
from phm_dask.errors import PhmError
from phm_dask.estimators.base import Estimator
from phm_dask.estimators.evaluation import evaluate
from phm_dask.features import extractors
from phm_dask.files.formats import load_dataset, write_annotations
from phm_dask.files.images import write_picture
from phm_dask.geometry.boxes import BOX_COLUMNS
from phm_dask.graphs.cluster import cluster, compute
from tests.naive_evaluation import crowded, naive_ap


@dataclass(frozen=True)
class BarModel:
    """Finds a white bar, so that what is tested is the evaluation and not a detector."""

    labels: tuple[str, ...] = ("bar",)
    rotates: bool = True

    uses_colour = False
    overlap_limits = OverlapLimits(0.4, 0.8)

    def detect(self, image, search):
        grey = image.grey
        if grey.max() < 200:
            return Detections.of()
        centre, sides, angle = cv2.minAreaRect(cv2.findNonZero((grey > 128).astype(np.uint8)))
        angle = (angle + 90 * (sides[0] < sides[1])) * self.rotates
        return Detections.of([*np.add(centre, 0.5), 60, 16, angle], self.labels, [0.9])

    def largest_object(self, search):
        return 60.0


class WeakBarModel(BarModel):
    explain = summary = NotImplemented

    def classify(self, image):
        return np.array([image.grey.max() / 255])


class Given(Estimator):
    model_type = BarModel

    def _train(self, dataset):
        return self.model_


def fitted(model, dataset):
    estimator = Given()
    estimator.model_ = model
    return estimator.fit(dataset)


@pytest.fixture
def bars(tmp_path):
    images = []
    for number in range(6):
        grey, left, is_bar = np.zeros((90, 120), np.uint8), 10 + 10 * number, number < 4
        grey[20:36, left : left + 60] = 255 * is_bar
        path = tmp_path / "images" / ("bar" if is_bar else "background") / f"{number}.png"
        write_picture(path, grey)
        images.append(
            LabelledImage(str(path), Objects.of([[left + 30, 28, 60, 16, 0]] * is_bar, "bar"))
        )
    return Dataset(tuple(images))


@pytest.mark.parametrize("seed", range(3))
def test_ap_equals_the_slow_reference(seed):
    dataset, table = crowded(seed, difficult=0.2)
    figures = evaluate(table, dataset).figures
    for geometry in ("oriented", "upright"):
        for label, row in figures[geometry]["classes"].items():
            for name, threshold in (("ap50", 0.5), ("ap75", 0.75)):
                expected = naive_ap(dataset, table, label, threshold, geometry == "upright")
                assert row[name] == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(3))
def test_coco_ap_equals_pycocotools(seed):
    coco, cocoeval = (pytest.importorskip(f"pycocotools.{name}") for name in ("coco", "cocoeval"))
    dataset, table = crowded(seed, rotated=False)
    ids = {item.image: number for number, item in enumerate(dataset, 1)}

    def record(image, label, cx, cy, width, height, *_):
        box = {"bbox": [cx - width / 2, cy - height / 2, width, height], "area": width * height}
        return {"image_id": ids[image], "category_id": ord(label), "iscrowd": 0, **box}

    objects = [
        (i.image, i.objects.labels[n], *box)
        for i in dataset
        for n, box in enumerate(i.objects.boxes)
    ]
    truth = coco.COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": number} for number in ids.values()],
        "categories": [{"id": ord(label)} for label in "ab"],
        "annotations": [record(*row) | {"id": number} for number, row in enumerate(objects, 1)],
    }
    truth.createIndex()
    found = truth.loadRes([record(*row) | {"score": row[-1]} for row in table.to_numpy()])
    reference = cocoeval.COCOeval(truth, found, "bbox")
    reference.evaluate(), reference.accumulate(), reference.summarize()
    mean = evaluate(table, dataset, protocol="coco").figures["upright"]["mean"]
    assert [mean["ap50_95"], mean["ap50"], mean["ap75"]] == pytest.approx(100 * reference.stats[:3])


def test_a_file_from_another_machine_is_paired_by_the_ends_of_its_paths(tmp_path, caplog):
    dataset, table = crowded(0)
    table = table[table.image != "/nowhere/1.jpg"].reset_index(drop=True)
    expected = evaluate(table, dataset).figures["oriented"]
    moved = table.assign(image=table.image.str.replace("/nowhere/", "/mnt/other/nowhere/"))
    moved.loc[len(moved)] = ["/mnt/other/train/1.jpg", "a", 9, 9, 9, 9, 0, 1.0]
    moved.to_csv(tmp_path / "found.csv", index=False)
    assert evaluate(tmp_path / "found.csv", dataset).figures["oriented"] == expected
    assert "1 images that the labels do not list" in caplog.text


def test_no_detections_score_zero_and_no_objects_score_nothing():
    dataset, table = crowded(0)
    assert evaluate(table[:0], dataset).figures["oriented"]["mean"]["ap50"] == 0
    empty = Dataset(tuple(replace(item, objects=Objects.of()) for item in dataset))
    result = evaluate(table, empty)
    assert result.figures["oriented"]["mean"]["ap50"] is None
    assert result.figures["oriented"]["mean"]["false_alarms"] == (table.score >= 0.5).sum()
    assert "Worst false alarms" in result.to_html()


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"image": "/else/x.jpg"}, {}, "share no image"),
        ({"label": "plane"}, {}, "the data has a, b, but the detections have plane"),
        ({}, {"labels": ["c"]}, "cannot score 'c'"),
        ({}, {"rotations": 10}, "rotations need a model"),
        ({}, {"protocol": "voc"}, "one of eq19, voc11, coco"),
    ],
)
def test_requests_that_cannot_be_scored_say_why(columns, options, message):
    dataset, table = crowded(0)
    with pytest.raises(PhmError, match=message):
        evaluate(table.assign(**columns), dataset, **options)


def test_rotations_tell_a_model_that_rotates_from_one_that_does_not(bars):
    rotating, rigid = (
        evaluate(fitted(BarModel(rotates=rotates), bars), bars, rotations=45).figures
        for rotates in (True, False)
    )
    assert rotating["oriented"]["mean"]["objects"] == 4 * 8
    assert rotating["oriented"]["mean"]["ap75"] == rotating["upright"]["mean"]["ap75"] == 100
    assert rotating["headings"]["mean"]["median_side_error"] < 1
    assert {row["angle"]: row["ap50"] for row in rigid["oriented"]["by_angle"]} == {
        angle: 100 * (angle % 180 == 0) for angle in range(0, 360, 45)
    }
    misses = [mistake for mistake in rigid["mistakes"] if mistake["kind"] == "miss"]
    assert sorted(miss["box"][:4] for miss in misses) == [
        [40 + 10 * n, 28, 60, 16] for n in range(4)
    ]


def test_a_cluster_gives_the_same_figures_and_knows_registered_extractors(bars, monkeypatch):
    model, options = fitted(BarModel(rotates=False), bars), {"rotations": 30, "turns_per_image": 3}
    local = evaluate(model, bars, **options).figures
    assert local["oriented"]["mean"]["objects"] == 4 * 3
    monkeypatch.setattr(extractors, "_registered", {})
    extractors.register_extractor("mine", lambda grey, settings: "from the client")
    with cluster(workers=1):
        assert evaluate(model, bars, **options).figures == local
        on_worker = delayed(lambda: extractors.get_extractor("mine")(None, None))()
        assert compute(on_worker) == ("from the client",)


def test_weak_models_are_localised_only_where_labels_have_boxes(bars, tmp_path):
    model = fitted(WeakBarModel(), bars)
    boxed, by_folder = evaluate(model, bars), evaluate(model, tmp_path / "images")
    assert boxed.figures["upright"]["mean"]["ap50"] == 100
    assert "upright" not in by_folder.figures
    assert boxed.figures["categorisation"] == by_folder.figures["categorisation"]
    assert by_folder.figures["categorisation"]["mean"]["accuracy_vs_background"] == 100
    assert "ROC" in by_folder.to_html()


def test_an_unreadable_image_is_named_and_left_out(bars):
    model = fitted(BarModel(), bars)
    shutil.copy(__file__, bars.images[0].image)
    result = evaluate(model, bars)
    assert list(result.failures) == [bars.images[0].image]
    assert result.figures["oriented"]["mean"]["objects"] == 3
    assert "1 more failed" in str(result)


def test_the_lazy_table_of_detect_scores_like_its_model(bars):
    model = fitted(BarModel(), bars)
    table = model.detect(bars, min_score=0)
    assert list(table.columns) == ["image", "label", *BOX_COLUMNS, "score"]
    assert evaluate(table, bars).figures["oriented"] == evaluate(model, bars).figures["oriented"]


def test_the_report_stands_alone_keeps_text_as_text_and_replaces_nothing_unasked(bars, tmp_path):
    label = '<script>"$\\x$ 飞机'
    odd = Dataset(
        tuple(replace(item, objects=Objects.of(item.objects.boxes, label)) for item in bars)
    )
    result = evaluate(fitted(BarModel((label,), rotates=False), odd), odd, rotations=90)
    result.save(tmp_path)
    assert json.loads((tmp_path / "evaluation.json").read_text()) == result.figures

    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert label in texts
    assert not {"script", "link"} & {tag for tag, _ in tags}
    sources = [attributes["src"][:14] for tag, attributes in tags if tag == "img"]
    assert sources == ["data:image/svg"] * 5 + ["data:image/jpe"] * 8
    assert "<html" not in result._repr_html_()

    with pytest.raises(PhmError, match="already exists"):
        result.save(tmp_path)
    result.save(tmp_path, overwrite=True)
    assert (tmp_path / "images").is_dir()


@pytest.mark.parametrize(("name", "format"), [("found.csv", None), ("found.json", "coco")])
def test_real_labels_found_exactly_score_100_without_their_difficult_objects(
    data, tmp_path, name, format
):
    split = data / "voc2007" / "ImageSets" / "Main" / "test.txt"
    dataset = Dataset(load_dataset(split).images[:40])
    found = {
        item.image: Detections.of(
            item.objects.boxes, item.objects.labels, 0.6 + 0.3 * item.objects.difficult
        )
        for item in dataset
    }
    write_annotations(tmp_path / name, found, format)
    mean = evaluate(tmp_path / name, dataset, protocol="voc11").figures["oriented"]["mean"]
    difficult = np.concatenate([item.objects.difficult for item in dataset])
    assert mean["objects"] == (~difficult).sum() < len(difficult)
    assert mean["ap75"] == mean["f1"] == 100
