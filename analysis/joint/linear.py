"""A head's vertices as linear functions of its coefficients."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from faceskull.analysis.joint.evidence import Evidence
from faceskull.analysis.joint.face_space import POSE, FaceSpace
from faceskull.geometry.discrepancy import Discrepancy
from faceskull.geometry.pose import STILL, Pose
from faceskull.geometry.regions import region_of
from faceskull.geometry.shape_model import ShapeModel, rigid_motions
from faceskull.geometry.skull_matching import BONE_SD_MM
from faceskull.geometry.skull_model import SkullModel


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

    def model(self, mean: np.ndarray, root: np.ndarray, pose: Pose) -> ShapeModel:
        """Of the heads in `pose` with the coefficients `mean + root @ z`."""
        shapes = ShapeModel(self.shapes.mean, self.basis(slice(None)), self.shapes.triangles)
        shapes = shapes.moved(pose)
        basis = np.tensordot(shapes.basis, root[self.columns].astype(np.float32), 1)
        return ShapeModel(shapes.vertices(mean[self.columns], single=True), basis, shapes.triangles)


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

    def information(self, evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
        """The log likelihood of the coefficients `c` is `pull @ c - c @ precision @ c / 2`."""
        total = np.zeros((self.size + 1, self.size + 1))
        for name in ("bone", "skin"):
            if seen := getattr(evidence, name):
                part: Part = getattr(self, name)
                gaps = evidence.pose.inverse.apply(seen.positions) - part.shapes.mean[seen.vertices]
                slopes = np.vecmat(seen.metric, part.basis(seen.vertices))
                rows = np.column_stack([slopes, np.vecdot(seen.metric, gaps)])
                at = np.r_[part.columns, -1]
                total[np.ix_(at, at)] += rows.T @ rows
        return total[:-1, :-1], total[-1, :-1]
