"""What every reader starts from: a file's text, its parsed forms, and errors that name a place."""

import json
import logging
import math
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any
from xml.etree.ElementTree import Element, ParseError, TreeBuilder

import charset_normalizer
import yaml
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser
lazy import pandas as pd

from phm_dask.errors import PhmError
from phm_dask.files import paths

Record = dict[str, Any]  # an object of a JSON file

MAX_BYTES = 2**30  # COCO's largest annotation file has less than half of this
MAX_COORDINATE = 1e9
DATA_SUFFIXES = (".csv", ".tsv", ".parquet", ".xml", ".json", ".geojson", ".txt", ".lst")
PROJECT_SUFFIXES = (".yaml", ".yml", ".data")

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_32", "cp1252", "cp1251", "gb18030", "cp932"]
_FLAGS = {
    **dict.fromkeys(("", "0", "0.0", "false", "no", "none", "unspecified"), False),
    **dict.fromkeys(("1", "1.0", "2", "true", "yes"), True),  # DOTA's tiling tools write 2
}


class Node(Element):
    """An XML element that knows its line."""

    line = 0


class Document:
    """An annotation file, read and parsed on first use."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.folder = paths.parent(path)
        self.name = paths.redact(path)  # for messages

    @cached_property
    def suffix(self) -> str:
        """The extension, or for an unusual one that of the text's kind."""
        suffix = paths.suffix(self.path)
        if suffix in (*DATA_SUFFIXES, *PROJECT_SUFFIXES):
            return suffix
        return {"{": ".json", "[": ".json", "<": ".xml"}.get(self.text.lstrip()[:1], ".txt")

    def error(self, problem: str, place: int | str | Element = "") -> PhmError:
        """Build the error for a line number, an XML element, or a place in words."""
        place = place.line if isinstance(place, Node) else place
        place = f"line {place}" if isinstance(place, int) else place
        return PhmError(paths.redact(f"{self.name}{place and ', '}{place}: {problem}"))

    @contextmanager
    def at(self, place: int | str | Element) -> Iterator[None]:
        """Name this file and the place in any error that a bad value raises."""
        try:
            yield
        except PhmError:
            raise
        except KeyError as error:
            raise self.error(f"{error} is missing", place) from None
        except ValueError as error:
            raise self.error(str(error), place) from None
        except (TypeError, AttributeError, IndexError) as error:
            raise self.error(f"this is not laid out as the format says ({error})", place) from None

    @cached_property
    def text(self) -> str:
        size = paths.info(self.path)["size"] or 0
        if size > MAX_BYTES:
            raise self.error(f"it has {size:,} bytes, more than the limit of {MAX_BYTES:,}")
        data = paths.read_bytes(self.path)
        matches = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=1)
        match = max(matches, key=lambda m: "utf_8" in m.could_be_from_charset, default=None)
        if match is None:
            raise self.error("it is not text; save it as UTF-8")
        is_unicode = any("utf" in name for name in match.could_be_from_charset)
        if not is_unicode and paths.suffix(self.path) != ".txt":  # INRIA has thousands of those
            message = "Read %s as %s; if its names look wrong, save it as UTF-8"
            logging.getLogger("phm_dask").info(message, self.name, match.encoding)
        return re.sub(r"\r+\n?", "\n", str(match)).rstrip("\x1a")

    def lines(self) -> Iterator[tuple[int, str]]:
        """Yield the numbered lines that are neither blank nor comments."""
        for number, line in enumerate(self.text.split("\n"), 1):
            if (line := line.strip()) and not line.startswith("#"):
                yield number, line

    @cached_property
    def first_line(self) -> str:
        return next((text for _, text in self.lines()), "")

    def is_json_with(self, *words: str) -> bool:
        """Tell by keys or values and without parsing, so that a damaged file is recognised too."""
        is_json = self.suffix in (".json", ".geojson")
        return is_json and all(f'"{word}"' in self.text for word in words)

    def is_xml_with(self, *tags: str) -> bool:
        found = (re.search(rf"<(\w+:)?{tag}[\s>/]", self.text) for tag in tags)
        return self.suffix == ".xml" and all(found)

    def check_syntax(self) -> None:
        if self.suffix in (".json", ".geojson", ".xml"):
            _ = self.xml if self.suffix == ".xml" else self.json

    def numbers(self, node: Element, *tags: str) -> list[float]:
        """Read the numbers in an XML element's children."""
        values = []
        for tag in tags:
            child = node.find(tag)
            with self.at(node if child is None else child):
                values.append(number(node.findtext(tag), f"<{tag}>"))
        return values

    @cached_property
    def json(self) -> Any:
        try:
            return json.loads(self.text)
        except json.JSONDecodeError as error:
            raise self.error(f"this is not valid JSON: {error.msg}", error.lineno) from None
        except RecursionError:
            raise self.error("it is nested too deeply") from None

    @cached_property
    def yaml(self) -> Any:
        """Every scalar stays text, so that classes named ``no`` or ``007`` keep their names."""
        try:
            return yaml.load(self.text, yaml.BaseLoader)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else ""
            raise self.error(f"this is not valid YAML: {error.problem}", line) from None
        except yaml.YAMLError, RecursionError:
            raise self.error("this is not valid YAML") from None

    @cached_property
    def xml(self) -> Element:
        """The root `Node`, without namespaces. A file that declares entities is refused."""
        text = self.text.lstrip()
        skipped = self.text.count("\n", 0, len(self.text) - len(text))

        def node(tag: str, attributes: dict[str, str]) -> Node:
            made = Node(tag.rpartition("}")[2], attributes)
            made.line = expat.CurrentLineNumber + skipped
            return made

        parser = DefusedXMLParser(target=TreeBuilder(element_factory=node))
        expat = parser.parser
        try:
            parser.feed(text)
            return parser.close()
        except DefusedXmlException:
            raise self.error("it declares XML entities, which are never expanded") from None
        except ParseError as error:
            problem = f"this is not valid XML: {str(error).partition(':')[0]}"
            raise self.error(problem, error.position[0] + skipped) from None


class FrameDocument(Document):
    """A DataFrame in a file's place. Its relative paths start from the working directory."""

    def __init__(self, frame: pd.DataFrame) -> None:
        super().__init__(paths.absolute("DataFrame.parquet"))
        self.name = "the DataFrame"
        self.frame = frame.reset_index(allow_duplicates=True) if any(frame.index.names) else frame


def number(value: object, name: str = "a coordinate") -> float:
    """Read a finite number. Tools on some systems write a decimal comma."""
    if value is None or value == "":
        raise ValueError(f"{name} is missing")
    text = unicodedata.normalize("NFKC", str(value)).strip().replace("−", "-")
    if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text):
        raise ValueError(f"{name} is {text!r}, whose comma may mark decimals or thousands")
    try:
        result = float(text.replace(",", "."))
    except ValueError:
        result = math.nan
    if not abs(result) <= MAX_COORDINATE:
        raise ValueError(f"{name} is {text[:40]!r}, which is not a usable number")
    return result


def flag(value: object, name: str) -> bool:
    text = str(value).strip().lower()
    if text not in _FLAGS:
        raise ValueError(f"{name} is {text[:40]!r}, but must be 0 or 1")
    return _FLAGS[text]
