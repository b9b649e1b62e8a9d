import json
import runpy
import sys
from pathlib import Path

import pytest

from phm_dask import PairHoughDetector, load_model

JOB = str(Path(__file__).parents[1] / "jobs" / "paper_tables.py")
STORED = Path(__file__).parent / "stored" / "format-1"


def test_the_job_trains_once_and_measures_only_what_is_missing(tmp_path, monkeypatch):
    labels = (STORED / "scenes" / "labels.csv").read_text().splitlines()
    rows = [labels[0], *(f"{STORED}/scenes/{row}" for row in labels[1:])]
    for name in ("train.csv", "test.csv"):
        (tmp_path / name).write_text("\n".join(rows))
    fits = []

    def fit(detector, *_):
        fits.append(detector.settings.pairs.single)
        return load_model(STORED / "paper.zarr")

    def run(options):
        common = f"-o {tmp_path}/out --sets inria --inria {tmp_path} --turns 1"
        monkeypatch.setattr(sys, "argv", [JOB, *common.split(), *options.split()])
        with pytest.raises(SystemExit, match="False"):
            runpy.run_path(JOB, run_name="__main__")
        pieces = json.loads((tmp_path / "out" / "tables.json").read_text())
        return {(p["asked"]["variant"], p["asked"]["measure"]): p["result"] for p in pieces}

    monkeypatch.setattr(PairHoughDetector, "fit", fit)
    first = run("--variants paper --measures costs")
    assert list(first) == [("paper", "costs")]
    assert first["paper", "costs"]["votes"] > 0

    results = run("--variants paper")
    assert results["paper", "costs"] == first["paper", "costs"]  # new timings would differ
    ap, upright = (results["paper", m]["upright"]["mean"]["ap50"] for m in ("unrotated", "upright"))
    assert ap > 50
    assert upright < ap  # the objects lie at any angle
    assert min(results["paper", "votes"]["ap50"]) > 0
    table = (tmp_path / "out" / "tables.md").read_text()
    assert f"| INRIA | paper | {ap:.1f} | {upright:.1f} |" in table

    assert len(run("--variants phms --measures votes")) == len(results) + 1
    assert fits == [False, True]
