"""Which labelled image each image in a table of detections is."""

import logging
import posixpath
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from phm_dask.data.detections import Detections
from phm_dask.errors import PhmError
from phm_dask.files import frames, paths


def pair_images(found: Mapping[str, Detections], labelled: Sequence[str]) -> dict[str, Detections]:
    """Key detections by the labelled images' paths.

    Other tools and machines record other folders, so a path that is not among the labelled ones
    is paired by the longest ending that it shares with them.
    """
    by_ending = defaultdict(list)
    for image in labelled:
        for ending in _endings(image):
            by_ending[ending].append(image)
    shared = {image: next((e for e in _endings(image) if e in by_ending), "") for image in found}
    claims = [
        (image, owners, end.count("/"))
        for image, end in shared.items()
        if end and (owners := [o for o in by_ending[end] if not _are_other_videos(image, o, end)])
    ]
    # Where the table has a folder that matches test/ better, train/1.jpg is not test/1.jpg.
    deepest: dict[str, int] = defaultdict(int)
    for _, owners, depth in claims:
        for folder in map(paths.parent, owners):
            deepest[folder] = max(deepest[folder], depth)
    paired: dict[str, str] = {}
    for image, owners, depth in claims:
        owners = [owner for owner in owners if depth == deepest[paths.parent(owner)]]
        if len(owners) > 1:
            raise _ambiguous(image, owners)
        if owners and paired.setdefault(owners[0], image) != image:
            raise _ambiguous(owners[0], [paired[owners[0]], image])
    if found and not paired:
        examples = f"{next(iter(found))} against {labelled[0]}"
        raise PhmError(paths.redact(f"the detections and the labels share no image: {examples}"))
    log = logging.getLogger("phm_dask")
    if strangers := len(found) - len(paired):
        message = "Left out the detections in %d images that the labels do not list"
        log.warning(message, strangers)
    if moved := sum(paths.redact(owner) != paths.redact(image) for owner, image in paired.items()):
        log.info("Paired %d images with their labels by name, since their folders differ", moved)
    return {owner: found[image] for owner, image in paired.items()}


def _are_other_videos(image: str, owner: str, shared: str) -> bool:
    """The frames of all videos have the same names."""
    return "/" not in shared and frames.is_frame(image) and frames.is_frame(owner)


def _endings(path: str) -> Iterator[str]:
    """Yield a/b/c.jpg, b/c.jpg, c.jpg and last c, since some tools drop the extension."""
    parts = paths.redact(path).replace("\\", "/").split("/")
    yield from ("/".join(parts[start:]) for start in range(len(parts)))
    if (stem := posixpath.splitext(parts[-1])[0]) != parts[-1]:
        yield stem


def _ambiguous(image: str, choices: Sequence[str]) -> PhmError:
    doubt = f"{image} could be {choices[0]} or {choices[1]}"
    return PhmError(paths.redact(f"cannot pair detections with labels: {doubt}; give whole paths"))
