"""The two frames of medical images: towards left, posterior and superior, or right and anterior."""

from typing import Literal

import numpy as np

from faceskull.geometry.errors import InputError
from faceskull.geometry.pose import Pose

type Space = Literal["LPS", "RAS"]

HALF_TURN = np.array([-1.0, -1.0, 1.0])  # from either to the other; it is no mirror


def space_named(word: str) -> Space:
    spaces: dict[str, Space] = {"LPS": "LPS", "RAS": "RAS"}
    if word.upper() not in spaces:
        raise InputError(f"the coordinate system must be LPS or RAS, not {word!r}")
    return spaces[word.upper()]


def moved(points: np.ndarray, source: Space | None, target: Space | None) -> np.ndarray:
    """Points or directions in the `target` frame. With either unknown, they are there already."""
    return points * HALF_TURN if source and target and source != target else points


def turning(source: Space | None, target: Space | None) -> Pose:
    """The same, as a motion."""
    return Pose(moved(np.eye(3), source, target), np.zeros(3))
