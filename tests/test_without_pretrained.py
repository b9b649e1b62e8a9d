"""The default install: nothing needs PyTorch, and whatever would says how to get it."""

import sys
from dataclasses import replace

import numpy as np
import pytest

from phm_dask import HighOrderClassifier, PairHoughDetector, PhmError, gram_matrix, load_model
from phm_dask.detection.calibration import Calibration
from phm_dask.detection.network_gain import NetworkGain
from phm_dask.features import network
from phm_dask.pairhough.pretrained.crowding import Tightening
from phm_dask.pairhough.pretrained.descriptor import NetworkDescriptor
from phm_dask.pairhough.pretrained.rescorer import Rescorer
from phm_dask.pairhough.pretrained.selection import Room
from tests.running import ROOT, phm

STORED = ROOT / "tests/stored/format-1"
INSTALL = "pip install 'phm_dask[pretrained]'"


@pytest.fixture(autouse=True)
def no_pytorch(monkeypatch):
    for name in ("torch", "timm", "safetensors", "huggingface_hub"):
        monkeypatch.setitem(sys.modules, name, None)


@pytest.mark.parametrize("options", [[], ["--weak"], ["--weak", "--then-detector"]])
def test_training_says_what_to_install(options, tmp_path, capsys):
    data, model = STORED / "scenes/labels.csv", tmp_path / "model.zarr"
    assert phm("train", data, "-o", model, "--pretrained", *options) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert INSTALL in line
    assert not model.exists()


def test_loading_says_what_to_install(tmp_path, monkeypatch, capsys):
    detector, path, ones = load_model(STORED / "default.zarr"), tmp_path / "m.zarr", np.ones(2, "f")
    with monkeypatch.context() as installed:
        installed.setattr(network, "require_architecture", lambda _: None)
        weights = network.Network("a/b", "b", False, 32, (), (), ("w",), np.array([2]), ones)
    descriptor, calibration = (
        NetworkDescriptor(weights, 96, 96, 0.2, True),
        Calibration(np.ones(2), 0),
    )
    heads = ones[None], ones, 0.0, calibration, np.ones(2)
    rescorer = Rescorer(
        descriptor, Room((6, 6), 1e6), *heads, None, None, np.zeros(5), Tightening()
    )
    detector.model_ = replace(detector.model_, rescorer=rescorer)
    detector.save(path)
    assert phm("detect", path, STORED / "scenes", "-o", tmp_path / "found.csv") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert INSTALL in line
    assert "m.zarr" in line


@pytest.mark.parametrize(
    ("figures", "words"),
    [
        ((0.4, 500, 0.55), "net, kept: held-out AP50 averages 55.0 with it, and 40.0 without"),
        ((0.9, 500, 0.902), "net, not kept: held-out AP50 averages 90.2 with it, and 90.0 without"),
        ((0.8, 10, 0.85), "80.0 without; a gain of 10.0 is needed"),
        ((0.998, 500, np.nan), "net, not kept: held-out AP50 averages 99.8 without it"),
        ((np.nan, 0, np.nan), "net, not kept: too few objects"),
    ],
)
def test_a_model_says_what_became_of_its_network(figures, words, tmp_path):
    without, examples, with_network = figures
    gain = replace(NetworkGain.over("net", without, examples), with_network=with_network)
    detector = load_model(STORED / "default.zarr")
    detector.model_ = replace(detector.model_, network_gain=gain)
    detector.save(tmp_path / "model.zarr")
    assert words in load_model(tmp_path / "model.zarr").summary()["pretrained network"]


@pytest.mark.parametrize(("as_given", "kept"), [(0.92, True), (0.898, True), (0.88, False)])
def test_a_gain_on_augmented_images_does_not_outweigh_a_loss_on_those_given(as_given, kept):
    overall, given = NetworkGain("net", 0.7, 0.005, 0.8), NetworkGain("net", 0.9, 0.005, as_given)
    assert overall.unless_lost(given).is_enough == kept


def test_the_setting_is_a_switch_a_name_or_a_folder(tmp_path):
    def chosen(value):
        return PairHoughDetector(pretrained=value).settings.network("usual")

    values = (None, False, True, "timm/other", tmp_path)
    assert [*map(chosen, values)] == [None, None, "usual", "timm/other", str(tmp_path)]
    with pytest.raises(PhmError, match=r"setting pretrained: .*a network's name or a folder"):
        HighOrderClassifier(pretrained=3).fit(STORED / "scenes/labels.csv")
    with pytest.raises(PhmError, match="pretrained has no effect on a Gram matrix"):
        gram_matrix(STORED / "scenes", pretrained=True)


def test_there_is_room_for_all_likely_candidates_and_more_in_larger_images():
    odds, room = np.linspace(19.5, -79.5, 100), Room((6, 6), 1e6)
    assert [room.count(odds, pixels) for pixels in (10**5, 4 * 10**6, 10**9)] == [26, 44, 100]


def test_clutter_gets_more_of_the_network_than_a_plain_image():
    room = Room((2, 10), 1e6)
    counts = [room.count(np.array([5] + [-1] * n + [-9] * 30), 1e6) for n in (0, 5, 30)]
    assert counts == [3, 6, 11]
