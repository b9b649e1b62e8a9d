"""Migrations of weak models."""

from phm_dask.storage.migrations.manifest import Manifest, find_records


def from_1(manifest: Manifest) -> None:
    for template in find_records(manifest["model"], "Template"):  # the detector had this name too
        template["type"] = "WindowTemplate"
