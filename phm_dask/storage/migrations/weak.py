"""Migrations of weak models."""

from phm_dask.storage.migrations.manifest import Manifest, find_records

_RENAMED_IN_2 = {
    "Describer": "PatchExtractor",
    "Kernel": "HighOrderKernel",
    "Supports": "SupportVectors",
    "Template": "WindowTemplate",
}


def from_1(manifest: Manifest) -> None:
    root = manifest["model"]
    for old, new in _RENAMED_IN_2.items():
        for record in find_records(root, old):
            record["type"] = new
    encoder = root["fields"]["encoder"]["fields"]
    encoder["extractor"] = encoder.pop("describer")
