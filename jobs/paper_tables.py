"""Regenerate the counterparts of the Pair Hough paper's tables 2, 4 and 5 and rotation curves.

    python jobs/paper_tables.py -o results/paper                    # everything: many hours
    python jobs/paper_tables.py -o results/paper --sets uiuc --variants default paper --turns 1

Each variant on each training set is one piece, kept in OUT/pieces. A piece is measured again only
when its options or settings differ, so the job can be stopped and run in parts. Every run rewrites
tables.md, tables.json and rotation-curves.svg from all the pieces there are.
"""

import argparse
import itertools
import json
import logging
import os
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from phm_dask import Dataset, PairHoughDetector, PhmError, cluster, evaluate, load_dataset
from phm_dask.evaluation.tables import cell
from phm_dask.features.extraction import extract
from phm_dask.features.pyramid import resized
from phm_dask.files.config import load_settings, parse_assignments
from phm_dask.files.images import read_grey
from phm_dask.files.output import new_file
from phm_dask.graphs.threads import one_thread
from phm_dask.pairhough.folds import ALL_FOLDS
from phm_dask.pairhough.proposals.pairs import make_pairs
from phm_dask.pairhough.working_image import WorkingImage

PAPER = Path(__file__).resolve().parents[1] / "conf" / "paper.yaml"
VARIANTS = {
    "default": (),
    "paper": (PAPER,),
    "phms": (PAPER, {"pairs.single": True}),
    **{
        f"paper-{name}": (PAPER, {"features.extractor": name})
        for name in ("dog", "surf", "orb", "brisk", "harris-laplace")
    },
}
SETS = ("uiuc", "inria", "voc")
STAGES = ("key points", "vote", "propose (MSME)", "post")

# As published. Table 2: AP unturned and turned, of PHM and then PHMs.
TABLE_2 = {
    "INRIA": ((86.5, 69.4), (80.2, 59.7)),
    "UIUC single": ((95.6, 76.0), (87.3, 66.8)),
    "UIUC multi": ((95.1, 72.3), (83.0, 65.5)),
}
TABLE_4 = [
    ["VOC2007 horse", "published, DoG", 485, 9351],
    ["VOC2007 car", "published, DoG", 464, 5328],
    ["VOC2007 tvmonitor", "published, DoG", 398, 3197],
    ["INRIA", "published, DoG", 253, 4377],
    ["UIUC", "published, DoG", 72, 336],
    ["VOC2007 horse", "published, Fast Hessian", 285, 5231],
    ["VOC2007 car", "published, Fast Hessian", 264, 3758],
    ["VOC2007 tvmonitor", "published, Fast Hessian", 198, 2902],
    ["INRIA", "published, Fast Hessian", 153, 3170],
    ["UIUC", "published, Fast Hessian", 32, 359],
]
TABLE_5 = [  # in milliseconds, on a 2.4 GHz Xeon E5-2609
    ["VOC2007 bottle", "published", 1240, None, 820, 120, 300],
    ["VOC2007 aeroplane", "published", 1130, None, 740, 90, 300],
    ["VOC2007 boat", "published", 1180, None, 700, 80, 400],
    ["INRIA", "published", 1140, None, 710, 130, 300],
    ["UIUC", "published", 240, None, 130, 10, 100],
]


@dataclass(frozen=True)
class Benchmark:
    train: Path
    tests: dict[str, Path]
    labels: list[str] | None = None


def benchmark(name: str, options: argparse.Namespace) -> Benchmark:
    if name == "uiuc":
        folder = options.uiuc or options.data / "uiuc-cars"
        tests = {f"UIUC {scale}": folder / f"test-{scale}.csv" for scale in ("single", "multi")}
        return Benchmark(folder / "train.csv", tests)
    if name == "inria":
        folder = options.inria or options.data / "inria-person"
        train, test = (
            ("train.csv", "test.csv") if (folder / "train.csv").exists() else ("Train", "Test")
        )
        return Benchmark(folder / train, {"INRIA": folder / test})
    lists = (options.voc or options.data / "voc2007") / "ImageSets" / "Main"
    return Benchmark(lists / "trainval.txt", {"VOC2007": lists / "test.txt"}, options.voc_labels)


