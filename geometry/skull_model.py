"""A shape model of the skull, whose vertices carry the markers."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from faceskull.geometry.shape_model import ShapeModel
from faceskull.geometry.skull import Draw, Skull


@dataclass(frozen=True, eq=False)
class SkullModel(ShapeModel):
    """Skulls as a linear shape model, in the anatomical frame. Make one with `load_skull_model`."""

    landmarks: Mapping[str, int] = field(repr=False)  # the vertex of each marker
    outer_vertices: np.ndarray = field(repr=False)  # evenly over the bone that lies near the skin
    name: str
    checksum: str = field(repr=False)
    error_of: Mapping[str, float] = field(default_factory=dict, repr=False)  # as in `Markers`

    def points(self, alpha: ArrayLike) -> dict[str, np.ndarray]:
        """The markers of the skull with these coefficients."""
        vertices = list(self.landmarks.values())
        return dict(zip(self.landmarks, self.vertices(alpha, vertices), strict=True))

    def skull(self, alpha: ArrayLike | None = None) -> Skull:
        """The simulated skull with these coefficients, or the mean skull."""
        alpha = np.zeros(self.n_components) if alpha is None else np.array(alpha, float)
        mesh = self.vertices(alpha, single=True), self.triangles
        skull = Skull.from_points(*mesh, self.points(alpha), self.name, errors=self.error_of)
        return replace(skull, simulated=True, draw=Draw(self.name, self.checksum, alpha))
