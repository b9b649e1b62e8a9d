import json
import re

import numpy as np
import pytest

from phm_dask import PhmError, load_dataset
from phm_dask.demo.run import run_demo
from phm_dask.demo.scenes import Scenery, make_scene, write_scenes
from phm_dask.files import output
from phm_dask.geometry.overlap import iou


def test_scenes_depend_on_the_seed_alone_and_their_objects_lie_apart(tmp_path):
    scenery = Scenery(objects=4)
    picture, objects = make_scene(scenery, 3, 1)
    np.testing.assert_array_equal(picture, make_scene(scenery, 3, 1)[0])
    assert (picture != make_scene(scenery, 4, 1)[0]).any()
    np.testing.assert_allclose(iou(objects.boxes, objects.boxes), np.eye(4), atol=1e-9)
    written = load_dataset(write_scenes(tmp_path, 2, scenery, 3)).images[1].objects
    np.testing.assert_allclose(written.boxes, objects.boxes, atol=1e-3)


def test_the_demo_measures_both_methods_and_writes_what_it_lists(tmp_path, capsys):
    run_demo(tmp_path)
    said = capsys.readouterr().out
    measured = json.loads((tmp_path / "evaluation.json").read_text())["oriented"]["mean"]["ap50"]
    detector, weak = map(float, re.findall(r"AP50 ([\d.]+)", said))
    assert detector == round(measured, 1) > 90
    assert weak > 70
    listed = [line.split()[0] for line in said.split(f"In {tmp_path}:\n")[1].splitlines()]
    assert sorted(listed) == sorted(path.name for path in tmp_path.glob("[!.]*"))
    output.refuse_existing(str(tmp_path), overwrite=True)  # it may be run again


@pytest.mark.parametrize("overwrite", [False, True])
def test_the_demo_never_replaces_other_files(tmp_path, overwrite):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(PhmError, match=r"already exists|not part of this output"):
        run_demo(tmp_path, overwrite)
    assert (tmp_path / "notes.txt").read_text() == "mine"
