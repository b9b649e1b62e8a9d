"""Finding images where labelling tools leave them, whatever path their files record."""

import os
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from itertools import chain
from urllib.parse import unquote

from phm_dask.errors import PhmError
from phm_dask.files import paths
from phm_dask.files.formats.archives import archive_of
from phm_dask.files.formats.splits import part_named, part_of_folder
from phm_dask.files.formats.yolo_classes import Classes
from phm_dask.files.images import IMAGE_SUFFIXES, is_image

IMAGE_FOLDERS = (
    *("images", "JPEGImages", "PNGImages", "Images", "img", "imgs", "pos", "AllImages"),
    *("JPEGImages-trainval", "JPEGImages-test"),
)
LABEL_FOLDERS = ("labels", "Annotations", "annotations", "labelTxt", "annfiles", "Labels", "xml")

_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(-|__)")  # Label Studio's


def _key(name: str) -> str:
    """Windows ignores case, macOS takes accents apart, and web tools leave escapes such as %20."""
    return unicodedata.normalize("NFC", unquote(name)).casefold()


def with_slashes(recorded: str) -> str:
    return recorded if paths.is_url(recorded) else recorded.replace("\\", "/")


def is_absolute(recorded: str) -> bool:
    """Tell whether a path with forward slashes is absolute on some machine."""
    return re.match(r"/|[A-Za-z]:/", recorded) is not None


def tails(recorded: str) -> list[str]:
    """Return a/b/c.jpg, b/c.jpg and c.jpg."""
    parts = [part for part in recorded.split("/") if part not in ("", ".")]
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _ends_in(path: str, tail: str) -> bool:
    return _key(posixpath.normpath(tail)) in tails(_key(path)) or _key(path) == _key(tail)


def mirrors(folder: str, names: Collection[str], others: Collection[str]) -> Iterator[str]:
    """Yield the folders of a parallel tree, such as images/train for labels/train."""
    below: list[str] = []
    while (above := paths.parent(folder)) != folder:
        name, folder = paths.name(folder), above
        if known := next((known for known in names if name.lower().startswith(known.lower())), ""):
            for ending in dict.fromkeys((name[len(known) :], "")):  # as in labels_train
                yield from (paths.join(folder, other + ending, *below) for other in others)
        below.insert(0, name)


