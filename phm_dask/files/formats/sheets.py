"""CSV tables as spreadsheets save them, and text that stays text in a spreadsheet."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import IO, Any

from phm_dask.files.formats.documents import Document, number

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


def write_rows(file: IO[bytes], rows: Iterable[Sequence[Any]]) -> None:
    """Append rows as UTF-8 CSV, in which every string stays text."""
    text = io.TextIOWrapper(file, "utf-8", "surrogateescape", newline="")
    csv.writer(text, lineterminator="\n").writerows(
        [as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    text.detach()


def _column(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell.lower())


@dataclass
class Sheet:
    """The rows below a header. Column names are in lower case, without spaces or punctuation."""

    document: Document
    columns: list[str]
    delimiter: str
    header_line: int

    @classmethod
    def find(cls, document: Document, columns: Collection[str]) -> "Sheet | None":
        """Look for a header with these columns, below any title lines."""
        if document.suffix not in SUFFIXES:
            return None
        for line, text in enumerate(document.text[:65536].split("\n")[:_TITLE_LINES], 1):
            if not all(column in _column(text) for column in columns):
                continue
            for delimiter in ",;\t|":
                header = [_column(cell) for cell in next(csv.reader([text], delimiter=delimiter))]
                if set(columns) <= set(header):
                    return cls(document, header, delimiter, line)
        return None

    def require(self, columns: Iterable[str]) -> None:
        for column in columns:
            if (count := self.columns.count(column)) != 1:
                problem = "is missing" if count == 0 else "occurs more than once"
                raise self.document.error(f"the column {column!r} {problem}", self.header_line)

    def rows(self) -> Iterator[tuple[int, dict[str, str]]]:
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
        if cells[0].startswith("# ") and not any(cells[1:]):
            return True
        return _column(cells[0]) == self.columns[0] and [*map(_column, cells)] == self.columns

    def number(self, row: dict[str, str], column: str) -> float:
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
            if column not in ("label", "class")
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
