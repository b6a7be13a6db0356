"""Named points from `name,x,y,z` tables."""

import re
from pathlib import Path

import numpy as np

from faceskull.formats.tables import read_table
from faceskull.geometry.errors import InputError, blaming
from faceskull.geometry.orientation import KNOWN_POINTS


def _spelling(name: str) -> str:
    return re.sub(r"[\s_.-]+", "_", name.lower())


_SITE_NAMES = {_spelling(name): name for name in KNOWN_POINTS}


def read_landmarks(path: Path) -> dict[str, np.ndarray | None]:
    """Points by name, with site names in our spelling. A row with no coordinates gives None."""
    points: dict[str, np.ndarray | None] = {}
    lines: dict[str, int] = {}
    with blaming(path):
        for row in read_table(path, ("name", "x", "y", "z")):
            given = row.cells["name"] or f"(unnamed, line {row.line})"
            name = _SITE_NAMES.get(_spelling(given), given)
            if name in lines:
                raise InputError(
                    f"marker {name} is given twice, on lines {lines[name]} and {row.line}"
                )
            lines[name] = row.line
            placed = any(row.cells[axis] for axis in "xyz")
            points[name] = np.array([row.number(axis) for axis in "xyz"]) if placed else None
    return points
