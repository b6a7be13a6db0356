"""The built-in skull: the mean bones and teeth, their markers, and how they vary."""

import hashlib

import numpy as np
from scipy.spatial import KDTree

from faceskull.geometry.builtin import bones, teeth
from faceskull.geometry.builtin.meshing import graded, merged, mirrored, symmetric_mesh
from faceskull.geometry.builtin.solids import MIRROR, patch, ramp
from faceskull.geometry.builtin.variation import Scale, deformations
from faceskull.geometry.marking.template import outer_bone
from faceskull.geometry.sites import HEAD_CENTRE
from faceskull.geometry.skull_model import SkullModel

NAME = "built-in skull"
# Not a digest of the arrays, whose last bits vary between machines. A test pins their values.
CHECKSUM = hashlib.sha256(b"faceskull built-in skull, edition 1").hexdigest()

# Each marker is the vertex of bone nearest to these.
_MIDLINE = {
    "op": (0, 32, -88.5),
    "v": (0, 117, -6),
    "g": (0, 38, 95),
    "n": (0, 26, 92),
    "mn": (0, 16, 95),
    "rhi": (0, 6, 101),
    "ss": (0, -29, 93),
    "mp": (0, -34, 95),
    "pr": (0, -39, 96),
    "id": (0, -59, 92),
    "sm": (0, -71, 89),
    "pg": (0, -82, 90),
    "gn": (0, -87, 88),
    "me": (0, -90, 82),
}
_LEFT = {
    "mso": (30, 36, 86),
    "mio": (30, -1, 81),
    "ac": (17.5, -16, 86),
    "go": (48, -57, 22),
    "zy": (65, -2, 33),
    "sC": (20, -37, 85),
    "iC": (15.5, -60, 85),
    "sM2": (32, -36, 53),
    "iM2": (33, -55, 52),
    "mr": (47, -36, 30),
    "mmb": (35, -76, 55),
    "por": (59, 0, 2),
    "or": (35, 0, 78),
}


def builtin_skull() -> SkullModel:
    # The grid is fine over the face, and coarse over the vault.
    x = graded(0, 73, (15, 60), (1.7, 2.6))
    y = graded(-94, 120, (40, 60), (1.9, 5))
    z = graded(-92, 106, (-25, 10, 70), (5.5, 3, 1.7))
    cranium = symmetric_mesh(bones.cranium, x, y[y > -50], z)
    bone = merged([cranium, symmetric_mesh(bones.mandible, x, y[y < 5], z[z > 0])])
    crowns = [tooth.crown() for tooth in teeth.UPPER + teeth.LOWER]
    vertices, triangles = merged([bone, *crowns, *map(mirrored, crowns)])
    places = _MIDLINE | {
        f"{name}_{side}": np.multiply(place, flip)
        for name, place in _LEFT.items()
        for side, flip in (("L", 1), ("R", MIRROR))
    }
    nearest = KDTree(bone[0] * (1.5, 1, 1)).query(np.array([*places.values()]) * (1.5, 1, 1))[1]
    basis = deformations(vertices, 1 + 1.2 * _face(vertices), _SCALES, _traits)
    landmarks = dict(zip(places, nearest.tolist(), strict=True))
    outer = outer_bone(vertices, triangles)
    return SkullModel(vertices, basis, triangles, landmarks, outer, NAME, CHECKSUM)


def _face(points: np.ndarray) -> np.ndarray:
    return ramp(points[:, 2], 0, 60) * ramp(points[:, 1], 80, 40)


# These sizes make the spread of cranial measurements that of Howells's: see docs/builtin.md.
_SCALES = (
    Scale(70, lambda points: np.full(len(points), 1.8)),
    Scale(32, lambda points: np.full(len(points), 1.0)),
    Scale(15, lambda points: 0.3 + 0.25 * _face(points)),
)


def _traits(points: np.ndarray) -> list[np.ndarray]:
    offsets = points - HEAD_CENTRE
    jaws = patch(points, (0, -50, 90), (45, 22, 60))
    return [
        0.033 * offsets,  # size
        0.02 * offsets * (1, 0, 0),  # breadth
        np.outer(0.04 * (points[:, 1] - 25) * _face(points), (0, 1, 0)),  # height of the face
        np.outer(2.0 * jaws, (0, 0, 1)),  # prognathism
    ]
