"""Parquet tables: one file, or a folder of parts that read as one."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

lazy import pyarrow as pa
lazy import pyarrow.dataset
lazy import pyarrow.parquet as pq

from phm_dask.files import output, paths

_ROWS_PER_PART = 1_000_000


def _dataset(path: str) -> Any:
    system, inner = paths.filesystem(path)
    return pyarrow.dataset.dataset(inner, filesystem=system, format="parquet")


def columns(path: str) -> list[str]:
    with paths.naming(path):
        return _dataset(path).schema.names


def rows(path: str) -> Iterator[dict[str, Any]]:
    with paths.naming(path):
        for batch in _dataset(path).to_batches():
            yield from batch.to_pylist()


def write(path: str, types: dict[str, str], rows: Iterable[Sequence[Any]]) -> None:
    """Write a folder of parts, given each column's name and Arrow type."""
    schema, remaining = pa.schema(list(types.items())), iter(rows)
    with output.new_folder(path) as folder:
        part = 0
        while (batch := list(islice(remaining, _ROWS_PER_PART))) or part == 0:
            table = pa.table([[row[i] for row in batch] for i in range(len(types))], schema=schema)
            pq.write_table(table, paths.join(folder, f"part-{part:05d}.parquet"))
            part += 1
