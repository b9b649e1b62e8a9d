"""A table as a folder of Parquet parts, which is built beside its place and then moved there.

``found.parquet.unfinished/<job>/`` collects the parts of one job, each from one writer. A part
carries the record of its own images, so it is the only thing that has to be written in one step.
"""

import io
import json
import os
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from phm_dask.errors import PhmError
from phm_dask.files import output, paths
from phm_dask.files.formats.sheets import write_rows

FORMAT = "phm_dask results"
FORMAT_VERSION = 1
# Readers of Parquet pass over names that begin with an underscore.
JOB_FILE, IMAGES_FILE = "_job.json", "_images.csv"
# They do not pass over this one, and fail on it: a table that is being copied is not a table yet.
_BARRIER = "0-unfinished.parquet"
_RECORD = b"phm_dask.images"


@dataclass(frozen=True)
class Record:
    """What became of a part's images."""

    rows: list[int]  # for each image
    errors: list[tuple[int, str]]  # an image's place in the part, and why it failed


def recorded(image: str) -> str:
    """Return an image's name as results hold it: in valid UTF-8, and without credentials."""
    return paths.redact(image).encode(errors="backslashreplace").decode()


def write_part(path: str, rows: Sequence[tuple], numbers: Sequence[str], record: Record) -> None:
    """Write rows of an image, a label and ``numbers``."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    texts = [("image", pa.string()), ("label", pa.string())]
    fields = texts + [(name, pa.float64()) for name in numbers]
    schema = pa.schema(fields, metadata={_RECORD: json.dumps(vars(record))})
    columns = [[row[i] for row in rows] for i in range(len(fields))]
    with output.new_file(path) as file:
        pq.write_table(pa.table(columns, schema=schema), file, write_page_checksum=True)


def read_record(path: str) -> Record | None:
    """Return the record of a part that is whole, and otherwise None."""
    import pyarrow.parquet as pq

    try:
        part = pq.ParquetFile(io.BytesIO(paths.read_bytes(path)), page_checksum_verification=True)
        part.read(use_threads=False)
        return Record(**json.loads(part.schema_arrow.metadata[_RECORD]))
    except (ValueError, OSError, KeyError, TypeError):
        return None


def unfinished_folder(path: str) -> str:
    path = path if paths.is_url(path) else os.path.realpath(path)  # on the table's own disk
    return paths.join(paths.parent(path), f"{paths.name(path)}.unfinished")


def is_barred(path: str) -> bool:
    """Tell whether a table was left half copied, and so may be replaced unasked."""
    return paths.suffix(path) == ".parquet" and paths.exists(paths.join(path, _BARRIER))


def begin(folder: str, job: dict[str, Any]) -> set[str]:
    """Declare a job in its unfinished folder, and name the files that are there already."""
    declared = {"format": FORMAT, "format_version": FORMAT_VERSION, **job}
    with output.new_file(paths.join(folder, JOB_FILE)) as file:
        file.write(json.dumps(declared, indent=1).encode())
    return _names(folder)


def write_images(folder: str, records: Iterable[tuple[Iterable[str], Record]]) -> None:
    """List every image, so that one without objects differs from one that was never seen."""
    with output.new_file(paths.join(folder, IMAGES_FILE)) as file:
        write_rows(file, [("image", "status", "rows", "error")])
        for images, record in records:
            errors = dict(record.errors)
            lines = (
                (recorded(image), "failed" if i in errors else "done", rows, errors.get(i))
                for i, (image, rows) in enumerate(zip(images, record.rows, strict=True))
            )
            write_rows(file, lines)


def publish(folder: str, parts: Iterable[str], path: str) -> None:
    """Make these parts the table at ``path``. If this is cut short, it can be done again."""
    wanted, present = {*parts, JOB_FILE, IMAGES_FILE}, _names(folder)
    if wanted - present:
        raise PhmError(
            f"{len(wanted - present)} parts that the workers wrote are not in "
            f"{paths.redact(folder)}: do all machines see the same folder there?"
        )
    system, unfinished = paths.filesystem(unfinished_folder(path))
    with paths.naming(path, "write"):
        if paths.is_url(path):
            _copy(folder, sorted(wanted), path)
        else:
            for name in present - wanted:
                os.remove(os.path.join(folder, name))
            _move(folder, os.path.realpath(path))
    with suppress(OSError):
        system.rm(unfinished, recursive=True)


def _move(folder: str, path: str) -> None:
    replaced = f"{folder}.replaced"
    if os.path.lexists(path):
        shutil.rmtree(replaced, ignore_errors=True)
        os.rename(path, replaced)
    try:
        os.rename(folder, path)
    finally:
        if os.path.lexists(replaced) and not os.path.lexists(path):
            os.rename(replaced, path)


def _copy(folder: str, names: list[str], path: str) -> None:
    """Object stores cannot rename a folder, so readers are barred while its files change."""
    system, target = paths.filesystem(path)
    source, target = paths.filesystem(folder)[1], target.rstrip("/")
    if system.isfile(target):
        system.rm_file(target)
    with output.new_file(paths.join(path, _BARRIER)) as file:
        file.write(b"This table is unfinished. Run the same command again to finish it.\n")
    system.copy([f"{source}/{name}" for name in names], [f"{target}/{name}" for name in names])
    current = {f"{target}/{name}" for name in (*names, _BARRIER)}
    system.invalidate_cache()
    if stale := sorted(set(system.find(target)) - current):
        system.rm(stale)
    system.rm_file(f"{target}/{_BARRIER}")


def _names(folder: str) -> set[str]:
    """Name a folder's files, with the hidden drafts that a killed writer leaves."""
    system, inner = paths.filesystem(folder)
    system.invalidate_cache()
    with paths.naming(folder, "list"):
        return {paths.name(entry) for entry in system.ls(inner, detail=False)}
