"""The mean skull as two solids. Only the left side is described.

Its chief sizes are means of Howells's crania (see docs/builtin.md);
the shapes between them are our own modelling.
"""

from functools import reduce

import numpy as np

from faceskull.geometry.builtin.solids import (
    bump,
    carve,
    ellipsoid,
    join,
    patch,
    prism,
    radius_through,
    ramp,
    tube,
)
from faceskull.geometry.builtin.teeth import LOWER, UPPER, Tooth
from faceskull.geometry.pose import unit

_CENTRE = np.array([0.0, 40.0, 5.0])
_WALL_MM = 6.5
_BRAINCASE = {
    "supraglabella": (0, 52, 91.5),
    "metopion": (0, 74, 84),
    "bregma": (0, 114, 22),
    "vertex": (0, 117, -6),
    "obelion": (0, 101, -56),
    "lambda": (0, 66, -82),
    "opisthocranion": (0, 32, -88.5),
    "inion": (0, 0, -77),
    "opisthion": (0, -24, -33),
    "basion": (0, -20, 3),
    "frontal eminence": (29, 70, 78),
    "frontotemporale": (47, 46, 69),
    "stephanion": (56, 78, 33),
    "pterion": (54, 35, 43),
    "infratemporal crest": (38, 0, 40),
    "parietal": (44, 103, -8),
    "parietal eminence": (56, 80, -45),
    "euryon": (70, 45, -16),
    "root of the arch": (59, 6, 6),
    "asterion": (55, 2, -44),
    "occipital": (38, 33, -77),
    "cerebellar": (33, -19, -40),
    "petrous": (36, -12, 4),
    # These lie inside the face.
    "behind nasion": (0, 26, 88),
    "behind the orbit": (33, 20, 70),
    "sphenoid": (0, -5, 45),
}
_braincase = radius_through(list(_BRAINCASE.values()), _CENTRE)


def cranium(points: np.ndarray) -> np.ndarray:
    offsets = points - _CENTRE
    vault = np.linalg.norm(offsets, axis=1) - _braincase(unit(offsets))
    mastoid = tube(points, [(52, -2, -16, 10), (52, -20, -9, 5.5)], (1, 1, 1.2))
    condyle = tube(points, [(10, -21, 0, 4), (18, -22, -14, 4.5)])
    bone = join(join(vault, mastoid, 8), condyle, 4)
    bone = join(join(bone, _face(points), 7), _arch(points), 5)

    orbit, nose = _orbit(points), _nasal_cavity(points)
    canal = tube(points, [(66, -5.5, 1, 5), (46, -5, 3, 3)])
    socket = ellipsoid(points, (48, -6, 16), (12, 6.5, 7))  # of the jaw
    hollows = reduce(np.minimum, [orbit, nose, canal, socket])
    foramen = ellipsoid(points, (0, -20, -15), (15, 30, 17))
    # Steep, so that the inner wall cannot roughen the outer one on a coarse grid.
    brain = np.minimum(np.maximum(5 * (vault + _WALL_MM), 4 - hollows), foramen)
    bone = carve(carve(bone, hollows, 2.5), brain, 2)
    spine = tube(points, [(0, -24, 86, 3), (0, -23, 96, 1.2)])
    return carve(join(bone, spine, 3), ellipsoid(points, (27, -8, 80), (2, 2.4, 5)), 1.5)


def _face(points: np.ndarray) -> np.ndarray:
    brow = [(0, 37, 85, 8), (17, 38.5, 83.5, 7), (35, 37.5, 78.5, 5.5), (46.5, 29, 72, 4.5)]
    rim = [(49, 14, 67, 4.5), (45, 1, 70.5, 5.5), (32, -3.5, 75.5, 5), (16, 1, 81, 4.5)]
    socket = join(tube(points, brow + rim), ellipsoid(points, (29, 16, 60), (22, 22, 19)), 6)
    cheek = tube(points, [(52, -3, 59, 6), (44, -10, 66, 7), (28, -17, 67, 7.5)], (1, 1.3, 1))
    maxilla = ellipsoid(points, (15, -13, 64), (18, 22, 19))
    ethmoid = ellipsoid(points, (0, 8, 62), (17, 24, 22))
    nose = join(
        tube(points, [(0, 26, 84, 5), (0, 15, 89, 5.2), (0, 2, 98, 6)]),
        tube(points, [(5, 22, 80, 5.5), (7, -4, 86, 7.5), (9, -22, 82, 8)]),
        5,
    )
    pterygoid = tube(points, [(19, -2, 40, 6), (20, -27, 40, 3.5)], (0.8, 1, 1.4))
    palate = ellipsoid(points, (0, -26, 66), (23, 5, 24))
    upper = join(join(socket, cheek, 7), join(np.minimum(maxilla, ethmoid), nose, 6), 6)
    jaw = join(_sockets(points, UPPER), np.minimum(palate, pterygoid), 4)
    return join(upper, jaw, 5)


