"""A shape model of the head, with what a reconstruction needs to know about it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist
from trimesh.geometry import faces_to_edges
from trimesh.graph import connected_components
from trimesh.grouping import group_rows

from faceskull.geometry.errors import InputError
from faceskull.geometry.kernels import ray_depths, sketch
from faceskull.geometry.markers import Markers
from faceskull.geometry.meshes import vertex_normals
from faceskull.geometry.patches import Patches, split_into_patches
from faceskull.geometry.pose import Pose, fit_pose
from faceskull.geometry.shape_model import ShapeModel
from faceskull.geometry.sites import SKIN_POINTS
from faceskull.geometry.surface import Surface

NECK_LEVEL_MM = -125.0  # in the anatomical frame; rays must never reach the shoulders below it
RIM_MARGIN_MM = 10.0  # a ray nearer the rim would miss some faces, and so rule them out
_DEEPEST_TISSUE_MM = 30.0
_USUAL_DEPTH_MM = 10.0  # near enough to tell which part of the skin lies over a site
_MAX_OPENING_MM = 80.0  # a mouth or an eye
_MAX_NAMED_GAP_MM = 25.0


@dataclass(frozen=True, eq=False)
class FaceModel(ShapeModel):
    """Faces as a linear shape model. Make one with `load_face_model` or `FaceModel.of_shapes`."""

    landmarks: Mapping[str, int] = field(repr=False)  # named vertices
    skin: np.ndarray = field(repr=False)  # the triangles that rays can hit
    patches: Patches = field(repr=False)
    rim: np.ndarray = field(repr=False)  # the vertices where the skin ends, as a mask's does
    name: str
    checksum: str = field(repr=False)  # of the whole model, also after `truncated`
    source: str = ""  # what `load_face_model` takes to load it again
    notes: Sequence[str] = field(default=(), repr=False)  # what had to be inferred about it

    @classmethod
    def of_shapes(
        cls,
        shapes: ShapeModel,
        landmarks: Mapping[str, int],
        *,
        name: str,
        skin_vertices: int | None = None,
    ) -> FaceModel:
        """Prepare `shapes` for fitting. `landmarks` must name the points in `SKIN_POINTS`.

        Vertices from `skin_vertices` on, such as eyeballs, are drawn but never measured.
        """
        upright = _anatomical_pose(shapes.mean, landmarks).apply(shapes.mean)
        _require_conventional(upright, shapes.triangles, [landmarks[key] for key in SKIN_POINTS])
        is_skin = upright[:, 1] > NECK_LEVEL_MM
        is_skin[skin_vertices or len(is_skin) :] = False
        skin = shapes.triangles[is_skin[shapes.triangles].all(axis=1)]
        outer = outer_skin(upright, skin)
        skin = skin[outer[skin].any(axis=1)]  # or a ray could stop inside a nostril
        patches = split_into_patches(shapes, skin, outer)
        arrays = (shapes.mean, shapes.basis, shapes.triangles)
        rim = _rim(shapes.mean, shapes.triangles)
        return cls(*arrays, dict(landmarks), skin, patches, rim, name, shapes.digest())

    @property
    def anatomical_pose(self) -> Pose:
        """The motion that puts the mean face in the anatomical frame."""
        return _anatomical_pose(self.mean, self.landmarks)

    @property
    def outer_vertices(self) -> np.ndarray:
        """The vertices that must stay out of the bone."""
        return self.patches.vertex[self.patches.outer]

    def covers(self, points: np.ndarray) -> np.ndarray:
        """Whether the model has skin near each point, in its own frame, with room to spare."""
        skin, rim = self.mean[self.outer_vertices], self.mean[self.rim]
        to_skin = cdist(points, skin)
        room = cdist(skin[to_skin.argmin(axis=1)], rim).min(axis=1, initial=np.inf)
        # Far behind a mask, the nearest skin may be an ear, which stands well clear of the rim.
        to_rim = cdist(points, rim).min(axis=1, initial=np.inf)
        gap = to_skin.min(axis=1)
        return (room > RIM_MARGIN_MM) & ((gap < _DEEPEST_TISSUE_MM) | (to_rim > 1.5 * gap))

    def reached(self, sites: Markers, pose: Pose) -> list[str]:
        """The sites over which the model has skin, when it lies in `pose`."""
        skin = pose.inverse.apply(sites.positions + _USUAL_DEPTH_MM * sites.directions)
        return list(compress(sites.names, self.covers(skin)))

    def depths(
        self, alpha: np.ndarray, poses: np.ndarray, origins: np.ndarray, directions: np.ndarray
    ) -> np.ndarray:
        """How far the skin lies along each ray, (face, ray). `origins` has a row for each face."""
        p, along = self.patches, np.ascontiguousarray(directions)
        mesh = self.mean, self.basis, p.vertex, p.slack, p.first, p.corners, p.triangles
        rows = zip(*(np.array(part, order="C") for part in (alpha, poses, origins)), strict=True)
        return np.array(
            [
                ray_depths(
                    shape, pose, sketch(shape, p.rest, p.to_modes, p.modes), at, along, *mesh
                )[0]
                for shape, pose, at in rows
            ]
        )

    def truncated(self, n_components: int) -> FaceModel:
        """The model of the first `n_components` alone."""
        if not 1 <= n_components <= self.n_components:
            raise ValueError(f"choose between 1 and {self.n_components} components")
        return self.with_basis(self.basis[..., :n_components])

    def with_basis(self, basis: np.ndarray) -> FaceModel:
        """The same mean and skin, varying in other ways."""
        shapes = ShapeModel(self.mean, basis, self.triangles)
        outer = np.isin(np.arange(len(self.mean)), self.outer_vertices)
        patches = split_into_patches(shapes, self.skin, outer)
        return replace(self, basis=shapes.basis, patches=patches)

    def _view(self) -> Pose:
        return self.anatomical_pose.inverse


def _anatomical_pose(mean: np.ndarray, landmarks: Mapping[str, int]) -> Pose:
    missing = [name for name in SKIN_POINTS if name not in landmarks]
    if missing:
        raise ValueError(f"the face model must name these vertices: {', '.join(missing)}")
    usual: ArrayLike = list(SKIN_POINTS.values())
    return fit_pose(mean[[landmarks[name] for name in SKIN_POINTS]], np.asarray(usual, float))


def _require_conventional(upright: np.ndarray, triangles: np.ndarray, named: list[int]) -> None:
    usual = np.array([*SKIN_POINTS.values()], float)
    points = upright[named]
    gap, mirrored = (
        np.linalg.norm(fitted - usual, axis=1).max()
        for fitted in (points, fit_pose(-points, usual).apply(-points))
    )
    if not gap < min(_MAX_NAMED_GAP_MM, mirrored):
        raise InputError(
            f"the face model's named points lie up to {gap:.0f} mm from an adult's. "
            "It must be in millimetres, and _L and _R are the subject's own sides"
        )
    if vertex_normals(upright, triangles)[named, 2].sum() < 0:
        raise InputError("the face model's triangles face inwards; pass triangles[:, ::-1]")


def _rim(vertices: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    # Vertices at one place count as one, or a texture's seam would pass for an edge.
    _, first, merged = np.unique(vertices, axis=0, return_index=True, return_inverse=True)
    edges = np.sort(faces_to_edges(first[merged][triangles]))
    loops = connected_components(edges[group_rows(edges, require_count=1)].reshape(-1, 2))
    wide = [loop for loop in loops if np.ptp(vertices[loop], axis=0).max() > _MAX_OPENING_MM]
    return np.concatenate([np.empty(0, int), *wide])


def outer_skin(vertices: np.ndarray, skin: np.ndarray) -> np.ndarray:
    """Which vertices face the air. The inside of the lips, say, rightly touches the teeth."""
    lifted = vertices + 2 * vertex_normals(vertices, skin)
    return Surface.of_mesh(vertices, skin.astype(np.int64)).exposed(lifted)
