"""The rows of tables, also as spreadsheets save them, and text that stays text in a spreadsheet."""

import csv
import io
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import IO

from phm_dask.files.formats import parquet
from phm_dask.files.formats.documents import Document, FrameDocument, number
from phm_dask.files.formats.marks import LABEL_KEYS, plain_key
from phm_dask.files.formats.table_columns import KNOWN_NAMES, implied_header
from phm_dask.files.images import is_image

Row = dict[str, str]

SUFFIXES = (".csv", ".tsv", ".txt")

_TITLE_LINES = 50  # how far down the header may be
_FORMULA = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")
_THOUSANDS_OR_DECIMALS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[+-]?\d{1,3}([.,' \xa0\u202f’])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d*)?")


def as_text(cell: str) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) and not re.fullmatch(r"-\d+", cell) else cell


def from_text(cell: str) -> str:
    """Undo `as_text`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def write_rows(file: IO[bytes], rows: Iterable[Sequence[object]]) -> None:
    """Append rows as UTF-8 CSV, in which every string stays text."""
    text = io.TextIOWrapper(file, "utf-8", "surrogateescape", newline="")
    csv.writer(text, lineterminator="\n").writerows(
        [as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    text.detach()


class Sheet(ABC):
    """Rows of text. Column names are in lower case, without spaces or punctuation."""

    has_header = True

    def __init__(self, document: Document, titles: Sequence[str], place: int | str = "") -> None:
        self.document = document
        self.columns = [plain_key(title) for title in titles]
        self._titles = list(titles)
        self._place = place

    @abstractmethod
    def rows(self) -> Iterator[tuple[int | str, Row]]:
        """Yield each row with its place."""

    def title(self, column: str) -> str:
        """Return a column's name as it is written."""
        self.require([column])
        return self._titles[self.columns.index(column)]

    def require(self, columns: Iterable[str]) -> None:
        for column in columns:
            if (count := self.columns.count(column)) != 1:
                problem = "is missing" if count == 0 else "occurs more than once"
                raise self.document.error(f"the column {column!r} {problem}", self._place)

    def text(self, cell: str) -> str:
        return cell

    def number(self, row: Row, column: str) -> float:
        return number(row[column], column)


def sheet_of(document: Document) -> Sheet | None:
    """Return the table in a DataFrame, in Parquet or in CSV text, if there is one."""
    if isinstance(document, FrameDocument):
        return _TypedSheet(document, [str(name) for name in document.frame.columns])
    if document.suffix == ".parquet":
        return _TypedSheet(document, parquet.columns(document.path))
    return _TextSheet.find(document) if document.suffix in SUFFIXES else None


class _TypedSheet(Sheet):
    """Parquet or a DataFrame."""

    def rows(self) -> Iterator[tuple[int | str, Row]]:
        if isinstance(self.document, FrameDocument):
            frame = self.document.frame
            records = frame.astype(object).where(frame.notna(), None).itertuples(index=False)
        else:
            records = (record.values() for record in parquet.rows(self.document.path))
        for count, values in enumerate(records, 1):
            cells = (
                "" if v is None or (isinstance(v, float) and math.isnan(v)) else str(v)
                for v in values
            )
            yield f"row {count}", dict(zip(self.columns, cells, strict=True))


class _TextSheet(Sheet):
    """CSV, below any title lines."""

    def __init__(self, document: Document, titles: list[str], delimiter: str, line: int) -> None:
        super().__init__(document, titles, line or "")
        self.delimiter, self.header_line, self.has_header = delimiter, line, line > 0

    @classmethod
    def find(cls, document: Document) -> Sheet | None:
        """The header is the line with the most known names, above the first that has an image."""
        best, most = None, 0
        for line, text in enumerate(document.text[:65536].split("\n")[:_TITLE_LINES], 1):
            for delimiter in (delimiter for delimiter in ",;\t|" if delimiter in text):
                split = csv.reader([text], delimiter=delimiter, skipinitialspace=True)
                cells = [cell.strip() for cell in next(split)]
                if implied := implied_header(cells):
                    return best or cls(document, implied, delimiter, 0)
                known = len(KNOWN_NAMES.intersection(map(plain_key, cells)))
                if known > most and not any(map(is_image, cells)):
                    best, most = cls(document, cells, delimiter, line), known
        return best

    def text(self, cell: str) -> str:
        return from_text(cell)

    def rows(self) -> Iterator[tuple[int | str, Row]]:
        """Yield numbered rows, without empty ones, comments and repeats of the header."""
        body = self.document.text.split("\n", self.header_line)[self.header_line :]
        lines = (match[0] for match in re.finditer(r".*\n|.+", "".join(body)))
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True)
        width, next_line = len(self.columns), self.header_line + 1
        try:
            for row in reader:
                line, next_line = next_line, self.header_line + reader.line_num + 1
                cells = [cell.strip() for cell in row]
                if not any(cells) or self._is_remark(cells):
                    continue
                if any(cells[width:]):
                    problem = f"the row has {len(cells)} cells, but the header has {width}"
                    raise self.document.error(problem, line)
                if len(cells) < width and "\n" in row[-1]:
                    raise self.document.error("a quotation mark is never closed", line)
                yield line, dict(zip(self.columns, cells + [""] * width, strict=False))
        except csv.Error as error:
            raise self.document.error(str(error), next_line) from None

    def _is_remark(self, cells: list[str]) -> bool:
        if cells[0].startswith(("# ", "```")) and not any(cells[1:]):
            return True
        return plain_key(cells[0]) == self.columns[0] and [*map(plain_key, cells)] == self.columns

    def number(self, row: Row, column: str) -> float:
        """Read a cell in the table's own convention for decimals and thousands."""
        text = row[column].replace("−", "-").removeprefix("'").removesuffix("°")
        if _THOUSANDS_OR_DECIMALS.fullmatch(text):
            if self._decimal_mark == text[-4]:
                text = text.replace(",", ".")
            elif self._decimal_mark:
                text = text.replace(text[-4], "")
        elif (grouped := _GROUPED.fullmatch(text)) and not text.lstrip("+-").startswith("0"):
            text = text.replace(grouped[1], "")
        return number(text, column)

    @cached_property
    def _decimal_mark(self) -> str | None:
        """What the table's unambiguous numbers use; else what goes with its delimiter."""
        marks = {
            match[1]
            for _, row in self.rows()
            for column, cell in row.items()
            if column not in LABEL_KEYS
            and (match := re.fullmatch(r"[+-]?[\d.,]*\d([.,])\d+", cell))
            and not _THOUSANDS_OR_DECIMALS.fullmatch(cell)
        }
        if (
            not marks
            and self.delimiter == ";"
            and not re.search(r"\d\.\d{3}\b", self.document.text)
        ):
            return ","
        return marks.pop() if len(marks) == 1 else None
