"""Linear shape models (equation 2 of Madsen et al. 2018)."""

import hashlib
from dataclasses import dataclass, field

import numpy as np
import trimesh
from numpy.typing import ArrayLike

from faceskull.geometry.portraits import CLAY, FOCUS, portrait, strip
from faceskull.geometry.pose import Pose

Vertices = np.ndarray | list[int] | slice


@dataclass(frozen=True, eq=False)
class ShapeModel:
    """Shapes `mean + basis @ alpha` in millimetres, with `alpha` standard normal.

    Each component is scaled by its standard deviation; they need not be orthogonal.
    """

    mean: np.ndarray = field(repr=False)  # (vertex, 3)
    basis: np.ndarray = field(repr=False)  # (vertex, 3, component)
    triangles: np.ndarray = field(repr=False)  # anticlockwise, seen from outside

    def __post_init__(self) -> None:
        # Single precision halves the kernels' memory traffic and is far finer than any scan.
        for name, dtype in (("mean", np.float64), ("basis", np.float32), ("triangles", np.int32)):
            object.__setattr__(self, name, np.ascontiguousarray(getattr(self, name), dtype))
        if self.basis.ndim != 3 or self.basis.shape[:2] != self.mean.shape:
            raise ValueError("the basis must have the shape (vertex, 3, component)")

    @property
    def n_components(self) -> int:
        return self.basis.shape[2]

    def digest(self) -> str:
        digest = hashlib.sha256()
        for array in (self.mean, self.basis, self.triangles):
            digest.update(array.data)
        return digest.hexdigest()

    def vertices(
        self, alpha: ArrayLike, which: Vertices = slice(None), single: bool = False
    ) -> np.ndarray:
        """The vertices, (..., vertex, 3), of the shapes with coefficients (..., component).

        In `single` precision the basis is not copied, which is many times faster.
        """
        alpha = np.asarray(alpha, np.float32 if single else float)
        if alpha.shape[-1:] != (self.n_components,):
            raise ValueError(f"a shape needs {self.n_components} coefficients, not {alpha.shape}")
        return _linear(self.mean[which], self.basis[which], alpha)

    def mesh(self, alpha: ArrayLike | None = None) -> trimesh.Trimesh:
        """The shape with these coefficients, or the mean."""
        vertices = self.mean.copy() if alpha is None else self.vertices(alpha, single=True)
        return trimesh.Trimesh(vertices, self.triangles.copy(), process=False)

    def moved(self, pose: Pose) -> ShapeModel:
        turned = pose.rotation.astype(np.float32) @ self.basis
        return ShapeModel(pose.apply(self.mean), turned, self.triangles)

    def _view(self) -> Pose:
        """The frame in which a notebook shows it."""
        return Pose(np.eye(3), (self.mean.min(axis=0) + self.mean.max(axis=0)) / 2 - FOCUS)

    def _repr_png_(self) -> bytes:
        """The mean, and three random shapes."""
        alpha = np.random.default_rng(0).standard_normal((4, self.n_components))
        alpha[0] = 0
        shapes = self.vertices(alpha)
        return strip([portrait([(shape, self.triangles, CLAY)], self._view()) for shape in shapes])


def posed_vertices(
    mean: np.ndarray, basis: np.ndarray, alpha: np.ndarray, poses: np.ndarray
) -> np.ndarray:
    """Vertices, (shape, vertex, 3), from coefficients and 3 x 4 poses with one row a shape."""
    vertices = _linear(mean, basis, alpha) @ poses[:, :, :3].mT
    vertices += poses[:, None, :, 3]
    return vertices


def rigid_motions(points: np.ndarray) -> np.ndarray:
    """How `points` move, (point, 3, 6), in small turns about each axis and shifts along it."""
    turns = np.cross(np.eye(3), points[:, None]).mT
    return np.dstack([turns, np.broadcast_to(np.eye(3), turns.shape)])


def _linear(mean: np.ndarray, basis: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    return mean + np.tensordot(alpha, basis, (-1, -1))
