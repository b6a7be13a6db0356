"""Small tables of text, as people and spreadsheets save them."""

import csv
import io
import json
import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from faceskull.geometry.errors import InputError

MAX_TABLE_BYTES = 2_000_000
NOT_GIVEN = {"", "na", "n/a", "#n/a", "nan", "-", "."}
_SEPARATORS = ",;\t| "
# Thousands are told from decimals only where a number has both.
_GROUPED = re.compile(r"[-+]?\d{1,3}([,. '])\d{3}(?:\1\d{3})*(?!\1)[.,]\d+")

type Cells = tuple[int, list[str]]  # a line's number, and its cells


class Row(NamedTuple):
    line: int
    cells: dict[str, str]

    def number(self, column: str) -> float:
        return number(self.cells[column], f"line {self.line}: {column}")


def number(text: str, what: str) -> float:
    if not math.isfinite(found := value(text)):
        raise InputError(f"{what} must be a number, not {text!r}")
    return found


def value(text: str) -> float:
    """NaN, if it is no number."""
    text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    if grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped[1], "")
    try:
        return math.nan if "_" in text else float(text.replace(",", "."))
    except ValueError:
        return math.nan


def spelling(name: str) -> str:
    return re.sub(r"[\s_.-]+", "_", name.lower())


def without_pixels(heading: str) -> str:
    return re.sub(r"[\s_]*[(\[]?(px|pixels?)[)\]]?$", "", heading)


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise InputError(f"over {MAX_TABLE_BYTES / 1e6:g} MB, too large for a table of this kind")
    content = path.read_bytes()
    return content.decode(json.detect_encoding(content), errors="replace")  # UTF-8 or UTF-16


def read_table(path: Path, columns: Sequence[str]) -> list[Row]:
    """The rows under the first header that names all `columns`, in any order or letter case.

    The header decides the separator. Title lines, empty rows and `#` comments are skipped.
    """
    rows = read_columns(path, lambda header: columns if set(columns) <= set(header) else ())
    if rows is None:
        raise InputError(f"expected a text table with the header {','.join(columns)}")
    return rows


def read_columns(path: Path, pick: Callable[[list[str]], Sequence[str]]) -> list[Row] | None:
    """The same, under the first line from which `pick` takes any columns, if there is one."""
    return columns_in(read_text(path), pick)


def columns_in(text: str, pick: Callable[[list[str]], Sequence[str]]) -> list[Row] | None:
    """`pick` may also mend the header that it is given."""
    for separator in _SEPARATORS:
        lines = _split(text, separator)
        for at, (_, cells) in enumerate(lines):
            header = [_heading(cell) for cell in cells]
            if columns := pick(header):
                return _rows(lines[at + 1 :], header, columns)
    return None


def bare_rows(text: str, numbers: slice, layout: str) -> list[Cells]:
    """The rows of a table with no header, from the first that has numbers in those columns."""
    found = [_from_first_row(_split(text, separator), numbers) for separator in _SEPARATORS]
    # By the numbers that each gives: split at decimal commas, a row gives fewer.
    rows = max(found, key=lambda rows: sum(_count_numbers(cells[numbers]) for _, cells in rows))
    if not rows:
        raise InputError(f"expected a text table with the columns {layout}")
    return rows


def _count_numbers(cells: list[str]) -> int:
    return sum(math.isfinite(value(cell)) for cell in cells)


def _from_first_row(lines: list[Cells], numbers: slice) -> list[Cells]:
    rows = [(line, cells) for line, cells in lines if _is_content(cells)]
    for at, (_, cells) in enumerate(rows):
        if _count_numbers(cells[numbers]) >= 2:  # a slip must not make a title of the first row
            return rows[at:]
    return []


def _is_content(cells: list[str]) -> bool:
    """Not an empty row, a row of units or a comment."""
    return any(cell.strip("()[]") not in ("", "mm") for cell in cells) and cells[0][:1] != "#"


def _split(text: str, separator: str) -> list[Cells]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    try:
        return [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: {error}") from error


def _heading(cell: str) -> str:
    return re.sub(r"^#\s*|[\s_]*[(\[]?mm[)\]]?$", "", cell.lower())


def _rows(lines: list[Cells], header: list[str], columns: Sequence[str]) -> list[Row]:
    for column in columns:
        if header.count(column) > 1:
            raise InputError(f"two columns are called {column}")
    width = max(at for at, heading in enumerate(header) if heading) + 1
    rows = []
    for line, cells in lines:
        if not _is_content(cells):
            continue
        if any(cells[width:]):
            raise InputError(
                f"line {line} has more values than the header has columns. "
                "Decimal commas need another separator, such as ;"
            )
        padded = cells + [""] * width
        rows.append(Row(line, {column: padded[header.index(column)] for column in columns}))
    return rows
