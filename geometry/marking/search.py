"""Where a skull, or a piece of one, may lie in a mesh.

For each of many rotations, the points vote for a shift, and the winner is settled by ICP. So
nothing rests on the mesh's centre or axes, which a missing half or a stand would move.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy.spatial.transform import Rotation

from faceskull.geometry.jit import njit
from faceskull.geometry.marking.outside import Outside
from faceskull.geometry.marking.template import GRID_CORNER, GRID_MM, Template
from faceskull.geometry.pose import Pose, even_directions, nearest_rotation, view_axes

_BIN_MM = 12.0
_ALIKE = np.cos(np.radians(20))  # normals that vote together
_NORMAL_BINS = 9  # on each axis
_DISTINCT = np.cos(np.radians(12))
# Rounds of: how many poses go on, the spacing of the points, and how far they reach for a match.
_ROUNDS = ((1800, 20.0, (20, 16, 12, 10, 8, 6)), (120, 8.0, (12, 10, 8, 8, 6, 6, 5, 5, 4, 4)))


def likely_poses(outside: Outside, template: Template, count: int) -> list[Pose]:
    """Distinct motions from the anatomical frame to that of `outside`, the best first."""
    rolls = Rotation.from_euler("z", np.arange(0, 360, 20)[:, None], degrees=True).as_matrix()
    turns = (rolls @ view_axes(even_directions(100))[:, None]).reshape(-1, 3, 3)
    shifts = _voted_shifts(outside.thinned(16.0), template, turns)
    sizes, importance = np.ones(len(turns)), template.importance
    for kept, spacing, reaches in _ROUNDS:
        turns, shifts, sizes = turns[:kept], shifts[:kept], sizes[:kept]
        some = outside.thinned(spacing)
        for reach in reaches:
            arrays = template.mean, template.normals, importance, template.nearest
            scores, lhs, rhs = _matched(
                some.points, some.normals, turns, shifts, sizes, *arrays, float(reach)
            )
            step = np.linalg.solve(lhs + np.diag([*[300] * 3, *[0.1] * 3, 300]), rhs[..., None])
            turn, growth = Rotation.from_rotvec(step[:, :3, 0]).as_matrix(), 1 + step[:, 6, 0]
            growth = (sizes * growth).clip(0.8, 1.25) / sizes
            shifts = growth[:, None] * np.matvec(turn, shifts) + step[:, 3:6, 0]
            turns, sizes = turn @ turns, sizes * growth
        order = np.argsort(-scores)
        turns, shifts, sizes = turns[order], shifts[order], sizes[order]

    poses: list[Pose] = []
    for turn, shift in zip(nearest_rotation(turns), shifts / sizes[:, None], strict=True):
        pose = Pose(turn, shift).inverse
        if len(poses) < count and not any(_is_same(pose, other) for other in poses):
            poses.append(pose)
    return poses


def _is_same(first: Pose, second: Pose) -> bool:
    between = first.inverse @ second
    return (np.trace(between.rotation) - 1) / 2 > _DISTINCT and np.abs(
        between.translation
    ).max() < 20


def _voted_shifts(scene: Outside, template: Template, turns: np.ndarray) -> np.ndarray:
    """For each rotation, the shift after it that lays most of the scene on the template."""
    model = Outside(template.mean, template.normals).at(template.is_trusted).thinned(10.0)
    bins = np.indices((_NORMAL_BINS,) * 3).reshape(3, -1).T - (_NORMAL_BINS - 1) / 2
    alike = bins @ model.normals.T >= _ALIKE * np.linalg.norm(bins, axis=1, keepdims=True)
    first, places = np.r_[0, alike.sum(axis=1).cumsum()], model.points[np.nonzero(alike)[1]]
    centre = scene.points.mean(axis=0)
    points = scene.points - centre
    reach = np.linalg.norm(points, axis=1).max() + np.linalg.norm(places, axis=1).max() + _BIN_MM

    def vote(some: np.ndarray) -> np.ndarray:
        return _vote(points, scene.normals, some, first, places / _BIN_MM, reach)

    with ThreadPoolExecutor(4) as threads:
        return np.vstack(list(threads.map(vote, np.array_split(turns, 4)))) - turns @ centre


@njit(nogil=True)
def _vote(
    points: np.ndarray,
    normals: np.ndarray,
    turns: np.ndarray,
    first: np.ndarray,
    places: np.ndarray,
    reach: float,
) -> np.ndarray:
    side = int(2 * reach / _BIN_MM) + 1
    votes, voter = np.zeros(side**3, np.int16), np.zeros(side**3, np.int16)
    shifts = np.empty((len(turns), 3))
    for t in range(len(turns)):
        votes[:], voter[:] = 0, -1
        winner = 0
        for i in range(len(points)):
            x, y, z = _turned(turns, t, normals, i)
            half = (_NORMAL_BINS - 1) / 2
            a, b, c = (
                int(x * half + half + 0.5),
                int(y * half + half + 0.5),
                int(z * half + half + 0.5),
            )
            kind = (a * _NORMAL_BINS + b) * _NORMAL_BINS + c
            x, y, z = _turned(turns, t, points, i)
            x, y, z = (reach - x) / _BIN_MM, (reach - y) / _BIN_MM, (reach - z) / _BIN_MM
            for m in range(first[kind], first[kind + 1]):
                a, b, c = int(places[m, 0] + x), int(places[m, 1] + y), int(places[m, 2] + z)
                cell = (a * side + b) * side + c
                if voter[cell] != i:  # once for each point, or flat bone would outvote the rest
                    voter[cell] = i
                    votes[cell] += 1
                    if votes[cell] > votes[winner]:
                        winner = cell
        for k in range(3):
            shifts[t, k] = (winner // side ** (2 - k) % side + 0.5) * _BIN_MM - reach
    return shifts


@njit(inline="always")
def _turned(turns: np.ndarray, t: int, rows: np.ndarray, i: int) -> tuple[float, float, float]:
    x, y, z = rows[i, 0], rows[i, 1], rows[i, 2]
    return (
        turns[t, 0, 0] * x + turns[t, 0, 1] * y + turns[t, 0, 2] * z,
        turns[t, 1, 0] * x + turns[t, 1, 1] * y + turns[t, 1, 2] * z,
        turns[t, 2, 0] * x + turns[t, 2, 1] * y + turns[t, 2, 2] * z,
    )


@njit
def _matched(
    points: np.ndarray,
    normals: np.ndarray,
    turns: np.ndarray,
    shifts: np.ndarray,
    sizes: np.ndarray,
    mean: np.ndarray,
    outward: np.ndarray,
    importance: np.ndarray,
    nearest: np.ndarray,
    reach: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pose's score, and the normal equations for a turn, a shift and a change of size."""
    scores, row = np.zeros(len(turns)), np.zeros(7)
    lhs, rhs = np.zeros((len(turns), 7, 7)), np.zeros((len(turns), 7))
    for t in range(len(turns)):
        for i in range(len(points)):
            x, y, z = _turned(turns, t, points, i)
            size = sizes[t]
            x, y, z = size * x + shifts[t, 0], size * y + shifts[t, 1], size * z + shifts[t, 2]
            a = int((x - GRID_CORNER[0]) / GRID_MM + 0.5)
            b = int((y - GRID_CORNER[1]) / GRID_MM + 0.5)
            c = int((z - GRID_CORNER[2]) / GRID_MM + 0.5)
            rows, columns, layers = nearest.shape
            if not (0 < a < rows and 0 < b < columns and 0 < c < layers):
                continue
            m = nearest[a, b, c]
            nx, ny, nz = outward[m, 0], outward[m, 1], outward[m, 2]
            u, v, w = _turned(turns, t, normals, i)
            facing = max(u * nx + v * ny + w * nz, 0.0) ** 2
            u, v, w = mean[m, 0] - x, mean[m, 1] - y, mean[m, 2] - z
            near = facing / (1 + (u * u + v * v + w * w) / reach**2) ** 2
            scores[t] += near * importance[m]
            row[0], row[1], row[2] = y * nz - z * ny, z * nx - x * nz, x * ny - y * nx
            row[3], row[4], row[5], row[6] = nx, ny, nz, x * nx + y * ny + z * nz
            for j in range(7):
                rhs[t, j] += near * row[j] * (u * nx + v * ny + w * nz)
                for k in range(7):
                    lhs[t, j, k] += near * row[j] * row[k]
    return scores, lhs, rhs
