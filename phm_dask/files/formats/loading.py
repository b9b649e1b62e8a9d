"""From DATA, which is a label file, a folder or an archive, to what it says of each image."""

from phm_dask.errors import PhmError
from phm_dask.files import paths
from phm_dask.files.formats import archives, lists, members, yolo_project
from phm_dask.files.formats.documents import Document
from phm_dask.files.formats.finder import Finder
from phm_dask.files.formats.folders import read_folder
from phm_dask.files.formats.marks import Entry
from phm_dask.files.formats.readers import KNOWN_FORMATS, reader_of
from phm_dask.files.formats.splits import Split, choose_parts, part_named
from phm_dask.files.images import is_image

_NOT_TEXT = (".xlsx", ".xls", ".ods", ".gz", ".tgz", ".tar", ".rar", ".7z")


def read_entries(path: str, split: Split, finder: Finder) -> list[Entry]:
    if paths.suffix(path) != ".parquet" and paths.is_folder(path):
        return _of_split(read_folder(path, split, finder), split, path)
    if archives.is_archive(path):
        return _of_split(read_folder(archives.folder_in(path), split, finder), split, path)
    if is_image(path) or paths.suffix(path) in _NOT_TEXT:
        problem = f"{paths.redact(path)} cannot be read as labels"
        raise PhmError(f"{problem}. The formats are {KNOWN_FORMATS}, also in a zip archive")
    return read_document(Document(path), split, finder)


def read_document(document: Document, split: Split, finder: Finder) -> list[Entry]:
    if reader := reader_of(document):
        return _of_split(reader.read(document, finder), split, document.name)
    if project := yolo_project.read_project(document):
        if entries := members.read_project(project, split, finder):
            return entries
        if project.parts and document.suffix != ".data":
            raise document.error("none of the images that train, val or test name were found")
        finder.adopt(project)  # it names the classes, but no images that exist here
        return read_folder(document.folder, split, finder)
    if listed := lists.members(document, finder):
        return members.read_members(listed, finder)
    if (
        document.suffix == ".txt"
        and not document.first_line
        and finder.has_own_image(document.path)
    ):
        return [Entry(finder.own_image(document.path), [])]
    document.check_syntax()  # which says more than the message below
    raise document.error(f"no labels were recognised in it. The formats are {KNOWN_FORMATS}")


def _of_split(entries: list[Entry], split: Split, data: str) -> list[Entry]:
    """Follow a file that gives each image's part. Images without one are for training."""
    parts = [part_named(entry.part) or "train" for entry in entries]
    chosen = choose_parts(set(parts), split, data)
    return [entry for entry, part in zip(entries, parts, strict=True) if part in chosen]
