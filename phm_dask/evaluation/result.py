"""The result of an evaluation: figures for programs, tables for people, and a report."""

import json
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from phm_dask.evaluation import figures
from phm_dask.evaluation.mistakes import Mistake
from phm_dask.evaluation.rules import Rules
from phm_dask.evaluation.tables import as_text, tables_of
from phm_dask.evaluation.tally import Tally
from phm_dask.files import output, paths
from phm_dask.metrics.precision import PROTOCOLS

FORMAT_VERSION = 1
JSON_NAME, REPORT_NAME = "evaluation.json", "report.html"


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """Print it, read its ``figures``, `save` it, or show it in a notebook."""

    names: dict[str, str]  # of the subject and the data
    rules: Rules
    images: int  # that were scored
    failures: dict[str, str]  # why each other image was left out
    tally: Tally
    geometries: tuple[str, ...]  # none when the labels have no boxes
    categorised: bool  # whether whole images are scored
    gallery: tuple[tuple[Mistake, np.ndarray | None], ...]  # the worst mistakes, with close-ups

    @cached_property
    def figures(self) -> figures.Figures:
        """Everything that was measured, as in ``evaluation.json``. Rates are in percent."""
        tally, rules = self.tally, self.rules
        measured = {name: figures.detection_figures(tally, rules, name) for name in self.geometries}
        if measured.get("tight") == measured.get("upright"):  # no outline was learned
            measured.pop("tight", None)
        if self.geometries:
            measured["headings"] = figures.heading_figures(tally, rules)
        if self.categorised:
            measured["categorisation"] = figures.categorisation_figures(tally, rules)
        return {
            "format_version": FORMAT_VERSION,
            **self.names,
            "protocol": rules.protocol,
            "protocol_description": PROTOCOLS[rules.protocol],
            "min_score": rules.min_score,
            "rotations": rules.rotations,
            "turns_per_image": len(rules.turns_of(0)),
            "images": self.images,
            "failures": self.failures,
            **measured,
            "mistakes": [_described(mistake) for mistake, _ in self.gallery],
        }

    @property
    def description(self) -> str:
        """One sentence on what was scored, and how."""
        rules, text = self.rules, f"{self.images} images"
        if rules.rotations:
            shown, possible = len(rules.turns_of(0)), len(rules.turns)
            which = f"all {shown}" if shown == possible else f"a random {shown} of {possible}"
            text += f", each at {which} turns in steps of {rules.rotations:g}°"
        if self.failures:
            text += f"; {len(self.failures)} more failed and were left out"
        if not self.geometries:
            return f"{text}. The labels have no boxes, so localisation is not scored."
        return f"{text}. AP is the {PROTOCOLS[rules.protocol]}."

    def to_html(self) -> str:
        """Return the report: one page that needs no other file and runs no script."""
        from phm_dask.evaluation.report import render

        return render(self)

    def save(self, folder: paths.PathLike, overwrite: bool = False) -> None:
        """Write ``evaluation.json`` and ``report.html``. Other files in the folder stay."""
        refuse_existing_report(folder, overwrite)
        data = json.dumps(self.figures, indent=2, allow_nan=False) + "\n"
        for name, text in {REPORT_NAME: self.to_html(), JSON_NAME: data}.items():
            with output.new_file(paths.join(paths.absolute(folder), name)) as file:
                file.write(text.encode(errors="replace"))

    def __repr__(self) -> str:
        return "\n\n".join([self.description, *map(as_text, tables_of(self.figures))])

    def _repr_html_(self) -> str:
        from phm_dask.evaluation.report import render

        return render(self, whole_page=False)


def refuse_existing_report(folder: paths.PathLike, overwrite: bool) -> None:
    """Raise if saving here would replace an earlier evaluation."""
    for name in (JSON_NAME, REPORT_NAME):
        output.refuse_existing(paths.join(paths.absolute(folder), name), overwrite)


def _described(mistake: Mistake) -> figures.Figures:
    return {
        "kind": mistake.kind,
        "image": paths.redact(mistake.image),
        "turn": float(mistake.turn),
        "label": str(mistake.culprit.labels[0]),
        "box": mistake.culprit.boxes[0].round(2).tolist(),
        "score": float(mistake.found.scores[0]) if len(mistake.found) else None,
        "overlap": mistake.overlap,
    }
