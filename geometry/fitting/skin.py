"""A face model fitted to the triangles of a face.

Every mesh ends in the same search, which sees only its surface. So the fit does not depend on its
pose, on the order of its vertices, or on whether those are the model's.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from faceskull.geometry.agreement import UNITS, unit_for
from faceskull.geometry.errors import InputError
from faceskull.geometry.face_matching import SKIN_SD_MM, FaceMatch
from faceskull.geometry.face_model import FaceModel
from faceskull.geometry.face_scan import FaceScan
from faceskull.geometry.fitting.fit import Fit
from faceskull.geometry.matching import PATCH_MM
from faceskull.geometry.meshes import cell_numbers, feet_on, vertex_normals
from faceskull.geometry.pose import STILL, Pose, fit_pose
from faceskull.geometry.registration import fitting_step, linearised
from faceskull.geometry.shape_model import ShapeModel

_STEPS, _FIRST_STEPS, _SETTLED_MM = 100, 4, 0.004
_FAR_MM = 4.0  # this far off the face, a point counts ever less
_BESIDE_MM = 2.0  # and so does one that has only the edge of a hole beside it
# Above and behind these lines of the anatomical frame, many people have hair.
_HAIRLINE_MM, _TEMPLE_MM = 55.0, 25.0
_HAIR_MM, _HAIR_EDGE_MM = 4.0, 9.0  # how high it stands at least, and how far it thins out
_CORRESPONDS_MM = 3.0
_MIN_SEEN = 0.2  # of the face
_MIN_TRIANGLES = 100


@dataclass(frozen=True, eq=False)
class SkinFit(Fit):
    pose: Pose  # that lays the upright face on the mesh


@dataclass(frozen=True, eq=False)
class SkinFitter:
    face_model: FaceModel
    shapes: ShapeModel  # upright faces on its mesh
    points: np.ndarray  # the vertices that are fitted

    def of_scan(self, scan: FaceScan) -> SkinFit:
        if not len(scan.mesh[1]):
            raise InputError("has points but no surface")
        without_scalp = replace(scan, hair=True)  # which is not compared
        overlay = FaceMatch.of(self.shapes, self.face_model, without_scalp).overlay
        return self._settled(*scan.mesh, overlay.alpha, overlay.pose)

    def in_correspondence(self, vertices: np.ndarray, triangles: np.ndarray) -> SkinFit | None:
        """If the mesh starts with the model's vertices, in any unit: that spares the search."""
        if len(vertices) <= self.points.max() or not np.isfinite(vertices).all():
            return None
        usual, own = self._at_points.mean, vertices[self.points]
        unit = unit_for(np.sqrt(own.var(axis=0).sum() / usual.var(axis=0).sum()))
        if unit is None:
            return None
        own, every = UNITS[unit] * own, np.arange(len(own))
        metric = np.eye(3) / self._sd[:, None, None]
        start = np.zeros(self.shapes.n_components), fit_pose(usual, own)
        alpha, pose = fitting_step(self._at_points, *start, every, own, metric)
        gaps = np.linalg.norm(pose.apply(self._at_points.vertices(alpha)) - own, axis=1)
        if gaps.mean() > _CORRESPONDS_MM:
            return None
        return self._settled(UNITS[unit] * vertices, triangles, alpha, pose)

    @cached_property
    def whole_covariance(self) -> np.ndarray:
        """What a flawless scan of a usual face would leave in doubt."""
        alpha = np.zeros(self.shapes.n_components)
        vertices, normals = self._surface(alpha)
        return self._covariance(alpha, STILL, vertices, (normals / self._sd[:, None])[:, None])

    def _settled(
        self, vertices: np.ndarray, triangles: np.ndarray, alpha: np.ndarray, pose: Pose
    ) -> SkinFit:
        face, every = pose.apply(self._surface(alpha)[0]), np.arange(len(self.points))
        is_near = np.linalg.norm(vertices - face.mean(axis=0), axis=1) < 160
        corners = vertices[triangles[is_near[triangles].any(axis=1)]]
        if len(corners) < _MIN_TRIANGLES:
            raise InputError("has next to no triangles on the face")
        centres = KDTree(corners.mean(axis=1), balanced_tree=False, compact_nodes=False)
        for step in range(_STEPS):
            local, normals = self._surface(alpha)
            before, face = face, pose.apply(local)
            feet = feet_on(face, corners, centres)
            offsets = pose.inverse.apply(feet) - local
            # What may be hair waits until the rest says where bare skin would lie.
            trust = self._trust(offsets, normals, is_whole=step >= _FIRST_STEPS)
            metric = (normals * (trust / self._sd)[:, None])[:, None]
            if step > _FIRST_STEPS and np.abs(face - before).mean() < _SETTLED_MM:
                break
            alpha, pose = fitting_step(self._at_points, alpha, pose, every, feet, metric)
        is_seen = trust > 0.25
        if is_seen.mean() < _MIN_SEEN:
            raise InputError(f"shows {is_seen.mean():.0%} of a face; {_MIN_SEEN:.0%} is needed")
        covariance = self._covariance(alpha, pose, feet, metric)
        return SkinFit(alpha, covariance, np.linalg.norm(offsets[is_seen], axis=1).mean(), pose)

    def _trust(self, offsets: np.ndarray, normals: np.ndarray, is_whole: bool) -> np.ndarray:
        """From 0 to 1, and smooth, so that a slight change to a mesh changes its fit slightly."""
        heights, gaps = np.vecdot(offsets, normals), np.linalg.norm(offsets, axis=1)
        trust = np.exp((heights**2 - gaps**2) / _BESIDE_MM**2) / (1 + (gaps / _FAR_MM) ** 2)
        hairy, around = self._hairy
        tallest = np.copysign(gaps, heights)[around].max(axis=1)
        trust[hairy] *= is_whole * (1 - (tallest / _HAIR_MM).clip(0, 1) ** 2)
        return trust

    def _covariance(
        self, alpha: np.ndarray, pose: Pose, feet: np.ndarray, metric: np.ndarray
    ) -> np.ndarray:
        slopes, _ = linearised(self._at_points, alpha, pose, np.arange(len(feet)), feet, metric)
        prior = np.diag(np.r_[np.zeros(6), np.ones_like(alpha)])
        return np.linalg.inv(slopes.T @ slopes + prior)[6:, 6:]

    def _surface(self, alpha: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The points, and their normals."""
        around, rows = self._around
        vertices = around.vertices(alpha, single=True)
        return vertices[rows], vertex_normals(vertices, around.triangles)[rows]

    @cached_property
    def _at_points(self) -> ShapeModel:
        return ShapeModel(
            self.shapes.mean[self.points], self.shapes.basis[self.points], np.empty((0, 3))
        )

    @cached_property
    def _around(self) -> tuple[ShapeModel, np.ndarray]:
        """The triangles that touch the points, and the points' rows among their vertices."""
        every = self.shapes.triangles
        used, triangles = np.unique(every[np.isin(every, self.points).any(1)], return_inverse=True)
        around = ShapeModel(self.shapes.mean[used], self.shapes.basis[used], triangles)
        return around, np.searchsorted(used, self.points)

    @cached_property
    def _hairy(self) -> tuple[np.ndarray, np.ndarray]:
        """The points that hair may cover, and the neighbours of each."""
        points = self._at_points.mean
        hairy = np.flatnonzero(points[:, 1] > np.minimum(_HAIRLINE_MM, points[:, 2] - _TEMPLE_MM))
        apart, around = KDTree(points).query(points[hairy], 12)
        return hairy, np.where(apart < _HAIR_EDGE_MM, around, hairy[:, None])

    @cached_property
    def _sd(self) -> np.ndarray:
        """Of each point, so that a patch of skin counts once."""
        patches = cell_numbers(self._at_points.mean, PATCH_MM)
        return np.full(len(patches), SKIN_SD_MM * np.sqrt(len(patches) / (patches.max() + 1)))
