"""Regenerate the counterparts of the Pair Hough paper's tables 2, 4 and 5 and rotation curves.

    python jobs/paper_tables.py -o OUT                                      # everything: many hours
    python jobs/paper_tables.py -o OUT --sets uiuc --variants default --turns 1     # one row
    python jobs/paper_tables.py -o OUT --variants default paper --measures costs    # tables 4 and 5

Each measure of each variant on each test set is one piece. OUT/pieces keeps the pieces and the
models, and one is made again only when its options or settings differ, so the job can be stopped
and run in parts. Every run rewrites tables.md, tables.json and rotation-curves.svg from all pieces.
"""

import argparse
import hashlib
import itertools
import json
import logging
import os
import time
from collections import defaultdict
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from phm_dask import (
    Dataset,
    PairHoughDetector,
    PhmError,
    cluster,
    evaluate,
    load_dataset,
    load_model,
)
from phm_dask.evaluation.tables import cell
from phm_dask.features.extraction import extract
from phm_dask.files.config import load_settings, parse_assignments
from phm_dask.files.images import read_image
from phm_dask.files.output import new_file
from phm_dask.geometry.boxes import BOX_COLUMNS, scaled
from phm_dask.geometry.overlap import nms
from phm_dask.graphs.threads import one_thread
from phm_dask.pairhough.folds import ALL_FOLDS
from phm_dask.pairhough.proposals.pairs import make_pairs
from phm_dask.pairhough.proposals.source import search_all
from phm_dask.settings import Settings

PAPER = Path(__file__).resolve().parents[1] / "conf" / "paper.yaml"
VARIANTS = {
    "default": (),
    "paper": (PAPER,),
    "phms": (PAPER, {"pairs.single": True}),
    "paper-kmeans": (PAPER, {"codebook.kind": "kmeans"}),
    **{
        f"paper-{name}": (PAPER, {"features.extractor": name})
        for name in ("dog", "surf", "orb", "brisk", "harris-laplace")
    },
}
SETS = ("uiuc", "inria", "voc")
STAGES = ("key points", "pair votes", "modes (MSME)", "dense votes", "ranking")
UPRIGHT = {"min_angle": -20, "max_angle": 20}
POWERS = (0.0, 0.5)  # q of eq. 11, for votes alone; the best one differs between pairs and points

Results = dict[str, dict[str, dict[str, dict]]]  # by test set, variant and measure

# As published. Table 2: AP unrotated and rotated, of PHM and then PHMs.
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
    ["VOC2007 bottle", "published", 1240, None, 820, 120, None, 300],
    ["VOC2007 aeroplane", "published", 1130, None, 740, 90, None, 300],
    ["VOC2007 boat", "published", 1180, None, 700, 80, None, 400],
    ["INRIA", "published", 1140, None, 710, 130, None, 300],
    ["UIUC", "published", 240, None, 130, 10, None, 100],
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


def run(variant: str, name: str, options: argparse.Namespace) -> None:
    """Make the missing pieces of one variant on one set. It is trained only if one needs that."""
    data, folder = benchmark(name, options), options.out / "pieces"
    settings = load_settings(*VARIANTS[variant], parse_assignments(options.set))
    training = [settings.model_dump(), data.train.resolve(), data.labels, options.images]
    key = hashlib.sha256(json.dumps(training, default=str).encode()).hexdigest()[:12]
    model = folder / f"{name}-{variant}-{key}.zarr"
    detector = cache(partial(trained, model, settings, data, options.images))
    for (title, path), measure in itertools.product(data.tests.items(), options.measures):
        function, names = MEASURES[measure]
        arguments = {name: vars(options)[name] for name in names}
        asked = {"test": title, "variant": variant, "measure": measure, "model": key, **arguments}
        file = folder / f"{title}-{variant}-{measure}.json".replace(" ", "-")
        if not file.exists() or json.loads(file.read_text())["asked"] != asked:
            logging.info("Measuring %s on %s: %s", variant, title, measure)
            test = some(load_dataset(path, "test"), options.images)
            result = function(detector(), test, **arguments)
            write(file, json.dumps({"asked": asked, "result": result}))


def trained(path: Path, settings: Settings, data: Benchmark, most: int | None) -> PairHoughDetector:
    if not path.exists():
        extract(np.zeros((32, 32), np.uint8), settings.features)  # a missing library fails at once
        training = some(load_dataset(data.train), most)
        PairHoughDetector(**settings.model_dump()).fit(training, data.labels).save(path)
    return load_model(path)


