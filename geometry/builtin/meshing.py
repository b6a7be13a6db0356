"""Triangles for the built-in shapes."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.spatial import ConvexHull, KDTree
from skimage.measure import marching_cubes
from trimesh import Trimesh
from trimesh.smoothing import filter_taubin
from trimesh.util import append_faces

from faceskull.geometry.builtin.solids import MIRROR
from faceskull.geometry.pose import even_directions, unit

Field = Callable[[np.ndarray], np.ndarray]
Mesh = tuple[np.ndarray, np.ndarray]  # vertices and triangles

_CHORD_ERROR_MM = 0.1


def radial_mesh(
    surface: Field, seeds: np.ndarray, longest_edge: Field, shortest_edge: Field
) -> Mesh:
    """A closed surface, given as a point for each direction, meshed finely where it bends.

    The first vertices are those in the directions `seeds`.
    """
    # The nudge breaks ties, which rounding would otherwise settle differently on each machine.
    seeds = unit(seeds + 1e-5 * even_directions(len(seeds)))
    spread = even_directions(1200)
    directions = np.vstack([seeds, spread[KDTree(seeds).query(spread)[0] > 0.02]])
    vertices = surface(directions)
    for _ in range(5):
        edges = np.sort(_sphere(directions)[:, [[0, 1], [1, 2], [2, 0]]].reshape(-1, 2))
        a, b = np.unique(edges, axis=0).T
        between = unit(directions[a] + directions[b])
        middle, chord = surface(between), vertices[b] - vertices[a]
        error = np.linalg.norm(np.cross(middle - vertices[a], unit(chord)), axis=1)
        length = np.linalg.norm(chord, axis=1)
        split = (length > longest_edge(middle)) | (
            (error > _CHORD_ERROR_MM) & (length > 2 * shortest_edge(middle))
        )
        directions = np.vstack([directions, between[split]])
        vertices = np.vstack([vertices, middle[split]])
    return vertices, _sphere(directions)


def _sphere(directions: np.ndarray) -> np.ndarray:
    triangles = np.sort(ConvexHull(directions).simplices)
    triangles = triangles[np.lexsort(triangles.T)]
    inward = np.linalg.det(directions[triangles]) < 0
    return np.where(inward[:, None], triangles[:, ::-1], triangles)


def symmetric_mesh(field: Field, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> Mesh:
    """The surface of a solid and its mirror image, on an uneven grid whose `x` starts at 0."""
    slices = np.stack(np.meshgrid(x, y, z, indexing="ij"), axis=-1).reshape(len(x), -1, 3)
    left = np.reshape([field(points) for points in slices], (len(x), len(y), len(z)))
    left = np.copysign(np.abs(left).clip(0.02), left)  # or triangles could have no area
    cells, triangles, _, _ = marching_cubes(np.concatenate([left[:0:-1], left]), 0)
    axes = np.r_[-x[:0:-1], x], y, z
    places = [np.interp(at, range(len(axis)), axis) for at, axis in zip(cells.T, axes, strict=True)]
    mesh = Trimesh(np.column_stack(places), triangles, process=False)
    return np.asarray(filter_taubin(mesh, iterations=2).vertices), triangles  # evens out slivers


def graded(start: float, end: float, places: Sequence[float], steps: Sequence[float]) -> np.ndarray:
    """Grid lines that are `steps` apart near `places`."""
    lines = [start]
    while lines[-1] < end:
        lines.append(lines[-1] + np.interp(lines[-1], places, steps))
    return np.array(lines)


def mirrored(mesh: Mesh) -> Mesh:
    return mesh[0] * MIRROR, mesh[1][:, ::-1]


def merged(meshes: Sequence[Mesh]) -> Mesh:
    return append_faces(*zip(*meshes, strict=True))
