"""Settings that a model would ignore are refused, so that nobody believes that they took effect."""

from collections.abc import Collection
from typing import Literal

from phm_dask.errors import PhmError
from phm_dask.settings.root import Settings, flattened

Kind = Literal["detector", "weak"]

_DETECTOR_GROUPS = ("codebook", "pairs", "voting", "ranking", "training")
_DETECTOR_TO_WEAK = {"codebook.words": "weak.words", "training.mirror": "weak.mirror"}
_WEAK_TO_DETECTOR = {weak: detector for detector, weak in _DETECTOR_TO_WEAK.items()}
_ALWAYS_ORIENTED = ("brisk", "surf")  # extractors whose libraries have no upright descriptor
_PRESET_REACHES = (5, 6)  # in copies of conf/paper.yaml; PHMs are that preset with pairs.single


def refuse_unused(settings: Settings, kind: Kind | Collection[Kind]) -> None:
    """Raise a `PhmError` that names each changed setting that training would ignore.

    With several kinds, as for a weak model and then a detector, one of them must use the setting.
    """
    kinds = [kind] if isinstance(kind, str) else list(kind)
    ignored = [
        _ignored_by_weak(settings) if k == "weak" else _ignored_by_detector(settings) for k in kinds
    ]
    defaults, problems = flattened(Settings()), []
    for key, value in flattened(settings).items():
        if value != defaults[key] and all(key in reasons for reasons in ignored):
            owner = "weak" if key.startswith("weak.") else "detector"  # has the more exact reason
            reasons = ignored[kinds.index(owner) if owner in kinds else 0]
            problems.append(f"setting {key} has no effect {reasons[key]}")
    if problems:
        raise PhmError("; ".join(problems))


def _ignored_by_detector(settings: Settings) -> dict[str, str]:
    """Return why each setting is ignored, in words that follow "has no effect"."""
    reasons = _of_other_kind(settings, ["weak"], "on a detector", _WEAK_TO_DETECTOR)
    if settings.pairs.single and settings.pairs.reach not in _PRESET_REACHES:
        reasons["pairs.reach"] = "with pairs.single=true"
    if not settings.ranking.refine:
        reasons["ranking.effort"] = reasons["ranking.colour"] = "with ranking.refine=false"
    return reasons | _ignored_by_extractor(settings)


def _ignored_by_weak(settings: Settings) -> dict[str, str]:
    weak = settings.weak
    reasons = _of_other_kind(settings, _DETECTOR_GROUPS, "on a weak model", _DETECTOR_TO_WEAK)
    if weak.patches == "dense":
        for key in ("features.extractor", "features.contrast", "features.fixed_point"):
            reasons[key] = "with weak.patches=dense (add weak.patches=keypoints)"
    else:
        reasons |= _ignored_by_extractor(settings)
    if not weak.combined:
        reasons["weak.mu"] = "with weak.combined=false"
    if weak.windows == "votes":
        reasons["weak.window_power"] = "with weak.windows=votes"
    elif weak.invariance == "translation":
        reasons["weak.scale_step"] = f"with weak.invariance=translation and {weak.windows} windows"
    return reasons


def _ignored_by_extractor(settings: Settings) -> dict[str, str]:
    name = settings.features.extractor
    reason = f"with features.extractor={name}"
    reasons = {"features.upright": reason} if name in _ALWAYS_ORIENTED else {}
    return reasons if name == "dog" else reasons | {"features.fixed_point": reason}


def _of_other_kind(
    settings: Settings, groups: Collection[str], reason: str, counterparts: dict[str, str]
) -> dict[str, str]:
    return {
        key: f"{reason} (use {counterparts[key]})" if key in counterparts else reason
        for key in flattened(settings)
        if key.split(".")[0] in groups
    }
