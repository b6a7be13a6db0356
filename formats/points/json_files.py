"""Points in JSON: Slicer's markups, and Scalismo's landmarks."""

import json
from typing import Any

import numpy as np

from faceskull.formats.points.point import Point, PointList
from faceskull.formats.spaces import Space, moved, space_named
from faceskull.formats.tables import number
from faceskull.geometry.errors import InputError

_MM_PER_UNIT = {"mm": 1.0, "um": 0.001, "cm": 10.0, "m": 1000.0}
_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/main/"
    "Modules/Loadable/Markups/Resources/Schema/markups-schema-v1.0.3.json#"
)


def read_json(text: str) -> PointList:
    try:
        content = json.loads(text)
        return _slicer(content["markups"]) if isinstance(content, dict) else _scalismo(content)
    except json.JSONDecodeError as error:
        raise InputError(f"not valid JSON at line {error.lineno}: {error.msg}") from error
    except (AttributeError, LookupError, RecursionError, TypeError) as error:
        raise InputError(
            "expected Slicer's markups, or Scalismo's list of points with id and coordinates"
        ) from error


def _scalismo(items: list[dict[str, Any]]) -> PointList:
    points = []
    for count, item in enumerate(items, start=1):
        place, name = f"point {count}", str(item["id"])
        position = _position(item["coordinates"], place, name)
        points.append(Point(place, name, position, None, str(item.get("description", ""))))
    return PointList(points)


def _slicer(markups: list[dict[str, Any]]) -> PointList:
    spaces = [space_named(markup.get("coordinateSystem", "LPS")) for markup in markups]
    points: list[Point] = []
    for markup, space in zip(markups, spaces, strict=True):
        unit = str(np.ravel(markup.get("coordinateUnits", "mm"))[0])
        if unit not in _MM_PER_UNIT:
            raise InputError(f"the unit must be one of {', '.join(_MM_PER_UNIT)}, not {unit!r}")
        for item in markup.get("controlPoints", ()):
            place, name = f"point {len(points) + 1}", str(item.get("label", ""))
            status, position = item.get("positionStatus", "defined"), None
            if (kind := markup.get("type", "Fiducial")) != "Fiducial":
                name = f"{name} of a {kind}"  # the ends of a ruler are no markers
            elif status == "defined" and item.get("position") not in (None, "", []):
                stored = _MM_PER_UNIT[unit] * _position(item["position"], place, name)
                position = moved(stored, space, spaces[0])
            description = str(item.get("description", ""))
            points.append(Point(place, name, position, None, description, status == "missing"))
    return PointList(points, spaces[0] if spaces else None)


def _position(values: Any, place: str, name: str) -> np.ndarray:
    if not isinstance(values, list) or len(values) != 3:
        raise InputError(f"{place} ({name}) must have three numbers as its coordinates")
    return np.array([number(str(value), f"{place} ({name}): a coordinate") for value in values])


def slicer_json(points: list[Point], space: Space) -> str:
    """A point list that Slicer opens. Points with no position are marked as missing."""
    items = [
        {"id": str(count), "label": point.name, "description": point.description}
        | (
            {"positionStatus": "missing"}
            if point.position is None
            else {"position": point.position.tolist(), "positionStatus": "defined"}
        )
        for count, point in enumerate(points, start=1)
    ]
    markup = {"type": "Fiducial", "coordinateSystem": space, "coordinateUnits": "mm"}
    content = {"@schema": _SCHEMA, "markups": [markup | {"controlPoints": items}]}
    return json.dumps(content, indent=1) + "\n"
