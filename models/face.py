"""A face inside a PyMC model."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pytensor
import pytensor.tensor as pt
from numpy.typing import ArrayLike
from pytensor.tensor import TensorLike, TensorVariable
from pytensor.tensor.sharedvar import TensorSharedVariable

from faceskull.geometry.envelope import Envelope
from faceskull.geometry.face_model import FaceModel
from faceskull.models.ops import Intrusions, RayDepths, Sketch, SkinPoints

ROTATION_SD, TRANSLATION_SD_MM = 0.15, 10.0


def shared(array: ArrayLike) -> TensorSharedVariable:
    """An array that is neither compiled in, as a constant is, nor saved, as `pm.Data` is.

    So one compiled model serves every skull, and a result never holds the face model's basis.
    """
    return pytensor.shared(np.asarray(array, order="C"), borrow=True)


class Face:
    """A light handle on shape coefficients and a pose. Its results are in the skull's frame.

    Nothing here builds the whole mesh: each method builds only the vertices that it needs.
    """

    def __init__(
        self,
        face_model: FaceModel,
        alpha: TensorVariable,
        pose: TensorVariable,
        pose_sds: tuple[float, float] = (ROTATION_SD, TRANSLATION_SD_MM),
    ) -> None:
        self.face_model, self.alpha, self.pose = face_model, alpha, pose
        self.pose_sds = pose_sds  # of the priors on rotation and on translation
        arrays = face_model.patches._asdict() | {"mean": face_model.mean, "basis": face_model.basis}
        self._arrays = {name: shared(array) for name, array in arrays.items()}

    def points(self, landmarks: Sequence[str | int]) -> TensorVariable:
        """Where named points of the skin, or vertices with these indices, lie: (point, 3)."""
        named, every = self.face_model.landmarks, range(len(self.face_model.mean))
        vertices = np.array(
            [named[key] if isinstance(key, str) else every[key] for key in landmarks]
        )
        return SkinPoints.of(self.alpha, self.pose, *self._get("mean basis"), shared(vertices))

    def depths(self, positions: TensorLike, directions: TensorLike) -> TensorVariable:
        """The signed distance from each position, along its direction, to the skin."""
        rays = [pt.as_tensor(rows).astype("float64") for rows in (positions, directions)]
        arrays = self._get("mean basis vertex slack first corners triangles")
        return RayDepths.of(self.alpha, self.pose, self._sketch, *rays, *arrays)

    def intrusions(self, envelope: Envelope) -> TensorVariable:
        """How deep each vertex of the outer skin that is inside the envelope lies."""
        grid = shared(envelope.distance), shared(envelope.to_grid)
        arrays = self._get("mean basis vertex slack outer")
        return Intrusions.of(self.alpha, self.pose, self._sketch, *grid, *arrays)

    def count_inside(self, envelope: Envelope) -> TensorVariable:
        """How many vertices of the outer skin lie inside the envelope."""
        return self.intrusions(envelope).shape[0].astype("float64")

    @cached_property
    def _sketch(self) -> TensorVariable:
        return Sketch.of(self.alpha, *self._get("rest to_modes modes"))

    def _get(self, names: str) -> list[TensorVariable]:
        return [self._arrays[name] for name in names.split()]
