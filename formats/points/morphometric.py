"""Points from MeshLab (.pp), from the tps programs, and from iBUG and IDAV Landmark (.pts)."""

import re
from xml.etree import ElementTree

from faceskull.formats.points.point import Point, PointList, coordinates
from faceskull.formats.tables import number
from faceskull.geometry.errors import InputError

type Line = tuple[str, str]  # its place, and its text

_TPS_MISSING = -1  # as tpsDig and geomorph write it
_IDAV_MISSING = 9999


def read_pp(text: str) -> PointList:
    """Only the points: the rest of the file can hold a login name."""
    try:
        root = ElementTree.fromstring(text.strip())
    except ElementTree.ParseError as error:
        raise InputError(f"not MeshLab's picked points: {error}") from error
    points = []
    for count, item in enumerate(root.iter("point"), start=1):
        place, is_active = f"point {count}", item.get("active") != "0"
        position = coordinates(place, [item.get(at, "") for at in "xyz"]) if is_active else None
        points.append(Point(place, item.get("name", ""), position))
    return PointList(points)


def read_tps(text: str) -> PointList:
    specimens = tps_specimens(text)
    if len(specimens) != 1:
        raise InputError(f"holds {len(specimens)} specimens (LM3=), where one is needed")
    return specimens[0]


def tps_specimens(text: str) -> list[PointList]:
    """Each specimen's landmarks, without its curves. SCALE applies if every specimen has one."""
    records: list[list[Line]] = []
    for line in _lines(text):
        if re.match(r"LM3?\s*=", line[1], re.IGNORECASE):
            records.append([])
        if records:
            records[-1].append(line)
    scales = [_values(record, "SCALE") for record in records]
    specimens = []
    for record, scale in zip(records, scales, strict=True):
        (place, start), rest = record[0], record[1:]
        key, count = start.split("=", 1)
        end = next((at for at, (_, row) in enumerate(rest) if "=" in row), len(rest))
        points = _counted(rest[:end], number(count, f"{place}: LM"), 3 if "3" in key else 2)
        factor = scale[0] if all(scales) else 1
        specimens.append(PointList([_unless(_TPS_MISSING, point, factor) for point in points]))
    return specimens


def read_pts(text: str) -> PointList:
    lines = [line for line in _lines(text) if line[1] not in ("{", "}")]
    if len(lines) < 2 or not lines[0][1].lower().startswith("version"):
        raise InputError("not an iBUG or IDAV file: it must start with its version")
    place, count = lines[1]
    expected = number(count.rpartition(":")[2], f"{place}: the count")
    points = _counted(lines[2:], expected, 2 if ":" in count else 3)
    return PointList([_unless(_IDAV_MISSING, point) for point in points])


def _unless(missing: float, point: Point, scale: float = 1.0) -> Point:
    """The point, scaled. It has no position if each coordinate is `missing`."""
    at = point.position
    return point._replace(position=None if at is None or (at == missing).all() else at * scale)


def _lines(text: str) -> list[Line]:
    lines = enumerate(text.splitlines(), start=1)
    return [(f"line {at}", line.strip()) for at, line in lines if line.strip()]


def _values(lines: list[Line], key: str) -> list[float]:
    pairs = [(place, *line.partition("=")) for place, line in lines]
    return [number(v, f"{place}: {key}") for place, k, _, v in pairs if k.strip().upper() == key]


def _counted(lines: list[Line], count: float, dimensions: int) -> list[Point]:
    """Rows of coordinates, each perhaps after a name. A point with none is called by its number."""
    if len(lines) != count:
        raise InputError(f"announces {count:g} points, and has {len(lines)}")
    points = []
    for at, (place, line) in enumerate(lines, start=1):
        cells = line.split()
        name = cells.pop(0) if len(cells) == dimensions + 1 and cells[0][0].isalpha() else str(at)
        if len(cells) != dimensions:
            raise InputError(f"{place} must have {dimensions} coordinates, not {len(cells)}")
        points.append(Point(place, name, coordinates(place, cells), skipped=True))
    return points
