"""A table as a folder of Parquet parts, which is built beside its place and then moved there.

``found.parquet.unfinished/<job>/`` collects the parts of one job, each from one writer. A part
carries the record of its own images, so it is the only thing that has to be written in one step.
"""

import csv
import hashlib
import io
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

lazy import pyarrow as pa
lazy import pyarrow.parquet as pq

from phm_dask.errors import PhmError
from phm_dask.files import manifests, output, paths, stores
from phm_dask.files.formats.sheets import from_text, write_rows
from phm_dask.files.frames import split_frame
from phm_dask.files.manifests import Manifest
from phm_dask.files.schemas import Schema

FORMAT = "phm_dask results"
FORMAT_VERSION = 1
# Readers of Parquet pass over names that begin with an underscore.
JOB_FILE, IMAGES_FILE = "_job.json", "_images.csv"
_RECORD = b"phm_dask.images"

Job = Mapping[str, object]  # everything but the images that decides the output


@dataclass(frozen=True)
class Record:
    """What became of a part's images."""

    rows: list[int]  # for each image
    errors: list[tuple[int, str]]  # an image's place in the part, and why it failed
    overlay_errors: list[tuple[int, str]] = field(default_factory=list)  # these have their rows
    keys: str = ""  # for each image, a digest of its path and version, with spaces between
    checksum: str = ""  # of the part's file, which therefore does not hold it

    @property
    def is_complete(self) -> bool:
        return not self.errors and not self.overlay_errors

    def done(self) -> Iterator[str]:
        """Return the keys of the images that need no more work."""
        failed = dict(self.errors + self.overlay_errors)
        return (key for i, key in enumerate(self.keys.split()) if i not in failed)


def recorded(image: str) -> str:
    """Return an image's name as results hold it: in valid UTF-8, and without credentials."""
    return paths.redact(image).encode(errors="backslashreplace").decode()


def write_part(path: str, rows: Sequence[tuple], schema: Schema, record: Record) -> Record:
    """Write the rows of a part's images. Return the record with its checksum."""
    stored = {name: value for name, value in vars(record).items() if name != "checksum"}
    fields = pa.schema(list(schema.types.items()), metadata={_RECORD: json.dumps(stored)})
    columns = [[row[i] for row in rows] for i in range(len(fields))]
    data = io.BytesIO()
    pq.write_table(pa.table(columns, schema=fields), data, write_page_checksum=True)
    output.write_bytes(path, data.getvalue())
    return replace(record, checksum=hashlib.sha256(data.getvalue()).hexdigest())


def read_record(path: str) -> Record | None:
    """Return the record of a part that is whole, and otherwise None."""
    try:
        return _read_part(path)[0]
    except ValueError, OSError, KeyError, TypeError:
        return None


def read_rows(path: str) -> dict[str, list[tuple]]:
    """Return each image's rows, by its key."""
    record, rows = _read_part(path)
    counts = zip(record.keys.split(), record.rows, strict=True)
    return {key: list(islice(rows, count)) for key, count in counts}


def _read_part(path: str) -> tuple[Record, Iterator[tuple]]:
    data = paths.read_bytes(path)
    part = pq.ParquetFile(io.BytesIO(data), page_checksum_verification=True)
    stored = json.loads(part.schema_arrow.metadata[_RECORD])
    rows = zip(*part.read(use_threads=False).to_pydict().values(), strict=True)
    return Record(**stored, checksum=hashlib.sha256(data).hexdigest()), rows


def unfinished_folder(path: str) -> str:
    path = path if paths.is_url(path) else os.path.realpath(path)  # on the table's own disk
    return paths.join(paths.parent(path), f"{paths.name(path)}.unfinished")


def parts_in(folder: str) -> list[str]:
    names = (name for name in stores.names_below(folder) if name.startswith("part-"))
    return [paths.join(folder, name) for name in sorted(names)]


def write_job(folder: str, job: Job) -> None:
    output.write_bytes(paths.join(folder, JOB_FILE), _declared(job))


def _declared(job: Job) -> bytes:
    declared = {"format": FORMAT, "format_version": FORMAT_VERSION, **job}
    return json.dumps(declared, indent=1).encode()


def write_images(
    folder: str, records: Iterable[tuple[Iterable[str], Record]], has_frames: bool
) -> None:
    """List every image, so that one without objects differs from one that was never seen."""
    columns = ("image", "status", "rows", "error", *["frame"] * has_frames)
    with output.new_file(paths.join(folder, IMAGES_FILE)) as file:
        write_rows(file, [columns])
        for images, record in records:
            failed, errors = dict(record.errors), dict(record.overlay_errors + record.errors)
            places = enumerate(zip(map(split_frame, images), record.rows, strict=True))
            lines = (
                (recorded(name), "failed" if i in failed else "done", rows, errors.get(i), frame)
                for i, ((name, frame), rows) in places
            )
            write_rows(file, (line[: len(columns)] for line in lines))


def images_done(table: str, job: Job) -> set[str] | None:
    """Name the files that have results, if the table is this job's and records some failure."""
    declaration, listing = paths.join(table, JOB_FILE), paths.join(table, IMAGES_FILE)
    if not paths.exists(declaration) or not paths.exists(listing):
        return None
    if paths.read_bytes(declaration) != _declared(job):
        return None
    done, has_failures = set(), False
    with paths.open_text(listing) as file, paths.naming(listing):
        for line in csv.DictReader(file):
            has_failures |= bool(line.get("error"))
            if line.get("status") == "done":
                done.add(from_text(line["image"]))
    return done if has_failures else None


def publish(folder: str, records: Mapping[str, Record], path: str, overwrite: bool) -> None:
    """Make these parts the table at ``path``. If this is cut short, it can be done again."""
    wanted, present = {*records, JOB_FILE, IMAGES_FILE}, set(stores.names_below(folder))
    if wanted - present:
        raise PhmError(
            f"{len(wanted - present)} parts that the workers wrote are not in "
            f"{paths.redact(folder)}: do all machines see the same folder there?"
        )
    with paths.naming(path, "write"):
        for name in {name.partition("/")[0] for name in present - wanted} - {manifests.NAME}:
            stray = paths.join(folder, name)  # an outdated part, or the draft of a killed writer
            (stores.remove_folder if paths.is_folder(stray) else stores.remove_file)(stray)
    checksums = {name: record.checksum for name, record in records.items()}
    others = Manifest.of(folder, (JOB_FILE, IMAGES_FILE)).files
    output.write_manifest(folder, Manifest({**checksums, **others}))
    output.publish(folder, path, overwrite)
    remove_unfinished(path)


def remove_unfinished(path: str) -> None:
    """Remove what jobs for this table left. Anything else in their folder stays."""
    folder = unfinished_folder(path)
    tops = {name.partition("/")[0] for name in stores.names_below(folder)}
    own = {name for name in tops if re.fullmatch("[0-9a-f]{16}|replaced-[0-9a-f]{12}", name)}
    for doomed in [folder] if own == tops else [paths.join(folder, name) for name in own]:
        stores.remove_folder(doomed)
