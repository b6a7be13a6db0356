"""Numba kernels that carry a gradient back through those in `kernels`.

Each takes the gradient of some number with respect to a kernel's result, as `cotangent`.
"""

import numpy as np

from faceskull.geometry.jit import njit
from faceskull.geometry.kernels import exact_vertex, moved, outward

type Vector = tuple[float, float, float]


@njit
def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@njit
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@njit
def _row(rows: np.ndarray, at: int) -> Vector:
    return rows[at, 0], rows[at, 1], rows[at, 2]


@njit
def rotation_pullback(
    rotation: np.ndarray, centre: np.ndarray, pose: np.ndarray, cotangent: np.ndarray
) -> np.ndarray:
    """From a pose matrix to its rotation vector."""
    torque, axis = (0.0, 0.0, 0.0), (rotation[0], rotation[1], rotation[2])
    for i in range(3):
        (x, y, z), shift = _row(cotangent, i), cotangent[i, 3]
        pull = x - shift * centre[0], y - shift * centre[1], z - shift * centre[2]
        x, y, z = _cross(pull, _row(pose, i))
        torque = torque[0] + x, torque[1] + y, torque[2] + z
    # Through the right Jacobian of the rotation group, which is the identity at no rotation.
    angle = max(np.sqrt(_dot(axis, axis)), 1e-4)
    first, second = (1 - np.cos(angle)) / angle**2, (angle - np.sin(angle)) / angle**3
    once = _cross(axis, torque)
    twice, to_rotation = _cross(axis, once), np.empty(3)
    for i in range(3):
        to_rotation[i] = torque[i] + first * once[i] + second * twice[i]
    return to_rotation


@njit
def _begun(alpha: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Single precision is ample for a gradient, and twice as fast."""
    return alpha.astype(np.float32), np.zeros(len(alpha), np.float32), np.zeros((3, 4))


@njit(fastmath={"reassoc", "contract"})
def _pull(
    v: int,
    rest: Vector,
    force: Vector,
    pose: np.ndarray,
    basis: np.ndarray,
    to_alpha: np.ndarray,
    to_pose: np.ndarray,
) -> None:
    """Add the gradient `force` at the posed vertex `v`, which lay at `rest` before the pose."""
    x = y = z = 0.0
    for i in range(3):
        x, y, z = x + force[i] * pose[i, 0], y + force[i] * pose[i, 1], z + force[i] * pose[i, 2]
        to_pose[i, 3] += force[i]
        for j in range(3):
            to_pose[i, j] += force[i] * rest[j]
    a, b, c = np.float32(x), np.float32(y), np.float32(z)
    for k in range(len(to_alpha)):
        to_alpha[k] += basis[v, 0, k] * a + basis[v, 1, k] * b + basis[v, 2, k] * c


@njit
def points_pullback(
    alpha: np.ndarray,
    pose: np.ndarray,
    mean: np.ndarray,
    basis: np.ndarray,
    vertices: np.ndarray,
    cotangent: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """From posed vertices to the coefficients and the pose."""
    single, to_alpha, to_pose = _begun(alpha)
    for p, v in enumerate(vertices):
        rest = exact_vertex(v, single, mean, basis)
        _pull(v, rest, _row(cotangent, p), pose, basis, to_alpha, to_pose)
    return to_alpha.astype(np.float64), to_pose


@njit
def depths_pullback(
    alpha: np.ndarray,
    pose: np.ndarray,
    mean: np.ndarray,
    basis: np.ndarray,
    origins: np.ndarray,
    directions: np.ndarray,
    hit: np.ndarray,
    cotangent: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """From depths to the coefficients, the pose, the origins and the directions."""
    single, to_alpha, to_pose = _begun(alpha)
    to_origins, to_directions = np.zeros(origins.shape), np.zeros(origins.shape)
    rest, corner, areas = np.empty((3, 3)), np.empty((3, 3)), np.empty((3, 3))
    for r in range(len(origins)):
        for k in range(3):
            x, y, z = exact_vertex(hit[r, k], single, mean, basis)
            rest[k, 0], rest[k, 1], rest[k, 2] = x, y, z
            for i, place in enumerate(moved(pose, x, y, z)):
                corner[k, i] = place - origins[r, i]
        for k in range(3):
            b, c = _row(corner, (k + 1) % 3), _row(corner, (k + 2) % 3)
            areas[k, 0], areas[k, 1], areas[k, 2] = _cross(b, c)
        (x, y, z), b, c = _row(areas, 0), _row(areas, 1), _row(areas, 2)
        normal, along = (x + b[0] + c[0], y + b[1] + c[1], z + b[2] + c[2]), _row(directions, r)
        facing, length = _dot(normal, along), np.sqrt(_dot(along, along))
        if not facing > 1e-12:  # a miss has no triangle
            continue
        size = cotangent[r] * length / facing
        for k in range(3):
            share = size * _dot(_row(areas, k), along) / facing
            force = share * normal[0], share * normal[1], share * normal[2]
            _pull(hit[r, k], _row(rest, k), force, pose, basis, to_alpha, to_pose)
        reach = _dot(normal, _row(corner, 0)) / facing
        for i in range(3):
            to_origins[r, i] = -size * normal[i]
            to_directions[r, i] = reach * (cotangent[r] * along[i] / length - size * normal[i])
    return to_alpha.astype(np.float64), to_pose, to_origins, to_directions


@njit
def intrusions_pullback(
    alpha: np.ndarray,
    pose: np.ndarray,
    mean: np.ndarray,
    basis: np.ndarray,
    distance: np.ndarray,
    to_grid: np.ndarray,
    inside: np.ndarray,
    cotangent: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """From the depths of the vertices `inside` an envelope to the coefficients and the pose."""
    single, to_alpha, to_pose = _begun(alpha)
    for p, v in enumerate(inside):
        rest = exact_vertex(v, single, mean, basis)
        x, y, z = moved(pose, rest[0], rest[1], rest[2])
        x, y, z = outward(distance, to_grid, x, y, z)
        force = -cotangent[p] * x, -cotangent[p] * y, -cotangent[p] * z
        _pull(v, rest, force, pose, basis, to_alpha, to_pose)
    return to_alpha.astype(np.float64), to_pose
