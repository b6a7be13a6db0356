"""A head's vertices as linear functions of its coefficients."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from faceskull.analysis.joint.evidence import Evidence
from faceskull.analysis.joint.face_space import POSE, FaceSpace
from faceskull.geometry.builtin.solids import ramp
from faceskull.geometry.discrepancy import Discrepancy
from faceskull.geometry.marking.template import jaw_modes
from faceskull.geometry.pose import STILL, Pose
from faceskull.geometry.regions import region_of
from faceskull.geometry.shape_model import ShapeModel, rigid_motions
from faceskull.geometry.skull_matching import BONE_SD_MM, mirror_errors
from faceskull.geometry.skull_model import SkullModel

_JAW_RIDGE = 1e-3  # in mm²: it keeps the finest components, which tell little of the face, out


@dataclass(frozen=True, eq=False)
class Part:
    """The bone or the skin, which moves with the head and with the coefficients in `own`."""

    shapes: ShapeModel
    own: slice
    outer: np.ndarray

    @property
    def columns(self) -> np.ndarray:
        return np.r_[:POSE, self.own]

    def basis(self, which: np.ndarray | slice) -> np.ndarray:
        both = rigid_motions(self.shapes.mean[which]), self.shapes.basis[which]
        return np.concatenate(both, axis=2, dtype=np.float32)

    def vertices(self, head: np.ndarray, pose: Pose) -> np.ndarray:
        """Of the head in `pose` with these coefficients."""
        motion = np.cross(head[:3], self.shapes.mean) + head[3:POSE]
        return pose.apply(self.shapes.vertices(head[self.own], single=True) + motion)

    def model(self, mean: np.ndarray, root: np.ndarray, pose: Pose) -> ShapeModel:
        """Of the heads in `pose` with the coefficients `mean + root @ z`."""
        turned = pose.rotation.astype(np.float32) @ self.basis(slice(None))
        basis = np.tensordot(turned, root[self.columns].astype(np.float32), 1)
        return ShapeModel(self.vertices(mean, pose), basis, self.shapes.triangles)


@dataclass(frozen=True, eq=False)
class Linear:
    """The coefficients are a small motion of the head, the skull's, and the face's less `face`."""

    space: FaceSpace
    skull_model: SkullModel
    face: np.ndarray  # that of the mean skull

    @cached_property
    def bone(self) -> Part:
        model = self.skull_model
        return Part(model, slice(POSE, POSE + model.n_components), model.outer_vertices)

    @cached_property
    def skin(self) -> Part:
        shapes, outer = self.space.tangent(self.face), self.space.face_model.outer_vertices
        own = slice(self.bone.own.stop, self.size)
        return Part(shapes, own, outer[region_of(shapes.mean[outer]) != "neck"])

    @cached_property
    def unexpressed(self) -> np.ndarray:
        """Components for how far real bone strays from the nearest skull of the model."""
        model = self.skull_model
        field = Discrepancy.over(model, model.outer_vertices, STILL, BONE_SD_MM)
        return field.added_to(ShapeModel(model.mean, model.basis[..., :0], model.triangles)).basis

    @cached_property
    def jaw_changes(self) -> np.ndarray:
        """The skull's coefficients, (coefficient, change), for ways in which a jaw alone varies."""
        model, outer = self.skull_model, self.skull_model.outer_vertices
        points, basis = model.mean[outer], model.basis[outer].reshape(-1, model.n_components)
        weights = ramp(points[:, 1], -35, -60) * (points[:, 2] > -5)
        closed = jaw_modes(points, weights)[..., :-1].reshape(len(basis), -1)
        ridge = _JAW_RIDGE * len(outer) * np.eye(model.n_components)
        return np.linalg.solve(basis.T @ basis + ridge, basis.T @ closed)

    @property
    def size(self) -> int:
        return self.bone.own.stop + len(self.face)

    @cached_property
    def metric(self) -> np.ndarray:
        """`c @ metric @ c` is the mean square by which `c` moves the bone, plus the skin's."""
        total = np.zeros((self.size, self.size))
        for part in (self.bone, self.skin):
            rows = part.basis(part.outer).reshape(-1, len(part.columns)).astype(float)
            total[np.ix_(part.columns, part.columns)] += rows.T @ rows / len(part.outer)
        return total

    def information(self, evidence: Evidence) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The log likelihood of the coefficients `c` is `pull @ c - c @ precision @ c / 2`.

        Also gives how that pull changes, (coefficient, 3), with the errors of a mirror's plane.
        """
        total = np.zeros((self.size, self.size + 4))
        for name in ("bone", "skin"):
            if seen := getattr(evidence, name):
                part: Part = getattr(self, name)
                vertices = part.shapes.mean[seen.vertices]
                gaps = np.vecdot(
                    seen.metric, evidence.pose.inverse.apply(seen.positions) - vertices
                )
                errors = np.vecmat(seen.metric, mirror_errors(vertices)) * seen.is_mirrored[:, None]
                slopes = np.vecmat(seen.metric, part.basis(seen.vertices))
                at = np.ix_(part.columns, np.r_[part.columns, -4:0])
                total[at] += slopes.T @ np.column_stack([slopes, gaps, errors])
        return total[:, :-4], total[:, -4], total[:, -3:]
