"""Laying a shape model over a scanned surface, and what is then seen of its vertices."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace

import numpy as np
from numpy.typing import ArrayLike

from faceskull.geometry.errors import InputError
from faceskull.geometry.marking.outside import Outside
from faceskull.geometry.meshes import cell_numbers, vertex_normals
from faceskull.geometry.pose import Pose, unit
from faceskull.geometry.registration import fitting_step
from faceskull.geometry.shape_model import ShapeModel

ROUGH_MM = (12, 9, 7, 6, 5, 4)  # how far a point reaches for its match, step by step
FINE_MM = (4, 3, 3, 2.5, 2.5)
PATCH_MM = 12.0  # a model's errors at nearer points are much alike, and would count twice
_MATCH_MM = 8.0  # between a point and its vertex, with the difference of their normals


@dataclass(frozen=True, eq=False)
class Matches:
    """Vertices of a shape model, each seen at a position with an error along one direction."""

    vertices: np.ndarray
    positions: np.ndarray
    metric: np.ndarray  # that direction, in the model's frame, over the error's SD
    is_mirrored: np.ndarray  # whether it is only the mirror image of what was seen

    @classmethod
    def seen(cls, vertices: np.ndarray, positions: np.ndarray, metric: np.ndarray) -> Matches:
        """With none mirrored."""
        return cls(vertices, positions, metric, np.zeros(len(vertices), bool))

    @classmethod
    def of_points(cls, vertices: ArrayLike, positions: ArrayLike, sd_mm: ArrayLike) -> Matches:
        """With an independent error on each axis."""
        rows, places = np.asarray(vertices, int).ravel(), np.reshape(positions, (-1, 3))
        sd = np.broadcast_to(sd_mm, len(rows))
        if len(places) != len(rows) or not (np.isfinite(places).all() and (sd > 0).all()):
            raise InputError("each vertex needs one finite position, and an SD above 0")
        metric = (np.eye(3) / sd[:, None, None]).reshape(-1, 3)
        return cls.seen(rows.repeat(3), places.repeat(3, axis=0), metric)

    def __len__(self) -> int:
        return len(self.vertices)

    def __add__(self, other: Matches) -> Matches:
        both = ([getattr(one, part.name) for one in (self, other)] for part in fields(self))
        return Matches(*map(np.concatenate, both))

    def scaled(self, by: ArrayLike) -> Matches:
        """With each error `by` times as large."""
        return replace(self, metric=self.metric / np.reshape(by, (-1, 1)))


NOTHING = Matches.of_points([], [], 1.0)


@dataclass(frozen=True, eq=False)
class Overlay:
    """One shape of a model, in a pose. Only its `usable` vertices are matched to a surface."""

    shapes: ShapeModel
    usable: np.ndarray
    normals: np.ndarray  # of those
    alpha: np.ndarray
    pose: Pose
    # Of each usable vertex. One of weight 0 still takes the targets that are its own.
    weights: np.ndarray | float = 1.0
    is_fixed: bool = False  # whether the pose must stay

    @classmethod
    def of_mean(cls, shapes: ShapeModel, usable: np.ndarray, pose: Pose) -> Overlay:
        normals = vertex_normals(shapes.mean, shapes.triangles)[usable]
        return cls(shapes, usable, normals, np.zeros(shapes.n_components), pose)

    @property
    def surface(self) -> Outside:
        """In the model's frame."""
        return Outside(self.shapes.vertices(self.alpha, single=True)[self.usable], self.normals)

    def settled(self, targets: Outside, reaches: Iterable[float], pins: Matches) -> Overlay:
        """Each target pulls at the model, so a part that is missing pulls at nothing."""
        overlay = self
        for reach in reaches:
            near, apart, vertices, across = overlay._paired(targets, 3 * reach + 3)
            metric = across / (reach * (1 + (apart / (reach + 2)) ** 2))[:, None]
            overlay = overlay.fitted(Matches.seen(vertices, near, metric) + pins)
        return overlay

    def settled_on(self, targets: Outside, pins: Matches) -> Overlay:
        """Stiffly at first, so that no part settles on the wrong one."""
        rough = self.settled(self._thinned(targets, 8.0), ROUGH_MM, pins)
        return rough.settled(rough._thinned(targets, 4.5), FINE_MM, pins)

    def fitted(self, matches: Matches) -> Overlay:
        seen = matches.vertices, matches.positions, matches.metric[:, None]
        alpha, pose = fitting_step(self.shapes, self.alpha, self.pose, *seen, self.is_fixed)
        return replace(self, alpha=alpha, pose=pose)

    def matches(self, targets: Outside, sd_mm: float, within_mm: float = _MATCH_MM) -> Matches:
        """The targets that lie on the shape. However dense they are, each patch counts once."""
        near, _, vertices, across = self._paired(self._thinned(targets, 4.5), within_mm)
        patches = cell_numbers(self.shapes.mean[vertices], PATCH_MM)
        sd = sd_mm * np.sqrt(np.bincount(patches)[patches])
        return Matches.seen(vertices, near, unit(across) / sd[:, None])

    def gaps(self, matches: Matches) -> np.ndarray:
        """How many millimetres each position lies from its vertex, along its direction."""
        vertices = self.shapes.vertices(self.alpha, matches.vertices, single=True)
        return np.vecdot(
            self.pose.inverse.apply(matches.positions) - vertices, unit(matches.metric)
        )

    def distances(self, points: Matches) -> np.ndarray:
        """The same for each of some whole points."""
        return np.linalg.norm(self.gaps(points).reshape(-1, 3), axis=1)

    def _thinned(self, targets: Outside, spacing_mm: float) -> Outside:
        """In the model's frame, so that the targets' own pose matters little."""
        return targets.moved(self.pose.inverse).thinned(spacing_mm).moved(self.pose)

    def _paired(self, targets: Outside, within_mm: float) -> tuple[np.ndarray, ...]:
        """The targets with a like vertex in reach, how far off, which, and the normals' sum."""
        local = targets.moved(self.pose.inverse)
        apart, rows = self.surface.nearest(local, within_mm)
        weights = np.broadcast_to(self.weights, len(self.usable))[rows]
        near = (apart < np.inf) & (weights > 0)
        across = weights[:, None] * (local.normals + self.normals[rows])
        return targets.points[near], apart[near], self.usable[rows[near]], across[near]
