"""The result of an evaluation: figures for programs, tables for people, and a report."""

import json
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from phm_dask.errors import PhmError
from phm_dask.evaluation.evaluator import Evaluator
from phm_dask.evaluation.figures import (
    Figures,
    categorisation_figures,
    count_figures,
    detection_figures,
    heading_figures,
)
from phm_dask.evaluation.hard_examples import HardExample
from phm_dask.evaluation.match_results import MatchResults
from phm_dask.evaluation.tables import as_text, tables_of
from phm_dask.files import output, paths
from phm_dask.files.locks import locked
from phm_dask.metrics.precision import PROTOCOLS
lazy from phm_dask.evaluation.report import render

FORMAT_VERSION = 1
JSON_NAME, REPORT_NAME = "evaluation.json", "report.html"


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """What `evaluate` returns. Print it, read its `figures`, `save` it, or show it in a notebook.

    Attributes
    ----------
    images : int
        How many images were scored.
    failures : dict of str to str
        Why each other image was left out.
    """

    evaluator: Evaluator
    results: MatchResults
    categorised: bool  # whether whole images are scored
    images: int
    failures: dict[str, str]
    image_names: dict[int, str]  # of the hard examples
    subject: str = ""
    data: str = ""
    close_ups: tuple[np.ndarray | None, ...] = ()  # of the hard examples

    @cached_property
    def figures(self) -> Figures:
        """Everything that was measured, as in ``evaluation.json``. Rates are in percent."""
        results, evaluator, options = self.results, self.evaluator, self.evaluator.options
        measured: Figures = {}
        if evaluator.geometry:
            for geometry in dict.fromkeys((evaluator.geometry, "oriented", "upright")):
                measured[geometry] = detection_figures(results, evaluator, geometry)
            measured["headings"] = heading_figures(results, evaluator)
            measured["counts"] = count_figures(results, evaluator, evaluator.geometry)
        if self.categorised:
            measured["categorisation"] = categorisation_figures(results.images, evaluator)
        return {
            "format_version": FORMAT_VERSION,
            "subject": self.subject,
            "data": self.data,
            "protocol": options.protocol,
            "protocol_description": PROTOCOLS[options.protocol],
            "min_score": options.min_score.default,
            "class_min_scores": dict(options.min_score.by_class),
            "rotations": options.rotations,
            "turns_per_image": len(options.angles_of(0)),
            "images": self.images,
            "failures": self.failures,
            "geometry": evaluator.geometry,
            **measured,
            "mistakes": [self._described(example) for example in results.hard_examples],
        }

    @property
    def score(self) -> float:
        """The mean AP50 that suits the labels, or without boxes top-1 accuracy, from 0 to 1."""
        if geometry := self.evaluator.geometry:
            percent = self.figures[geometry]["mean"]["ap50"]
        else:
            percent = self.figures["categorisation"]["top1_accuracy"]
        if percent is None:
            raise PhmError("there is no score, since the data has no object of the scored classes")
        return percent / 100

    @property
    def description(self) -> str:
        """What was scored, and how."""
        options, text = self.evaluator.options, f"{self.images} images"
        if options.rotations:
            shown, possible = len(options.angles_of(0)), len(options.angles)
            which = f"all {shown}" if shown == possible else f"a random {shown} of {possible}"
            text += f", each at {which} rotations in steps of {options.rotations:g}°"
        if self.failures:
            text += f"; {len(self.failures)} more failed and were left out"
        if not self.evaluator.geometry:
            return f"{text}. The labels have no boxes, so localisation is not scored."
        return f"{text}. AP is the {PROTOCOLS[options.protocol]}."

    def to_html(self, whole_page: bool = True) -> str:
        """Return the report, which needs no other file and runs no script."""
        return render(
            self.figures, self.description, self.evaluator, self.results, self.close_ups, whole_page
        )

    def save(self, folder: paths.PathLike, overwrite: bool = False) -> None:
        """Write ``evaluation.json`` and ``report.html``. Other files in the folder stay."""
        folder = paths.absolute(folder)
        with locked(paths.join(folder, "report")):  # its two files come from one job
            refuse_existing_report(folder, overwrite)
            data = json.dumps(self.figures, indent=2, allow_nan=False) + "\n"
            for name, text in {REPORT_NAME: self.to_html(), JSON_NAME: data}.items():
                with output.new_file(paths.join(folder, name)) as file:
                    file.write(text.encode(errors="replace"))

    def __repr__(self) -> str:
        return "\n\n".join([self.description, *map(as_text, tables_of(self.figures))])

    def _repr_html_(self) -> str:
        return self.to_html(whole_page=False)

    def _described(self, example: HardExample) -> Figures:
        return {
            "kind": example.kind,
            "image": self.image_names[example.image],
            "turn": float(example.rotation),
            "label": str(example.subject.labels[0]),
            "box": example.subject.boxes[0].round(2).tolist(),
            "score": float(example.found.scores[0]) if len(example.found) else None,
            "overlap": example.overlap,
        }


def refuse_existing_report(folder: paths.PathLike, overwrite: bool) -> None:
    """Raise if saving here would replace an earlier evaluation."""
    for name in (JSON_NAME, REPORT_NAME):
        output.refuse_existing(paths.join(paths.absolute(folder), name), overwrite)
