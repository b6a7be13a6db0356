"""Small jobs on the vertices and triangles of any mesh."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from trimesh.triangles import closest_point

from faceskull.geometry.pose import unit

NO_MESH = np.empty((0, 3)), np.empty((0, 3), np.int64)


def vertex_normals(vertices: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """Unit normals, weighted by area. A vertex that no triangle uses gets zero."""
    normals = np.repeat(area_normals(vertices, triangles), 3, axis=0)
    sums = [np.bincount(triangles.ravel(), axis, len(vertices)) for axis in normals.T]
    return unit(np.column_stack(sums))


def area_normals(vertices: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """Each triangle's normal, twice as long as its area."""
    a, b, c = (vertices[corner] for corner in triangles.T)
    return np.cross(b - a, c - a)


def areas(vertices: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    return np.linalg.norm(area_normals(vertices, triangles), axis=1) / 2


def submesh(vertices: np.ndarray, triangles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Without the vertices that none of the `triangles` uses."""
    used = np.bincount(triangles.ravel(), minlength=len(vertices)) > 0
    return vertices[used], (used.cumsum() - 1)[triangles]


def spread_out(points: np.ndarray, count: int, closeness: ArrayLike = 1.0) -> np.ndarray:
    """Indices of `count` points that lie far apart, but nearer where `closeness` is high."""
    chosen, gap = [0], np.full(len(points), np.inf)
    for _ in range(min(count, len(points)) - 1):
        gap = np.minimum(gap, cdist(points[chosen[-1:]], points)[0])
        chosen.append(int((gap * closeness).argmax()))
    return np.array(chosen)


def cell_numbers(points: np.ndarray, cell_mm: float) -> np.ndarray:
    """The number of each point's cell in a grid, counting only the cells that hold any."""
    cells = np.floor(points / cell_mm).astype(np.int64)
    return np.unique(cells @ (1, 2**20, 2**40), return_inverse=True)[1]


def cell_means(cells: np.ndarray, rows: np.ndarray) -> np.ndarray:
    sums = np.column_stack([np.bincount(cells, column) for column in rows.T])
    return sums / np.bincount(cells)[:, None]


def parts_of(count: int, triangles: np.ndarray) -> np.ndarray:
    """The number of the connected part that each of `count` vertices belongs to."""
    ends = triangles[:, :2].ravel(), triangles[:, 1:].ravel()
    edges = coo_array((np.ones(len(ends[0]), bool), ends), (count, count))
    return connected_components(edges, directed=False)[1]


def merge_cells(
    vertices: np.ndarray, triangles: np.ndarray, cell_mm: float
) -> tuple[np.ndarray, np.ndarray]:
    """The number of each vertex's cell in a grid, and the triangles that span three cells."""
    merged = cell_numbers(vertices, cell_mm)
    triangles = merged[triangles]
    return merged, triangles[(triangles != np.roll(triangles, 1, axis=1)).all(axis=1)]


def thinned_mesh(
    vertices: np.ndarray, triangles: np.ndarray, max_triangles: int
) -> tuple[np.ndarray, np.ndarray]:
    """Which vertices to keep, and at most `max_triangles` triangles among those."""
    used, triangles = np.unique(triangles, return_inverse=True)
    kept, fewer, cell_mm = used, triangles, 1.0
    while len(fewer) > max_triangles:
        merged, fewer = merge_cells(vertices[used], triangles, cell_mm)
        kept, cell_mm = used[np.unique(merged, return_index=True)[1]], 1.3 * cell_mm
    return kept, fewer


def nearest_on(points: np.ndarray, vertices: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """The nearest point of a mesh to each of a few points."""
    first = vertices[triangles[:, 0]]
    reach = np.maximum(*(np.linalg.norm(vertices[c] - first, axis=1) for c in triangles.T[1:]))
    feet = np.empty((len(points), 3))
    for foot, point in zip(feet, points, strict=True):
        apart = cdist([point], first)[0]
        near = vertices[triangles[apart - reach <= apart.min()]]
        with np.errstate(all="ignore"):  # a triangle with no area gives NaN
            found = closest_point(near, np.tile(point, (len(near), 1)))
        found = np.vstack([found, first[apart.argmin()]])
        foot[:] = found[np.nanargmin(np.linalg.norm(found - point, axis=1))]
    return feet


def feet_on(points: np.ndarray, corners: np.ndarray, centres: KDTree, tried: int = 8) -> np.ndarray:
    """The same for many points, among the triangles `corners` whose `centres` are nearest."""
    near = corners[centres.query(points, tried)[1].ravel()]
    with np.errstate(all="ignore"):
        feet = closest_point(near, points.repeat(tried, axis=0))
    feet = np.where(np.isnan(feet), near[:, 0], feet).reshape(len(points), tried, 3)
    return feet[np.arange(len(points)), ((feet - points[:, None]) ** 2).sum(axis=2).argmin(axis=1)]


def distances_to(points: np.ndarray, vertices: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    return np.linalg.norm(nearest_on(points, vertices, triangles) - points, axis=1)