def measure(variant: str, name: str, options: argparse.Namespace) -> None:
    """Train one variant on one set and test it, unless that piece is there already."""
    data = benchmark(name, options)
    settings = load_settings(*VARIANTS[variant], parse_assignments(options.set))
    asked = {
        "settings": settings.model_dump(mode="json"),
        "train": str(data.train.resolve()),
        "labels": data.labels,
        **{key: vars(options)[key] for key in ("step", "turns", "images", "timed_images")},
    }
    file = options.out / "pieces" / f"{name}-{variant}.json"
    if file.exists() and json.loads(file.read_text())["asked"] == asked:
        return
    logging.info("Measuring %s on %s", variant, name)
    extract(np.zeros((32, 32), np.uint8), settings.features)  # a missing library fails at once
    training, start = some(load_dataset(data.train), options.images), time.perf_counter()
    detector = PairHoughDetector(**settings.model_dump()).fit(training, data.labels)
    seconds, tests = time.perf_counter() - start, {}
    for title, path in data.tests.items():
        test = some(load_dataset(path, "test"), options.images)
        turned = evaluate(detector, test, rotations=options.step, turns_per_image=options.turns)
        tests[title] = {
            "unturned": evaluate(detector, test).figures,
            "turned": turned.figures,
            "costs": costs(detector, some(test, options.timed_images)),
        }
    piece = {"variant": variant, "asked": asked, "training_seconds": seconds, "tests": tests}
    write(file, json.dumps(piece))


def some(dataset: Dataset, most: int | None) -> Dataset:
    """Keep at most this many images, evenly spread."""
    kept = np.linspace(0, len(dataset) - 1, min(len(dataset), most or len(dataset)))
    return Dataset(tuple(dataset.images[int(index)] for index in kept))


def costs(detector: PairHoughDetector, dataset: Dataset) -> dict[str, float]:
    """Return the mean key points, votes and CPU milliseconds of each stage, on one thread."""
    model, search, rows = detector.model_, detector.detection_settings.search, []
    voter, ranges = model.voter, model.size_ranges(search)
    with one_thread():
        for item in (dataset.images[0], *dataset):  # the first run only warms up
            grey, clock = read_grey(item.image), time.thread_time
            start, image = clock(), resized(grey, model.shrink)
            points, described = voter.keypoints(image), clock()
            pairs = make_pairs(voter.vocabulary.quantise(points), voter.pairing)
            space, voted = voter.vote(pairs, ranges[voter.views.classes]), clock()
            working, again = WorkingImage(image), clock()
            (proposals,), proposed = model.propose(working, search, [ALL_FOLDS]), clock()
            candidates = model.rank(working, proposals, ALL_FOLDS)
            model.report(model.suppress_duplicates(model.in_range(candidates, search)))
            # Proposing began with the key points and the votes once more.
            proposing = proposed - again - (voted - start)
            stages = np.array([described - start, voted - described, proposing, clock() - proposed])
            rows.append([len(points), len(space.votes), *1000 * stages])
    return dict(zip(("points", "votes", *STAGES), np.mean(rows[1:], axis=0).tolist(), strict=True))


def tables(results: dict[str, dict[str, dict]]) -> str:
    """Lay out the results of each test set and variant beside the published figures."""
    ap, counts, times = [], [], []
    for title, variants in results.items():
        for method, figures in zip(("PHM", "PHMs"), TABLE_2.get(title, ()), strict=False):
            ap.append([title, f"published {method}", *figures, None, None, 36])
        for variant, result in variants.items():
            plain, turned, cost = result["unturned"], result["turned"], result["costs"]
            scores = plain["upright"], turned["upright"], turned["oriented"]
            shown = plain["images"], turned["turns_per_image"]
            ap.append([title, variant, *(score["mean"]["ap50"] for score in scores), *shown])
            for label in plain["upright"]["classes"] if title == "VOC2007" else ():
                own = (score["classes"][label]["ap50"] for score in scores)
                ap.append([f"{title} {label}", variant, *own, *shown])
            counts.append([title, variant, round(cost["points"]), round(cost["votes"])])
            stages = [cost[stage] for stage in STAGES]
            times.append([title, variant, sum(stages), *stages])
    ap_columns = ["unturned", "turned", "turned, oriented boxes", "images", "turns an image"]
    sections = [
        markdown("Table 2: AP50 of upright envelopes, by eq. 19", ap_columns, ap),
        markdown("Table 4: means per image", ["key points", "votes"], counts + TABLE_4),
        markdown(
            "Table 5: milliseconds per image, one thread", ["total", *STAGES], times + TABLE_5
        ),
        "Our VOC2007 counts and times are those of one model that holds all the classes.\n",
        "![AP50 by the image's turn](rotation-curves.svg)\n",
    ]
    return "\n".join(sections)


