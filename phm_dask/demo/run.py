"""``phm demo``: train on unrotated objects, find rotated ones, and learn without boxes."""

import logging
from dataclasses import replace

from phm_dask.demo.scenes import Scenery, make_scene, write_scenes
from phm_dask.estimators.classifier import HighOrderClassifier
from phm_dask.estimators.detector import PairHoughDetector
from phm_dask.estimators.evaluation import evaluate
from phm_dask.evaluation.result import JSON_NAME, REPORT_NAME
from phm_dask.files import output, paths
from phm_dask.files.images import write_picture
from phm_dask.files.permissions import require_writable
from phm_dask.pictures.drawing import overlay

_UNROTATED = Scenery(angles=(0, 0), sizes=(70, 90))
_ROTATED = Scenery(objects=6, sizes=(50, 140), shape=(360, 480))
_SHOWCASE = replace(_ROTATED, objects=14, sizes=(56, 150), shape=(480, 960))
_ONE_OBJECT = replace(_UNROTATED, objects=1, shape=(160, 224))
_SETS = {
    "upright": (10, _UNROTATED),
    "turned": (12, _ROTATED),
    "weak-train": (48, _ONE_OBJECT),
    "weak-test": (30, _ONE_OBJECT),
}
_OUTPUT = {
    "detections.png": "what the detector finds in a new scene",
    "why.png": "the key points, pairs and votes behind such detections",
    "why-weak.png": "the patch scores behind a weak model's box",
    REPORT_NAME: "the detector's curves and worst mistakes",
    JSON_NAME: "its figures",
    "detector.zarr": "the detector, for phm detect",
    "weak.zarr": "the weak model, for phm classify",
    "scenes": "the images and their labels",
}

log = logging.getLogger("phm_dask")


def run_demo(folder: paths.PathLike, overwrite: bool = False, seed: int = 0) -> None:
    """Run both methods on generated scenes, print what was measured, and write pictures."""
    folder = paths.absolute(folder)
    output.refuse_existing(folder, overwrite)
    require_writable(folder)
    with output.new_output(folder, overwrite) as draft:
        log.info("Generating scenes. The first run also compiles the kernels.")
        for number, (name, (count, scenery)) in enumerate(_SETS.items()):
            scenes = paths.join(draft, "scenes", name)
            write_scenes(scenes, count, scenery, len(_SETS) * seed + number)
        detector, classifier = _learn_from_boxes(draft, seed), _learn_without_boxes(draft, seed)
    _score_detector(detector, folder)  # the report names the images where they finally lie
    _score_classifier(classifier, folder)
    print(f"\nIn {paths.redact(folder)}:")
    for name, content in _OUTPUT.items():
        print(f"  {name:16} {content}")


def _learn_from_boxes(folder: str, seed: int) -> PairHoughDetector:
    log.info("Training a detector on %d scenes of unrotated objects", _SETS["upright"][0])
    detector = PairHoughDetector(random_state=seed).fit(_labels(folder, "upright"))
    detector.save(paths.join(folder, "detector.zarr"))
    scene, _ = make_scene(_SHOWCASE, seed)
    picture = overlay(scene, detector.predict(scene), detector.model_.labels)
    write_picture(paths.join(folder, "detections.png"), picture)
    write_picture(paths.join(folder, "why.png"), detector.explain(_first_scene(folder, "turned")))
    return detector


def _learn_without_boxes(folder: str, seed: int) -> HighOrderClassifier:
    log.info("Training a weak model on %d scenes, without their boxes", _SETS["weak-train"][0])
    classifier = HighOrderClassifier(random_state=seed).fit(_labels(folder, "weak-train"))
    classifier.save(paths.join(folder, "weak.zarr"))
    picture = classifier.explain(_first_scene(folder, "weak-test"))
    write_picture(paths.join(folder, "why-weak.png"), picture)
    return classifier


def _score_detector(detector: PairHoughDetector, folder: str) -> None:
    result = evaluate(detector, _labels(folder, "turned"))
    result.save(folder)
    output.add_to_manifest(folder, (JSON_NAME, REPORT_NAME))
    boxes, headings = (result.figures[name]["mean"] for name in ("oriented", "headings"))
    print(
        f"\nThe detector, on {boxes['objects']} rotated and rescaled objects in new scenes:\n"
        f"  AP50 {boxes['ap50']:.1f}  AP75 {boxes['ap75']:.1f}  F1 {boxes['f1']:.1f}"
        f"  median heading error {headings['median_error']:.1f}°"
    )


def _score_classifier(classifier: HighOrderClassifier, folder: str) -> None:
    result = evaluate(classifier, _labels(folder, "weak-test"))
    images, boxes = (result.figures[name]["mean"] for name in ("categorisation", "upright"))
    print(
        f"The weak model, which learned from image labels alone, on {result.images} new scenes:\n"
        f"  accuracy at equal error {images['accuracy_vs_all']:.1f}"
        f"  localisation AP50 {boxes['ap50']:.1f}"
    )


def _labels(folder: str, name: str) -> str:
    return paths.join(folder, "scenes", name, "labels.csv")


def _first_scene(folder: str, name: str) -> str:
    return paths.join(folder, "scenes", name, "scene-000.png")
