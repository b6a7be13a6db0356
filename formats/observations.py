"""Samples of landmarks: in space, or in two or more photographs of each observation."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from faceskull.formats.points import is_point_file, read_points
from faceskull.formats.points.morphometric import tps_specimens
from faceskull.formats.points.point import Point, coordinates
from faceskull.formats.tables import columns_in, read_text, spelling, without_pixels
from faceskull.geometry.errors import InputError, blaming

DRAWS = (
    "posterior draws are not subjects, and no test may count them as such. "
    "Use credible_band for two results, or check for a result and photographs"
)
_HEADINGS = {
    "observation": ("observation", "obs", "pair", "session"),
    "subject": ("subject", "specimen", "individual", "person", "id"),
    "view": ("view", "photograph", "photo", "image", "camera"),
    "landmark": ("landmark", "point", "name", "label", "marker", "lm"),
    "x": ("x", "u"),
    "y": ("y", "v"),
    "z": ("z",),
}
_LAYOUT = "observation,landmark,x,y,z or observation,view,landmark,x,y"


@dataclass(frozen=True, eq=False)
class Observations:
    """Make them with `load_observations` or `Observations.of`."""

    names: Sequence[str]
    landmarks: Sequence[str]
    # Each is (landmark, 3), homogeneous (landmark, 4), or pixels (view, landmark, 2).
    points: Sequence[np.ndarray] = field(repr=False)
    source: str = "the sample"

    @classmethod
    def of(
        cls,
        points: Iterable[ArrayLike],
        landmarks: Iterable[object] | None = None,
        source: str = "the sample",
    ) -> Observations:
        """From an array for each observation. Landmarks are numbered from 1, unless named."""
        labelled = {*getattr(points, "dims", ()), *getattr(points, "coords", ())}
        if {"chain", "draw"} & labelled or hasattr(points, "children"):
            raise InputError(DRAWS)
        arrays = [np.array(one, float) for one in points]
        if not arrays or any(
            (one.ndim, *one.shape[-1:]) not in ((2, 3), (2, 4), (3, 2)) for one in arrays
        ):
            raise InputError(
                f"{source}: each observation is (landmark, 3), (landmark, 4) or (view, landmark, 2)"
            )
        given = range(1, arrays[0].shape[-2] + 1) if landmarks is None else landmarks
        labels, names = [*map(str, given)], [str(at + 1) for at in range(len(arrays))]
        for name, one in zip(names, arrays, strict=True):
            if one.shape[-2] != len(set(labels)) or len(set(labels)) < len(labels):
                raise InputError(
                    f"{source}: observation {name} has {one.shape[-2]} landmarks, "
                    f"for {len(set(labels))} distinct labels"
                )
        return cls(names, labels, arrays, source)

    def __len__(self) -> int:
        return len(self.names)

    def at(self, rows: Iterable[int]) -> Observations:
        """Some of the observations."""
        rows = list(rows)
        names, points = [self.names[at] for at in rows], [self.points[at] for at in rows]
        return replace(self, names=names, points=points)

    def only(self, landmarks: Iterable[object]) -> Observations:
        """With these landmarks, in this order."""
        with blaming(self.source):
            rows = rows_of(landmarks, self.landmarks)
        points = [one[..., rows, :] for one in self.points]
        return replace(self, landmarks=[self.landmarks[at] for at in rows], points=points)


type Sample = Observations | str | PathLike[str] | pd.DataFrame | Iterable[ArrayLike]


class _Mark(NamedTuple):
    observation: str
    view: str
    point: Point
    group: str = ""


def not_among(names: Iterable[str], landmarks: Iterable[str]) -> list[str]:
    known = set(map(_key, landmarks))
    return [name for name in names if _key(name) not in known]


def natural_order(name: str) -> str:
    """A key that puts 2 before 10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(12), _key(name))


def rows_of(wanted: Iterable[object], landmarks: Sequence[str]) -> list[int]:
    known = {_key(name): at for at, name in enumerate(landmarks)}
    names = [str(name) for name in wanted]
    if unknown := not_among(names, landmarks):
        raise InputError(f"has no landmark {', '.join(unknown)}")
    if len(rows := [known[_key(name)] for name in names]) != len(set(rows)):
        raise InputError(f"a landmark is named twice in {', '.join(names)}")
    return rows


def as_observations(sample: Sample, source: str) -> Observations:
    if isinstance(sample, str | PathLike):
        return load_observations(sample)
    if isinstance(sample, pd.DataFrame):
        with blaming(source):
            return _grouped(list(_of_table(sample.to_csv(), "")), source, "")[""]
    return sample if isinstance(sample, Observations) else Observations.of(sample, None, source)


