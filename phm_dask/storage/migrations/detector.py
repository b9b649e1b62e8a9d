"""Migrations of detectors."""

from phm_dask.storage.migrations.manifest import Manifest


def from_1(manifest: Manifest) -> None:
    """Format 1 had no dense votes and no colour, and refined every proposal."""
    model = manifest["model"]["fields"]
    model |= {"mix": [0.299, 0.587, 0.114], "dense": None, "uses_colour": False, "nms_decay": 0.0}
    model |= {"rescorer": None, "network_gain": None}
    if model["quality"]:
        model["quality"]["fields"]["scenes"] = None

    voter, settings = model["voter"]["fields"], manifest["settings"]
    voter |= {"gamma": 1.0, "chance_density": {"float": "inf"}}
    voter["features"]["settings"]["fixed_point"] = False
    for pairs in (voter["pairing"]["settings"], settings["pairs"]):
        pairs |= {"partners": 32, "nearest_first": False, "proposals": 200}
    settings["voting"]["dense"] = False
    if settings["ranking"]["refine"]:
        settings["ranking"]["colour"] = False

    cascade = {
        "proposals": {"float": "inf"},
        "shares": [3, 2.2, 1.1],
        "hopeless": -9.0,
        "thrifty": False,
    }
    concentric = {
        "share": 1.0,
        "max_iou": 1.0,
        "reach": 0.0,
        "samples": 4,
        "scales": [0.85, 1.18],
        "rotation": 0.0,
        "shift": 0.0,
    }
    series = {"steps": [{"type": "SeriesStep", "fields": concentric}]}
    ranker = model["ranker"]["fields"]
    del ranker["calibration"]["fields"]["labelled"]  # only training used it
    for template in ranker["templates"]:
        template["fields"]["rim"] = 1
    ranker |= {
        "colour": None,
        "mirrored": False,
        "evidence": ["svm", "mlp", "pair votes", "smallness"],
        "class_evidence": ["mlp", "size"],
        "class_weights": [1.0, 1.0],
        "cascade": {"type": "Cascade", "fields": cascade},
        "series": {"type": "BoxSeries", "fields": series},
    }
