"""The manual's own commands: the tutorial's are run, and the options of the others must exist."""

import json
import re
import runpy
import shlex
import sys
from importlib.util import find_spec
from pathlib import Path

import pandas as pd
import pytest
import typer.main

from phm_dask.cli import app
from phm_dask.demo.photos import new_photo
from tests.running import ROOT, phm

PAGES = sorted((ROOT / "docs").glob("*.md"))


def code_blocks(page):
    """Return the language and the text of each fenced block."""
    return re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def run_line(line, monkeypatch):
    match shlex.split(line):
        case ["phm", *arguments]:
            assert phm(*arguments) == 0, line
        case ["cd", folder]:
            monkeypatch.chdir(folder)
        case ["python", "-m", module, *arguments]:
            monkeypatch.setattr(sys, "argv", [module, *arguments])
            runpy.run_path(find_spec(module).origin, run_name="__main__")
        case _:
            pytest.fail(f"cannot run {line!r}")


def test_the_tutorial_counts_every_object_and_prints_what_it_shows(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    blocks = code_blocks(ROOT / "docs/tutorial.md")
    for index, (language, text) in enumerate(blocks):
        if language == "sh":
            for line in text.splitlines():
                run_line(line, monkeypatch)
        elif language == "python":
            capsys.readouterr()
            exec(text, {})
            assert capsys.readouterr().out.split() == blocks[index + 1][1].split()
        else:
            assert language == "text", "a block is either run, or shows output"

    counts = pd.read_csv("counts.csv")
    assert len(counts) == 18 and counts["count"].sum() == len(pd.read_csv("found.csv"))
    for number, (_, rows) in enumerate(counts.groupby("image")):
        assert rows["label"].repeat(rows["count"]).tolist() == sorted(new_photo(number)[1].labels)
    assert len(list(Path("seen").glob("*.jpg"))) == 6
    assert all(map(Path.is_file, map(Path, ["aligned.png", "why.png", "report/report.html"])))

    # Half of the labels were axis-aligned. The oriented half gave the headings their meaning.
    figures = json.loads(Path("report/evaluation.json").read_text())
    assert figures["geometry"] == "tight" and figures["tight"]["mean"]["ap50"] >= 98
    assert figures["headings"]["mean"]["median_error"] < 5


@pytest.mark.parametrize("page", [ROOT / "README.md", *PAGES], ids=lambda page: page.name)
def test_the_commands_on_a_page_have_the_options_that_it_shows(page):
    commands = typer.main.get_command(app).commands
    text = "".join(text for _, text in code_blocks(page)).replace("\\\n", "")
    for name, rest in re.findall(r"^phm (\w+)(.*)", text, re.MULTILINE):
        known = {option for parameter in commands[name].params for option in parameter.opts}
        assert set(re.findall(r"(?<= )--?[a-z][\w-]*", rest)) <= known, f"phm {name}{rest}"
