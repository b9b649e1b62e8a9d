"""Naming all missing images at once, before any work starts."""

from collections import defaultdict
from collections.abc import Iterable

from phm_dask.data.dataset import Dataset
from phm_dask.errors import PhmError
from phm_dask.files import paths

_WORTH_LISTING = 16  # on object storage, one listing replaces up to a thousand requests
_MAX_NAMED = 200


def missing_images(images: Dataset | Iterable[str]) -> list[str]:
    """Return the images that do not exist, in their order."""
    wanted = [item.image for item in images] if isinstance(images, Dataset) else list(images)
    by_folder = defaultdict(list)
    for image in wanted:
        if paths.is_url(image) and not paths.is_web(image):
            by_folder[paths.parent(image)].append(image)
    crowded = [folder for folder, held in by_folder.items() if len(held) >= _WORTH_LISTING]
    listed = {file for files in paths.map_files(paths.files_if_any, crowded) for file in files}
    unlisted = [image for image in dict.fromkeys(wanted) if image not in listed]
    found = paths.map_files(paths.exists, unlisted)
    return [image for image, exists in zip(unlisted, found, strict=True) if not exists]


def require_images(images: Dataset | Iterable[str]) -> None:
    """Raise one error that names the missing images."""
    if missing := missing_images(images):
        count = "1 image is" if len(missing) == 1 else f"{len(missing):,} images are"
        more = f", and {len(missing) - _MAX_NAMED:,} more" if len(missing) > _MAX_NAMED else ""
        named = ", ".join(map(paths.redact, missing[:_MAX_NAMED]))
        raise PhmError(f"{count} missing: {named}{more}")
