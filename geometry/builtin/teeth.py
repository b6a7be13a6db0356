"""The left teeth, from the central incisor to the second molar."""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline
from trimesh.creation import icosphere

from faceskull.geometry.builtin.meshing import Mesh
from faceskull.geometry.pose import unit


@dataclass(frozen=True, eq=False)
class Tooth:
    neck: np.ndarray  # where the crown leaves the bone
    axes: np.ndarray  # rows: along the arch, towards the bite, outwards
    size: np.ndarray  # along those axes
    kind: int  # 0 for the central incisor

    def crown(self) -> Mesh:
        ball = icosphere(2)
        along, rise, out = (np.sign(ball.vertices) * np.abs(ball.vertices) ** 0.55).T
        tip = rise.clip(0)
        along = along * (1 - 0.3 * (-rise).clip(0) ** 2)
        if self.kind <= 2:  # a blade, which on the canine comes to a point
            out = out * (1 - 0.7 * tip) + 0.45 * tip
        rise = rise - tip * (0.25 * along**2 if 2 <= self.kind <= 4 else 0)
        rise = rise - tip * (0.25 * np.exp(-8 * out**2) if self.kind >= 3 else 0)
        rise = rise - tip * (0.2 * np.exp(-12 * along**2) if self.kind >= 5 else 0)
        local = np.column_stack([along / 2, 0.65 * rise + 0.35, out / 2]) * self.size
        handed = np.linalg.det(self.axes) > 0
        return self.neck + local @ self.axes, ball.faces[:, :: 1 if handed else -1]


def _row(arch: list[tuple[float, float, float]], sizes: np.ndarray, bite: int) -> list[Tooth]:
    """Teeth side by side along `arch`. `bite` is -1 where the crowns point down."""
    corners = np.array(arch, float)
    distance = np.r_[0, np.linalg.norm(np.diff(corners, axis=0), axis=1).cumsum()]
    curve = CubicSpline(distance, corners, bc_type=((1, (1, 0, 0)), "natural"))
    teeth = []
    for kind, at in enumerate(0.95 * (sizes[:, 0].cumsum() - sizes[:, 0] / 2)):
        along = unit(curve(at, 1))
        outward = unit(np.cross(along, (0, 1, 0)))
        lean = 0.2 * (kind <= 2) if bite < 0 else 0.15 - 0.05 * kind
        towards = unit((0, bite, 0) + lean * outward)
        axes = np.array([along, towards, unit(outward - (0, bite * lean, 0))])
        teeth.append(Tooth(curve(at), axes, sizes[kind], kind))
    return teeth


# Width along the arch, height of the crown, thickness.
UPPER = _row(
    [(0, -40, 92.5), (15, -40, 85.5), (22.5, -40, 71), (26, -39, 55), (26.5, -37.5, 44)],
    np.array(
        [(9, 7, 8, 7, 7, 10.5, 10), (11, 9.5, 10.5, 9, 8.5, 8, 8), (7, 6.5, 8, 9, 9, 11, 11)]
    ).T,
    bite=-1,
)
LOWER = _row(
    [(0, -58, 88), (12, -57.5, 83.5), (20, -56, 71), (24.5, -54, 56), (27, -52, 44)],
    np.array(
        [(5.5, 6, 7, 7, 7.5, 11.5, 11), (9.5, 9.5, 10, 8.5, 8, 8, 8), (6, 6, 7, 7.5, 8, 10, 10)]
    ).T,
    bite=1,
)
