import pytest

from phm_dask import PhmError
from phm_dask.files.config import load_settings, parse_assignments
from phm_dask.settings.unused import refuse_unused
from tests.running import ROOT

BOTH = ("weak", "detector")


def settings_of(texts, preset=None):
    return load_settings(preset and ROOT / "conf" / preset, parse_assignments(texts.split()))


@pytest.mark.parametrize(
    ("kind", "texts", "message"),
    [
        ("weak", "codebook.words=64", r"codebook\.words .* weak model \(use weak\.words\)"),
        ("weak", "voting.sweep=true pairs.reach=2", r"pairs\.reach .*voting\.sweep"),
        ("weak", "features.extractor=orb", r"features\.extractor .*weak\.patches=keypoints"),
        ("weak", "features.contrast=2", r"features\.contrast .*weak\.patches=dense"),
        ("weak", "weak.window_power=1", r"weak\.windows=votes"),
        ("weak", "weak.mu=0.5 weak.combined=false", r"weak\.mu"),
        ("detector", "weak.words=64", r"weak\.words .* detector \(use codebook\.words\)"),
        ("detector", "ranking.refine=false ranking.effort=2", r"ranking\.effort"),
        ("detector", "pairs.single=true pairs.reach=2", r"pairs\.reach"),
        ("detector", "features.extractor=surf features.upright=true", r"features\.upright"),
        (BOTH, "weak.window_power=1", r"weak\.windows=votes"),
        (BOTH, "ranking.refine=false ranking.effort=2", r"ranking\.refine=false"),
    ],
)
def test_an_ignored_setting_is_named(kind, texts, message):
    with pytest.raises(PhmError, match=message):
        refuse_unused(settings_of(texts), kind)


@pytest.mark.parametrize(
    ("kind", "preset", "texts"),
    [
        ("weak", "default.yaml", "features.zoom=2 search.min_size=9 tiles.size=512 bands=2"),
        ("weak", "high-order-paper.yaml", "features.extractor=orb weak.window_power=1"),
        ("detector", "default.yaml", "ranking.effort=2"),
        ("detector", "paper.yaml", "pairs.single=true"),
        (BOTH, None, "weak.words=64 codebook.words=64 features.extractor=orb"),
    ],
)
def test_settings_in_use_pass(kind, preset, texts):
    assert refuse_unused(settings_of(texts, preset), kind) is None
