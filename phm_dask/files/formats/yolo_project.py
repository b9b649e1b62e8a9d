"""What YOLO keeps outside its label files: data.yaml, Darknet's obj.data, and lists of names."""

import math
import re
from dataclasses import dataclass, field
from typing import Any

from phm_dask.files import paths
from phm_dask.files.formats.documents import PROJECT_SUFFIXES, Document
from phm_dask.files.formats.finder import LABEL_FOLDERS, Finder, tails, with_slashes
from phm_dask.files.formats.marks import label_of
from phm_dask.files.formats.splits import part_of_folder
from phm_dask.files.formats.yolo_classes import Classes

_STEPS_UP = 3  # from the top of the labels to the file with their names
_VAL = ("valid/", "val/")  # Roboflow says valid/, whatever the folder is called


@dataclass(frozen=True)
class Project(Classes):
    """The classes, and each part's folders, lists or images as the file records them."""

    parts: dict[str, list[str]] = field(default_factory=dict)
    root: str = "."

    def locate(self, recorded: str) -> str | None:
        """Find a part, though ``path`` may be another machine's and Roboflow adds a false "../"."""
        folder, root = paths.parent(self.path), with_slashes(self.root)
        roots = [paths.resolve(folder, root), folder, *(paths.join(folder, t) for t in tails(root))]
        recorded = with_slashes(recorded)
        inside = [tail for tail in tails(recorded) if not tail.startswith("..")]
        roboflow = [paths.join(folder, inside[0])] if recorded.startswith("../") and inside else []
        places = [*roboflow, *(paths.resolve(home, recorded) for home in roots)]
        # A bare "images" at the end of a longer path would be every part's, so it is not tried.
        ends = [tail for tail in inside if "/" in tail or paths.suffix(tail)]
        places += [paths.join(folder, tail.replace("valid/", v)) for tail in ends for v in _VAL]
        return next(filter(paths.exists, places), None)


def read_project(document: Document) -> Project | None:
    """Return None for a file of another kind."""
    if document.suffix == ".data":
        pairs = (text.partition("=") for _, text in document.lines())
        keys: dict[str, Any] = {key.strip(): value.strip() for key, _, value in pairs}
    elif document.suffix in PROJECT_SUFFIXES and re.search(r"\b(names|nc)\W?\s*:", document.text):
        keys = document.yaml
    else:
        return None
    with document.at(""):
        parts = {
            part: [_text(item) for item in (value if isinstance(value, list) else [value])]
            for key, value in keys.items()
            if (part := part_of_folder(key)) and value not in ("", "null", "~")
        }
        values = math.prod(map(int, keys["kpt_shape"])) if "kpt_shape" in keys else None
        project = Project(document.path, {}, values, parts, _text(keys.get("path") or "."))
        names = keys.get("names") or []
        if isinstance(names, str):
            listed = project.locate(names)
            names = names_in(listed) if listed else []
        numbered = names.items() if isinstance(names, dict) else enumerate(names)
        project.names.update({int(key): label_of(_text(name)) for key, name in numbered})
    return project


def nearest_project(folder: str, finder: Finder) -> Classes:
    """Return the class names for a folder of labels, from the closest file that has some."""
    if finder.project:
        return finder.project
    if folder not in finder.projects:
        names = with_slashes(folder).partition("::")[0].split("/")[::-1]
        depth = next((steps for steps, name in enumerate(names) if name in LABEL_FOLDERS), 0)
        above = (paths.join(folder, *[".."] * steps) for steps in range(depth + _STEPS_UP + 1))
        projects = (_names_from(file) for home in above for file in _candidates(home))
        finder.projects[folder] = next((p for p in projects if p and p.names), Project())
        finder.declared.update(finder.projects[folder].names.values())
    return finder.projects[folder]


def is_name_list(path: str) -> bool:
    return paths.suffix(path) in (".names", ".labels") or paths.name(path).lower() in (
        "classes.txt",
        "labels.txt",
        "predefined_classes.txt",
    )


def _candidates(folder: str) -> list[str]:
    files = paths.files_if_any(folder)
    return [
        *(f for f in files if paths.suffix(f) in (".yaml", ".yml")),
        *filter(is_name_list, files),
    ]


def _names_from(path: str) -> Project | None:
    if is_name_list(path):
        return Project(path, dict(enumerate(map(label_of, names_in(path)))))
    return read_project(Document(path))


def names_in(path: str) -> list[str]:
    return [line.strip() for line in Document(path).text.split("\n") if line.strip()]


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError("names and paths must be plain text")
    return value
