"""Small tables of text, as people and spreadsheets save them."""

import csv
import io
import json
import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from faceskull.geometry.errors import InputError

MAX_TABLE_BYTES = 2_000_000
_SEPARATORS = ",;\t| "


class Row(NamedTuple):
    line: int
    cells: dict[str, str]

    def number(self, column: str) -> float:
        text = self.cells[column]
        try:
            value = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise InputError(f"line {self.line}: {column} must be a number, not {text!r}")
        return value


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
    text = read_text(path)
    for separator in _SEPARATORS:
        lines = _split(text, separator)
        for at, (_, cells) in enumerate(lines):
            header = [_heading(cell) for cell in cells]
            if columns := pick(header):
                return _rows(lines[at + 1 :], header, columns)
    return None


def _split(text: str, separator: str) -> list[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    try:
        return [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: {error}") from error


def _heading(cell: str) -> str:
    return re.sub(r"^#\s*|[\s_]*[(\[]?mm[)\]]?$", "", cell.lower())


def _rows(
    lines: list[tuple[int, list[str]]], header: list[str], columns: Sequence[str]
) -> list[Row]:
    for column in columns:
        if header.count(column) > 1:
            raise InputError(f"two columns are called {column}")
    width = max(at for at, heading in enumerate(header) if heading) + 1
    rows = []
    for line, cells in lines:
        if not any(cells) or cells[0].startswith("#"):
            continue
        if any(cells[width:]):
            raise InputError(
                f"line {line} has more values than the header has columns. "
                "Decimal commas need another separator, such as ;"
            )
        padded = cells + [""] * width
        rows.append(Row(line, {column: padded[header.index(column)] for column in columns}))
    return rows
