"""Draw the manual's pictures, from generated scenes and models that are trained on them.

python jobs/pictures.py                 about a minute on one core
python jobs/pictures.py --work DIR      keep the scenes and models there, and use them again
"""

import argparse
import tempfile
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import PIL.Image
from scipy.special import expit

from phm_dask import HighOrderClassifier, PairHoughDetector, load_dataset, load_model
from phm_dask.data.dataset import LabelledImage
from phm_dask.data.image import Image
from phm_dask.demo.photos import new_photo, write_photos
from phm_dask.demo.run import run_demo
from phm_dask.demo.scenes import Scenery, make_scene
from phm_dask.files.images import read_rgb, write_picture
from phm_dask.geometry.boxes import Boxes, centres, corners, headings
from phm_dask.geometry.overlap import iou
from phm_dask.highorder.patches import OCTAVE, PatchSets
from phm_dask.pairhough.folds import ALL_FOLDS
from phm_dask.pairhough.ranking.cascade import Cascade
from phm_dask.pictures import explaining
from phm_dask.pictures.drawing import CLASS_COLOURS, draw_boxes, draw_lines, overlay
from phm_dask.pictures.sheets import contact_sheet, fitted

DOCS = Path(__file__).parents[1] / "docs"
YELLOW, PINK, GREY = CLASS_COLOURS[0], CLASS_COLOURS[2], (90, 90, 90)
JPEG_QUALITY = 80
NEAR = 0.3  # the IoU at which a box counts as lying on an object
ONE_FISH = Scenery(("fish",), objects=1, angles=(0, 0))


def sheet(panels: Mapping[str, np.ndarray], columns: int = 2) -> np.ndarray:
    side = max(max(panel.shape) for panel in panels.values())
    return contact_sheet(list(panels.values()), list(panels), side, columns)


def with_boxes(picture: np.ndarray, boxes: Boxes, objects: Boxes | None = None) -> np.ndarray:
    """Draw boxes on a dimmed copy. If ``objects`` are given, the boxes that miss them are grey."""
    canvas = explaining.dimmed(picture)
    near = np.full(len(boxes), True) if objects is None else iou(boxes, objects).max(axis=1) > NEAR
    for chosen, colour in ((~near, GREY), (near, YELLOW)):
        draw_lines(canvas, list(corners(boxes[chosen])[:, [0, 1, 2, 3, 0]]), colour)
    return canvas


def as_lines(*ends: np.ndarray) -> list[np.ndarray]:
    """Join complex points into lines, one through the same row of each array."""
    points = np.stack(ends, axis=1)
    return list(np.stack([points.real, points.imag], axis=-1))


def labels_picture(item: LabelledImage) -> np.ndarray:
    picture, boxes = read_rgb(item.image).copy(), item.objects.boxes
    draw_boxes(picture, boxes, YELLOW, arrows=bool(boxes[:, 4].any()))
    return picture


def tutorial(folder: Path, detector: PairHoughDetector) -> dict[str, np.ndarray]:
    labelled, names = load_dataset(folder / "labelled"), detector.model_.labels
    photos = [folder / "new" / f"photo-{number}.jpg" for number in (0, 1)]
    found = {p.name: overlay(read_rgb(p), detector.predict(p), names) for p in photos}
    labels = {"Oriented boxes": labelled[0], "Axis-aligned boxes": labelled[1]}
    return {
        "labels": sheet({name: labels_picture(item) for name, item in labels.items()}),
        "aligned": read_rgb(folder / "aligned.png"),
        "found": sheet(found),
        "why": fitted(detector.explain(folder / "new" / "photo-3.jpg"), 900),
    }


def one_pair() -> np.ndarray:
    """A diagram: two points at the same places on one object, in two poses."""
    panels = {}
    poses = {
        "Training stores the centre, relative to a pair": replace(ONE_FISH, sizes=(250, 250)),
        "The same pair, found again, votes for it": replace(
            ONE_FISH, angles=(235, 235), sizes=(210, 210)
        ),
    }
    for caption, scenery in poses.items():
        picture, objects = make_scene(replace(scenery, shape=(260, 400), clutter=0), seed=2)
        centre, size = centres(objects.boxes), objects.boxes[:, 2]
        eye, fin = (
            centre + size * headings(objects.boxes) * z for z in (0.355 - 0.02j, 0.03 + 0.2j)
        )
        points = np.array([[z.real, z.imag] for z in (*eye, *fin)])
        angles = np.radians(objects.boxes[0, 4] + np.array([-60, 140]))
        canvas = explaining.draw_key_points(
            explaining.dimmed(picture), points, size * [0.05, 0.065], angles
        )
        draw_boxes(canvas, objects.boxes, PINK, thickness=1, arrows=True)
        draw_lines(canvas, as_lines(eye, fin), YELLOW, 2)
        draw_lines(canvas, as_lines((eye + fin) / 2, centre), PINK, 2)
        draw_lines(canvas, as_lines(centre, centre), PINK, 8)
        panels[caption] = canvas
    return sheet(panels)


