"""Solids as fields over points: negative inside, and near the surface the distance to it in mm."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline, RBFInterpolator

from faceskull.geometry.pose import unit

MIRROR = np.array([-1.0, 1.0, 1.0])


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))


def ellipsoid(points: np.ndarray, centre: ArrayLike, radii: ArrayLike) -> np.ndarray:
    scaled = (points - centre) / radii
    level = _length(scaled) + 1e-9
    return level * (level - 1) / _length((scaled + 1e-9) / radii)


def tube(points: np.ndarray, path: Sequence[ArrayLike], squash: ArrayLike = 1.0) -> np.ndarray:
    """A smooth tube through rows of (x, y, z, radius), `squash` times as thick by axis."""
    rows, pieces = np.array(path, float), []
    if len(rows) > 2:
        rows = CubicSpline(range(len(rows)), rows)(np.linspace(0, len(rows) - 1, 3 * len(rows) - 2))
    for start, end in pairwise(rows):
        offsets, axis = (points - start[:3]) / squash, (end - start)[:3] / squash
        along = (offsets @ axis / (axis @ axis)).clip(0, 1)
        radius = start[3] + along * (end[3] - start[3])
        pieces.append(_length(offsets - along[:, None] * axis) - radius)
    return np.min(np.asarray(squash)) * np.min(pieces, axis=0)


def prism(u: np.ndarray, v: np.ndarray, outline: ArrayLike) -> np.ndarray:
    """A polygon in two of the coordinates, endless in the third."""
    corners = np.asarray(outline, float)
    squared, inside = np.full(len(u), np.inf), np.zeros(len(u), bool)
    for (u0, v0), (du, dv) in zip(corners, np.roll(corners, -1, axis=0) - corners, strict=True):
        a, b = u - u0, v - v0
        along = ((a * du + b * dv) / (du**2 + dv**2)).clip(0, 1)
        squared = np.minimum(squared, (a - along * du) ** 2 + (b - along * dv) ** 2)
        inside ^= ((b < 0) != (b < dv)) & ((a * dv < b * du) == (dv > 0))
    return np.where(inside, -1, 1) * np.sqrt(squared)


def join(first: ArrayLike, second: ArrayLike, fillet: ArrayLike) -> np.ndarray:
    """The union of two solids, rounded where they come within `fillet` of each other."""
    first, second, fillet = (np.asarray(value) for value in (first, second, fillet))
    overlap = np.maximum(1 - np.abs(first - second) / fillet, 0)
    return np.minimum(first, second) - fillet * overlap**2 / 4


def carve(solid: np.ndarray, hollow: np.ndarray, fillet: ArrayLike) -> np.ndarray:
    return -join(-solid, hollow, fillet)


def bump(offset: np.ndarray, width: ArrayLike) -> np.ndarray:
    return np.exp(-0.5 * (offset / width) ** 2)


def patch(points: np.ndarray, centre: ArrayLike, widths: ArrayLike) -> np.ndarray:
    """1 at `centre`, fading with these standard deviations along the axes."""
    return bump(_length((points - centre) / widths), 1)


def ramp(value: np.ndarray, start: float, end: float) -> np.ndarray:
    """A smooth step from 0 at `start` to 1 at `end`."""
    t = ((value - start) / (end - start)).clip(0, 1)
    return t * t * (3 - 2 * t)


def boundary(
    field: Callable[[np.ndarray], np.ndarray], inside: float, outside: float, count: int
) -> np.ndarray:
    """Where each of `count` lines leaves a solid, by bisection along all of them at once."""
    position, step = np.full(count, (inside + outside) / 2), (outside - inside) / 4
    for _ in range(18):
        position, step = position + np.where(field(position) < 0, step, -step), step / 2
    return position


def radius_through(points: ArrayLike, centre: ArrayLike) -> RBFInterpolator:
    """The radius, by direction, of a smooth closed surface through `points` and their mirrors."""
    points = np.asarray(points, float)
    offsets = np.vstack([points, points[points[:, 0] > 0] * MIRROR]) - centre
    return RBFInterpolator(unit(offsets), _length(offsets), kernel="cubic")
