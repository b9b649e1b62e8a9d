"""Many arrays as the files of one zarr group, held in memory.

Opening a zarr array costs far more than reading a small one, so small arrays share a byte array.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import zarr
from zarr.codecs import BloscCodec
from zarr.core.buffer import cpu
from zarr.storage import MemoryStore

_PACKED = "packed"
_LARGE_BYTES = 1 << 20  # an array of this size is a zarr array of its own
_CHUNK_BYTES = 1 << 24


class ArrayWriter:
    """Collects arrays, and gives each a JSON reference for `ArrayReader.get`."""

    def __init__(self) -> None:
        self._files: dict[str, Any] = {}
        self._group = zarr.create_group(MemoryStore(self._files), zarr_format=3)
        self._packed = bytearray()

    def put(self, name: str, array: np.ndarray) -> dict[str, Any]:
        if array.nbytes >= _LARGE_BYTES:
            self._write(name, array)
            return {"name": name}
        place = {"offset": len(self._packed), "dtype": array.dtype.str, "shape": list(array.shape)}
        self._packed += array.tobytes()
        return place

    def finish(self) -> dict[str, bytes]:
        """Return the group's files by their relative paths."""
        self._write(_PACKED, np.frombuffer(self._packed, np.uint8))
        return {name: self._files[name].to_bytes() for name in sorted(self._files)}

    def _write(self, name: str, array: np.ndarray) -> None:
        row_bytes = array.itemsize * math.prod(array.shape[1:])
        rows = max(1, min(len(array), _CHUNK_BYTES // row_bytes))
        stored = self._group.create_array(
            name,
            shape=array.shape,
            dtype=array.dtype,
            chunks=(rows, *array.shape[1:]),
            compressors=BloscCodec(cname="zstd", clevel=3, shuffle="shuffle"),
        )
        stored[...] = array


class ArrayReader:
    """Reads arrays from the files that `ArrayWriter.finish` returned."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        buffers: dict[str, Any] = {n: cpu.Buffer.from_bytes(data) for n, data in files.items()}
        self._store = MemoryStore(buffers, read_only=True)
        self._packed = self._read(_PACKED)

    def get(self, reference: Mapping[str, Any]) -> np.ndarray:
        if "name" in reference:
            return self._read(reference["name"])
        count = math.prod(reference["shape"])
        flat = np.frombuffer(self._packed.data, reference["dtype"], count, reference["offset"])
        return flat.reshape(reference["shape"]).copy()  # aligned and writable, as kernels expect

    def _read(self, name: str) -> np.ndarray:
        return np.asarray(zarr.open_array(self._store, path=name, mode="r", zarr_format=3)[...])
