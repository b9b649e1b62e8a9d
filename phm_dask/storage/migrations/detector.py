"""Migrations of detectors."""

from phm_dask.storage.migrations.manifest import Manifest, find_records


def from_1(manifest: Manifest) -> None:
    for calibration in find_records(manifest["model"], "Calibration"):
        del calibration["fields"]["labelled"]  # only training used it
    for ranker in find_records(manifest["model"], "Ranker"):
        ranker["fields"]["evidence"] = ["svm", "mlp", "pair votes", "smallness"]