def detector_stages(detector: PairHoughDetector) -> dict[str, np.ndarray]:
    picture, objects = new_photo(3)
    model, search = detector.model_, detector.settings.search
    why, image = model.explain(Image(picture), search, 0.5), model.working_image(Image(picture))
    ranges, dim = model.size_ranges(search)[model.ranker.views.classes], explaining.dimmed(picture)
    modes, dense = (
        next(source.search(image, ranges, [ALL_FOLDS])).proposals
        for source in (model.voter, model.dense)
    )
    dense_votes = np.column_stack([dense.boxes[:, :2], expit(dense.scores)])

    stages = []

    class Watched(Cascade):
        def first(self, *arguments):
            stages.append(super().first(*arguments))
            return stages[-1]

        def after(self, *arguments):
            stages.append(super().after(*arguments))
            return stages[-1]

    ranker = replace(model.ranker, cascade=Watched(**asdict(model.ranker.cascade)))
    found = replace(model, ranker=ranker).detect(Image(picture), search)
    return {
        "pair-votes": sheet(
            {
                "1. Key points": explaining.draw_key_points(
                    dim, why.points, why.scales, why.angles
                ),
                "2. The pairs that voted for objects": explaining.draw_pairs(dim, why.pairs),
                "3. All votes, by their centres": explaining.draw_vote_map(dim, why.votes),
                "4. The strongest modes": with_boxes(picture, modes.boxes[:12]),
            }
        ),
        "dense-votes": sheet(
            {
                "Dense votes, by their centres": explaining.draw_vote_map(dim, dense_votes),
                "The strongest of them, as boxes": with_boxes(picture, dense.boxes[:12]),
            }
        ),
        "cascade": sheet(
            {
                "1. Proposals from both sources": with_boxes(picture, stages[0], objects.boxes),
                "2. After the coarse refiner": with_boxes(picture, stages[-2], objects.boxes),
                "3. After the fine refiner": with_boxes(picture, stages[-1], objects.boxes),
                "4. After scoring and NMS": overlay(
                    picture, found[found.scores > 0.5], model.labels
                ),
            }
        ),
    }


def hough_peak(classifier: HighOrderClassifier, pictures: list[np.ndarray]) -> np.ndarray:
    """Join the patches of two images that share a word, and then those of the fullest bin."""
    encoder, kernel = classifier.model_.encoder, classifier.model_.supports.kernel
    left, right = (encoder.encode(Image(picture)).patches for picture in pictures)
    bins = kernel.hough_bins(left, PatchSets.of([right]))
    peak = bins.features.argmax()
    i, j = np.nonzero(left.words[:, None] == right.words)
    misses = np.abs(bins.poses[peak] * right.places[j] + bins.shifts[peak] - left.places[i])
    octaves = left.rows[i, OCTAVE] - right.rows[j, OCTAVE] - np.log2(np.abs(bins.poses[peak]))
    agree = (misses < kernel.settings.cell / 2) & (np.abs(octaves) < kernel.settings.scale_step / 2)
    lines = np.stack(as_lines(left.places[i], right.places[j] + pictures[0].shape[1]))
    dim = explaining.dimmed(np.hstack(pictures))
    panels = {
        "Patches that share a word": explaining.draw_pairs(dim, lines[:: len(lines) // 200 + 1]),
        "Those that agree on one transformation": explaining.draw_pairs(dim, lines[agree]),
    }
    return sheet(panels, columns=1)


def weak_stages(classifier: HighOrderClassifier) -> dict[str, np.ndarray]:
    scenery = replace(ONE_FISH, sizes=(80, 110), shape=(200, 320), clutter=0.6)
    picture, other = (make_scene(scenery, seed=5, index=index)[0] for index in (0, 1))
    model, search, dim = classifier.model_, classifier.settings.search, explaining.dimmed(picture)
    why, encoded = model.explain(Image(picture), search, 0.5), model.encoder.encode(Image(picture))
    fish = model.classes[model.labels.index("fish")]
    sizes = encoded.sizes(fish.sizes(search))
    windows, _ = fish.locator.exemplars.propose(encoded, model.supports.kernel, sizes)
    panels = {
        "1. Patches": explaining.draw_key_points(dim, why.points, why.scales, why.angles),
        "2. Patch scores": explaining.draw_patch_scores(
            dim, why.points, why.scales, why.patch_scores
        ),
        "3. Windows that the votes propose": with_boxes(picture, encoded.in_image(windows)),
        "4. The result": overlay(picture, classifier.predict(picture), model.labels),
    }
    return {"hough-peak": hough_peak(classifier, [picture, other]), "windows": sheet(panels)}


def prepare(work: Path) -> None:
    """Run the demo, and train the tutorial's detector, unless an earlier run did."""
    if not (work / "demo").exists():
        run_demo(work / "demo")
    if not (work / "parts").exists():
        write_photos(work / "parts")
        detector = PairHoughDetector().fit(work / "parts" / "labelled")
        aligned = contact_sheet(detector.examples_, detector.example_labels_, side=76, columns=10)
        write_picture(work / "parts" / "aligned.png", aligned)
        detector.save(work / "parts" / "parts.zarr")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("-o", dest="out", type=Path, default=DOCS, help="the manual's folder")
    parser.add_argument("--work", type=Path, help="a folder for the scenes and models")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work = given.work or Path(scratch)
        prepare(work)
        detector = load_model(work / "parts" / "parts.zarr")
        figures = {
            **tutorial(work / "parts", detector),
            "pair": one_pair(),
            **detector_stages(detector),
            **weak_stages(load_model(work / "demo" / "weak.zarr")),
        }
        pictures = {given.out / "pictures" / f"{name}.jpg": p for name, p in figures.items()}
        pictures[given.out / "demo.jpg"] = read_rgb(work / "demo" / "detections.png")
    for path, picture in pictures.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        PIL.Image.fromarray(picture).save(path, quality=JPEG_QUALITY, optimize=True)
        print(f"{path}  {path.stat().st_size // 1024} KiB")


if __name__ == "__main__":
    main()