def load_observations(path: str | PathLike[str]) -> Observations:
    """From a table, a `.tps` file of several specimens, or a folder of files of 3D points."""
    return load_groups(path, "")[""]


def load_groups(path: str | PathLike[str], by: str) -> dict[str, Observations]:
    """The same from one table, parted by its column `by`."""
    path = Path(path).expanduser()
    marks = list(_of_folder(path)) if path.is_dir() else None
    with blaming(path):
        if path.suffix.lower() == ".nc":
            raise InputError(DRAWS)
        if marks is None:
            is_tps = path.suffix.lower() == ".tps"
            marks = list(_of_tps(path) if is_tps else _of_table(read_text(path), by.lower()))
        return _grouped(marks, str(path), by)


def _grouped(marks: list[_Mark], source: str, by: str) -> dict[str, Observations]:
    if not marks:
        raise InputError("has no landmarks")
    groups: dict[str, list[_Mark]] = {}
    for mark in marks:
        groups.setdefault(spelling(mark.group), []).append(mark)
    if by and "" in groups:
        raise InputError(f"{groups[''][0].point.place} has no {by}")
    return {
        own[0].group: _gathered(own, f"{source} ({own[0].group})" if by else source)
        for own in groups.values()
    }


def _of_folder(folder: Path) -> Iterator[_Mark]:
    with blaming(folder):
        paths = sorted(folder.iterdir())
    for path in paths:
        if is_point_file(path) and not path.name.lower().startswith((".", "readme")):
            yield from (_Mark(path.name, "", point) for point in read_points(path).points)


def _of_tps(path: Path) -> Iterator[_Mark]:
    for number, specimen in enumerate(tps_specimens(read_text(path)), start=1):
        yield from (_Mark(str(number), "", point) for point in specimen.points)


def _of_table(text: str, by: str) -> Iterator[_Mark]:
    def columns(header: list[str]) -> list[str]:
        header[:] = map(without_pixels, header)
        for ours, names in _HEADINGS.items():
            if known := [name for name in names if name in header and name != by]:
                header[header.index(known[0])] = ours
        if not {"landmark", "x", "y"} <= set(header):
            return []
        if "draw" in header:
            raise InputError(DRAWS)
        if by and by not in header:
            raise InputError(f"has no column {by}")
        return [name for name in (*_HEADINGS, by) if name and name in header]

    if (rows := columns_in(text, columns)) is None:
        raise InputError(f"expected a text table with the header {_LAYOUT}")
    for line, cells in rows:
        place, axes = f"line {line}", "xyz" if cells.get("z") or "view" not in cells else "xy"
        who = [cells[key] for key in ("subject", "observation") if key in cells] or ["1"]
        if not (all(who) and cells["landmark"]):
            raise InputError(f"{place} does not name both its observation and its landmark")
        name = " ".join(who)
        position = coordinates(
            f"observation {name}, {place}", [cells[a] for a in axes if a in cells]
        )
        point = Point(place, cells["landmark"], position)
        yield _Mark(name, cells.get("view", ""), point, cells.get(by, ""))


def _gathered(marks: list[_Mark], source: str) -> Observations:
    labels: dict[str, str] = {}
    seen: dict[str, dict[str, dict[str, np.ndarray | None]]] = {}
    for name, view, point, _ in marks:
        labels.setdefault(key := _key(point.name), point.name)
        own = seen.setdefault(name, {}).setdefault(view.lower(), {})
        if key in own:
            raise InputError(
                f"observation {name} has landmark {point.name} twice, again at {point.place}. "
                f"Is a column missing? They are {_LAYOUT}"
            )
        own[key] = point.position
    # Numbered landmarks have an order of their own, whatever that of the rows.
    order = list(labels)
    if len({re.sub(r"\d+$", "", key) for key in order}) == 1:
        order.sort(key=natural_order)
    points = [_stacked(name, views, order) for name, views in seen.items()]
    return Observations(list(seen), [labels[key] for key in order], points, source)


def _stacked(
    name: str, views: Mapping[str, Mapping[str, np.ndarray | None]], order: list[str]
) -> np.ndarray:
    sizes = {len(at) for view in views.values() for at in view.values() if at is not None}
    if sizes != {2} and (sizes != {3} or len(views) > 1):
        raise InputError(f"observation {name} is neither x,y,z, nor x,y in each view")
    nowhere = np.full(size := sizes.pop(), np.nan)
    points = np.array(
        [
            [nowhere if view.get(key) is None else view[key] for key in order]
            for view in views.values()
        ]
    )
    return points if size == 2 else points[0]


def _key(name: str) -> str:
    name = spelling(unicodedata.normalize("NFKC", name).strip().removesuffix(".0"))
    return re.sub(r"(?<=[a-z])_|_(?=[a-z])", "", name)
