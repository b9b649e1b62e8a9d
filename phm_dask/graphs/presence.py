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
    if active_client() and paths.exists(absent[0]):
        raise unseen_by_workers(absent[0])
    count = f"{len(absent)} of {len(images)} images"
    raise PhmError(f"{count} are missing: {', '.join(map(paths.redact, absent))}")


def require_visible(path: str) -> None:
    """Raise if this machine sees a path and some worker does not."""
    client = active_client()
    if client and paths.exists(path) and not all(client.run(paths.exists, path).values()):
        raise unseen_by_workers(path)


def unseen_by_workers(path: str) -> PhmError:
    return PhmError(
        f"the workers cannot see {paths.redact(path)}, though it exists here: use a file system "
        "that all machines share under the same path, or a URL such as s3://"
    )
