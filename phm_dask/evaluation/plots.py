"""The report's plots, as SVG."""

import io
import warnings
from collections.abc import Mapping
from typing import cast

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from phm_dask.evaluation.categorisation import roc_curve
from phm_dask.evaluation.figures import Figures, contest, ranking
from phm_dask.evaluation.rules import GEOMETRIES, Rules
from phm_dask.evaluation.tally import Tally
from phm_dask.metrics.precision import precision_recall

_COLOURS = colormaps["tab20"](np.r_[0:20:2, 1:20:2])


def precision_recall_plot(tally: Tally, rules: Rules, geometry: str) -> bytes:
    """A curve for each class, with a dot at the score threshold."""
    axes, lines = _axes("Recall (%)", "Precision (%)", percent=True), {}
    for number, label in enumerate(rules.labels):
        scores, hits = ranking(tally.verdicts[tally.verdicts.label == number], geometry)
        curve = precision_recall(scores, hits, tally.showings.objects[:, number].sum())
        kept = int((curve.scores >= rules.min_score).sum())
        points = (
            100 * np.r_[0, curve.recall],
            100 * np.r_[curve.precision[:1].sum(), curve.precision],
        )
        (lines[label],) = axes.plot(*points, marker="o", markevery=[kept] if kept else [])
    return _svg(axes, lines)


def roc_plot(tally: Tally, rules: Rules) -> bytes:
    axes, lines = _axes("Other images accepted (%)", "The class's images accepted (%)", True), {}
    axes.plot([0, 100], [100, 0], ":", color="grey", linewidth=1)  # equal error
    for number, label in enumerate(rules.labels):
        alarms, found = roc_curve(*contest(tally.showings, number, "all"))
        (lines[label],) = axes.plot(100 * alarms, 100 * found)
    return _svg(axes, lines)


def angle_plot(figures: Figures) -> bytes:
    """Mean AP50 around the circle. Turns run clockwise from the top."""
    axes, lines = _axes(projection="polar"), {}
    axes.set(theta_zero_location="N", theta_direction=-1, ylim=(0, 102), yticks=[25, 50, 75, 100])
    for geometry, style in (("oriented", "o-"), ("upright", ".--")):
        turns = figures[geometry]["by_angle"]
        angle, ap = np.array([(t["angle"], t["ap50"]) for t in [*turns, turns[0]]], float).T
        (lines[GEOMETRIES[geometry]],) = axes.plot(np.radians(angle), ap, style, markersize=4)
    return _svg(axes, lines)


def heading_plot(tally: Tally) -> bytes:
    """Peaks at ±90° and 180° show swapped sides and reversed headings."""
    axes = _axes("Detected minus labelled angle (degrees)", "Hits")
    errors = tally.verdicts.angle_error
    axes.hist(errors[~np.isnan(errors)], bins=73, range=(-182.5, 182.5))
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
