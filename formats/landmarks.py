"""Named points from `name,x,y,z` tables, and from Scalismo's JSON."""

import csv
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from faceskull.formats.tables import read_table, read_text
from faceskull.geometry.errors import InputError, blaming
from faceskull.geometry.orientation import KNOWN_POINTS


def spelling(name: str) -> str:
    return re.sub(r"[\s_.-]+", "_", name.lower())


_SITE_NAMES = {spelling(name): name for name in KNOWN_POINTS}


def read_landmarks(path: Path) -> dict[str, np.ndarray | None]:
    """Points by name, with site names in our spelling. A row with no coordinates gives None."""
    points: dict[str, np.ndarray | None] = {}
    places: dict[str, str] = {}
    with blaming(path):
        is_json = path.suffix.lower() == ".json"
        for place, given, point in _json_rows(read_text(path)) if is_json else _table_rows(path):
            name = _SITE_NAMES.get(spelling(given), given) or f"(unnamed, {place})"
            if name in places:
                raise InputError(f"marker {name} is given twice, at {places[name]} and {place}")
            places[name], points[name] = place, point
    return points


def write_landmarks(points: Mapping[str, np.ndarray], path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["name", *"xyz"], *([k, *p] for k, p in points.items())])


def scalismo_points(text: str) -> dict[str, np.ndarray]:
    return {name: point for _, name, point in _json_rows(text)}


def _table_rows(path: Path) -> Iterator[tuple[str, str, np.ndarray | None]]:
    for row in read_table(path, ("name", "x", "y", "z")):
        placed = any(row.cells[axis] for axis in "xyz")
        point = np.array([row.number(axis) for axis in "xyz"]) if placed else None
        yield f"line {row.line}", row.cells["name"], point


def _json_rows(text: str) -> Iterator[tuple[str, str, np.ndarray]]:
    try:
        rows = [
            (str(item["id"]), np.array(item["coordinates"], float)) for item in json.loads(text)
        ]
    except json.JSONDecodeError as error:
        raise InputError(f"not valid JSON at line {error.lineno}: {error.msg}") from error
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            "expected Scalismo's landmarks: a JSON list of points, each with id and coordinates"
        ) from error
    for number, (name, point) in enumerate(rows, start=1):
        if point.shape != (3,) or not np.isfinite(point).all():
            raise InputError(f"point {number} ({name}) must have three numbers as its coordinates")
        yield f"point {number}", name, point
