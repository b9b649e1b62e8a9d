"""Whether images can be found, asked where they will be read."""

from collections.abc import Sequence

from phm_dask.errors import PhmError
from phm_dask.files import paths
from phm_dask.graphs.cluster import active_client, bag_of, compute


def require_images(images: Sequence[str]) -> None:
    """Name every image that is missing, or say that the workers cannot see what is here."""
    require_visible(images[0])
    (absent,) = compute(bag_of(images, 256).remove(paths.exists), title="Finding images")
    if not absent:
        return
    suspect_workers(absent[0])
    count = f"{len(absent)} of {len(images)} images"
    raise PhmError(f"{count} are missing: {', '.join(map(paths.redact, absent))}")


def require_visible(path: str) -> None:
    """Raise if this machine sees a path and some worker does not."""
    client = active_client()
    if client and not all(client.run(_sees, path).values()):
        suspect_workers(path)


def suspect_workers(missed: str) -> None:
    """Raise if a path that some worker missed is there all the same."""
    if active_client() and _sees(missed):
        raise PhmError(
            f"the workers cannot see {paths.redact(missed)}, though it exists here: use a file "
            "system that all machines share under one path, or a URL that they may all read"
        )


def _sees(path: str) -> bool:
    try:
        return paths.exists(path)
    except PhmError:
        return False
