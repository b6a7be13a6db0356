"""The outside of a mesh, as a scanner would see it.

It is made from depth maps, so winding, inner walls and the size of the triangles do not matter.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from faceskull.geometry.meshes import cell_means, cell_numbers, merge_cells
from faceskull.geometry.pose import Pose, even_directions, unit, view_axes
from faceskull.geometry.rendering import depth_map

PIXEL_MM = 1.5
NORMAL_MM = 6.0  # in matching points, a difference of normals counts as this many millimetres
_STEEPEST = 1.7  # beyond this slope, a depth map shows an edge and not a surface
_VIEWS = 36
_MANY_VERTICES = 400_000  # then most triangles are far smaller than a pixel
_FLAT_POINTS = 60


@dataclass(frozen=True, eq=False)
class Outside:
    points: np.ndarray
    normals: np.ndarray  # outwards

    @classmethod
    def of_mesh(
        cls, vertices: np.ndarray, triangles: np.ndarray, centre: np.ndarray, radius_mm: float
    ) -> Outside:
        """What can be seen of the mesh within `radius_mm` of `centre`."""
        pixels = int(2 * radius_mm / PIXEL_MM)
        if len(vertices) > _MANY_VERTICES:
            merged, triangles = merge_cells(vertices, triangles, PIXEL_MM * 2 / 3)
            vertices = cell_means(merged, vertices)
        offsets = vertices - centre

        def scan(view: np.ndarray) -> np.ndarray:
            height = depth_map(offsets @ view.T, triangles, pixels * PIXEL_MM, pixels)
            with np.errstate(invalid="ignore"):
                up, across = np.gradient(height, PIXEL_MM)
                at = np.nonzero(np.hypot(up, across) + 0 * height < _STEEPEST)
            places = PIXEL_MM * (np.column_stack(at[::-1]) - (pixels - 1) / 2)
            normals = unit(np.column_stack([-across[at], -up[at], np.ones(len(places))]))
            return np.hstack([np.column_stack([places, height[at]]) @ view, normals @ view])

        with ThreadPoolExecutor(4) as threads:
            seen = np.vstack(list(threads.map(scan, view_axes(even_directions(_VIEWS)))))
        seen = seen[np.linalg.norm(seen[:, :3], axis=1) < radius_mm]
        cells = cell_numbers(seen[:, :3], PIXEL_MM)
        # What only one view glimpses, through a hole, is not the outside.
        points, normals = np.hsplit(cell_means(cells, seen)[np.bincount(cells) > 1], 2)
        # Bone is never flat: that is a table, or where the scan ends.
        planes = cell_numbers(unit(normals) + 0.005, 0.01)
        return cls(points + centre, unit(normals)).at(np.bincount(planes)[planes] < _FLAT_POINTS)

    @classmethod
    def empty(cls) -> Outside:
        return cls(np.empty((0, 3)), np.empty((0, 3)))

    def __len__(self) -> int:
        return len(self.points)

    def __add__(self, other: Outside) -> Outside:
        return Outside(
            np.vstack([self.points, other.points]), np.vstack([self.normals, other.normals])
        )

    def at(self, rows: np.ndarray) -> Outside:
        return Outside(self.points[rows], self.normals[rows])

    def moved(self, pose: Pose) -> Outside:
        return Outside(pose.apply(self.points), pose.turn(self.normals))

    def thinned(self, spacing_mm: float) -> Outside:
        """About one point to a cell of that size, in random order."""
        order = np.random.default_rng(0).permutation(len(self))
        _, first = np.unique(cell_numbers(self.points[order], spacing_mm), return_index=True)
        return self.at(order[np.sort(first)])

    def nearest(self, other: Outside, within_mm: float = np.inf) -> tuple[np.ndarray, np.ndarray]:
        """For each of the `other` points, how far off our nearest like one is, and its row.

        Points are alike if they face the same way. With none in reach, the distance is infinite.
        """
        apart, rows = self._tree.query(other._placed, eps=0.1, distance_upper_bound=within_mm)
        return apart, rows.clip(max=len(self) - 1)

    @property
    def _placed(self) -> np.ndarray:
        return np.hstack([self.points, NORMAL_MM * self.normals])

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self._placed, balanced_tree=False)
