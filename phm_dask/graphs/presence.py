"""Whether the workers of a cluster see the paths that this machine does."""

from collections.abc import Sequence

from phm_dask.errors import PhmError
from phm_dask.files import paths
from phm_dask.graphs.cluster import active_client

_MAX_SAMPLES = 32


def require_visible(*wanted: str) -> None:
    """Raise if this machine sees a path and some worker does not. One speaks for its folder."""
    if client := active_client():
        samples = list({paths.parent(path): path for path in wanted}.values())
        samples = samples[:: 1 + len(samples) // _MAX_SAMPLES]
        for unseen in client.run(_unseen, samples, on_error="ignore").values():
            for path in unseen:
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


def _unseen(wanted: Sequence[str]) -> list[str]:
    return [path for path in wanted if not _sees(path)]
