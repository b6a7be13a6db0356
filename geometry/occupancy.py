"""In how many of some closed meshes each voxel of a grid lies."""

from collections.abc import Iterable

import numpy as np

from faceskull.geometry.errors import InputError
from faceskull.geometry.jit import njit
from faceskull.geometry.volume import Grid

_MAX_LEAKS = 0.01  # the share of crossings that may lie on lines which never leave a mesh


def occupancy(meshes: Iterable[np.ndarray], triangles: np.ndarray, grid: Grid) -> np.ndarray:
    """For up to 255 sets of vertices. Parts of a mesh may overlap, as teeth and bone do."""
    to_index = np.linalg.inv(grid.affine)[:3]
    *plane, depth = grid.shape
    # Where the count steps along each line. It wraps below zero, and its sum wraps back.
    steps = np.zeros((np.prod(plane), depth + 1), np.uint8)
    for vertices in meshes:
        line, height, sign = _crossings(
            vertices @ to_index[:, :3].T + to_index[:, 3], triangles, *plane
        )
        leaks = np.bincount(line, sign)[line] != 0
        if leaks.sum() > _MAX_LEAKS * len(line):
            raise InputError("its surface is not closed, so it has no inside")
        order = np.lexsort((height, line))
        order = order[~leaks[order]]
        is_inside = (np.cumsum(sign[order]) != 0).view(np.uint8)
        at = line[order], np.ceil(height[order]).clip(0, depth).astype(int)
        np.add.at(steps, at, np.diff(is_inside, prepend=np.uint8(0)))
    return np.cumsum(steps, axis=1, out=steps)[:, :depth].reshape(grid.shape)


@njit
def _crossings(
    vertices: np.ndarray, triangles: np.ndarray, nx: int, ny: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where lines of voxels along the last axis cross triangles, and from which side."""
    lines, heights, signs = [], [], []
    for t in range(len(triangles)):
        ax, ay, az = vertices[triangles[t, 0]]
        bx, by, bz = vertices[triangles[t, 1]]
        cx, cy, cz = vertices[triangles[t, 2]]
        for i in range(max(int(np.ceil(min(ax, bx, cx))), 0), min(int(max(ax, bx, cx)) + 1, nx)):
            for j in range(
                max(int(np.ceil(min(ay, by, cy))), 0), min(int(max(ay, by, cy)) + 1, ny)
            ):
                # Off the nodes, where vertices tend to lie. Neighbours see a shared edge alike.
                x, y = i + 1.3e-7, j + 0.7e-7
                wa = (bx - x) * (cy - y) - (by - y) * (cx - x)
                wb = (cx - x) * (ay - y) - (cy - y) * (ax - x)
                wc = (ax - x) * (by - y) - (ay - y) * (bx - x)
                if min(wa, wb, wc) > 0 or max(wa, wb, wc) < 0:
                    lines.append(i * ny + j)
                    heights.append((wa * az + wb * bz + wc * cz) / (wa + wb + wc))
                    signs.append(1 if wa > 0 else -1)
    return np.array(lines), np.array(heights), np.array(signs)
