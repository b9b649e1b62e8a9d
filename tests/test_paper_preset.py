"""A floor for conf/paper.yaml on real data. docs/paper.md has the figures of the whole sets."""

from phm_dask import PairHoughDetector, evaluate, load_dataset
from tests.running import ROOT


def test_the_preset_finds_rotated_cars(data):
    train, test = (load_dataset(data / "uiuc-cars" / f"{n}.csv") for n in ("train", "test-multi"))
    detector = PairHoughDetector(config=ROOT / "conf" / "paper.yaml").fit(train[::10])
    result = evaluate(detector, test[::3], rotations=10, turns_per_image=1)
    assert result.figures["upright"]["mean"]["ap50"] >= 93
