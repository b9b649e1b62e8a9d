"""Zip archives, which are read in place so that workers need no unpacked copy."""

from phm_dask.files import paths
from phm_dask.files.images import is_image


def is_archive(path: str) -> bool:
    return paths.suffix(path) == ".zip"


def folder_in(archive: str) -> str:
    """Return the URL of an archive's content, below the folders that only wrap it."""
    folder = f"zip://::{archive}"
    with paths.naming(archive):
        files = paths.files_in(folder)
    names = [paths.relative(file, folder).split("/") for file in files]
    while len({name[0] for name in names}) == 1 and all(name[1:] for name in names):
        if all(len(name) == 2 and is_image(name[1]) for name in names):
            break  # the folder of a class
        folder, names = paths.join(folder, names[0][0]), [name[1:] for name in names]
    return folder


def archive_of(path: str) -> str | None:
    """Return the archive that holds a file, if one does."""
    return path.partition("::")[2] if path.startswith("zip://") else None
