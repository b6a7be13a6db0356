"""The skull's outer envelope: the bone, and everything hidden behind it.

Skin in the braincase or behind a thin wall is as wrong as skin in bone. The orbits and the nasal
opening can be seen into, so the envelope follows them.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

from faceskull.geometry.jit import njit
from faceskull.geometry.kernels import STEPS_PER_VOXEL, clearances
from faceskull.geometry.pose import Pose, unit
from faceskull.geometry.surface import Surface

VOXEL_MM = 1.5
# Skin has a thickness, and a plate thinner than a voxel must not slip between the nodes.
MARGIN_MM = 0.75
_PADDING_MM = 9.0
_CLEAR_OF_BONE_MM = 1.2


@dataclass(frozen=True, eq=False)
class Envelope:
    """Signed distance to the envelope on a grid, negative inside.

    Neighbouring nodes differ by at most one voxel; the penetration kernel's bounds rely on it.
    """

    distance: np.ndarray  # in steps, STEPS_PER_VOXEL to a voxel, up to 127
    to_grid: np.ndarray  # 3 x 4, from the skull's millimetres to grid indices

    @classmethod
    def around(cls, surface: Surface, frame: Pose) -> Envelope:
        """The envelope of a skull whose anatomical frame is `frame`."""
        corner = surface.points.min(axis=0) - _PADDING_MM
        points = (surface.points - corner) / VOXEL_MM
        shape = tuple((points.max(axis=0) + _PADDING_MM / VOXEL_MM).astype(int) + 2)

        nearest = _nearest_points(points, shape)
        probes = np.indices(shape, np.float32).reshape(3, -1).T.copy()
        close = np.flatnonzero(nearest >= 0)
        feet = points[nearest.flat[close]]
        # Right at the bone, visibility is noisy: look a little farther out on the same side.
        away = probes[close] - feet
        gap = np.maximum(np.linalg.norm(away, axis=1), _CLEAR_OF_BONE_MM / VOXEL_MM)
        probes[close] = feet + gap[:, None] * unit(away)
        probes *= VOXEL_MM
        probes += corner
        # Where lines of sight through holes cross, they expose pockets that no skin can reach.
        regions, _ = ndimage.label(surface.exposed(probes).reshape(shape))
        outside = regions == regions[0, -1, 0]

        seed = ndimage.distance_transform_edt(
            ~(outside & (nearest >= 0)), return_distances=False, return_indices=True
        )
        distance = _signed_distance(points, nearest, seed, outside) - MARGIN_MM / VOXEL_MM
        steps = np.rint(STEPS_PER_VOXEL * distance).clip(-127, 127).astype(np.int8)
        _limit_slope(steps)
        to_grid = Pose(np.eye(3), -corner) @ frame.inverse
        return cls(steps, to_grid.matrix / VOXEL_MM)

    def clearance(self, points: np.ndarray) -> np.ndarray:
        """How many millimetres each of `points`, (..., 3), lies outside."""
        gaps = clearances(points.reshape(-1, 3), self.distance, self.to_grid)
        return gaps.reshape(points.shape[:-1])


class Penalty(NamedTuple):
    """What a vertex inside the envelope costs."""

    envelope: Envelope
    cost: float
    softness_mm: float


def intrusion_cost(depth: Any) -> Any:
    """The soft penalty of a vertex this deep inside: quadratic at first, and then linear."""
    return (1 + depth**2) ** 0.5 - 1


@njit
def _nearest_points(points: np.ndarray, shape: tuple[int, int, int]) -> np.ndarray:
    """For each node within about a voxel of the surface, its nearest point; -1 elsewhere."""
    nearest = np.full(shape, -1, np.int32)
    best = np.full(shape, 1.3**2, np.float32)
    for p in range(len(points)):
        x, y, z = points[p, 0], points[p, 1], points[p, 2]
        for i in range(int(x + 0.5) - 1, int(x + 0.5) + 2):
            for j in range(int(y + 0.5) - 1, int(y + 0.5) + 2):
                for k in range(int(z + 0.5) - 1, int(z + 0.5) + 2):
                    squared = (i - x) ** 2 + (j - y) ** 2 + (k - z) ** 2
                    if squared < best[i, j, k]:
                        best[i, j, k], nearest[i, j, k] = squared, p
    return nearest


@njit
def _signed_distance(
    points: np.ndarray, nearest: np.ndarray, seed: np.ndarray, outside: np.ndarray
) -> np.ndarray:
    """Distance to the outer surface point that belongs to each node's nearest seed."""
    distance = np.empty(outside.shape, np.float32)
    for i, j, k in np.ndindex(outside.shape):
        p = nearest[seed[0, i, j, k], seed[1, i, j, k], seed[2, i, j, k]]
        length = np.sqrt(
            (i - points[p, 0]) ** 2 + (j - points[p, 1]) ** 2 + (k - points[p, 2]) ** 2
        )
        distance[i, j, k] = length if outside[i, j, k] else -length
    return distance


def _limit_slope(distance: np.ndarray) -> None:
    """Ease the steps where the envelope spans an opening, without moving its surface there."""
    lowered = -np.maximum(distance, -STEPS_PER_VOXEL // 2)
    _raise_to_neighbours(lowered)
    np.minimum(distance, -lowered, out=distance)
    _raise_to_neighbours(distance)


@njit
def _raise_to_neighbours(field: np.ndarray) -> None:
    """Raise nodes until none lies more than a voxel below a neighbour."""
    for f in (field[:, :, ::1], field[::-1, ::-1, ::-1]):
        for i, j, k in np.ndindex(f.shape):
            before = max(f[max(i - 1, 0), j, k], f[i, max(j - 1, 0), k], f[i, j, max(k - 1, 0)])
            f[i, j, k] = max(f[i, j, k], before - STEPS_PER_VOXEL)
