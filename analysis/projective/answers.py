"""What a test concludes, as text and as a file."""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from faceskull.formats.atomic import require_file, writing
from faceskull.geometry.errors import InputError

FORMAT_VERSION = 1
_ACROSS = 3  # landmarks in a row of the paper's table


@dataclass(frozen=True, eq=False, repr=False)
class Answer:
    p_value: float | None  # None, if it cannot decide
    reject: bool | None
    alpha: float
    frame: Sequence[str]
    intervals: pd.DataFrame  # by `landmark` and `axis`: `difference`, `low` and `high`
    notes: Sequence[str]  # why it cannot decide comes first
    caution: str

    @property
    def verdict(self) -> Literal["differ", "no evidence", "cannot decide"]:
        return (
            "cannot decide" if self.reject is None else "differ" if self.reject else "no evidence"
        )

    def facts(self) -> dict[str, Any]:
        """What `save` writes."""
        intervals = self.intervals.replace([np.inf, -np.inf], np.nan).reset_index()
        keys = "verdict", "reject", "p_value", "alpha", "frame", "notes", "caution"
        return (
            {"format_version": FORMAT_VERSION}
            | {key: getattr(self, key) for key in keys}
            | {"intervals": json.loads(intervals.to_json(orient="records", double_precision=15))}
        )

    def _told(self, *details: str) -> str:
        p_value = f" (p = {self.p_value:.4g})" if self.p_value is not None else ""
        lines = [*details, f"Verdict: {self.verdict}{p_value}", *self.notes, self.caution]
        return "\n".join(filter(None, lines))


def table_of(landmarks: Sequence[str], **columns: np.ndarray) -> pd.DataFrame:
    index = pd.MultiIndex.from_product([landmarks, list("xyz")], names=["landmark", "axis"])
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()}, index)


def excludes_zero(intervals: pd.DataFrame) -> pd.Series:
    return (intervals["low"] > 1e-10) | (intervals["high"] < -1e-10)


def as_in_the_paper(intervals: pd.DataFrame) -> str:
    """A column for each landmark, with a star where an interval excludes 0."""
    ends = intervals["low"], intervals["high"], excludes_zero(intervals)
    cells = [f"({a:7.4f}, {b:7.4f}){'*' if out else ' '}" for a, b, out in zip(*ends, strict=True)]
    table = pd.DataFrame(np.reshape(cells, (-1, 3)).T, list("xyz"), intervals.index.unique(0))
    table.columns.name = None
    parts = (table.iloc[:, at : at + _ACROSS] for at in range(0, table.shape[1], _ACROSS))
    return "\n\n".join(part.to_string(justify="center") for part in parts) + "\n"


def without_folders(notes: Iterable[str], sources: Iterable[str]) -> list[str]:
    """An answer is passed on, so it names files and not where they lie."""
    notes = list(notes)
    for source in sources:
        notes = [
            note.replace(source, source.rstrip(os.sep).rpartition(os.sep)[2]) for note in notes
        ]
    return notes


def check_answer_path(path: Path, inputs: Iterable[Path] = (), ending: str = ".json") -> None:
    require_file(path, ending)
    if {path.resolve(), path.resolve().parent} & {given.resolve() for given in inputs}:
        raise InputError(f"{path}: is among the inputs; write it elsewhere")


def save(answer: Answer, path: str | PathLike[str]) -> None:
    """A `Comparison` or a `Check`, as JSON."""
    check_answer_path(path := Path(path).expanduser())
    with writing(path) as draft:
        draft.write_text(json.dumps(answer.facts(), indent=1, allow_nan=False) + "\n")
