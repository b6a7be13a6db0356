"""A mesh as a dense cloud of points, and what can be seen of it from outside.

Working on points makes holes, inner walls, flipped normals and uneven triangles harmless.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from faceskull.geometry.jit import njit
from faceskull.geometry.meshes import area_normals
from faceskull.geometry.pose import even_directions, unit, view_axes

# The part of the anatomical frame that can hold a head. Anything beyond it is ignored.
HEAD_BOX = np.array([(-110.0, -150.0, -130.0), (110.0, 170.0, 150.0)])
SPACING_MM = 0.75
PIXEL_MM = 1.5
MIN_VIEWS = 3  # fewer would let a pinhole or a foramen expose what lies behind it


def _views() -> np.ndarray:
    """Axes (across, up, towards the viewer) of even views, none of them from far below.

    From below, one would see into the braincase through the foramen magnum.
    """
    towards = even_directions(64)
    return view_axes(towards[towards[:, 1] > -0.5])


@dataclass(frozen=True, eq=False)
class Surface:
    """Points in the anatomical frame, with unit normals whose sign means nothing."""

    points: np.ndarray
    normals: np.ndarray

    @classmethod
    def of_mesh(cls, vertices: np.ndarray, triangles: np.ndarray) -> Surface:
        points, source = _scatter(vertices, triangles, HEAD_BOX)
        return cls(points, unit(area_normals(vertices, triangles[source])))

    def exposed(self, points: np.ndarray) -> np.ndarray:
        """Whether each point can be seen from outside. One within 1 mm of the surface may not."""
        return _seen(np.ascontiguousarray(points), _views(), self._height_maps)

    def normal_near(self, point: np.ndarray, facing: np.ndarray, radius: float) -> np.ndarray:
        """The mean normal around `point`, on the side of `facing`.

        It is shorter than 1 where the surface bends, and zero where there is none.
        """
        normals = self.normals[_within(self.points, point, radius)]
        cosine = normals @ facing
        # Walls seen edge on, such as sockets and broken edges, don't carry the skin.
        normals = (normals * np.sign(cosine)[:, None])[np.abs(cosine) > 0.4]
        return normals.sum(axis=0) / max(len(normals), 1)

    def sag(self, point: np.ndarray, normal: np.ndarray, radius: float) -> float:
        """How far the skin-side wall around `point` strays from a plane: 0 on a flat cut."""
        near = _within(self.points, point, radius)
        offsets = self.points[near] - point
        wall = offsets[np.abs(offsets @ normal) < 1.0]
        from_best_plane = np.sqrt(abs(np.linalg.eigvalsh(np.cov(wall.T, bias=True))[0]))
        # The median, since a cut may be bordered by the inner table, which curves away.
        own = self.normals[near][np.abs(offsets).sum(axis=1).argmin()]
        return float(min(from_best_plane, np.median(np.abs(wall @ own))))

    def rise(self, point: np.ndarray, normal: np.ndarray, radius: float) -> float:
        """How high the surface around `point` stands above it."""
        return float(((self.points[_within(self.points, point, radius)] - point) @ normal).max())

    def outermost(self, origin: np.ndarray, direction: np.ndarray) -> np.ndarray | None:
        """Where the ray last crosses the surface, if it does."""
        last = _last_near_ray(self.points, origin, direction)
        return None if last < 0 else self.points[last]

    @cached_property
    def _height_maps(self) -> np.ndarray:
        return _height_maps(self.points, _views())


@njit
def _scatter(
    vertices: np.ndarray, triangles: np.ndarray, box: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """One point in each small cube that the mesh crosses, and the triangle that gave it."""
    nx, ny, nz = (box[1] - box[0]) / SPACING_MM
    taken = np.zeros((int(nx) + 1, int(ny) + 1, int(nz) + 1), np.bool_)
    points: list[float] = []
    source = []
    for t in range(len(triangles)):
        a, b, c = vertices[triangles[t, 0]], vertices[triangles[t, 1]], vertices[triangles[t, 2]]
        ab = ac = 0.0
        beyond = False
        for k in range(3):
            ab += (b[k] - a[k]) ** 2
            ac += (c[k] - a[k]) ** 2
            beyond |= max(a[k], b[k], c[k]) < box[0, k] or min(a[k], b[k], c[k]) > box[1, k]
        if beyond:
            continue
        rows = int(min(np.sqrt(ab) / SPACING_MM, 2000)) + 1
        columns = int(min(np.sqrt(ac) / SPACING_MM, 2000)) + 1
        for i in range(rows + 1):
            u = i / rows
            for j in range(int(columns * (1 - u)) + 1):
                v = j / columns
                x = a[0] + u * (b[0] - a[0]) + v * (c[0] - a[0])
                y = a[1] + u * (b[1] - a[1]) + v * (c[1] - a[1])
                z = a[2] + u * (b[2] - a[2]) + v * (c[2] - a[2])
                p = (x - box[0, 0]) / SPACING_MM
                q = (y - box[0, 1]) / SPACING_MM
                r = (z - box[0, 2]) / SPACING_MM
                if 0 <= p < nx and 0 <= q < ny and 0 <= r < nz:
                    cube = int(p), int(q), int(r)
                    if not taken[cube]:
                        taken[cube] = True
                        points.extend((x, y, z))
                        source.append(t)
    return np.array(points).reshape(-1, 3), np.array(source)


_REACH_MM = float(np.linalg.norm(np.abs(HEAD_BOX).max(axis=0))) + 20
_PIXELS = int(2 * _REACH_MM / PIXEL_MM) + 1
_BLOCK = 2048  # points that are projected together; only that loop can be vectorised


@njit
def _project(
    xyz: np.ndarray, count: int, view: np.ndarray, pixels: np.ndarray, heights: np.ndarray
) -> None:
    (a, b, c), (d, e, f), (g, h, k) = view[0], view[1], view[2]
    for i in range(count):
        x, y, z = xyz[0, i], xyz[1, i], xyz[2, i]
        column: Any = np.int32((a * x + b * y + c * z + _REACH_MM) * (1 / PIXEL_MM))
        row: Any = np.int32((d * x + e * y + f * z + _REACH_MM) * (1 / PIXEL_MM))
        pixels[i] = min(max(column, 0), _PIXELS - 1) * _PIXELS + min(max(row, 0), _PIXELS - 1)
        heights[i] = g * x + h * y + k * z


@njit
def _height_maps(points: np.ndarray, views: np.ndarray) -> np.ndarray:
    maps = np.full((len(views), _PIXELS**2), -np.inf, np.float32)
    pixels, heights = np.empty(_BLOCK, np.uint32), np.empty(_BLOCK)
    for start in range(0, len(points), _BLOCK):
        xyz = points[start : start + _BLOCK].T.copy()
        for view in range(len(views)):
            _project(xyz, xyz.shape[1], views[view], pixels, heights)
            for i in range(xyz.shape[1]):
                maps[view, pixels[i]] = max(maps[view, pixels[i]], np.float32(heights[i]))
    return maps


@njit
def _seen(points: np.ndarray, views: np.ndarray, maps: np.ndarray) -> np.ndarray:
    votes = np.zeros(len(points), np.uint8)
    pixels, heights = np.empty(_BLOCK, np.uint32), np.empty(_BLOCK)
    for start in range(0, len(points), _BLOCK):
        xyz = points[start : start + _BLOCK].T.copy()
        count = xyz.shape[1]
        rows = np.arange(start, start + count).astype(np.uint32)
        for view in range(len(views)):
            _project(xyz, count, views[view], pixels, heights)
            for i in range(count):
                votes[rows[i]] += heights[i] > maps[view, pixels[i]]
            if view % 8 == 7:  # go on with those that are still in doubt
                doubted, count = count, 0
                for i in range(doubted):
                    if votes[rows[i]] < MIN_VIEWS:
                        rows[count] = rows[i]
                        for axis in range(3):
                            xyz[axis, count] = xyz[axis, i]
                        count += 1
    return votes >= MIN_VIEWS


@njit
def _within(points: np.ndarray, centre: np.ndarray, radius: float) -> np.ndarray:
    near = np.empty(len(points), np.bool_)
    for i in range(len(points)):
        x, y, z = points[i, 0] - centre[0], points[i, 1] - centre[1], points[i, 2] - centre[2]
        near[i] = x * x + y * y + z * z < radius**2
    return near


@njit
def _last_near_ray(points: np.ndarray, origin: np.ndarray, direction: np.ndarray) -> int:
    last, farthest = -1, 0.0
    for i in range(len(points)):
        x, y, z = points[i, 0] - origin[0], points[i, 1] - origin[1], points[i, 2] - origin[2]
        along = x * direction[0] + y * direction[1] + z * direction[2]
        if along > farthest and x * x + y * y + z * z - along**2 < (1.5 * SPACING_MM) ** 2:
            last, farthest = i, along
    return last
