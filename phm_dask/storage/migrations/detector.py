"""Migrations of detectors."""

from phm_dask.storage.migrations.manifest import Manifest


def from_1(manifest: Manifest) -> None:
    """Format 1 had no dense votes and no colour, and refined every proposal."""
    model = manifest["model"]["fields"]
    model |= {"mix": [0.299, 0.587, 0.114], "dense": None, "uses_colour": False}
    if model["quality"]:
        model["quality"]["fields"]["scenes"] = None

    voter, settings = model["voter"]["fields"], manifest["settings"]
    voter["gamma"] = 1.0
    for pairs in (voter["pairing"]["settings"], settings["pairs"]):
        pairs |= {"partners": 32, "nearest_first": False}
    settings["voting"]["dense"] = False
    if settings["ranking"]["refine"]:
        settings["ranking"]["colour"] = False

    cascade = {
        "proposals": {"float": "inf"},
        "shares": [3, 2.2, 1.1],
        "hopeless": -9.0,
        "thrifty": False,
    }
    ranker = model["ranker"]["fields"]
    del ranker["calibration"]["fields"]["labelled"]  # only training used it
    ranker |= {
        "colour": None,
        "evidence": ["svm", "mlp", "pair votes", "smallness"],
        "class_evidence": ["mlp", "size"],
        "class_weights": [1.0, 1.0],
        "cascade": {"type": "Cascade", "fields": cascade},
    }
