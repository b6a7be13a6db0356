"""What a face model cannot express, as a smooth random field of displacements."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from faceskull.geometry.face_model import FaceModel
from faceskull.geometry.meshes import spread_out, vertex_normals
from faceskull.geometry.pose import Pose, unit
from faceskull.geometry.shape_model import ShapeModel

DISCREPANCY_MM = 1.8  # from fits to held-out shapes: benchmarks/discrepancy.py
BUMPS = 40
_OVERLAP = 0.6  # a bump's width, as a share of the distance to its neighbours
_FADE = 0.05  # far from every bump, the field dies away


@dataclass(frozen=True, eq=False)
class Discrepancy:
    """Overlapping bumps, each with its mirror image and a standard normal coefficient.

    They move space, not the skin along its normals, so lids, eyes and ears move together.
    """

    vertex: np.ndarray  # (bump, side) at its centre
    height: np.ndarray  # (bump, side, 3) in millimetres, in the face model's frame
    width: np.ndarray  # (bump,)

    @classmethod
    def on(cls, face_model: FaceModel, sd_mm: float = DISCREPANCY_MM) -> Discrepancy:
        """A field that moves the skin in and out by about `sd_mm`, finest over the face."""
        return cls.over(face_model, face_model.outer_vertices, face_model.anatomical_pose, sd_mm)

    @classmethod
    def over(cls, shapes: ShapeModel, outer: np.ndarray, pose: Pose, sd_mm: float) -> Discrepancy:
        """The same for the vertices `outer` of any head or skull that `pose` puts upright."""
        upright = pose.apply(shapes.mean[outer])
        left = np.flatnonzero((upright[:, 0] > 6) & (upright[:, 1] > -105))
        left = left[np.argsort(-upright[left, 2], kind="stable")]  # from the tip of the nose
        in_face = (upright[left, 2] > 10) & (upright[left, 1] < 70)
        left = left[spread_out(upright[left], BUMPS, 1 + in_face)]
        centres = np.column_stack([left, KDTree(upright).query(upright[left] * (-1, 1, 1))[1]])
        width = _OVERLAP * KDTree(upright[left]).query(upright[left], [2, 3])[0].mean(axis=1)

        normals = vertex_normals(shapes.mean, shapes.triangles)[outer]
        outward = [unit(_bumps(upright, upright[side], width).T @ normals) for side in centres.T]
        return cls(outer[centres], sd_mm * np.stack(outward, axis=1), width)

    def added_to(self, shapes: ShapeModel) -> ShapeModel:
        """`shapes` with a further component for each bump."""
        left, right = (_bumps(shapes.mean, shapes.mean[at], self.width) for at in self.vertex.T)
        field = left[:, None] * self.height[:, 0].T + right[:, None] * self.height[:, 1].T
        field /= np.sqrt(_FADE + ((left + right) ** 2).sum(axis=1))[:, None, None]
        basis = np.concatenate([shapes.basis, field], axis=2, dtype=np.float32)
        return ShapeModel(shapes.mean, basis, shapes.triangles)


def _bumps(points: np.ndarray, centres: np.ndarray, width: np.ndarray) -> np.ndarray:
    return np.exp(np.maximum(cdist(points, centres, "sqeuclidean") / (-2 * width**2), -30))
