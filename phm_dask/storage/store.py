"""Models on disk or in object storage, as zarr groups. docs/models.md declares the format.

Each version of the arrays has a folder of its own, named after its content. The root ``zarr.json``
says which one is current and is written last, in one step. So a model is always either the old one
or the new one, even where folders cannot be renamed.
"""

import hashlib
import json
import re
from dataclasses import dataclass
from typing import Any

from phm_dask.detection.model import Model
from phm_dask.errors import PhmError
from phm_dask.files import output, paths, stores
from phm_dask.files.locks import locked
from phm_dask.settings import Settings
from phm_dask.storage import trees
from phm_dask.storage.arrays import ArrayReader, ArrayWriter
from phm_dask.storage.migrations import migrate
from phm_dask.storage.schema import FORMAT_VERSION

FORMAT = "phm_dask model"
_ROOT = "zarr.json"
_ARRAYS = "arrays-"


@dataclass(frozen=True)
class StoredModel:
    """A model whose manifest has been read and checked. Its arrays have not."""

    path: str
    manifest: dict[str, Any]

    @property
    def kind(self) -> str:
        """The name of the model's record in the schema."""
        return self.manifest["model"]["type"]

    def read(self) -> tuple[Model, Settings]:
        """Check every file against the manifest, and build the model."""
        arrays = ArrayReader(self._files())
        try:
            model = trees.decode(self.manifest["model"], [self.kind], arrays.get)
            return model, Settings.model_validate(self.manifest["settings"])
        except PhmError as error:  # it needs an extra
            raise PhmError(f"{paths.redact(self.path)}: {error}") from None
        except KeyError, TypeError, ValueError:  # it is intact, so it has parts unknown to us
            raise from_newer_release(self.path) from None

    def _files(self) -> dict[str, bytes]:
        folder, checksums = paths.join(self.path, self.manifest["arrays"]), self.manifest["files"]
        files = [paths.filesystem(paths.join(folder, name))[1] for name in checksums]
        with paths.naming(self.path):
            contents = paths.filesystem(folder)[0].cat_ranges(files, None, None)  # all at once
            for name, data in zip(checksums, contents, strict=True):
                file = f"{self.manifest['arrays']}/{name}"
                if isinstance(data, FileNotFoundError):
                    raise _damaged(self.path, f"{file} is missing")
                if isinstance(data, Exception):
                    raise data
                if _checksum(data) != checksums[name]:
                    raise _damaged(self.path, f"{file} does not match its checksum")
        return dict(zip(checksums, contents, strict=True))


def open_model(path: str) -> StoredModel:
    """Read and check the manifest."""
    if not is_model(path):
        reason = "is not a model" if paths.exists(path) else "does not exist"
        raise PhmError(f"{paths.redact(path)} {reason}; `phm train` writes one")
    if not paths.exists(paths.join(path, _ROOT)):
        raise _damaged(path, f"{_ROOT} is missing")
    text = paths.read_bytes(paths.join(path, _ROOT))
    try:
        manifest = json.loads(text)["attributes"]
        newer = manifest["format_version"] > FORMAT_VERSION
        intact = newer or manifest.pop("checksum") == _json_checksum(manifest)
    except KeyError, TypeError, ValueError:
        newer = intact = False
    if newer:
        raise from_newer_release(path)
    if not intact:
        raise _damaged(path, f"{_ROOT} does not match its checksum")
    migrate(manifest)
    return StoredModel(path, manifest)


def is_model(path: str) -> bool:
    """Tell whether a model was saved here, even if it has been damaged since."""
    root = paths.join(path, _ROOT)
    if paths.exists(root) and FORMAT.encode() in paths.read_bytes(root):
        return True
    return any(map(_is_array_folder, _entries(path)))


def check_target(path: str, overwrite: bool) -> None:
    """Raise unless a model may be saved here. Nothing but a model is ever replaced."""
    if is_model(path):
        # Without a root, these are the remains of an interrupted upload.
        if _ROOT in _entries(path) and not overwrite:
            raise output.already_exists(path)
    elif output.is_taken(path):
        raise PhmError(f"{paths.redact(path)} already exists and is not a model; name another path")


def save_model(path: str, model: Model, settings: Settings, overwrite: bool = False) -> None:
    """Save a model. The same model and settings always give the same bytes."""
    manifest, files = _encode(model, settings)
    with locked(path):  # another save would remove our arrays as outdated
        check_target(path, overwrite)
        if paths.is_url(path) or is_model(path):
            _write(path, manifest, files)
        else:
            with output.draft_of(path) as draft:
                _write(draft, manifest, files)
                output.move(draft, path)


def from_newer_release(path: str) -> PhmError:
    return PhmError(f"{paths.redact(path)} was saved by a newer phm_dask; upgrade to read it")


def _encode(model: Model, settings: Settings) -> tuple[dict[str, Any], dict[str, bytes]]:
    arrays = ArrayWriter()
    tree = trees.encode(model, arrays.put)
    files = arrays.finish()
    checksums = {name: _checksum(data) for name, data in files.items()}
    manifest = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "settings": settings.model_dump(mode="json"),
        "model": tree,
        "arrays": _ARRAYS + _json_checksum(checksums)[:16],
        "files": checksums,
    }
    return {**manifest, "checksum": _json_checksum(manifest)}, files


def _write(path: str, manifest: dict[str, Any], files: dict[str, bytes]) -> None:
    current = manifest["arrays"]
    earlier = set(filter(_is_array_folder, _entries(path)))
    root = {"zarr_format": 3, "node_type": "group", "attributes": manifest}
    try:
        for name, data in files.items():
            output.write_bytes(paths.join(path, current, name), data)
    except BaseException:
        _remove(path, {current} - earlier)
        raise
    output.write_bytes(paths.join(path, _ROOT), json.dumps(root, indent=1).encode())
    _remove(path, earlier - {current})


def _remove(path: str, folders: set[str]) -> None:
    for folder in folders:
        stores.remove_folder(paths.join(path, folder))


def _entries(path: str) -> list[str]:
    """Name what a folder holds. Anything else holds nothing."""
    system, inner = stores.fresh(path)
    if not paths.is_folder(path):
        return []
    with paths.naming(path, "list"):
        return [paths.name(entry.rstrip("/")) for entry in system.ls(inner, detail=False)]


def _is_array_folder(name: str) -> bool:
    return re.fullmatch(_ARRAYS + "[0-9a-f]{16}", name) is not None


def _checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _json_checksum(value: object) -> str:
    return _checksum(json.dumps(value, sort_keys=True).encode())


def _damaged(path: str, reason: str) -> PhmError:
    return PhmError(f"the model {paths.redact(path)} is damaged: {reason}")
