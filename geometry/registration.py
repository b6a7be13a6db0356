"""Fitting a shape model to points on a surface."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from faceskull.geometry.meshes import vertex_normals
from faceskull.geometry.pose import Pose
from faceskull.geometry.shape_model import ShapeModel, rigid_motions

_NOISE_MM = np.geomspace(12, 1.5, 24)  # stiff at first, so that no part settles on the wrong one
_SLIDING = 0.1  # how much distance along the surface counts, beside distance across it


def fit_shape(
    shapes: ShapeModel,
    usable: np.ndarray,
    targets: np.ndarray,
    pose: Pose,
) -> tuple[np.ndarray, Pose]:
    """The coefficients and pose that best lay the vertices `usable` over `targets`.

    It is a local search from `pose`. The targets may cover only a part of the shape, and those far
    from it count little.
    """
    alpha = np.zeros(shapes.n_components)
    for noise in _NOISE_MM:
        vertices, local = shapes.vertices(alpha), pose.inverse.apply(targets)
        gaps, nearest = KDTree(vertices[usable]).query(local)
        normals = vertex_normals(vertices, shapes.triangles)[usable[nearest]]
        metric = normals[:, :, None] * normals[:, None] + _SLIDING * np.eye(3)
        metric /= np.hypot(noise, gaps)[:, None, None]
        alpha, pose = fitting_step(shapes, alpha, pose, usable[nearest], targets, metric)
    return alpha, pose


def fitting_step(
    shapes: ShapeModel,
    alpha: np.ndarray,
    pose: Pose,
    which: np.ndarray,
    targets: np.ndarray,
    metric: np.ndarray,
    is_fixed: bool = False,
) -> tuple[np.ndarray, Pose]:
    """A Gauss-Newton step that brings the vertices `which` to their `targets`.

    `metric`, (vertex, residual, 3), turns each gap, in the shape's frame, into residuals in SDs.
    If `is_fixed`, the pose stays as it is.
    """
    jacobian, misfit = linearised(shapes, alpha, pose, which, targets, metric)
    prior = np.diag(np.r_[np.full(6, 1e18 if is_fixed else 1e-6), np.ones_like(alpha)])
    step = np.linalg.solve(
        jacobian.T @ jacobian + prior, jacobian.T @ misfit - np.r_[np.zeros(6), alpha]
    )
    return alpha + step[6:], pose @ Pose(Rotation.from_rotvec(step[:3]).as_matrix(), step[3:6])


def linearised(
    shapes: ShapeModel,
    alpha: np.ndarray,
    pose: Pose,
    which: np.ndarray,
    targets: np.ndarray,
    metric: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Those residuals' slopes, in six small motions and then the coefficients; and their values."""
    vertices = shapes.vertices(alpha, which)
    motion = np.dstack([metric @ rigid_motions(vertices), metric @ shapes.basis[which]])
    misfit = np.matvec(metric, pose.inverse.apply(targets) - vertices).ravel()
    return motion.reshape(len(misfit), 6 + len(alpha)), misfit
