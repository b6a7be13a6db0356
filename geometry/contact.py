"""The soft penalty of many faces at once, with the skin near the bone linear in the parameters."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from faceskull.geometry.envelope import Penalty, intrusion_cost
from faceskull.geometry.jit import njit
from faceskull.geometry.kernels import clearance, exact_vertex, outward
from faceskull.geometry.regression import regress

_DOUBT = 3.0  # SDs by which a clearance may fall short of its trend


@dataclass(frozen=True, eq=False)
class Contact:
    """The bone itself is not made linear: past an edge, such as the nose's, it would go on."""

    penalty: Penalty
    mean: np.ndarray  # (vertex, 3)
    basis: np.ndarray  # (vertex, 3, parameter)
    nearing: np.ndarray  # (parameter, vertex)
    room: np.ndarray  # a vertex is clear of the bone unless x @ nearing exceeds this

    @classmethod
    def fitted(cls, penalty: Penalty, x: np.ndarray, points: np.ndarray) -> Contact:
        """From `points`, (row, vertex, 3), at the rows of `x`."""
        lines = regress(x, points.reshape(len(x), -1))[0].reshape(-1, 3, x.shape[1] + 1)
        gaps, errors = regress(x, penalty.envelope.clearance(points))
        room = gaps[:, 0] - _DOUBT * errors.std(axis=0)
        single = (part.astype("f4", order="C") for part in (lines[..., 1:], -gaps[:, 1:].T, room))
        return cls(penalty, lines[..., 0].copy(), *single)

    def __call__(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The cost of each row, and its gradient."""
        (envelope, cost, softness_mm), x = self.penalty, np.ascontiguousarray(x, np.float32)
        doubtful = x @ self.nearing > self.room
        arrays = self.mean, self.basis, envelope.distance, envelope.to_grid
        row, vertex, depth, outwards = _inside(x, np.flatnonzero(doubtful), *arrays)
        costs = intrusion_cost(depth / softness_mm)
        to_points = -outwards * (depth / (costs + 1) / softness_mm**2)[:, None]
        at = (3 * vertex[:, None] + range(3)).ravel(), 3 * row.searchsorted(np.arange(len(x) + 1))
        pull = csr_array((to_points.ravel(), *at), (len(x), self.mean.size), np.float32)
        gradient = pull @ self.basis.reshape(-1, x.shape[1])
        return cost * np.bincount(row, costs, len(x)), cost * gradient


@njit
def _inside(
    x: np.ndarray,
    pairs: np.ndarray,
    mean: np.ndarray,
    basis: np.ndarray,
    distance: np.ndarray,
    to_grid: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Those pairs of a row and a vertex that lie inside, how deep, and which way is out."""
    rows, vertices = np.empty(len(pairs), np.int64), np.empty(len(pairs), np.int64)
    depths, outwards, count = np.empty(len(pairs)), np.empty((len(pairs), 3)), 0
    for pair in pairs:
        row, vertex = divmod(pair, len(mean))
        a, b, c = exact_vertex(vertex, x[row], mean, basis)
        depth = -clearance(distance, to_grid, a, b, c)
        if depth > 0:
            rows[count], vertices[count], depths[count] = row, vertex, depth
            for axis, part in enumerate(outward(distance, to_grid, a, b, c)):
                outwards[count, axis] = part
            count += 1
    return rows[:count], vertices[:count], depths[:count], outwards[:count]
