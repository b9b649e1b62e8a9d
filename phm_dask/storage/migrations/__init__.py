"""One step from each released format version to the next. Steps change the manifest's JSON only."""

from phm_dask.storage.migrations import detector, weak
from phm_dask.storage.migrations.manifest import Manifest
from phm_dask.storage.schema import FORMAT_VERSION

# By the version that a step starts from, and the type of the model.
_STEPS = {
    (1, "PairHoughModel"): (detector.from_1, weak.drop_settings),
    (1, "HighOrderModel"): (weak.from_1,),
}


def migrate(manifest: Manifest) -> None:
    """Bring a manifest up to `FORMAT_VERSION`, in place."""
    root = manifest["model"]
    for version in range(manifest["format_version"], FORMAT_VERSION):
        for step in _STEPS.get((version, root["type"]), ()):
            step(manifest)