def some(dataset: Dataset, most: int | None) -> Dataset:
    """Keep at most this many images, evenly spread."""
    kept = np.linspace(0, len(dataset) - 1, min(len(dataset), most or len(dataset)))
    return Dataset(tuple(dataset.images[int(index)] for index in kept))


def unrotated(detector: PairHoughDetector, test: Dataset) -> dict:
    return evaluate(detector, test).figures


def held_upright(detector: PairHoughDetector, test: Dataset) -> dict:
    return evaluate(copy(detector).set_params(search=UPRIGHT), test).figures


def rotated(detector: PairHoughDetector, test: Dataset, step: float, turns: int | None) -> dict:
    return evaluate(detector, test, rotations=step, turns_per_image=turns).figures


def votes_alone(detector: PairHoughDetector, test: Dataset) -> dict:
    """Score the modes of the pair votes as detections, with no ranking."""
    model, tables = detector.model_, defaultdict(list)
    classes, labels = model.voter.views.classes, np.array(model.labels)
    ranges, counts = model.size_ranges(detector.detection_settings.search)[classes], []
    for item in test:
        grey = model.working_image(read_image(item.image)).grey
        space = model.voter.vote(model.voter.pairs(grey), ranges)
        counts.append(len(space.votes))
        for power in POWERS:
            voter = replace(model.voter, density_power=power, sure_density=np.inf)
            found = voter.propose(space, grey.shape)
            limits = model.overlap_limits
            found = found[nms(found.boxes, found.scores, limits.iou, limits.inside)]
            table = pd.DataFrame(scaled(found.boxes, 1 / model.shrink), columns=list(BOX_COLUMNS))
            scores, names = (
                found.scores / (1 + found.scores.astype(float)),
                labels[classes[found.views]],
            )
            tables[power].append(table.assign(image=item.image, label=names, score=scores))
    figures = (evaluate(pd.concat(tables[q]), test, labels=model.labels).figures for q in POWERS)
    words = model.voter.vocabulary.codebook.size
    return {"ap50": [ap50(each) for each in figures], "votes": np.mean(counts), "words": words}


def costs(detector: PairHoughDetector, test: Dataset, timed_images: int) -> dict:
    """Return the mean key points, votes and CPU milliseconds of each stage, on one thread."""
    model, search, rows = detector.model_, detector.detection_settings.search, []
    voter, ranges = model.voter, model.size_ranges(search)[model.voter.views.classes]
    others = [source for source in model.sources if source is not voter]
    with one_thread():
        for item in (test.images[0], *some(test, timed_images)):  # the first run only warms up
            image, clock = read_image(item.image), time.thread_time
            start, working = clock(), model.working_image(image)
            points, described = voter.keypoints(working.grey), clock()
            pairs = make_pairs(voter.vocabulary.quantise(points), voter.pairing)
            space, voted = voter.vote(pairs, ranges), clock()
            _, climbed = voter.propose(space, working.shape), clock()
            _, searched = list(search_all(others, working, ranges, [ALL_FOLDS])), clock()
            # Ranking needs the sources' joined proposals, so those are made again, untimed.
            (proposed,), again = model.propose(working, search, [ALL_FOLDS]), clock()
            candidates = model.rank(working, proposed, ALL_FOLDS)
            model.report(model.suppress_duplicates(model.in_range(candidates, search)))
            stages = np.diff(
                [start, described, voted, climbed, searched, searched + clock() - again]
            )
            rows.append([len(points), len(space.votes), *1000 * stages])
    return dict(zip(("points", "votes", *STAGES), np.mean(rows[1:], axis=0).tolist(), strict=True))


# Each one's function, and the options that it takes.
MEASURES: dict[str, tuple[Callable[..., dict], tuple[str, ...]]] = {
    "unrotated": (unrotated, ()),
    "upright": (held_upright, ()),
    "rotated": (rotated, ("step", "turns")),
    "votes": (votes_alone, ()),
    "costs": (costs, ("timed_images",)),
}


def ap50(figures: dict | None, label: str | None = None, boxes: str = "upright") -> float | None:
    if figures is None:
        return None
    return (figures[boxes]["classes"][label] if label else figures[boxes]["mean"])["ap50"]


def accuracy_rows(title: str, variant: str, result: dict[str, dict]) -> list[list]:
    """Return the row of table 2, and one for each class where there are several."""
    figures = [result.get(measure) for measure in ("unrotated", "upright", "rotated")]
    if not (first := next(filter(None, figures), None)):
        return []
    labels, last = list(first["upright"]["classes"]), figures[-1]
    return [
        [
            f"{title} {label or ''}".strip(),
            variant,
            *(ap50(each, label) for each in figures),
            ap50(last, label, "oriented"),
            last and last["turns_per_image"],
        ]
        for label in [None, *labels * (len(labels) > 1)]
    ]


