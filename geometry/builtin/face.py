"""The skin of the mean head: a plain form through named points, with the features modelled on it.

The points and the sizes of the features are measurements of ICT-FaceKit's mean head (USC Institute
for Creative Technologies), rounded to the millimetre. Only the left side is described.
"""

import numpy as np
from scipy.interpolate import PchipInterpolator

from faceskull.geometry.builtin.solids import (
    boundary,
    bump,
    carve,
    ellipsoid,
    join,
    patch,
    radius_through,
    ramp,
    tube,
)
from faceskull.geometry.pose import unit

CENTRE = np.array([0.0, -5.0, 5.0])  # every point of the skin can be seen from here
NECK_END = -142.0
MOUTH_LEVEL, MOUTH_CORNER = -52.6, 25.5
EYE, EYE_RADIUS = np.array([31.5, 16.5, 72.8]), 14.0

_FORM = {
    "glabella": (0, 38, 100),
    "supraglabella": (0, 54, 96),
    "metopion": (0, 70, 91),
    "trichion": (0, 92, 78),
    "bregma": (0, 121, 30),
    "vertex": (0, 126, -8),
    "obelion": (0, 114, -55),
    "lambda": (0, 75, -87),
    "opisthocranion": (0, 35, -95),
    "inion": (0, -5, -86),
    "frontal eminence": (30, 68, 86),
    "frontotemporale": (60, 50, 62),
    "coronale": (66, 75, 35),
    "parietal": (50, 109, -5),
    "parietal eminence": (52, 95, -50),
    "euryon": (79, 45, -10),
    "occipital": (45, 35, -81),
    "asterion": (68, 0, -40),
    "mastoid": (62, -35, -15),
    "temple": (69, 25, 45),
    "tragion": (73, -5, 12),
    "zygion": (72, -2, 38),
    "superciliare": (30, 39, 94),
    "above the brow": (32, 54, 90),
    "end of the brow": (49, 39, 82),
    "outer hood of the eye": (50, 27, 81),
    "frontozygomatic": (61, 25, 66),
    "orbitale": (32, 1, 86),
    "malar": (48, -8, 83),
    "jugale": (66, -5, 60),
    "infraorbital": (30, -18, 92),
    "alar curvature": (21, -22, 94),
    "buccal": (46, -38, 82),
    "masseter": (68, -38, 32),
    "modiolus": (32, -55, 91),
    "jowl": (42, -65, 79),
    "gonion": (60, -61, 22),
    "mid-mandible": (43, -82, 62),
    "mental tubercle": (17, -85, 96),
    "philtrum": (0, -37, 106),
    "sublabiale": (0, -72, 101),
    "pogonion": (0, -84, 102),
    "gnathion": (0, -95, 96),
    "menton": (0, -100, 80),
    "submandibular": (32, -93, 50),
    # These lie under the features or inside the neck, and only round off the form.
    "under the nose's root": (0, 20, 94),
    "under the nose": (0, -8, 96),
    "under the eye": (31, 18, 84),
    "under the inner canthus": (17, 15, 86),
    "under the outer canthus": (46, 14, 77),
    "under the lips": (0, -54, 104),
    "throat": (0, -103, 40),
    "spine": (0, -75, -15),
    "nape": (0, -40, -62),
}
_form = radius_through(list(_FORM.values()), CENTRE)


def skin(directions: np.ndarray) -> np.ndarray:
    """Where the skin lies in each direction from `CENTRE`."""
    plain = _form(_left(directions))

    def field(radius: np.ndarray) -> np.ndarray:
        return _head(CENTRE + radius[:, None] * _left(directions), radius - plain)

    return _with_nostrils(CENTRE + boundary(field, 40, 170, len(plain))[:, None] * directions)


