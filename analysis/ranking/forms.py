"""The form of the face alone: its shape and size, with no pose (section 5.2)."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from faceskull.geometry.discrepancy import Discrepancy
from faceskull.geometry.face_model import FaceModel
from faceskull.geometry.fitting.landmarks import Landmarks
from faceskull.geometry.fitting.photographs import PhotographFitter
from faceskull.geometry.fitting.skin import SkinFitter
from faceskull.geometry.regions import over_the_face
from faceskull.geometry.shape_model import ShapeModel, rigid_motions

COMPONENTS = 50  # the paper's best
_LEAST_MM = 0.01  # a component that moves the face less is rounding error


@dataclass(frozen=True, eq=False)
class Forms:
    """Principal components of the population's faces, once those are aligned over the face.

    The population is the face model with the default discrepancy. Its coefficients turn into
    `coefficients @ axes`, which are standard normal too.
    """

    face_model: FaceModel
    discrepancy: Discrepancy
    points: np.ndarray  # the vertices that stand for the face
    axes: np.ndarray  # orthogonal, with the broadest first

    @staticmethod
    @lru_cache(maxsize=1)
    def of(face_model: FaceModel) -> Forms:
        upright = face_model.anatomical_pose.apply(face_model.mean)
        points = over_the_face(upright, face_model.outer_vertices.astype(int))
        field = Discrepancy.on(face_model)
        aligned = _aligned(field.added_to(face_model), points)
        axes = np.linalg.eigh(aligned.T @ aligned).eigenvectors[:, ::-1]
        return Forms(
            face_model, field, points, axes * np.sign(np.sin(1 + np.arange(len(axes))) @ axes)
        )

    @cached_property
    def shapes(self) -> ShapeModel:
        """The population, upright."""
        return self._unturned.moved(self.face_model.anatomical_pose)

    @cached_property
    def skin(self) -> SkinFitter:
        return SkinFitter(self.face_model, self.shapes, self.points)

    @cached_property
    def photographs(self) -> PhotographFitter:
        return PhotographFitter(self.shapes, Landmarks.on(self.face_model))

    @cached_property
    def as_scanned(self) -> np.ndarray:
        """From a face's coefficients to the form that a flawless scan of it would be given."""
        return ((np.eye(len(self.axes)) - self.skin.whole_covariance) @ self.axes).astype("f4")

    @property
    def n_components(self) -> int:
        return len(self._reading)

    def slopes(self, shapes: ShapeModel) -> np.ndarray:
        """How the form changes with each coefficient of other `shapes` on the face model's mesh."""
        return self._reading @ shapes.basis[self.points].reshape(-1, shapes.n_components)

    def is_like(self, other: Forms) -> bool:
        return (
            self.face_model.checksum == other.face_model.checksum
            and np.array_equal(self.points, other.points)
            and self.axes.shape == other.axes.shape
            and np.allclose(self._reading, other._reading, atol=1e-3 * np.abs(self._reading).max())
        )

    @cached_property
    def _unturned(self) -> ShapeModel:
        return self.discrepancy.added_to(self.face_model)

    @cached_property
    def _reading(self) -> np.ndarray:
        """From displacements of the points to components. It is blind to small rigid motions."""
        fields = (_aligned(self._unturned, self.points) @ self.axes).T
        squares = np.vecdot(fields, fields)
        return (fields / squares.clip(1e-30)[:, None])[squares > len(self.points) * _LEAST_MM**2]


def _aligned(shapes: ShapeModel, points: np.ndarray) -> np.ndarray:
    """The components at the points, less the rigid motion in each: a Procrustes fit to the mean."""
    fields = shapes.basis[points].reshape(-1, shapes.n_components).astype(float)
    rigid = np.linalg.qr(rigid_motions(shapes.mean[points]).reshape(-1, 6)).Q
    return fields - rigid @ (rigid.T @ fields)