def tables(results: Results) -> str:
    """Lay out the results of each test set and variant beside the published figures."""
    ap, claims, counts, times = [], [], [], []
    for title, variants in results.items():
        for method, (plain, every) in zip(("PHM", "PHMs"), TABLE_2.get(title, ()), strict=False):
            ap.append([title, f"published {method}", plain, None, every, None, 36])
        for variant, result in variants.items():
            ap += accuracy_rows(title, variant, result)
            if votes := result.get("votes"):
                sizes, final = (votes["words"], round(votes["votes"])), result.get("unrotated")
                claims.append([title, variant, *sizes, *votes["ap50"], ap50(final)])
            if cost := result.get("costs"):
                counts.append([title, variant, round(cost["points"]), round(cost["votes"])])
                stages = [cost[stage] for stage in STAGES]
                times.append([title, variant, sum(stages), *stages])
    ap_columns = ["unrotated", "held upright", "rotated", "rotated, oriented boxes", "rotations"]
    claim_columns = ["words", "votes", *(f"votes alone, q = {q:g}" for q in POWERS), "final"]
    sections = [
        markdown("Table 2: AP50 of axis-aligned boxes, by eq. 19", ap_columns, ap),
        markdown("AP50 before and after ranking, unrotated", claim_columns, claims),
        markdown("Table 4: means per image", ["key points", "votes"], counts + TABLE_4),
        markdown(
            "Table 5: milliseconds per image, one thread", ["total", *STAGES], times + TABLE_5
        ),
        "Our VOC2007 counts and times are those of one model that holds all the classes.\n",
    ]
    return "\n".join(sections)


def markdown(title: str, columns: list[str], rows: list[list]) -> str:
    body = [[name, method, *map(cell, values)] for name, method, *values in rows]
    lines = [["data", "method", *columns], ["---"] * 2 + ["--:"] * len(columns)]
    lines += sorted(body, key=lambda row: row[0])
    return f"## {title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def draw_curves(results: Results, path: Path) -> None:
    """The counterpart of figures 10 and 11. With --turns, each point rests on few images."""
    figure = Figure((9, 2.6 * len(results)), layout="constrained")
    for axes, (title, variants) in zip(
        figure.subplots(len(results), squeeze=False)[:, 0], results.items(), strict=True
    ):
        for variant, result in variants.items():
            rows = result["rotated"]["upright"]["by_angle"] if "rotated" in result else []
            points = np.array([(row["angle"], row["ap50"]) for row in rows], float).reshape(-1, 2)
            axes.plot(*points.T, ".-", label=variant, color=f"C{list(VARIANTS).index(variant)}")
        axes.set(title=title, xlabel="Clockwise rotation (degrees)", ylabel="AP50", ylim=(0, 102))
        axes.set_xticks(range(0, 361, 45))
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    figure.savefig(path, metadata={"Date": None})


def publish(out: Path) -> None:
    pieces = [json.loads(file.read_text()) for file in sorted(out.glob("pieces/*.json"))]
    results: Results = defaultdict(lambda: defaultdict(dict))
    for piece in sorted(pieces, key=lambda piece: list(VARIANTS).index(piece["asked"]["variant"])):
        asked = piece["asked"]
        results[asked["test"]][asked["variant"]][asked["measure"]] = piece["result"]
    if results:
        write(out / "tables.json", json.dumps(pieces, indent=1))
        write(out / "tables.md", f"{tables(results)}\n![AP50 by rotation](rotation-curves.svg)\n")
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
    add("--measures", nargs="*", choices=list(MEASURES), default=list(MEASURES))
    add("--data", type=Path, default=os.environ.get("PHM_DATA", "."), help="default: $PHM_DATA")
    add("--uiuc", type=Path, help="in place of DATA/uiuc-cars")
    add("--inria", type=Path, help="such as the official INRIAPerson folder")
    add("--voc", type=Path, help="such as the official VOCdevkit/VOC2007 folder")
    add("--voc-labels", nargs="+", default=["bicycle", "car", "horse", "tvmonitor"])
    add("--step", type=float, default=10, help="degrees between rotations")
    add("--turns", type=int, help="show each image at this many random rotations, not all")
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
                run(variant, name, options)
            except PhmError as error:  # such as an extractor that is not installed
                logging.error("No result for %s on %s: %s", variant, name, error)
                failed = True
    publish(options.out)
    raise SystemExit(failed)


if __name__ == "__main__":
    main()
