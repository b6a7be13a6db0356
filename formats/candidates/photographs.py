"""Photographs, from files of their 68 landmarks or from the images themselves."""

import re
from os import PathLike
from pathlib import Path

import numpy as np

from faceskull.formats.candidates.detector import IMAGE_TYPES, detect_landmarks
from faceskull.formats.points.morphometric import read_pts
from faceskull.formats.points.point import coordinates
from faceskull.formats.tables import Row, bare_rows, columns_in, read_text, without_pixels
from faceskull.geometry.errors import InputError, blaming
from faceskull.geometry.fitting.landmarks import COUNT, Photograph

TABLE_TYPES = (".csv", ".tsv", ".txt")
_NUMBERS = ("landmark", "point", "index", "number", "id", "name", "label", "")
_VIEWS = ("view", "photograph", "photo", "image", "file")
_PEOPLE = ("subject", "observation", "person", "candidate")
_LAYOUT = "x,y, with a row for each of 68 landmarks"


def load_photographs(path: str | PathLike[str]) -> list[Photograph]:
    """From an iBUG `.pts` file; a table of `x,y`; or, with the extra `photos`, a JPEG or PNG.

    A table may number its rows in a column `landmark`, and hold several of one person by `view`.
    """
    path = Path(path).expanduser()
    with blaming(path):
        if path.suffix.lower() in IMAGE_TYPES:
            return [Photograph.from_points(detect_landmarks(path), path.name)]
        text = read_text(path)
        if path.suffix.lower() == ".pts":
            places = [point.position for point in read_pts(text).points]
            return [Photograph.from_points(_stacked(places), path.name)]
        rows = columns_in(text, _columns)
        views: dict[str, list[Row]] = {}
        for row in _headless(text) if rows is None else rows:
            views.setdefault(row.cells.get("view", ""), []).append(row)
        if len({row.cells.get("person") for row in rows or ()}) > 1:
            raise InputError("holds several people; give each a file")
        return [
            Photograph.from_points(_in_order(own), f"{path.name} {view}".strip())
            for view, own in (views or {"": []}).items()
        ]


def _columns(header: list[str]) -> list[str]:
    header[:] = map(without_pixels, header)
    if header in (["0", "1"], ["", "0", "1"]):  # as pandas saves an array
        header[-2:] = "x", "y"
    if not {"x", "y"} <= set(header):
        return []
    if "z" in header:
        raise InputError("its points are 3D, and a photograph's are x,y. A scan must be a mesh")
    for ours, names in (("landmark", _NUMBERS), ("view", _VIEWS), ("person", _PEOPLE)):
        # R and pandas leave the first column, of row numbers, without a heading.
        if known := [name for name in names if name in (header if name else header[:1])]:
            header[header.index(known[0])] = ours
    return [name for name in ("x", "y", "landmark", "view", "person") if name in header]


def _headless(text: str) -> list[Row]:
    rows = [(line, [*filter(None, cells)]) for line, cells in bare_rows(text, slice(3), _LAYOUT)]
    if len(widths := {len(cells) for _, cells in rows}) > 1 or not widths <= {2, 3}:
        raise InputError(f"expected a text table with the columns {_LAYOUT}")
    names = ("landmark", "x", "y")[-max(widths) :]
    return [Row(line, dict(zip(names, cells, strict=True))) for line, cells in rows]


def _in_order(rows: list[Row]) -> np.ndarray:
    places = [coordinates(f"line {row.line}", [row.cells["x"], row.cells["y"]]) for row in rows]
    if len({row.cells.get("landmark") for row in rows}) < 2:  # one label for all is the picture's
        return _stacked(places)
    numbered: dict[int, np.ndarray | None] = {}
    for row, place in zip(rows, places, strict=True):
        found = re.fullmatch(r"\D*(\d+)(\.0*)?", row.cells["landmark"])
        if not found or int(found[1]) in numbered:
            raise InputError(f"line {row.line}: each landmark needs a number of its own")
        numbered[int(found[1])] = place
    first = min(numbered) if len(numbered) == COUNT else int(COUNT in numbered)
    if len(numbered) < COUNT and not {0, COUNT} & set(numbered):
        raise InputError("has no landmark 0 or 68, so its count could start at 0 or at 1")
    if not set(numbered) <= set(range(first, first + COUNT)):
        raise InputError(f"has {len(numbered)} landmarks, up to {max(numbered)}; iBUG has {COUNT}")
    return _stacked([numbered.get(first + at) for at in range(COUNT)])


def _stacked(places: list[np.ndarray | None]) -> np.ndarray:
    if len(places) != COUNT or any(place is not None and len(place) != 2 for place in places):
        raise InputError(f"has {len(places)} points, where a photograph needs {COUNT} of x and y")
    return np.array([(np.nan, np.nan) if place is None else place for place in places])
