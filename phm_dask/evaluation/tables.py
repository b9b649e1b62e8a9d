"""An evaluation's figures as the tables that the terminal and the report both show."""

from dataclasses import dataclass

from phm_dask.data.thresholds import Thresholds
from phm_dask.evaluation.figures import Figures
from phm_dask.evaluation.ground_truth import GEOMETRIES, Geometry

_HEADINGS = {
    "ap50": "AP50",
    "ap75": "AP75",
    "ap50_95": "AP50:95",
    "f1": "F1",
    "false_alarms": "false positives",
    "best_min_score": "best threshold",
    "best_f1": "F1 there",
    "best_count_error": "count error there",
    "median_error": "median",
    "within_15": "% within 15°",
    "median_side_error": "median modulo 90°",
    "accuracy_vs_background": "accuracy vs background",
    "auc_vs_background": "AUC vs background",
    "accuracy_vs_all": "accuracy vs all",
    "auc_vs_all": "AUC vs all",
}
_FORMATS = {"count_error": ".2f", "best_count_error": ".2f", "best_min_score": ""}


@dataclass(frozen=True)
class Table:
    title: str
    rows: list[list[str]]  # the first holds the headings


def has_headings(figures: Figures) -> bool:
    return "headings" in figures and figures["headings"]["mean"]["hits"] > 0


def shown_geometries(figures: Figures) -> list[Geometry]:
    """Return the comparisons that mean something for these labels, the most suitable first."""
    if figures["geometry"] == "oriented":
        return ["oriented", "upright"]
    if figures["geometry"] and figures["rotations"] and has_headings(figures):
        return ["tight", "oriented", "upright"]  # the paper's protocol compares by the last two
    return ["tight"] if figures["geometry"] else []


def tables_of(figures: Figures) -> list[Table]:
    """Return a table for each group of figures that is worth showing."""
    tables, geometries = [], shown_geometries(figures)
    if "categorisation" in figures:
        title = "Categorisation: accuracy at equal error and ROC AUC, in percent"
        tables += [
            _by_class(title, figures["categorisation"]),
            _confusion(figures["categorisation"]),
        ]
    min_score = Thresholds(figures["min_score"], figures["class_min_scores"])
    at = f"in percent; precision to F1 and false positives at score ≥ {min_score}"
    tables += [_by_class(f"{GEOMETRIES[name]}, {at}", figures[name]) for name in geometries]
    if geometries:
        title = f"Counts at score ≥ {min_score}, with the mean absolute error in an image"
        tables.append(_by_class(f"{title}; and the threshold of the best F1", figures["counts"]))
    if has_headings(figures):
        tables.append(_by_class("Angle error of the hits, in degrees", figures["headings"]))
    if figures["rotations"] and geometries:
        by_angle = zip(*(figures[name]["by_angle"] for name in geometries), strict=True)
        rows = [[f"{row[0]['angle']:g}°", *(cell(one["ap50"]) for one in row)] for row in by_angle]
        tables.append(Table("Mean AP50 by rotation", [["rotation", *geometries], *rows]))
    return tables


def as_text(table: Table) -> str:
    widths = [max(map(len, column)) for column in zip(*table.rows, strict=True)]
    lines = [
        "  ".join(["", name.ljust(widths[0]), *map(str.rjust, cells, widths[1:], strict=True)])
        for name, *cells in table.rows
    ]
    return "\n".join([table.title, *lines])


def cell(value: float | None, format: str = ".1f") -> str:
    return "–" if value is None else f"{value:,}" if isinstance(value, int) else f"{value:{format}}"


def _by_class(title: str, figures: Figures) -> Table:
    rows = list(figures["classes"].items())
    rows += [("mean", figures["mean"])] if len(rows) > 1 else []
    headings = [_HEADINGS.get(name, name.replace("_", " ")) for name in figures["mean"]]
    formats = [_FORMATS.get(name, ".1f") for name in figures["mean"]]
    cells = ([name, *map(cell, row.values(), formats, strict=True)] for name, row in rows)
    return Table(title, [["class", *headings], *cells])


def _confusion(figures: Figures) -> Table:
    labels, counts = figures["confusion_matrix"]["labels"], figures["confusion_matrix"]["counts"]
    title = (
        f"Top-1 accuracy {cell(figures['top1_accuracy'])}%. "
        "Confusion matrix, with true classes in rows and predicted ones in columns"
    )
    rows = ([label, *map(cell, row)] for label, row in zip(labels, counts, strict=True))
    return Table(title, [["class", *labels], *rows])
