"""The 68 landmarks of Multi-PIE and iBUG (Sagonas et al. 2016), on any face model."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import RBFInterpolator
from scipy.spatial import KDTree

from faceskull.geometry.errors import InputError
from faceskull.geometry.face_model import FaceModel
from faceskull.geometry.meshes import vertex_normals
from faceskull.geometry.pose import unit

COUNT, JAW = 68, 17  # the jaw line comes first, from the subject's right
MIN_INNER = 30  # of the 51 others
_STOPS = 14  # along the line on which a point of the jaw slides
_NEAR_MM = 8.0
_AXIS_MM = 20.0  # how far ahead of the ear canals those lines are seen from

# On the subject's left, each with its twin's number. They are where ICT-FaceKit's list puts them
# on its mean head (USC Institute for Creative Technologies), in the anatomical frame.
# fmt: off
_LEFT = {
    (8, 8): (0, -94.7, 96.1), (9, 7): (15.4, -91.6, 94.4), (10, 6): (30.5, -88.2, 79.5),
    (11, 5): (43, -81.1, 65.2), (12, 4): (57.2, -63.9, 53), (13, 3): (65.6, -42.6, 43.5),
    (14, 2): (69.4, -23.6, 37.1), (15, 1): (72.8, -4.1, 31.1), (16, 0): (73.6, 17.8, 28.4),
    (22, 21): (11.7, 40, 99.2), (23, 20): (24.1, 42.8, 96.7), (24, 19): (37.9, 43.5, 90.2),
    (25, 18): (49.3, 40.7, 81.8), (26, 17): (58.2, 32.9, 71),
    (27, 27): (0, 18.3, 99.2), (28, 28): (0, 7.3, 107), (29, 29): (0, -3, 114.9),
    (30, 30): (0, -15, 122.5), (33, 33): (0, -31.1, 107.5), (34, 32): (6, -30.5, 106),
    (35, 31): (12.5, -30.5, 100.5),
    (42, 39): (18.4, 13.5, 83.8), (43, 38): (27.8, 20.3, 87.2), (44, 37): (38.7, 19.7, 85.5),
    (45, 36): (44.6, 15.3, 77.9), (46, 41): (38.6, 11.7, 84.1), (47, 40): (27.3, 11.8, 86),
    (51, 51): (0, -43.9, 110.2), (52, 50): (7.3, -43.3, 109.1), (53, 49): (17, -46.8, 104),
    (54, 48): (25.3, -54.3, 93.7), (55, 59): (18, -59.6, 100.8), (56, 58): (10.3, -62.1, 105.7),
    (57, 57): (0, -62.9, 107.3), (62, 62): (0, -52.3, 104.6), (63, 61): (10, -52, 102.6),
    (64, 60): (22.1, -54, 93.1), (65, 67): (10.7, -52.9, 102.2), (66, 66): (0, -53.1, 104.3),
}
NAMED = {
    "gnathion": 8, "pronasale": 30, "subnasale": 33, "exocanthion_R": 36, "endocanthion_R": 39,
    "endocanthion_L": 42, "exocanthion_L": 45, "cheilion_R": 48, "crista_philtri_R": 50,
    "labrale_superius": 51, "crista_philtri_L": 52, "cheilion_L": 54, "labrale_inferius": 57,
    "stomion": 62,
}
# fmt: on
USUAL = np.empty((COUNT, 3))
for (_left, _right), _place in _LEFT.items():
    USUAL[_right], USUAL[_left] = np.multiply(_place, (-1, 1, 1)), _place


@dataclass(frozen=True, eq=False)
class Photograph:
    """The landmarks of one photograph, in any unit, with y up. Make one with `from_points`."""

    points: np.ndarray = field(repr=False)  # (68, 2), with NaN where one is hidden
    name: str = "photograph"

    @classmethod
    def from_points(cls, points: ArrayLike, name: str = "photograph") -> Photograph:
        """From 68 rows of x and y, in iBUG's order. y may run up or down."""
        points = np.array(points, float)
        if points.shape != (COUNT, 2):
            raise InputError(f"a photograph needs {COUNT} points of x and y, not {points.shape}")
        is_seen = np.isfinite(points).all(axis=1)
        points[~is_seen] = np.nan
        if (inner := is_seen[JAW:].sum()) < MIN_INNER:
            raise InputError(f"has {inner} points on the brows, eyes, nose and mouth, not the "
                             f"{MIN_INNER} that are needed")  # fmt: skip
        seen = points[is_seen] - points[is_seen].mean(axis=0)
        handedness = np.linalg.det(seen.T @ USUAL[is_seen, :2])
        if not abs(handedness) > 1e-6 * np.linalg.norm(seen.T @ USUAL[is_seen, :2]) ** 2:
            raise InputError("its points lie on one line")
        return cls(points * (1, np.sign(handedness)), name)


