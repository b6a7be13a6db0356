"""A shape model of the skull, whose vertices carry the markers."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from faceskull.geometry.shape_model import ShapeModel
from faceskull.geometry.skull import Skull


@dataclass(frozen=True, eq=False)
class SkullModel(ShapeModel):
    """Skulls as a linear shape model. Make one with `load_skull_model`."""

    landmarks: Mapping[str, int] = field(repr=False)  # the vertex of each marker
    name: str

    def points(self, alpha: ArrayLike) -> dict[str, np.ndarray]:
        """The markers of the skull with these coefficients."""
        vertices = list(self.landmarks.values())
        return dict(zip(self.landmarks, self.vertices(alpha, vertices), strict=True))

    def skull(self, alpha: ArrayLike | None = None) -> Skull:
        """The simulated skull with these coefficients, or the mean skull."""
        alpha = np.zeros(self.n_components) if alpha is None else alpha
        skull = Skull.from_points(
            self.vertices(alpha), self.triangles, self.points(alpha), self.name
        )
        return replace(skull, simulated=True)
