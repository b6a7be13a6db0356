"""A set of drawn faces, kept as coefficients and poses."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import trimesh

from faceskull.geometry.portraits import CLAY, portrait, strip
from faceskull.geometry.pose import Pose
from faceskull.geometry.shape_model import ShapeModel, Vertices, posed_vertices

_AT_ONCE = 20  # faces; one alone takes nearly as long to build


@dataclass(frozen=True, eq=False, repr=False)
class Faces:
    """Faces in the skull's frame, in millimetres. A mesh is built only when it is asked for."""

    shapes: ShapeModel
    alpha: np.ndarray  # (face, component); those of the discrepancy, if any, come last
    poses: np.ndarray  # (face, 3, 4)
    frame: Pose  # from the anatomical frame to the skull's

    def __repr__(self) -> str:
        return f"<{len(self)} faces of {len(self.shapes.mean)} vertices>"

    def _repr_png_(self) -> bytes:
        """The mean, and three of the faces."""
        meshes = self.mean_mesh(), *self.thinned(3)
        return strip([portrait([(mesh.vertices, mesh.faces, CLAY)], self.frame) for mesh in meshes])

    def __len__(self) -> int:
        return len(self.alpha)

    def __getitem__(self, index: int) -> trimesh.Trimesh:
        return self._mesh(self.at([index]).vertices()[0])

    def __iter__(self) -> Iterator[trimesh.Trimesh]:
        for start in range(0, len(self), _AT_ONCE):
            yield from map(self._mesh, self.at(slice(start, start + _AT_ONCE)).vertices())

    def thinned(self, count: int) -> Faces:
        """At most `count` of the faces, evenly spread over the chains."""
        count = min(count, len(self))
        keep = ((np.arange(count) + 0.5) * len(self) / max(count, 1)).astype(int)
        return self.at(keep)

    def at(self, rows: Vertices) -> Faces:
        return replace(self, alpha=self.alpha[rows], poses=self.poses[rows])

    def vertices(self, which: Vertices = slice(None)) -> np.ndarray:
        """The positions, (face, vertex, 3), of the vertices `which` in every face."""
        mean, basis = self.shapes.mean[which], self.shapes.basis[which]
        return posed_vertices(mean, basis, self.alpha, self.poses)

    def mean_mesh(self) -> trimesh.Trimesh:
        """The mean position of every vertex."""
        # Vertices are linear in the pose and in its products with alpha, so no face is built.
        pose = self.poses.mean(axis=0)
        products = np.einsum("fij,fk->jki", self.poses[:, :, :3], self.alpha) / len(self)
        variation = np.tensordot(self.shapes.basis, products, 2)
        return self._mesh(self.shapes.mean @ pose[:, :3].T + pose[:, 3] + variation)

    def _mesh(self, vertices: np.ndarray) -> trimesh.Trimesh:
        return trimesh.Trimesh(vertices, self.shapes.triangles.copy(), process=False)