def _arch(points: np.ndarray) -> np.ndarray:
    path = [
        (52, -3, 60, 4.5),
        (60, -3.5, 45, 3.2),
        (62, -1.5, 30, 2.6),
        (59, 2, 16, 3.5),
        (55, 6, -2, 3),
    ]
    return tube(points, path, (1, 1.6, 1))


def _orbit(points: np.ndarray) -> np.ndarray:
    """A rounded, sloping rectangle that narrows backwards and inwards."""
    x, y, z = points.T
    depth = ((70 - z) / 36).clip(0)
    across, up = x - 29.7 + 14 * depth**1.3, y - 17 - 2 * depth
    across, up = 0.985 * across - 0.17 * up, 0.17 * across + 0.985 * up
    section = (np.abs(across / 18.6) ** 2.7 + np.abs(up / 16.4) ** 2.7) ** (1 / 2.7)
    return 17 * (section - 1 + depth**2)


def _nasal_cavity(points: np.ndarray) -> np.ndarray:
    x, y, z = points.T
    pear = (
        prism(x, y, [(-5, 4), (0, 4.5), (3, 0), (7.5, -11), (8.5, -16), (6, -19), (-5, -17)]) - 3.6
    )
    septum = np.maximum(x - 1.1, z - 84)
    concha = tube(points, [(11, -12, 74, 3), (9, -14, 50, 4)])
    return np.maximum(np.maximum(pear, 42 - z), -np.minimum(septum, concha))


def _sockets(points: np.ndarray, teeth: list[Tooth]) -> np.ndarray:
    """The alveolar ridge, which swells over each root."""
    ends = [(tooth.neck - 6 * tooth.axes[1], tooth.size[2] / 2 + 0.6) for tooth in teeth]
    path = [(0, *ends[0][0][1:], ends[0][1]), *[(*place, radius) for place, radius in ends]]
    ridge = tube(points, [*path, np.add(path[-1], (0.5, 1, -7, -1))], (1, 1.5, 1))
    for tooth in teeth[:5]:
        neck, tip = (tooth.neck - depth * tooth.axes[1] for depth in (3, 13))
        root = tube(points, [(*neck + 1.0 * tooth.axes[2], 2.7), (*tip + 1.3 * tooth.axes[2], 2.3)])
        ridge = join(ridge, root, 1)
    return ridge


def mandible(points: np.ndarray) -> np.ndarray:
    x, y, z = points.T
    border = [(0, -83, 82, 6.3), (12, -82.5, 78.5, 6), (23, -79, 66, 5.5), (33, -73, 49, 5.3)]
    border += [(40, -65, 34, 3.8), (45, -57, 24, 2.8)]
    middle = [(0, -72, 82, 5.3), (12, -71, 79, 5.3), (22, -68, 66, 6), (31, -62, 50, 6.5)]
    ridge: list[tuple[float, ...]] = [(37.5, -48, 42, 4), (40.5, -32, 40, 2.5)]  # up the ramus
    body = join(
        join(tube(points, border), tube(points, [*middle, *ridge]), 6), _sockets(points, LOWER), 4
    )

    # From the angle, up to the condyle, down the notch, up to the coronoid process, and down.
    outline = [(-58, 26), (-51, 21), (-32, 19), (-10, 15), (-19, 23), (-21, 29), (-17, 36)]
    outline += [(-7, 43), (-21, 44), (-38, 42), (-56, 48), (-67, 42)]
    thickness = 2.3 + 1.2 * bump(z - 40, 8) * ramp(y, -20, -45)
    plane = 46 - 0.3 * (z - 20) * ramp(y, 10, -55) + 0.04 * (y + 45).clip(0)
    ramus = carve(np.abs(x - plane) - thickness, 3.5 - prism(y, z, outline), 4)
    condyle = tube(points, [(42, -6.5, 14.5, 3.8), (53, -6.5, 16.5, 3.8)])
    jaw = join(body, join(ramus, condyle, 5), 5) - 1.5 * patch(points, (0, -82, 90), (9, 6, 9))
    return carve(jaw, ellipsoid(points, (27, -71, 69), (3.5, 1.8, 2.2)), 1.5)
