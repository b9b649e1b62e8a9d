"""The HTML report. The template escapes every value, and pictures are inlined."""

import base64
import io
from typing import TYPE_CHECKING

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from phm_dask.evaluation import plots
from phm_dask.evaluation.rules import GEOMETRIES
from phm_dask.evaluation.tables import cell, tables_of
from phm_dask.files import paths
from phm_dask.pictures.close_ups import DETECTION_COLOUR, LABEL_COLOUR

if TYPE_CHECKING:
    from phm_dask.evaluation.result import Evaluation

_HEADLINES = (
    ("categorisation", "accuracy_vs_all", "accuracy at equal error"),
    ("categorisation", "auc_vs_all", "ROC AUC"),
    ("oriented", "ap50", "AP50, oriented"),
    ("oriented", "ap75", "AP75, oriented"),
    ("upright", "ap50", "AP50, upright"),
    ("oriented", "f1", "F1, oriented"),
    ("headings", "median_error", "median angle error, degrees"),
)


def render(evaluation: "Evaluation", whole_page: bool = True) -> str:
    """Return the report as a page, or as a fragment for a notebook."""
    figures = evaluation.figures
    loader = PackageLoader("phm_dask.evaluation", "")
    templates = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    templates.filters.update(svg=_svg_url, jpeg=_jpeg_url, name=paths.name, redact=paths.redact)
    return templates.get_template("report.html").render(
        whole_page=whole_page,
        evaluation=evaluation,
        headlines={
            title: cell(figures[group]["mean"][name])
            for group, name, title in _HEADLINES
            if group in figures
        },
        tables=tables_of(figures),
        plots=_plots(evaluation),
        label_colour=LABEL_COLOUR,
        detection_colour=DETECTION_COLOUR,
    )


def _plots(evaluation: "Evaluation") -> dict[str, bytes]:
    tally, rules, drawn = evaluation.tally, evaluation.rules, {}
    if evaluation.categorised:
        drawn["ROC, each class against all other images"] = plots.roc_plot(tally, rules)
    if evaluation.geometries:
        for geometry in ("oriented", "upright"):
            title = f"{GEOMETRIES[geometry]} at IoU 0.5; dots mark score {rules.min_score:g}"
            drawn[title] = plots.precision_recall_plot(tally, rules, geometry)
        if rules.rotations:
            drawn["Mean AP50 by the image's turn"] = plots.angle_plot(evaluation.figures)
        drawn["Heading errors"] = plots.heading_plot(tally)
    return drawn


def _svg_url(svg: bytes) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(svg).decode()


def _jpeg_url(picture: np.ndarray) -> str:
    file = io.BytesIO()
    Image.fromarray(picture).save(file, "JPEG", quality=88, subsampling=0)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