class Finder:
    """Looks files up in folder listings, each fetched once, which object storage needs.

    Files that label one image belong first to the ``expected`` image with their name.
    """

    def __init__(self, expected: Iterable[str] = ()) -> None:
        self._listings: dict[tuple[str, bool], dict[str, list[str]]] = {}
        self._claims: dict[tuple[str, str], str] = {}
        self._pairs: dict[str, str] = {}
        self._expected: dict[str, set[str]] = defaultdict(set)
        for image in expected:
            self._expected[_key(paths.stem(image))].add(image)
        self.project: Classes | None = None  # whose class names hold for all YOLO files
        self.projects: dict[str, Classes] = {}  # else the one nearest to each folder
        self.declared: set[str] = set()  # the classes that files name, with objects or without

    def adopt(self, project: Classes) -> None:
        """Let the project that the user named give the class names, wherever its labels are."""
        if project.names:
            self.project = project
            self.declared.update(project.names.values())

    def pair(self, annotation: str, image: str) -> None:
        """Settle which image a file labels."""
        if (first := self._pairs.setdefault(annotation, image)) != image:
            problem = f"{annotation} may label {first} or {image}; rename or remove one of them"
            raise PhmError(paths.redact(problem))

    def only_image(self, annotation: str) -> str:
        """Return the image of a file that does not name it, which must have no namesake."""
        if annotation in self._pairs:
            return self._pairs[annotation]
        image = self.own_image(annotation)
        if _key(paths.stem(image)) == _key(paths.stem(annotation)) and not self._expected:
            for namesake in filter(is_image, self.named(paths.parent(image), paths.stem(image))):
                self.pair(annotation, namesake)
        return image

    def files(self, folder: str) -> list[str]:
        return list(chain.from_iterable(self._listing(folder, False).values()))

    def images_near(self, folder: str) -> Iterator[str]:
        """Yield the images of the likeliest place for a folder's labels that has any."""
        listed = ([*filter(is_image, self.files(home))] for home in _homes(folder, ""))
        yield from next(filter(None, listed), [])

    def named(self, folder: str, stem: str, recursive: bool = False) -> list[str]:
        """Return a folder's files with this stem, whatever their case and extension."""
        return self._listing(folder, recursive).get(_key(stem), [])

    def _listing(self, folder: str, recursive: bool) -> dict[str, list[str]]:
        if (folder, recursive) not in self._listings:
            listing = defaultdict(list)
            for file in paths.files_if_any(folder, recursive):
                listing[_key(paths.stem(file))].append(file)
            self._listings[folder, recursive] = listing
        return self._listings[folder, recursive]

    def exists(self, path: str) -> bool:
        listed = path in self.named(paths.parent(path), paths.stem(path))
        return listed or (paths.is_web(path) and paths.exists(path))

    def image(self, recorded: str, annotation: str, full_path: str | None = None) -> str:
        """Return the image that a file of many images means, or else where it should have been."""
        recorded = with_slashes(recorded.strip())
        for path in (with_slashes(full_path or ""), recorded):
            if paths.is_url(path) or (is_absolute(path) and os.path.isfile(path)):
                return path
        found = self._in_homes(recorded, annotation) or self._below(recorded, annotation)
        return self._claim(found, recorded, annotation) or paths.resolve(
            paths.parent(annotation), recorded
        )

    def own_image(self, annotation: str, *recorded: str | None) -> str:
        """Return the image of a file that labels one image, or else where it should have been.

        The file's own name counts first, since people rename pairs of files after labelling.
        """
        own = paths.stem(annotation)
        if len(expected := self._expected.get(_key(own), ())) == 1:
            return next(iter(expected))
        names = [with_slashes(name.strip()) for name in recorded if name and name.strip()]
        agreeing = [name for name in names if _key(paths.stem(name)) == _key(own)]
        for name in (*filter(is_image, agreeing), own, *names):
            if found := self._in_homes(name, annotation):
                return found
        folder = paths.parent(annotation)
        guesses = [paths.resolve(folder, name) for name in filter(is_image, names)]
        below = (self._below(name, annotation) for name in (*names, own))
        existing = (guess for guess in guesses if os.path.isfile(guess))
        found = next(filter(None, chain(existing, below)), None)
        return found or self._like_its_neighbours(
            folder, paths.name(guesses[0]) if guesses else own
        )

    def _like_its_neighbours(self, folder: str, name: str) -> str:
        """Name a missing image by the place and the extension of those that are there."""
        model = next(self.images_near(folder), paths.join(folder, "any.jpg"))
        return paths.join(
            paths.parent(model), name if is_image(name) else name + paths.suffix(model)
        )

    def has_own_image(self, annotation: str) -> bool:
        own = paths.stem(annotation)
        is_known = annotation in self._pairs or _key(own) in self._expected
        return is_known or self._in_homes(own, annotation) is not None

    def respelt(self, path: str) -> str:
        """Return the file that Windows or macOS would open for this path, or else the path."""
        alike = self.named(paths.parent(path), paths.stem(path))
        return next((file for file in alike if paths.suffix(file) == paths.suffix(path)), path)

    def moved(self, recorded: str, annotation: str) -> str | None:
        """Return the file near an annotation that an absolute path from elsewhere ends in."""
        folder = paths.parent(annotation)
        for tail in tails(recorded):
            for home in (folder, paths.parent(folder)) if "/" in tail else (folder,):
                path = paths.join(home, tail)
                if self.exists(path):
                    return self._claim(path, recorded, annotation)
        return None

    def _claim(self, found: str | None, recorded: str, annotation: str) -> str | None:
        """Never let day1/a.jpg and day2/a.jpg both stand for the only a.jpg that is here."""
        if found is not None:
            first = self._claims.setdefault((annotation, found), recorded)
            if not (_ends_in(first, recorded) or _ends_in(recorded, first)):
                raise ValueError(f"{first} and {recorded} would both be {found}")
        return found

    def _in_homes(self, recorded: str, annotation: str) -> str | None:
        homes = _homes(paths.parent(annotation), _subset(paths.stem(annotation)))
        for tail in tails(recorded):
            folder, name = posixpath.split(tail)
            # A path with folders may start above the data set; a bare name must be close by.
            above = [paths.join(homes[0], *[".."] * n) for n in (2, 3)] if folder else []
            for home in (*homes, *above):
                if found := self._matches(paths.join(home, folder), name):
                    return found[0]
        return None

    def _below(self, recorded: str, annotation: str) -> str | None:
        """Search the whole data set for a name that occurs once, and not in another part."""
        folder = paths.parent(annotation)
        root = paths.parent(folder) if paths.name(folder) in LABEL_FOLDERS else folder
        part = part_named(paths.stem(annotation))
        found = [
            file
            for file in self._matches(root, posixpath.basename(recorded), recursive=True)
            if not part
            or {*map(part_of_folder, paths.relative(file, root).split("/"))} <= {part, None}
        ]
        return found[0] if len(found) == 1 else None

    def _matches(self, folder: str, name: str, recursive: bool = False) -> list[str]:
        """Return the files with this name, or else the images that differ in extension or case."""
        bare = _UPLOAD_PREFIX.sub("", name)
        names = (name, bare, bare.replace("_", " ")) if bare != name else (name,)
        return next(filter(None, (self._namesakes(folder, n, recursive) for n in names)), [])

    def _namesakes(self, folder: str, name: str, recursive: bool) -> list[str]:
        stem, suffix = posixpath.splitext(name)
        longer = [file for file in self.named(folder, name, recursive) if is_image(file)]
        same_stem = self.named(folder, stem, recursive)
        if suffix.lower() not in IMAGE_SUFFIXES:
            return longer
        exact = [file for file in same_stem if paths.name(file) == name]
        alike = [file for file in same_stem if paths.suffix(file) == suffix.lower()]
        return exact or alike or longer or [file for file in same_stem if is_image(file)]


def _subset(stem: str) -> str:
    """Return the folder that files such as instances_val2017.json or train_labels.csv describe."""
    named = part_named(stem) or stem.startswith("instances_")
    return stem.removeprefix("instances_").removesuffix("_labels") if named else ""


@lru_cache(maxsize=256)
def _homes(folder: str, subset: str) -> tuple[str, ...]:
    """List the places where tools put the images of a folder's annotations, likeliest first."""
    homes = [folder, *mirrors(folder, LABEL_FOLDERS, IMAGE_FOLDERS)]
    above = paths.parent(folder)
    roots = [folder, above]
    if paths.name(above) == "Annotations" and paths.name(folder).endswith("Bounding Boxes"):
        roots.append(paths.parent(above))  # DIOR
    if archive := archive_of(folder):  # which may hold only the labels
        roots.append(paths.parent(archive))
    for root in roots:
        homes += [paths.join(root, within, subset) for within in (".", "images")]
        homes += [root, *(paths.join(root, name) for name in (*IMAGE_FOLDERS, "data"))]
    return tuple(dict.fromkeys(homes))
