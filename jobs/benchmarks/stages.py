"""Where the time of `predict` goes."""

import time
from collections.abc import Callable
from typing import Any

from benchmarks.inputs import Inputs
from benchmarks.measuring import Row
from phm_dask import load_model
from phm_dask.features import colour
from phm_dask.files.images import read_rgb
from phm_dask.pairhough import working_image
from phm_dask.pairhough.model import PairHoughModel
from phm_dask.pairhough.proposals import voter
from phm_dask.pairhough.proposals.dense import DenseVoter

# Timing the real calls, rather than a copy of their order, keeps the total that of `predict`.
_STAGES = {
    "grey image": (PairHoughModel, "working_image"),
    "key points": (voter.Voter, "keypoints"),
    "words": (voter.Vocabulary, "quantise"),
    "pairs": (voter, "make_pairs"),
    "pair votes": (voter.Voter, "vote"),
    "modes": (voter.Voter, "propose"),
    "dense votes": (DenseVoter, "search"),
    "HOG pyramid": (working_image, "hog_pyramid"),
    "colour": (colour, "describe_colours"),
    "ranking": (PairHoughModel, "rank"),
    "NMS": (PairHoughModel, "suppress_duplicates"),
}
_REST = "the rest"


def time_stages(inputs: Inputs, name: str) -> Row:
    """Return milliseconds an image. This alters the package, so it needs a process of its own."""
    detector = load_model(inputs.model(name))
    images = [read_rgb(item.image) for item in inputs.experiment(name)[1]]
    detector.predict(images[0])
    seconds, running = dict.fromkeys([*_STAGES, _REST], 0.0), list[str]()

    def timed(stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **keywords: Any) -> Any:
            running.append(stage)
            start = time.perf_counter()
            result = function(*arguments, **keywords)
            taken = time.perf_counter() - start
            seconds[running.pop()] += taken
            if running:  # a stage does not pay for those that it calls
                seconds[running[-1]] -= taken
            return result

        return call

    for stage, (owner, attribute) in _STAGES.items():
        setattr(owner, attribute, timed(stage, getattr(owner, attribute)))
    for rgb in images:
        timed(_REST, detector.predict)(rgb)
    seconds["total"] = sum(seconds.values())
    return {"set": name} | {stage: 1000 * s / len(images) for stage, s in seconds.items()}
