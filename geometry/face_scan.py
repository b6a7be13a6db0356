"""What is seen of a person's skin: a surface, some named points, or both."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from faceskull.geometry.agreement import bounding_ball
from faceskull.geometry.errors import InputError
from faceskull.geometry.marking.outside import Outside
from faceskull.geometry.meshes import NO_MESH
from faceskull.geometry.pose import Pose
from faceskull.geometry.volume import Volume

_MAX_RADIUS_MM = 700.0


@dataclass(frozen=True, eq=False)
class FaceScan:
    """In the frame in which it was given, in millimetres. Make one with `load_face_scan`."""

    skin: Outside = field(repr=False)
    points: Mapping[str, np.ndarray] = field(repr=False)  # by the face model's names
    name: str = "face"
    hair: bool | None = None  # whether hair lies over the scalp; None leaves that to the fit
    space: Literal["LPS", "RAS"] | None = None
    files: Mapping[str, str] = field(default_factory=dict, repr=False)  # names, and their SHA-256
    notes: tuple[str, ...] = ()
    volume: Volume | None = field(default=None, repr=False)  # that the skin was taken from
    mesh: tuple[np.ndarray, np.ndarray] = field(default=NO_MESH, repr=False)  # as it was given

    @classmethod
    def from_points(
        cls,
        vertices: ArrayLike = (),
        triangles: ArrayLike = (),
        points: Mapping[str, ArrayLike] | None = None,
        name: str = "face",
        hair: bool | None = None,
    ) -> FaceScan:
        """From a mesh of any part of the head, named `points` such as `pronasale`, or both."""
        mesh = np.reshape(vertices, (-1, 3)).astype(float), np.reshape(triangles, (-1, 3))
        named = {key: np.asarray(point, float) for key, point in (points or {}).items()}
        if not np.isfinite(mesh[0]).all() or any(point.shape != (3,) for point in named.values()):
            raise InputError("each point of a face is three finite numbers")
        if not len(mesh[1]):
            return cls(Outside.empty(), named, name, hair)
        centre, radius = bounding_ball(*mesh)
        if radius > _MAX_RADIUS_MM:
            raise InputError(f"it is {2 * radius:.0f} mm across. Crop it to the head and shoulders")
        return cls(Outside.of_mesh(*mesh, centre, radius + 5), named, name, hair, mesh=mesh)

    def turned(self, pose: Pose, space: Literal["LPS", "RAS"] | None) -> FaceScan:
        """In another frame."""
        points = {name: pose.apply(point) for name, point in self.points.items()}
        volume = self.volume and self.volume.moved(pose)
        skin, mesh = self.skin.moved(pose), (pose.apply(self.mesh[0]), self.mesh[1])
        return replace(self, skin=skin, points=points, space=space, volume=volume, mesh=mesh)
