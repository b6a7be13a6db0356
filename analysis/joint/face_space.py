"""Faces over an upright skull, as rows of coefficients."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from faceskull.geometry.discrepancy import Discrepancy
from faceskull.geometry.face_model import FaceModel
from faceskull.geometry.meshes import vertex_normals
from faceskull.geometry.pose import Pose, pose_matrices, pose_parameters
from faceskull.geometry.regions import over_the_face
from faceskull.geometry.shape_model import ShapeModel
from faceskull.geometry.sites import HEAD_CENTRE

POSE = 6
_STEP = 1e-5


@dataclass(frozen=True, eq=False)
class Placing:
    """What a rotation and a translation are relative to, as in a result."""

    centre: np.ndarray
    reference: np.ndarray

    @classmethod
    def upright(cls, face_model: FaceModel) -> Placing:
        pose = face_model.anatomical_pose
        return cls(pose.inverse.apply(HEAD_CENTRE), pose.matrix)

    def poses(self, rows: np.ndarray) -> np.ndarray:
        return pose_matrices(rows[:, :3], rows[:, 3:POSE], self.centre, self.reference)

    def rows(self, poses: np.ndarray) -> np.ndarray:
        return np.hstack(pose_parameters(poses, self.centre, self.reference))


@dataclass(frozen=True, eq=False)
class FaceSpace:
    """A row is a rotation, a translation, `alpha` and any `discrepancy`."""

    face_model: FaceModel
    n_components: int
    discrepancy: Discrepancy | None
    placing: Placing

    @cached_property
    def shapes(self) -> ShapeModel:
        model = self.face_model
        shapes = ShapeModel(model.mean, model.basis[..., : self.n_components], model.triangles)
        return self.discrepancy.added_to(shapes) if self.discrepancy else shapes

    @cached_property
    def for_rays(self) -> FaceModel:
        return self.face_model.with_basis(self.shapes.basis)

    def posed(self, row: np.ndarray) -> ShapeModel:
        """Every face, in the pose of that one."""
        return self.shapes.moved(Pose.from_matrix(self.placing.poses(row[None])[0]))

    def metric(self, row: np.ndarray) -> np.ndarray:
        """`d @ metric @ d` is the mean square by which a change `d` moves the face in or out."""
        shapes = self.tangent(row)
        face = over_the_face(shapes.mean, self.face_model.outer_vertices)
        slopes = np.vecmat(vertex_normals(shapes.mean, shapes.triangles)[face], shapes.basis[face])
        return slopes.T @ slopes / len(face)

    def tangent(self, row: np.ndarray) -> ShapeModel:
        """The face of `row`, and how it changes with each coefficient."""
        face = self.shapes.vertices(row[POSE:], single=True)
        pose, *stepped = self.placing.poses(row[:POSE] + _STEP * np.eye(POSE + 1, POSE, -1))
        motions = np.c_[face, np.ones(len(face))] @ (np.array(stepped) - pose).mT / _STEP
        basis = np.concatenate([motions.transpose(1, 2, 0), self.posed(row).basis], 2, dtype="f4")
        return ShapeModel(Pose.from_matrix(pose).apply(face), basis, self.shapes.triangles)
