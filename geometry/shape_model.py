"""Linear shape models (equation 2 of Madsen et al. 2018)."""

import hashlib
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist

from faceskull.geometry.pose import unit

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

    def vertices(self, alpha: ArrayLike, which: Vertices = slice(None)) -> np.ndarray:
        """The vertices, (..., vertex, 3), of the shapes with coefficients (..., component)."""
        alpha = np.asarray(alpha, float)
        if alpha.shape[-1:] != (self.n_components,):
            raise ValueError(f"a shape needs {self.n_components} coefficients, not {alpha.shape}")
        return _linear(self.mean[which], self.basis[which], alpha)


def posed_vertices(
    mean: np.ndarray, basis: np.ndarray, alpha: np.ndarray, poses: np.ndarray
) -> np.ndarray:
    """Vertices, (shape, vertex, 3), from coefficients and 3 x 4 poses with one row a shape."""
    vertices = _linear(mean, basis, alpha) @ poses[:, :, :3].mT
    vertices += poses[:, None, :, 3]
    return vertices


def vertex_normals(vertices: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """Unit normals, weighted by area. A vertex that no triangle uses gets zero."""
    a, b, c = (vertices[corner] for corner in triangles.T)
    areas = np.repeat(np.cross(b - a, c - a), 3, axis=0)
    sums = [np.bincount(triangles.ravel(), axis, len(vertices)) for axis in areas.T]
    return unit(np.column_stack(sums))


def rigid_motions(points: np.ndarray) -> np.ndarray:
    """How `points` move, (point, 3, 6), in small turns about each axis and shifts along it."""
    turns = np.cross(np.eye(3), points[:, None]).mT
    return np.dstack([turns, np.broadcast_to(np.eye(3), turns.shape)])


def spread_out(points: np.ndarray, count: int, closeness: ArrayLike = 1.0) -> np.ndarray:
    """Indices of `count` points that lie far apart, but nearer where `closeness` is high."""
    chosen, gap = [0], np.full(len(points), np.inf)
    for _ in range(min(count, len(points)) - 1):
        gap = np.minimum(gap, cdist(points[chosen[-1:]], points)[0])
        chosen.append(int((gap * closeness).argmax()))
    return np.array(chosen)


def _linear(mean: np.ndarray, basis: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    return mean + np.tensordot(alpha, basis, (-1, -1))
