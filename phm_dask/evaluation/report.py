"""The HTML report. The template escapes every value, and pictures are inlined."""

import base64
import io
from collections.abc import Sequence

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from phm_dask.evaluation import plots
from phm_dask.evaluation.evaluator import Evaluator
from phm_dask.evaluation.figures import Figures, hits_with_angles
from phm_dask.evaluation.ground_truth import GEOMETRIES
from phm_dask.evaluation.match_results import MatchResults
from phm_dask.evaluation.tables import cell, has_headings, shown_geometries, tables_of
from phm_dask.files import paths
from phm_dask.pictures.close_ups import DETECTION_COLOUR, LABEL_COLOUR


def render(
    figures: Figures,
    description: str,
    evaluator: Evaluator,
    results: MatchResults,
    close_ups: Sequence[np.ndarray | None],
    whole_page: bool,
) -> str:
    """Return the report as a page, or as a fragment for a notebook."""
    loader = PackageLoader("phm_dask.evaluation", "")
    templates = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    templates.filters.update(svg=_svg_url, jpeg=_jpeg_url, name=paths.name)
    names = [example["image"] for example in figures["mistakes"]]
    return templates.get_template("report.html").render(
        whole_page=whole_page,
        figures=figures,
        description=description,
        min_score=str(evaluator.options.min_score),
        geometries=GEOMETRIES,
        headlines={title: cell(value) for title, value in _headlines(figures).items()},
        tables=tables_of(figures),
        plots=_plots(figures, evaluator, results),
        gallery=list(zip(results.hard_examples, names, close_ups, strict=True)),
        label_colour=LABEL_COLOUR,
        detection_colour=DETECTION_COLOUR,
    )


def _headlines(figures: Figures) -> dict[str, float | None]:
    headlines = {}
    if images := figures.get("categorisation"):
        headlines["top-1 accuracy"] = images["top1_accuracy"]
        headlines["accuracy at equal error"] = images["mean"]["accuracy_vs_all"]
        headlines["ROC AUC"] = images["mean"]["auc_vs_all"]
    if geometry := figures["geometry"]:
        for name in ("ap50", "ap75", "f1"):
            headlines[f"{name.upper()}, {geometry} boxes"] = figures[geometry]["mean"][name]
        headlines["count error, objects an image"] = figures["counts"]["mean"]["count_error"]
    if has_headings(figures):
        headlines["median angle error, degrees"] = figures["headings"]["mean"]["median_error"]
    return headlines


def _plots(figures: Figures, evaluator: Evaluator, results: MatchResults) -> dict[str, bytes]:
    drawn, options, geometries = {}, evaluator.options, shown_geometries(figures)
    if "categorisation" in figures:
        title = "ROC, each class against all other images"
        drawn[title] = plots.roc_plot(results.images, evaluator.labels)
    for geometry in geometries:
        title = f"{GEOMETRIES[geometry]}, at IoU 0.5; dots mark score {options.min_score}"
        drawn[title] = plots.precision_recall_plot(results, evaluator, geometry)
    if geometries and options.rotations:
        drawn["Mean AP50 by the image's rotation"] = plots.rotation_plot(figures, geometries)
    if has_headings(figures):
        errors = hits_with_angles(results.detections, options).angle_error
        drawn["Heading errors"] = plots.heading_plot(errors)
    return drawn


def _svg_url(svg: bytes) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(svg).decode()


def _jpeg_url(picture: np.ndarray) -> str:
    file = io.BytesIO()
    Image.fromarray(picture).save(file, "JPEG", quality=88, subsampling=0)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
