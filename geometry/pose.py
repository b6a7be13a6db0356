"""Rigid motions."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from faceskull.geometry.kernels import pose_matrix


@dataclass(frozen=True, eq=False)
class Pose:
    """A rotation followed by a translation, in millimetres. `a @ b` applies `b` first."""

    rotation: np.ndarray
    translation: np.ndarray

    @classmethod
    def from_matrix(cls, matrix: np.ndarray) -> Pose:
        return cls(matrix[:3, :3], matrix[:3, 3])

    @property
    def matrix(self) -> np.ndarray:
        """The 3 x 4 matrix [rotation | translation]."""
        return np.column_stack([self.rotation, self.translation])

    @property
    def inverse(self) -> Pose:
        return Pose(self.rotation.T, -self.rotation.T @ self.translation)

    def apply(self, points: ArrayLike) -> np.ndarray:
        return self.turn(points) + self.translation

    def turn(self, directions: ArrayLike) -> np.ndarray:
        return np.asarray(directions) @ self.rotation.T

    def after(self, poses: np.ndarray) -> np.ndarray:
        """Each of the 3 x 4 `poses`, followed by this one."""
        return self.rotation @ poses + np.outer(self.translation, (0, 0, 0, 1))

    def __matmul__(self, first: Pose) -> Pose:
        return Pose(self.rotation @ first.rotation, self.apply(first.translation))


STILL = Pose(np.eye(3), np.zeros(3))


def pose_matrices(
    rotation: np.ndarray, translation: np.ndarray, centre: np.ndarray, reference: np.ndarray
) -> np.ndarray:
    """`pose_matrix` for rows of rotation vectors and of translations."""
    rows = zip(np.ascontiguousarray(rotation), np.ascontiguousarray(translation), strict=True)
    return np.array([pose_matrix(turn, shift, centre, reference) for turn, shift in rows])


def pose_parameters(
    poses: np.ndarray, centre: np.ndarray, reference: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The inverse of `pose_matrices`."""
    local = Pose.from_matrix(reference).inverse.after(poses)
    return Rotation.from_matrix(local[..., :3]).as_rotvec(), local @ np.r_[centre, 1] - centre


def fit_pose(source: np.ndarray, target: np.ndarray, weights: np.ndarray | None = None) -> Pose:
    """The rigid motion that best carries `source` onto `target`. Never a reflection."""
    return Pose.from_matrix(fit_poses(source, target, weights))


def fit_poses(
    source: np.ndarray, targets: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """The same as 3 x 4 matrices, for `targets`, (..., point, 3), and `weights`, (..., point)."""
    weights = np.ones(len(source)) if weights is None else weights
    shares = (weights / weights.sum(axis=-1, keepdims=True))[..., None]
    start, end = ((shares * points).sum(axis=-2) for points in (source, targets))
    spread = shares * (targets - end[..., None, :])
    rotation = nearest_rotation(spread.mT @ (source - start[..., None, :]))
    return np.concatenate([rotation, (end - np.matvec(rotation, start))[..., None]], axis=-1)


def nearest_rotation(matrices: np.ndarray) -> np.ndarray:
    """The rotation nearest to each 3 x 3 matrix."""
    u, _, vt = np.linalg.svd(matrices)
    u[..., 2] *= np.sign(np.linalg.det(u @ vt))[..., None]
    return u @ vt


def unit(vectors: ArrayLike) -> np.ndarray:
    """Vectors along the last axis, scaled to length 1. Zero stays zero."""
    vectors = np.asarray(vectors, float)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-300)


def even_directions(count: int) -> np.ndarray:
    """Unit vectors spread evenly over the sphere, from the top (+y) down."""
    height = 1 - (2 * np.arange(count) + 1) / count
    turn = np.pi * (3 - np.sqrt(5)) * np.arange(count)
    ring = np.sqrt(1 - height**2)
    return np.column_stack([ring * np.sin(turn), height, ring * np.cos(turn)])


def view_axes(towards: np.ndarray) -> np.ndarray:
    """Rotations whose rows are across, up, and each of `towards`, which must not be vertical."""
    across = unit(np.cross((0, 1, 0), towards))
    return np.stack([across, np.cross(towards, across), towards], axis=1)
