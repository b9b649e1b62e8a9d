import json
import runpy
import sys
from pathlib import Path

import pytest

from phm_dask.demo.scenes import Scenery, write_scenes

JOB = str(Path(__file__).parents[1] / "jobs" / "paper_tables.py")


def test_the_job_writes_its_tables_and_keeps_finished_pieces(tmp_path, monkeypatch):
    table = Path(write_scenes(tmp_path, 6, Scenery(kinds=["key"], angles=(0, 0))))
    for name in ("train.csv", "test-single.csv", "test-multi.csv"):
        table.with_name(name).write_text(table.read_text())
    options = f"-o {tmp_path}/out --sets uiuc --uiuc {tmp_path} --variants paper --turns 1"
    monkeypatch.setattr(sys, "argv", [JOB, *options.split()])

    def run():
        with pytest.raises(SystemExit, match="False"):
            runpy.run_path(JOB, run_name="__main__")
        return json.loads((tmp_path / "out" / "tables.json").read_text())

    (piece,) = run()
    result = piece["tests"]["UIUC single"]
    assert result["costs"]["votes"] > 0
    assert (ap := result["unturned"]["upright"]["mean"]["ap50"]) > 50
    assert f"| UIUC single | paper | {ap:.1f} |" in (tmp_path / "out" / "tables.md").read_text()
    assert run() == [piece]  # its timings would differ if it were measured again
