"""Faces as the coefficients of a face model, in its SDs."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd

from faceskull.formats.candidates.photographs import TABLE_TYPES
from faceskull.formats.tables import columns_in, read_text, value
from faceskull.geometry.errors import InputError, blaming

_COEFFICIENT = re.compile(r"alpha[\s_.\[]*(\d+)\]?")
_NAMES = ("candidate", "name", "id", "")


def read_coefficients(path: Path) -> tuple[list[str], np.ndarray] | None:
    """Any names, and a row for each face; or None, if the file is of another kind."""
    with blaming(path):
        if path.suffix.lower() == ".npy":
            try:
                return [], np.atleast_2d(np.load(path, allow_pickle=False)).astype(np.float32)
            except OSError:
                raise
            except Exception as error:  # NumPy parses the header with Python's own tokenizer
                raise InputError("damaged, or not a NumPy array of numbers") from error
        if path.suffix.lower() == ".json":
            try:
                return [], np.array([json.loads(read_text(path))["identity_coefficients"]], float)
            except (LookupError, RecursionError, TypeError, ValueError) as error:
                raise InputError("not ICT-FaceKit's JSON, with identity_coefficients") from error
        rows = columns_in(read_text(path), _columns) if path.suffix.lower() in TABLE_TYPES else None
        if rows is None:
            return None
        if not rows:
            raise InputError("has a header, and no faces")
        alpha = [
            [value(cell) for key, cell in row.cells.items() if key != "candidate"] for row in rows
        ]
        return [row.cells["candidate"] for row in rows if "candidate" in row.cells], np.array(alpha)


def coefficients_in(table: pd.DataFrame) -> tuple[list[str], np.ndarray]:
    """The same of a DataFrame. Its columns are named as a file's are, or numbered from 0."""
    header = [str(heading).lower() for heading in table.columns]
    header = [f"alpha_{heading}" if heading.isdigit() else heading for heading in header]
    if not (columns := _columns(header)):
        raise InputError("a DataFrame of coefficients needs the columns alpha_0, alpha_1 and on")
    table = table.set_axis(header, axis=1)[columns]
    names = table.pop("candidate") if "candidate" in columns else table.index
    return names.astype(str).tolist(), table.to_numpy(float)


def _columns(header: list[str]) -> list[str]:
    numbered = sorted((int(n[1]), at) for at in header if (n := _COEFFICIENT.fullmatch(at)))
    if not numbered:
        return []
    if numbered[0][0] > 1 or any(np.diff([number for number, _ in numbered]) != 1):
        raise InputError("its columns must run alpha_0, alpha_1 and on, with none missing")
    if name := [name for name in _NAMES if name in (header if name else header[:1])]:
        header[header.index(name[0])] = "candidate"
    return ["candidate"] * bool(name) + [heading for _, heading in numbered]
