"""An evaluation's figures as the tables that the terminal and the report both show."""

from dataclasses import dataclass

from phm_dask.evaluation.figures import Figures
from phm_dask.evaluation.rules import GEOMETRIES

_HEADINGS = {
    "ap50": "AP50",
    "ap75": "AP75",
    "ap50_95": "AP50:95",
    "f1": "F1",
    "median_error": "median",
    "within_15": "% within 15°",
    "median_side_error": "median up to quarter turns",
    "accuracy_vs_background": "accuracy vs background",
    "auc_vs_background": "AUC vs background",
    "accuracy_vs_all": "accuracy vs all",
    "auc_vs_all": "AUC vs all",
}


@dataclass(frozen=True)
class Table:
    title: str
    rows: list[list[str]]  # the first holds the headings


def tables_of(figures: Figures) -> list[Table]:
    """Return a table for each group of figures that was measured."""
    at = f"in percent; precision to F1 and false alarms at score ≥ {figures['min_score']:g}"
    titles = {
        "categorisation": "Categorisation: accuracy at equal error and ROC AUC, in percent",
        **{name: f"{title}, {at}" for name, title in GEOMETRIES.items()},
        "headings": "Angle error of the hits, in degrees",
    }
    tables = [_by_class(title, figures[name]) for name, title in titles.items() if name in figures]
    if figures["rotations"] and "oriented" in figures:
        turns = zip(figures["oriented"]["by_angle"], figures["upright"]["by_angle"], strict=True)
        rows = [[f"{a['angle']:g}°", cell(a["ap50"]), cell(b["ap50"])] for a, b in turns]
        tables.append(Table("Mean AP50 by turn", [["turn", "oriented", "upright"], *rows]))
    return tables


def as_text(table: Table) -> str:
    widths = [max(map(len, column)) for column in zip(*table.rows, strict=True)]
    lines = [
        "  ".join(["", name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])
        for name, *cells in table.rows
    ]
    return "\n".join([table.title, *lines])


def cell(value: float | None) -> str:
    return "–" if value is None else f"{value:,}" if isinstance(value, int) else f"{value:.1f}"


def _by_class(title: str, figures: Figures) -> Table:
    rows = list(figures["classes"].items())
    rows += [("mean", figures["mean"])] if len(rows) > 1 else []
    headings = [_HEADINGS.get(name, name.replace("_", " ")) for name in figures["mean"]]
    return Table(
        title, [["class", *headings], *([name, *map(cell, row.values())] for name, row in rows)]
    )
