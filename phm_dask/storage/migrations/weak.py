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
    encoder["extractor"]["fields"]["oblique_padding"] = False
    for record in find_records(root, "FeatureSettings"):
        record["settings"]["fixed_point"] = False
    root["fields"] |= {"for_grey": None, "pretrained": None, "network_gain": None}
    weak = manifest["settings"]["weak"]
    for locator in find_records(root, "SubwindowLocator"):
        locator["fields"] |= {"power": weak["window_power"], "baseline": None}
    for settings in [weak, *(each["settings"] for each in find_records(root, "WeakSettings"))]:
        settings |= {"colour": 0.0, "compensate": True}
        if settings["windows"] == "votes":
            settings["window_power"] = None


def drop_settings(manifest: Manifest) -> None:
    """A detector stored the weak defaults of its day, which would now count as changed settings."""
    del manifest["settings"]["weak"]
