"""The files of a folder that are not read, and what to say of them."""

import logging
import re
from collections import Counter
from collections.abc import Iterable

from phm_dask.files import paths
from phm_dask.files.formats.documents import DATA_SUFFIXES, PROJECT_SUFFIXES, Document
from phm_dask.files.frames import is_video
from phm_dask.files.images import is_image

OVERLAY_SUFFIX = ".overlay.jpg"
VIDEO_OVERLAY_SUFFIX = ".overlay.mp4"

_TEXT = (*DATA_SUFFIXES, *PROJECT_SUFFIXES, ".jsonl", ".ndjson", ".manifest", ".idl", ".odgt")
_BINARY_LABELS = (".mat", ".tfrecord", ".record", ".shp", ".gpkg", ".kml", ".xlsx", ".xls", ".ods")
# Cameras, editors and GIS programs put these beside an image, under its name.
_COMPANION = re.compile(
    r"\.(xmp|aae|pp3|dop|thm|dng|cr[23]|nef|arw|raf|orf|rw2|raw|psd|xcf|svg|pdf"
    r"|[tjp][fg]w|wld|prj|ovr|aux\.xml|zip)$",
    re.IGNORECASE,
)
_PROSE = re.compile(r"readme|licen[cs]e|copying|citation|changelog|sources|attribution", re.I)
_COORDINATES = re.compile(
    r"(?:-?\d+(?:\.\d+)?[\s,;]+){3}-?\d|[\"<](?:b?box|bounding_?box|x_?min|polygon|points|x)\b",
    re.I,
)
_SAMPLED_FILES = 20  # of each extension
_SAMPLED_CHARACTERS = 2**16
_MAX_NAMED = 5

log = logging.getLogger("phm_dask")


def is_overlay(path: str) -> bool:
    return paths.name(path).lower().endswith((OVERLAY_SUFFIX, VIDEO_OVERLAY_SUFFIX))


def images_among(files: Iterable[str]) -> list[str]:
    """Return the images that are input, which pictures of earlier detections are not."""
    return [file for file in files if is_image(file) and not is_overlay(file)]


def videos_among(files: Iterable[str], images: Iterable[str]) -> list[str]:
    """Return the videos that are input. The .mov file of a phone's live photo is not."""
    videos = [file for file in files if is_video(file) and not is_overlay(file)]
    photos = {(paths.parent(image), paths.stem(image)) for image in images} if videos else set()
    return [
        video
        for video in videos
        if paths.suffix(video) != ".mov" or (paths.parent(video), paths.stem(video)) not in photos
    ]


def say_left_out(files: list[str], place: str) -> None:
    """Count in one line the files that are not taken. Text is rarely meant as an image."""
    kinds = Counter(
        ".overlay" * is_overlay(file) + paths.suffix(file) or "without an extension"
        for file in files
    )
    if kinds:
        overlays = (OVERLAY_SUFFIX, VIDEO_OVERLAY_SUFFIX)
        usual = {*_TEXT, ".md", ".names", *overlays, "without an extension"}
        log.log(
            logging.INFO if kinds.keys() <= usual else logging.WARNING,
            "Left out %s of %s, as not images to work on: %s",
            "1 file" if len(files) == 1 else f"{len(files):,} files",
            paths.redact(place),
            ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common(2 * _MAX_NAMED)),
        )


def possible_labels(unread: list[str], images: list[str]) -> list[str]:
    """Return the files that may label the images, though no format recognised them."""
    names = {name for image in images for name in (paths.name(image), paths.stem(image))}
    opened: Counter[str] = Counter()
    found = []
    for file in unread:
        suffix = paths.suffix(file)
        is_picture = is_image(file) or is_video(file)
        if is_picture or _COMPANION.search(paths.name(file)) or _PROSE.match(paths.name(file)):
            continue
        if suffix in _BINARY_LABELS or suffix == ".parquet" or paths.stem(file) in names:
            found.append(file)
        elif suffix in _TEXT and opened[suffix] < _SAMPLED_FILES:
            opened[suffix] += 1
            found += [file] if _speaks_of_images(Document(file), names) else []
    return found


def _speaks_of_images(document: Document, names: set[str]) -> bool:
    """A bare list of images labels nothing, and a stem as short as "a" is a word."""
    text = document.text[:_SAMPLED_CHARACTERS]
    words = set(re.findall(r"[^\s\"'<>,;:=/\\|]+", text))
    mentions = any(len(word) > 3 for word in words & names)
    is_bare_list = not re.search(r"[,;\t{<]|\S +\d+ *$|\.\w{3,4} +\S", text, re.MULTILINE)
    return bool(_COORDINATES.search(text)) or (mentions and not is_bare_list)


def listed(files: list[str], folder: str) -> str:
    more = f" and {len(files) - _MAX_NAMED:,} more" if len(files) > _MAX_NAMED else ""
    return ", ".join(paths.relative(file, folder) for file in files[:_MAX_NAMED]) + more
