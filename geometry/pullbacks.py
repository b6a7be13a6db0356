"""Numba kernels that carry a gradient back through those in `kernels`.

Each takes the gradient of some number with respect to a kernel's result, as `cotangent`.
"""

import numpy as np
from numba import njit


@njit(cache=True)
def rotation_pullback(
    rotation: np.ndarray, centre: np.ndarray, pose: np.ndarray, cotangent: np.ndarray
) -> np.ndarray:
    """From a pose matrix to its rotation vector."""
    torque = np.zeros(3)
    for i in range(3):
        torque += np.cross(cotangent[i, :3] - cotangent[i, 3] * centre, pose[i, :3])
    # Through the right Jacobian of the rotation group, which is the identity at no rotation.
    angle = max(np.sqrt((rotation**2).sum()), 1e-4)
    first, second = (1 - np.cos(angle)) / angle**2, (angle - np.sin(angle)) / angle**3
    turned = np.cross(rotation, torque)
    return torque + first * turned + second * np.cross(rotation, turned)


@njit(cache=True)
def points_pullback(
    alpha: np.ndarray,
    pose: np.ndarray,
    mean: np.ndarray,
    basis: np.ndarray,
    vertices: np.ndarray,
    cotangent: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """From posed vertices to the coefficients and the pose."""
    to_alpha, to_pose = np.zeros(len(alpha)), np.zeros((3, 4))
    for p, v in enumerate(vertices):
        for j in range(3):
            position, pull = mean[v, j], 0.0
            for i in range(3):
                pull += cotangent[p, i] * pose[i, j]
            for k in range(len(alpha)):
                position += basis[v, j, k] * alpha[k]
                to_alpha[k] += basis[v, j, k] * pull
            for i in range(3):
                to_pose[i, j] += cotangent[p, i] * position
            to_pose[j, 3] += cotangent[p, j]
    return to_alpha, to_pose


@njit(cache=True)
def depths_pullback(
    corners: np.ndarray, origins: np.ndarray, directions: np.ndarray, cotangent: np.ndarray
) -> np.ndarray:
    """From depths along unit directions to the corners, (3 * ray, 3), of the triangles hit."""
    to_corners = np.zeros(corners.shape)
    areas = np.empty((3, 3))
    for r in range(len(origins)):
        facing = 0.0
        for k in range(3):
            b, c = corners[3 * r + (k + 1) % 3], corners[3 * r + (k + 2) % 3]
            for i in range(3):
                m, n = (i + 1) % 3, (i + 2) % 3
                areas[k, i] = (b[m] - origins[r, m]) * (c[n] - origins[r, n])
                areas[k, i] -= (b[n] - origins[r, n]) * (c[m] - origins[r, m])
                facing += areas[k, i] * directions[r, i]
        for k in range(3 if facing > 1e-12 else 0):  # a miss has no triangle
            share = 0.0
            for i in range(3):
                share += areas[k, i] * directions[r, i] / facing
            for i in range(3):
                normal = areas[0, i] + areas[1, i] + areas[2, i]
                to_corners[3 * r + k, i] = cotangent[r] * share * normal / facing
    return to_corners