def direction_of(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The directions from `CENTRE` of the points of the face that are seen at `x` and `y`."""

    def field(z: np.ndarray) -> np.ndarray:
        offsets = np.column_stack([np.abs(x), y, z]) - CENTRE
        return _head(CENTRE + offsets, np.linalg.norm(offsets, axis=1) - _form(unit(offsets)))

    return unit(np.column_stack([x, y, boundary(field, 60, 130, len(x))]) - CENTRE)


def creases() -> tuple[np.ndarray, np.ndarray]:
    """Points (x, y) along the lids, the iris and the lips, which the mesh's edges must follow."""
    x = np.linspace(17.5, 45.5, 27)
    upper, lower = _lid_edges(x)
    is_open = upper - lower > 1.5
    curves = [(x, upper + gap) for gap in (0.6, 1.4, 2.6, 3.8, 5)]
    curves += [(x, lower - gap) for gap in (0.6, 1.5)]
    curves += [(x[is_open], edge[is_open]) for edge in (upper - 0.5, lower + 0.5)]
    for radius in (1.4, 2.3, 5.1, 5.9):
        turn = np.linspace(0, 2 * np.pi, int(8 + 4 * radius), endpoint=False)
        x, y = EYE[0] + radius * np.cos(turn), EYE[1] + radius * np.sin(turn)
        seen = _opening(x, y) < -0.9
        curves.append((x[seen], y[seen]))
    x = np.linspace(0.7, 27.3, 20)
    curves += [(x, _mouth_line(x) + gap) for gap in (-3.2, -1.7, -0.7, 0, 0.7, 1.7, 3.2)]
    x, y = np.hstack(curves)
    return np.r_[x, -x], np.r_[y, y]


def tint(points: np.ndarray) -> np.ndarray:
    """Factors on the red, green and blue of the skin that pick out eyes, brows and lips."""
    x, y, z = _left(points).T
    eye, off_axis = ramp(_opening(x, y), 0.1, -0.5), np.hypot(x - EYE[0], y - EYE[1])
    above = y - _mouth_line(x)
    lips = ramp(np.abs(above) - np.where(above > 0, *_vermilion(x)), 0.6, -1.2) * ramp(x, 27, 22)
    brow = ramp(np.abs(y - _brow_line(x) + 0.5), 4.5, 1) * ramp(np.abs(x - 31), 25, 13)
    parts = [
        (eye, (1.05, 1.22, 1.4)),
        (eye * ramp(off_axis, 5.9, 5.1), (0.5, 0.47, 0.45)),
        (eye * ramp(off_axis, 2.6, 1.6), (0.35, 0.35, 0.35)),
        (
            bump(y - _lid_edges(x)[0] - 0.2, 0.6) * ramp(np.abs(x - EYE[0]), 14, 11),
            (0.6, 0.58, 0.58),
        ),
        (brow, (0.74, 0.72, 0.72)),
        (lips, (0.94, 0.85, 0.9)),
    ]
    front = ramp(z, 60, 70)
    return np.prod([1 + np.outer(front * share, np.subtract(by, 1)) for share, by in parts], axis=0)


def _left(vectors: np.ndarray) -> np.ndarray:
    return np.column_stack([np.abs(vectors[:, 0]), vectors[:, 1:]])


def _head(points: np.ndarray, form: np.ndarray) -> np.ndarray:
    x, y, z = points.T
    head = form - ramp(z, 60, 80) * (_mouth(x, y) + _brow(x, y) + _cheek(x, y))
    head += 4 * patch(points, (72, -11, -2), (12, 10, 7))  # room for the bowl of the ear
    neck = tube(points, [(0, -40, -9, 54), (0, -150, -17, 55)])
    neck = join(neck, tube(points, [(0, -100, 32, 19), (0, -150, 12, 19)]), 12)  # the throat
    neck -= 7 * ramp(y, -95, -150) * ramp(z, 30, -40)  # towards the shoulders
    head = carve(join(head, neck, 12 + 5 * ramp(z, 40, -30)), y - NECK_END, 12)
    return _with_eye(points, _with_nose(points, head))


def _brow_line(x: np.ndarray) -> np.ndarray:
    return 36.5 - ((x - 33) / 11) ** 2


def _brow(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return 1.5 * bump(y - _brow_line(x), 4.5) * bump(x - 30, 15)


def _cheek(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    beside_fold = x - (22.5 - 0.42 * (y + 24))  # the fold from the nose to beside the mouth
    fold = 0.7 * bump(beside_fold - 6, 4.5) - 0.6 * bump(beside_fold, 2.8)
    chin = 0.9 * bump(y + 88, 6) - 0.6 * bump(y + 70.5 + (x / 9) ** 2, 3)
    return fold * bump(y + 35, 11) + chin * bump(x, 13)


def _with_nose(points: np.ndarray, head: np.ndarray) -> np.ndarray:
    bridge = tube(points, [(0, 23, 89, 6.5), (0, 4, 101.5, 7), (0, -12, 111.5, 8)])
    sides = tube(points, [(0, 10, 85, 8), (0, -12, 95, 16)])
    tip = ellipsoid(points, (1.5, -16, 113.3), (9, 8, 9.5))
    wing = tube(points, [(5.5, -17.5, 111, 6.3), (12, -21.5, 100, 6.8)])
    columella = tube(points, [(0, -21, 114, 4.2), (0, -27, 104, 4.2)])
    head = join(head, join(bridge, sides, 7), 4 + 7 * ramp(points[:, 1], -24, -4))
    return join(head, join(join(tip, wing, 2), columella, 2), 4)


def _with_nostrils(points: np.ndarray) -> np.ndarray:
    """Pushed in afterwards, since their roofs cannot be seen from the centre."""
    x, y, z = np.abs(points[:, 0]), points[:, 1], points[:, 2]
    along, across = 0.8 * (z - 106.5) - 0.6 * (x - 8), 0.6 * (z - 106.5) + 0.8 * (x - 8)
    depth = 4.5 * ramp(np.hypot(along / 6.5, across / 3.8), 1.1, 0.3) * bump(y + 26, 4)
    return points + depth[:, None] * (0, 0.9, -0.45)


def _lid_edges(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    across = (x - 31.5) / 13.2  # from -1 at the inner canthus to 1 at the outer
    almond, corners = 1 - across**2, 14.4 + 0.9 * across
    return corners + 6.6 * almond, corners - 3.3 * almond * (1 + 0.25 * across)


def _opening(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Negative between the lids."""
    upper, lower = _lid_edges(x)
    return np.maximum(y - upper, lower - y)


def _with_eye(points: np.ndarray, head: np.ndarray) -> np.ndarray:
    x, y, z = points.T
    ball = ellipsoid(points, EYE, EYE_RADIUS)
    crease = bump(y - _lid_edges(x)[0] - 3.8, 0.9) * ramp(np.abs(x - EYE[0]), 16, 7)
    lids = join(head, ball - 1.3 - 0.9 * ramp(y, 12, 20), 4.5) + 0.7 * crease
    off_axis = np.hypot(x - EYE[0], y - EYE[1])
    iris = 0.35 * ramp(off_axis, 5.9, 5.1) + 0.5 * ramp(off_axis, 2.3, 1.4)  # as sculptors cut it
    eye = np.minimum(ball + iris, head + 1.5)
    opened = eye + (lids - eye) * ramp(_opening(x, y), -0.5, 0.6)
    return np.where(z > 40, opened, head)


# How far the lips stand off the form, from their meeting line (0) to the vermilion's edge (1).
_UPPER_LIP = PchipInterpolator([0, 0.15, 0.5, 0.95, 1.3, 2.2, 3], [1, 2, 4.2, 4.8, 3.2, 0.7, 0])
_LOWER_LIP = PchipInterpolator([0, 0.15, 0.5, 0.95, 1.35, 1.9, 3], [1, 2.2, 5, 5.3, 2.6, 0.2, 0])


def _mouth_line(x: np.ndarray) -> np.ndarray:
    return MOUTH_LEVEL - 0.6 * bump(x, 3) - 1.1 * bump(x - 22, 6)


def _vermilion(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The heights of the upper lip, with its Cupid's bow, and of the lower."""
    fullness = (1 - (x / MOUTH_CORNER) ** 2).clip(0)
    return 1.5 + 8.2 * fullness**1.3 - 1.3 * bump(x, 2.5), 1.5 + 8.3 * fullness**0.9


def _mouth(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    across, above = x / MOUTH_CORNER, y - _mouth_line(x)
    upper, lower = _vermilion(x)
    profile = np.where(
        above > 0, _UPPER_LIP((above / upper).clip(0, 3)), _LOWER_LIP((-above / lower).clip(0, 3))
    )
    line = bump(above, 0.8) * ramp(across, 1.1, 0.9)
    corner = bump(x - MOUTH_CORNER, 2.5) * bump(above, 2.8)
    philtrum = (0.7 * bump(x - 5, 2) - 0.6 * bump(x, 2.2)) * bump(y + 39, 4)
    return profile * ramp(across, 1.15, 0) ** 0.8 - 0.8 * line - 1.0 * corner + philtrum
