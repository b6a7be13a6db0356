"""Linear shape models (equation 2 of Madsen et al. 2018)."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike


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

    def vertices(self, alpha: ArrayLike) -> np.ndarray:
        """The vertices, (..., vertex, 3), of the shapes with coefficients (..., component)."""
        return _linear(self.mean, self.basis, np.asarray(alpha, float))


def posed_vertices(
    mean: np.ndarray, basis: np.ndarray, alpha: np.ndarray, poses: np.ndarray
) -> np.ndarray:
    """Vertices, (shape, vertex, 3), from coefficients and 3 x 4 poses with one row a shape."""
    vertices = _linear(mean, basis, alpha) @ poses[:, :, :3].mT
    vertices += poses[:, None, :, 3]
    return vertices


def _linear(mean: np.ndarray, basis: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    return mean + np.tensordot(alpha, basis, (-1, -1))
