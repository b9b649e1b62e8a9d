"""Our detector, with a stopwatch around the functions that make up `predict`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.measuring import Stopwatch
from phm_dask import Detections, load_model
from phm_dask.pairhough import model, working_image
from phm_dask.pairhough.proposals import voter

# Timing the real calls, rather than a copy of their order, keeps the total that of `predict`.
_STAGES = {
    "key points": (voter, "extract"),
    "words": (voter.Vocabulary, "quantise"),
    "pairs": (voter, "make_pairs"),
    "votes": (voter.Voter, "vote"),
    "HOG pyramid": (working_image, "hog_pyramid"),
    "proposals": (voter.Voter, "propose"),
    "ranking": (model.PairHoughModel, "rank"),
}


class OwnDetector:
    """It alters the package's functions for good, so it belongs in a process of its own."""

    finds_objects = True

    def __init__(self, path: str) -> None:
        self.detector, self.watch = load_model(path), Stopwatch()
        for stage, (owner, name) in _STAGES.items():
            setattr(owner, name, self._timed(stage, getattr(owner, name)))

    def _timed(self, stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def timed(*arguments: Any, **keywords: Any) -> Any:
            with self.watch(stage):
                return function(*arguments, **keywords)

        return timed

    def __call__(self, rgb: np.ndarray, watch: Stopwatch, everything: bool = False) -> Detections:
        self.watch = watch
        return self.detector.predict(rgb, 0.0 if everything else 0.5)
