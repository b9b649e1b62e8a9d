"""The report's plots, as SVG."""

import io
import warnings
from collections.abc import Mapping, Sequence
from typing import cast

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from phm_dask.evaluation.evaluator import Evaluator
from phm_dask.evaluation.figures import Figures
from phm_dask.evaluation.ground_truth import Geometry
from phm_dask.evaluation.match_results import ImageResults, MatchResults
from phm_dask.metrics.precision import precision_recall
from phm_dask.metrics.roc import roc_curve

_COLOURS = colormaps["tab20"](np.r_[0:20:2, 1:20:2])


def precision_recall_plot(results: MatchResults, evaluator: Evaluator, geometry: Geometry) -> bytes:
    """A curve for each class, with a dot at the score threshold."""
    axes, lines = _axes("Recall (%)", "Precision (%)", percent=True), {}
    for number, label in enumerate(evaluator.labels):
        scores, hits = results.detections[results.detections.label == number].ranking(geometry)
        curve = precision_recall(scores, hits, results.images.objects[:, number].sum())
        kept = int((curve.scores >= evaluator.options.min_score[label]).sum())
        points = (
            100 * np.r_[0, curve.recall],
            100 * np.r_[curve.precision[:1].sum(), curve.precision],
        )
        (lines[label],) = axes.plot(*points, marker="o", markevery=[kept] if kept else [])
    return _svg(axes, lines)


def roc_plot(images: ImageResults, labels: Sequence[str]) -> bytes:
    axes, lines = _axes("Other images accepted (%)", "The class's images accepted (%)", True), {}
    axes.plot([0, 100], [100, 0], ":", color="grey", linewidth=1)  # equal error
    for number, label in enumerate(labels):
        false_rate, true_rate = roc_curve(*images.ranking(number, "all"))
        (lines[label],) = axes.plot(100 * false_rate, 100 * true_rate)
    return _svg(axes, lines)


def rotation_plot(figures: Figures, geometries: Sequence[Geometry]) -> bytes:
    """Mean AP50 around the circle. Rotations run clockwise from the top."""
    axes, lines = _axes(projection="polar"), {}
    axes.set(theta_zero_location="N", theta_direction=-1, ylim=(0, 102), yticks=[25, 50, 75, 100])
    for geometry, style in zip(geometries, ("o-", ".--", ".:"), strict=False):
        rows = figures[geometry]["by_angle"]
        angle, ap = np.array([(row["angle"], row["ap50"]) for row in [*rows, rows[0]]], float).T
        (lines[geometry],) = axes.plot(np.radians(angle), ap, style, markersize=4)
    return _svg(axes, lines)


def heading_plot(errors: np.ndarray) -> bytes:
    """Peaks at ±90° and 180° show swapped sides and reversed headings."""
    axes = _axes("Detected minus labelled angle (degrees)", "Hits")
    axes.hist(errors, bins=73, range=(-182.5, 182.5))
    axes.set(xticks=range(-180, 181, 90), ylim=(0, None))
    return _svg(axes, {})


def _axes(x: str = "", y: str = "", percent: bool = False, projection: str | None = None) -> Axes:
    axes = Figure((4.8, 3.4), layout="constrained").add_subplot(projection=projection)
    axes.set(xlabel=x, ylabel=y, axisbelow=True)
    axes.set_prop_cycle(color=_COLOURS)
    axes.grid(color="#e3e6ea")
    if percent:
        axes.set(xlim=(-2, 102), ylim=(-2, 102))
    return axes


def _svg(axes: Axes, lines: Mapping) -> bytes:
    if 1 < len(lines) <= len(_COLOURS):
        names = [name[:24].replace("$", r"\$") for name in lines]  # dollars would start a formula
        axes.figure.legend(
            lines.values(), names, loc="outside right upper", frameon=False, fontsize=8
        )
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the tables show such names in full
        cast(Figure, axes.figure).savefig(
            file, format="svg", bbox_inches="tight", metadata={"Date": None}
        )
    return file.getvalue()