@dataclass(frozen=True, eq=False)
class Landmarks:
    """Each lies at an offset from a vertex, and has several stops. Only the jaw's differ."""

    vertices: np.ndarray  # (landmark, stop)
    offsets: np.ndarray  # (landmark, stop, 3), in the anatomical frame
    is_there: np.ndarray  # whether the model has skin there

    @classmethod
    def on(cls, face_model: FaceModel) -> Landmarks:
        upright = face_model.anatomical_pose.apply(face_model.mean)
        named = {NAMED[name]: at for name, at in face_model.landmarks.items() if name in NAMED}
        usual = USUAL[list(named)]
        shifts = RBFInterpolator(usual, upright[list(named.values())] - usual, kernel="linear")
        places, skin = USUAL + shifts(USUAL), np.unique(face_model.triangles)
        gaps, rows = KDTree(upright[skin]).query(places)
        normals = vertex_normals(upright, face_model.triangles)[skin[rows]]
        places -= np.vecdot(places - upright[skin[rows]], normals)[:, None] * normals

        stops = places[:, None].repeat(_STOPS, axis=1)
        stops[:JAW, 1:] = _towards_the_midline(face_model, places[:JAW])
        vertices = skin[KDTree(upright[skin]).query(stops)[1]]
        return cls(vertices, stops - upright[vertices], gaps < _NEAR_MM)


def on_the_outline(projected: np.ndarray, outwards: np.ndarray) -> np.ndarray:
    """Each landmark's stop in a picture: where a cheek hides the jaw, it is the cheek's edge."""
    stops = np.zeros(COUNT, int)
    stops[:JAW] = np.vecdot(projected[:JAW], outwards[:, None]).argmax(axis=1)
    return stops


def jaw_directions(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Along the jaw line of a picture, and outwards from it."""
    along = unit(np.gradient(points[:JAW], axis=0))
    return along, along @ [[0, -1], [1, 0]]


def _towards_the_midline(face_model: FaceModel, jaw: np.ndarray) -> np.ndarray:
    """The skin at the height of each point, from there most of the way round to the front."""
    turns = np.outer(np.arctan2(jaw[:, 0], jaw[:, 2] - _AXIS_MM), np.linspace(1, 0.3, _STOPS)[1:])
    rays = np.stack([np.sin(turns), 0 * turns, np.cos(turns)], axis=-1)
    reach = np.hypot(jaw[:, 0], jaw[:, 2] - _AXIS_MM)[:, None, None]
    starts = (jaw * (0, 1, 0) + (0, 0, _AXIS_MM))[:, None] + reach * rays
    mean = np.zeros((1, face_model.n_components)), face_model.anatomical_pose.matrix[None]
    depths = face_model.depths(*mean, starts.reshape(1, -1, 3), rays.reshape(-1, 3))
    depths = depths.reshape(JAW, -1, 1)
    return np.where(np.abs(depths) < 40, starts + depths * rays, jaw[:, None])
