"""The posterior faces of a result, as heights above their mean."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import xarray as xr
from scipy.cluster.hierarchy import fcluster, ward
from scipy.spatial.distance import cdist

from faceskull.formats.results import recorded_mesh
from faceskull.geometry.envelope import Envelope
from faceskull.geometry.faces import Faces
from faceskull.geometry.meshes import spread_out, thinned_mesh, vertex_normals
from faceskull.geometry.pose import STILL, Pose
from faceskull.geometry.regions import FACE, REGIONS, region_of
from faceskull.geometry.shape_model import ShapeModel, Vertices, rigid_motions

MAP_DRAWS = 400
TOUCH_MM = 0.5  # from the envelope
_PROBES = 10  # in each region
_LOWEST_MM = -140.0  # in the anatomical frame; below are the shoulders
_MAX_TRIANGLES = 70_000
_AT_ONCE = 500_000  # vertices, over all the faces that are built together


class Skin:
    """Faces in the anatomical frame, without shoulders, and thinned if their mesh is very fine."""

    def __init__(self, result: xr.DataTree, faces: Faces) -> None:
        self._data, self.frame = result["constant_data"].to_dataset(), faces.frame
        self.chains = result["posterior"].sizes["chain"]
        shapes, upright = faces.shapes, faces.frame.inverse
        mean = upright.apply(faces.mean_mesh().vertices)
        triangles = shapes.triangles[(mean[shapes.triangles, 1] > _LOWEST_MM).any(axis=1)]
        kept, self.triangles = thinned_mesh(mean, triangles, _MAX_TRIANGLES)
        shapes = ShapeModel(shapes.mean[kept], shapes.basis[kept], self.triangles)
        alpha = faces.alpha.astype(np.float32)  # like the basis, which is then never copied
        self.faces = Faces(shapes, alpha, upright.after(faces.poses), STILL)
        self.mean = mean[kept]
        self.normals, self.regions = vertex_normals(self.mean, self.triangles), region_of(self.mean)
        self.is_outer = np.isin(kept, self._data.get("outer_vertex", kept))

    @cached_property
    def probes(self) -> np.ndarray:
        """Vertices spread over each region that the face model has."""
        within = [np.flatnonzero(self.is_outer & (self.regions == name)) for name in REGIONS]
        spread = [own[spread_out(self.mean[own], _PROBES)] for own in within if len(own) > _PROBES]
        return np.concatenate(spread)

    @cached_property
    def at_probes(self) -> np.ndarray:
        """Every draw's heights there: (probe, chain, draw)."""
        return self._heights(self.faces, self.probes).T.reshape(len(self.probes), self.chains, -1)

    @cached_property
    def heights(self) -> np.ndarray:
        """(draw, vertex), in millimetres along the mean's normals, for some of the draws."""
        return self._heights(self.faces.thinned(MAP_DRAWS), slice(None))

    @cached_property
    def sd(self) -> np.ndarray:
        return self.heights.std(axis=0)

    @cached_property
    def shape_sds(self) -> np.ndarray:
        """The SDs at the probes, (2, probe), among the face model's faces and among these.

        Each face is first aligned with the mean, since without a skull it has no pose.
        """
        normals, turn = self.normals[self.probes], self.faces.poses[:, :, :3].mean(axis=0)
        prior = np.einsum("pi,pik->pk", normals @ turn, self.faces.shapes.basis[self.probes])
        rigid = np.einsum("pi,pik->pk", normals, rigid_motions(self.mean[self.probes]))
        aligning = np.eye(len(rigid)) - rigid @ np.linalg.pinv(rigid)
        drawn = aligning @ self.at_probes.reshape(len(rigid), -1)
        return np.array([np.linalg.norm(aligning @ prior, axis=1), drawn.std(axis=1)])

    @cached_property
    def touches(self) -> np.ndarray | None:
        """(draw, vertex): where the penalty holds the skin off the bone. None with no penalty."""
        if "skull_envelope" not in self._data:
            return None
        to_grid = Pose.from_matrix(self._data["envelope_to_grid"].values) @ self.frame
        envelope = Envelope(self._data["skull_envelope"].values, to_grid.matrix)
        batches = _batches(self.faces.thinned(MAP_DRAWS // 2), slice(None))
        return np.vstack([envelope.clearance(some) < TOUCH_MM for some in batches]) & self.is_outer

    @cached_property
    def bone(self) -> tuple[np.ndarray, np.ndarray]:
        return self._upright("skull")

    @cached_property
    def missing_bone(self) -> tuple[np.ndarray, np.ndarray]:
        return self._upright("missing")

    def _upright(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        vertices, triangles = recorded_mesh(self._data, name)
        return self.frame.inverse.apply(vertices), triangles

    @cached_property
    def automatic(self) -> dict[str, float]:
        """The markers that were placed automatically, and their SDs along the bone."""
        errors = self._data["site_error"].to_series() if "site_error" in self._data else {}
        return {str(site): error for site, error in errors.items() if error}

    @cached_property
    def markers(self) -> dict[str, np.ndarray]:
        """Where each marker lies. Vault sites are not markers."""
        data, upright = self._data, self.frame.inverse
        names = data["marker"].values if "marker" in data.coords else ()
        return {str(name): upright.apply(data["site_position"].loc[name].values) for name in names}

    def line_up(self, count: int) -> Faces:
        """A typical draw from each of `count` groups of like faces, from thinnest to fullest."""
        some = self.faces.thinned(MAP_DRAWS)
        heights = self.heights[:, self.probes[np.isin(self.regions[self.probes], FACE)]]
        labels = fcluster(ward(heights), count, "maxclust") if len(some) > 1 else np.ones(1)
        groups = [np.flatnonzero(labels == label) for label in np.unique(labels)]
        chosen = np.array([own[cdist(*[heights[own]] * 2).sum(axis=1).argmin()] for own in groups])
        return some.at(chosen[np.argsort(heights[chosen].mean(axis=1))])

    def _heights(self, faces: Faces, which: Vertices) -> np.ndarray:
        mean, normals = self.mean[which], self.normals[which]
        batches = _batches(faces, which)
        return np.vstack([np.vecdot(some - mean, normals).astype(np.float32) for some in batches])


def _batches(faces: Faces, which: Vertices) -> Iterator[np.ndarray]:
    step = max(_AT_ONCE // len(faces.shapes.mean[which]), 1)
    for start in range(0, len(faces), step):
        yield faces.at(slice(start, start + step)).vertices(which)
