"""The outside of the built-in skull model, lighter, looser, and with a jaw that opens."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from faceskull.geometry.marking.outside import Outside
from faceskull.geometry.meshes import cell_numbers, parts_of, vertex_normals
from faceskull.geometry.shape_model import ShapeModel
from faceskull.geometry.skull_model import SkullModel

GRID_MM = 2.5
GRID_CORNER = np.array([-100.0, -130.0, -120.0])
JAW_MODES = 11  # the last components
JAW_OPENING_DEGREES = 6.0  # one SD of the very last
_GRID_SHAPE = (81, 112, 102)
_CELL_MM = 3.0
_LOOSENING = 1.6  # the model has the spread of one small sample of crania
_CONDYLE = np.array([0.0, -6.5, 15.5])


@dataclass(frozen=True, eq=False)
class Template(ShapeModel):
    """In the anatomical frame. Its mesh is fit for pictures, and no more."""

    normals: np.ndarray = field(repr=False)
    is_jaw: np.ndarray = field(repr=False)
    is_tooth: np.ndarray = field(repr=False)
    is_trusted: np.ndarray = field(repr=False)  # the base and the cavities are roughly modelled
    nearest: np.ndarray = field(repr=False)  # the trusted vertex nearest to each node of a grid
    landmarks: Mapping[str, int] = field(repr=False)

    @classmethod
    def of(cls, model: SkullModel) -> Template:
        mean, marked = model.mean, np.array(list(model.landmarks.values()))
        normals = vertex_normals(mean, model.triangles)
        is_outer = _is_in_sight(mean, model.triangles, normals)
        is_outer[marked] = True

        part = parts_of(len(mean), model.triangles)
        cranium, mandible = (part[model.landmarks[name]] for name in ("g", "pg"))
        is_tooth = (part != cranium) & (part != mandible)
        middles = np.bincount(part, mean[:, 1]) / np.bincount(part)
        is_jaw = (part == mandible) | (is_tooth & (middles[part] < -48))

        # One vertex for each cell and side of a thin plate: a landmark, if there is one.
        order = np.r_[marked, np.flatnonzero(is_outer), np.flatnonzero(is_tooth)]
        cells = 4 * cell_numbers(mean, _CELL_MM) + 2 * is_jaw + (mean[:, 0] * normals[:, 0] > -3)
        kept = np.union1d(marked, order[np.unique(cells[order], return_index=True)[1]])
        row_of_cell = np.full(cells.max() + 1, -1)
        row_of_cell[cells[kept]] = np.arange(len(kept))
        triangles = row_of_cell[cells[model.triangles]]
        is_whole = ((triangles >= 0) & (triangles != np.roll(triangles, 1, axis=1))).all(axis=1)

        mean, normals, is_jaw = mean[kept], normals[kept], is_jaw[kept]
        is_trusted = is_outer[kept] & _is_modelled_well(mean, normals, is_jaw)
        basis = np.dstack([_LOOSENING * model.basis[kept], jaw_modes(mean, is_jaw)])
        landmarks = dict(zip(model.landmarks, np.searchsorted(kept, marked).tolist(), strict=True))
        parts = is_jaw, is_tooth[kept], is_trusted, _nearest_on_grid(mean, is_trusted)
        return cls(mean, basis, triangles[is_whole], normals, *parts, landmarks)

    @property
    def importance(self) -> np.ndarray:
        """A vault fits a vault in many poses, so the face decides."""
        in_face = (self.mean[:, 2] > 0) & (self.mean[:, 1] < 50)
        return self.is_trusted * np.where(in_face, np.where(self.is_tooth, 0.3, 1.0), 0.25)


def outer_bone(vertices: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """Vertices, evenly spread, of the bone that carries the skin. The skull must be upright."""
    normals = vertex_normals(vertices, triangles)
    is_near_skin = _is_modelled_well(vertices, normals, np.zeros(len(vertices), bool))
    rows = np.flatnonzero(is_near_skin & _is_in_sight(vertices, triangles, normals))
    return np.sort(rows[np.unique(cell_numbers(vertices[rows], _CELL_MM), return_index=True)[1]])


def _is_in_sight(vertices: np.ndarray, triangles: np.ndarray, normals: np.ndarray) -> np.ndarray:
    seen = Outside.of_mesh(vertices, triangles, np.zeros(3), 140)
    faces_out = np.vecdot(normals, vertices - (0, 40, 5)) > -0.7 * np.linalg.norm(vertices, axis=1)
    return faces_out & (seen.nearest(Outside(vertices, normals), 4.0)[0] < np.inf)


def _is_modelled_well(points: np.ndarray, normals: np.ndarray, is_jaw: np.ndarray) -> np.ndarray:
    """Whether each point lies near the skin, and not deep in the head or under its base."""
    axis = np.column_stack([0 * points[:, 0], points[:, 1].clip(-70, 40), np.full(len(points), 20)])
    x, y, z = points.T
    within = (np.abs(x) / 44) ** 2 + ((z - 10) / 58) ** 2 < 1
    faces_out = np.vecdot(normals, points - axis) > -0.3 * np.linalg.norm(points - axis, axis=1)
    return faces_out & ~(within & (y < 40) & ~is_jaw)


def jaw_modes(points: np.ndarray, is_jaw: np.ndarray) -> np.ndarray:
    """Shifts, stretches and a steeper body, and last a turn about the condyles."""
    x, y, z = (points - _CONDYLE).T
    zero, one = 0 * x, 1 + 0 * x
    modes = [
        *(1.5 * np.eye(3)[:, :, None] * one),
        (0.05 * x, zero, zero),
        (zero, 0.06 * y, zero),
        (zero, zero, 0.05 * z),
        (zero, 0.05 * z, zero),
        (zero, zero, 0.05 * y),
        (0.001 * x * y * np.exp(-z.clip(0) / 30), zero, zero),  # the angles flare
        (zero, zero, 3 * np.exp(-(((y + 48) / 14) ** 2) - (x / 30) ** 2)),  # the front teeth lean
        np.radians(JAW_OPENING_DEGREES) * np.array([zero, -z, y]),
    ]
    return np.transpose(modes) * is_jaw[:, None, None]


def _nearest_on_grid(points: np.ndarray, usable: np.ndarray) -> np.ndarray:
    rows = np.flatnonzero(usable)
    seeds = np.ones(_GRID_SHAPE, bool)
    seeds[tuple(np.rint((points[rows] - GRID_CORNER) / GRID_MM).astype(int).T)] = False
    of_seed = np.zeros(_GRID_SHAPE, np.int32)
    nodes = np.argwhere(~seeds) * GRID_MM + GRID_CORNER
    of_seed[~seeds] = rows[KDTree(points[rows]).query(nodes)[1]]
    nearest = ndimage.distance_transform_edt(seeds, return_distances=False, return_indices=True)
    return of_seed[tuple(nearest)]
