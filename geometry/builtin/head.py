"""The built-in head: the mean face and its ears, and how they vary."""

import hashlib
from dataclasses import replace

import numpy as np

from faceskull.geometry.builtin import face
from faceskull.geometry.builtin.ear import ear
from faceskull.geometry.builtin.meshing import merged, mirrored, radial_mesh
from faceskull.geometry.builtin.solids import bump, patch, ramp
from faceskull.geometry.builtin.variation import Scale, deformations
from faceskull.geometry.face_model import FaceModel
from faceskull.geometry.pose import unit
from faceskull.geometry.shape_model import ShapeModel
from faceskull.geometry.sites import HEAD_CENTRE, NAMED_SKIN

NAME = "built-in head"
# Saved results name the head by this, since the arrays' last bits differ between machines.
CHECKSUM = hashlib.sha256(b"faceskull built-in head, edition 1").hexdigest()


def builtin_head() -> FaceModel:
    named = unit(np.array(list(NAMED_SKIN.values())) - face.CENTRE)
    creases = face.direction_of(*face.creases())
    creases = creases[(creases @ named.T).max(axis=1) < np.cos(0.004)]
    skin = radial_mesh(
        face.skin,
        np.vstack([named, creases]),
        longest_edge=lambda points: 10 - 4.5 * ramp(points[:, 2], 0, 70),
        shortest_edge=lambda points: 0.85 + 3 * ramp(points[:, 2], 75, 50),
    )
    vertices, triangles = merged([skin, ear(), mirrored(ear())])
    importance = 1 + 1.5 * _face(vertices) + 2 * _features(vertices)
    shapes = ShapeModel(vertices, deformations(vertices, importance, _SCALES, _traits), triangles)
    landmarks = {name: vertex for vertex, name in enumerate(NAMED_SKIN)}
    model = FaceModel.of_shapes(shapes, landmarks, name=NAME, skin_vertices=len(skin[0]))
    return replace(model, checksum=CHECKSUM)


def _face(points: np.ndarray) -> np.ndarray:
    return ramp(points[:, 2], 0, 70) * ramp(points[:, 1], 90, 30)


def _features(points: np.ndarray) -> np.ndarray:
    eyes = patch(points, (0, 20, 88), (40, 14, 25))
    return patch(points, (0, -35, 110), (20, 30, 20)) + 0.6 * eyes


# These sizes make the spread of facial measurements that of ICT-FaceKit: see docs/builtin.md.
_SCALES = (
    Scale(70, lambda points: np.full(len(points), 2.4), (0.9, 1, 1)),
    Scale(32, lambda points: np.full(len(points), 1.1), (1, 0.7, 1)),
    # Fine movement along the face changes its shape little, and is what would fold it.
    Scale(16, lambda points: 0.4 + 0.3 * _face(points), (0.7, 0.5, 1)),
    Scale(8, lambda points: 0.3 * _features(points), (0.6, 0.5, 1)),
)


def _traits(points: np.ndarray) -> list[np.ndarray]:
    x, y, z = points.T
    offsets = points - HEAD_CENTRE
    # Fat gathers on the cheeks, under the jaw and round the neck, and hardly on the nose or lips.
    soft = (0.2 + 0.8 * ramp(y, 30, -80)) * (1 - 0.85 * patch(points, (0, -25, 110), (28, 50, 40)))
    outward = (points - (0, -20, 10)) / (65, 130, 100)
    nose = patch(points, (0, -21, 104), (26, 12, 30))
    lips = patch(points, (0, -53, 106), (24, 20, 30))
    cheeks = patch(np.c_[np.abs(x), y, z], (50, -25, 78), (18, 26, 30))
    throat, neck = (
        patch(points, (0, -110, 40), (45, 26, 32)),
        ramp(y + 0.6 * (30 - z).clip(max=0), -50, -120),
    )
    return [
        0.036 * offsets,  # size
        0.015 * offsets * (1, 0, 0),  # breadth
        0.02 * offsets * (0, 1, 0),  # height
        0.025 * offsets * (0, 0, 1),  # length
        3.0 * soft[:, None] * outward,  # fullness
        2.6 * cheeks[:, None] * outward,  # full cheeks
        np.outer(3.0 * throat, (0, -0.9, 0.35))
        + np.outer(0.05 * x * neck, (1, 0, 0)),  # thick neck
        np.outer(1.5 * patch(points, (0, 34, 95), (35, 14, 30)), (0, 0, 1)),  # deep brows
        np.outer(0.095 * x * nose, (1, 0, 0)),  # breadth of the nose
        np.outer(0.08 * (y + 53) * lips, (0, 1, 0)) + np.outer(2.0 * lips, (0, 0, 1)),  # full lips
        np.outer(1.6 * bump(y + 88, 22) * ramp(z, 0, 80), (0, 0, 1)),  # the chin's projection
    ]