def markdown(title: str, columns: list[str], rows: list[list]) -> str:
    body = [[name, method, *map(cell, values)] for name, method, *values in rows]
    lines = [["data", "method", *columns], ["---"] * 2 + ["--:"] * len(columns)]
    lines += sorted(body, key=lambda row: row[0])
    return f"## {title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def draw_curves(results: dict[str, dict[str, dict]], path: Path) -> None:
    """The counterpart of figures 10 and 11. With few turns an image, each point rests on few."""
    figure = Figure((9, 2.6 * len(results)), layout="constrained")
    for axes, (title, variants) in zip(
        figure.subplots(len(results), squeeze=False)[:, 0], results.items(), strict=True
    ):
        for variant, result in variants.items():
            turns = result["turned"]["upright"]["by_angle"]
            points = np.array([(turn["angle"], turn["ap50"]) for turn in turns], float)
            axes.plot(*points.T, ".-", label=variant, color=f"C{list(VARIANTS).index(variant)}")
        axes.set(title=title, xlabel="Clockwise turn (degrees)", ylabel="AP50", ylim=(0, 102))
        axes.set_xticks(range(0, 361, 45))
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    figure.savefig(path, metadata={"Date": None})


def publish(out: Path) -> None:
    pieces = [json.loads(file.read_text()) for file in sorted(out.glob("pieces/*.json"))]
    results: dict[str, dict[str, dict]] = defaultdict(dict)
    for piece in sorted(pieces, key=lambda piece: list(VARIANTS).index(piece["variant"])):
        for title, result in piece["tests"].items():
            results[title][piece["variant"]] = result
    if results:
        write(out / "tables.json", json.dumps(pieces, indent=1))
        write(out / "tables.md", tables(results))
        draw_curves(results, out / "rotation-curves.svg")
        print(tables(results))


def write(path: Path, text: str) -> None:
    with new_file(str(path)) as file:
        file.write(text.encode())


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("-o", "--out", type=Path, required=True)
    add("--sets", nargs="*", choices=SETS, default=SETS)
    add("--variants", nargs="*", choices=list(VARIANTS), default=list(VARIANTS))
    add("--data", type=Path, default=os.environ.get("PHM_DATA", "."), help="default: $PHM_DATA")
    add("--uiuc", type=Path, help="in place of DATA/uiuc-cars")
    add("--inria", type=Path, help="such as the official INRIAPerson folder")
    add("--voc", type=Path, help="such as the official VOCdevkit/VOC2007 folder")
    add("--voc-labels", nargs="+", default=["bicycle", "car", "horse", "tvmonitor"])
    add("--step", type=float, default=10, help="degrees between turns")
    add("--turns", type=int, help="show each image at this many random turns, not all")
    add("--images", type=int, help="use at most this many of each set: only for trying the job")
    add("--timed-images", type=int, default=50, help="images behind tables 4 and 5")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="for every variant")
    add("--workers", type=int)
    add("--scheduler")
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    failed = False
    with cluster(options.workers, options.scheduler):
        for variant, name in itertools.product(options.variants, options.sets):
            try:
                measure(variant, name, options)
            except PhmError as error:  # such as an extractor that is not installed
                logging.error("No result for %s on %s: %s", variant, name, error)
                failed = True
    publish(options.out)
    raise SystemExit(failed)


if __name__ == "__main__":
    main()
