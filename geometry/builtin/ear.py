"""The left ear, as rings around its bowl."""

import numpy as np
from scipy.interpolate import CubicSpline, PchipInterpolator

from faceskull.geometry.builtin.meshing import Mesh

_BOWL = np.array([-11.0, -2.0])  # y, z
_SPOKES = 48

# Once round the ear from its front: the outline's y and z, then how high the ridge around the bowl
# and the rolled rim are there, and how far the edge stands off the head.
_OUTLINE = np.array(
    [
        (-11, 15, 0.9, 0.0, -4),  # tragus
        (0, 12, 0.2, 0.5, -3),
        (11, 6, 0.5, 1.0, -1),
        (17, -5, 0.9, 1.0, 4),  # superaurale
        (14, -17, 1.0, 1.0, 7),
        (2, -23, 1.0, 1.0, 8),
        (-13, -21, 1.0, 0.9, 8),
        (-26, -12, 1.0, 0.4, 5),
        (-36, -3, 1.0, 0.0, 3),
        (-38, 6, 0.8, 0.0, 0),  # subaurale
        (-27, 13, 0.2, 0.0, -3),
    ]
)

# From the bowl out to the edge at 1, then back behind the ear and into the head.
_FRONT = np.r_[np.linspace(0, 0.94, 17), 0.975, 1]
_RIDGE = PchipInterpolator([0, 0.25, 0.42, 0.54, 0.9, 1], [0, 0.3, 4, 6, 5.8, 4])
_RIM = PchipInterpolator([0, 0.55, 0.7, 0.77, 0.85, 0.94, 1], [0, 0, -2.6, -2.6, 1.6, 1.8, 0.6])
_BACK = np.array([(1.0, 2.0), (0.95, 0.0), (0.8, -1.8), (0.66, -6.0), (0.62, -22.0)])


def ear() -> Mesh:
    turn = np.arange(len(_OUTLINE) + 1)
    around = CubicSpline(turn, np.vstack([_OUTLINE, _OUTLINE[:1]]), bc_type="periodic")
    y, z, ridge, rim, flare = around(np.linspace(0, turn[-1], _SPOKES, endpoint=False)).T
    front = _FRONT[:, None] + 1e-3
    relief = _RIDGE(front) * (0.4 + 0.6 * ridge) + _RIM(front) * rim
    out = np.vstack([front, _BACK[:, :1]])
    height = np.vstack([relief, np.tile(_BACK[:, 1:], _SPOKES)]) + flare * out**1.5
    y, z = _BOWL[0] + out * (y - _BOWL[0]), _BOWL[1] + out * (z - _BOWL[1])
    vertices = np.dstack([70 + 0.19 * (y - _BOWL[0]) + height, y, z]).reshape(-1, 3)

    a = np.arange(len(vertices)).reshape(-1, _SPOKES)
    b = np.roll(a, -1, axis=1)
    triangles = [np.dstack([a[:-1], b[:-1], a[1:]]), np.dstack([b[:-1], b[1:], a[1:]])]
    return vertices, np.vstack(triangles).reshape(-1, 3)
