"""A quick way to cast rays, from where the faces of one posterior tend to meet them.

It agrees with the exact kernel on nearly all of those faces. It steers proposals, and never
decides on one.
"""

import numpy as np
from trimesh.graph import face_adjacency

from faceskull.geometry.jit import njit
from faceskull.geometry.kernels import MISS_MM, compose, exact_vertex, moved, ray_frame

_MAX_STEPS = 30  # from one start


def neighbours_of(triangles: np.ndarray) -> np.ndarray:
    """The triangle across from each corner, or -1."""
    pairs, edges = face_adjacency(triangles, return_edges=True)
    across = np.full(triangles.shape, -1, np.int32)
    for own, other in (pairs.T, pairs.T[::-1]):
        on_edge = (triangles[own][:, :, None] == edges[:, None]).any(axis=2)
        across[own, on_edge.argmin(axis=1)] = other
    return across


@njit(error_model="numpy")
def walked_depths(
    alpha: np.ndarray,
    pose: np.ndarray,
    origins: np.ndarray,
    directions: np.ndarray,
    mean: np.ndarray,
    basis: np.ndarray,
    skin: np.ndarray,
    neighbours: np.ndarray,
    starts: np.ndarray,
    may_miss: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Like `ray_depths`, by walking from triangle to triangle towards each ray.

    A fold or a rim ends a walk, and the ray's next start is tried. If all fail, the plane of the
    triangle that came nearest stands for the skin, unless the ray is one that `may_miss` it.
    """
    depths, hit = np.full(len(origins), MISS_MM), np.zeros((len(origins), 3), np.int64)
    frame, ray, single = np.empty((3, 4)), np.empty((3, 4)), alpha.astype(np.float32)
    corner, last = np.zeros((3, 3)), np.zeros((3, 3))
    for r in range(len(origins)):
        ray_frame(origins[r], directions[r], frame)
        compose(frame, pose, ray)
        nearest = -np.inf
        for start in range(starts.shape[1]):
            before, at = -1, starts[r, start]
            for _ in range(_MAX_STEPS):
                for i in range(3):
                    known = -1
                    for j in range(3 if before >= 0 else 0):
                        if skin[before, j] == skin[at, i]:
                            known = j
                    if known < 0:
                        x, y, z = exact_vertex(skin[at, i], single, mean, basis)
                        x, y, z = moved(ray, x, y, z)
                    else:
                        x, y, z = last[known, 0], last[known, 1], last[known, 2]
                    corner[i, 0], corner[i, 1], corner[i, 2] = x, y, z
                area, depth, least, leaving = 0.0, 0.0, np.inf, 0
                for i in range(3):
                    b, c = (i + 1) % 3, (i + 2) % 3
                    share = corner[b, 0] * corner[c, 1] - corner[b, 1] * corner[c, 0]
                    area, depth = area + share, depth + share * corner[i, 2]
                    if share < least:
                        least, leaving = share, i
                    for k in range(3):
                        last[i, k] = corner[i, k]
                if not area > 0:
                    break
                if least / area > nearest and (least >= 0 or not may_miss[r]):
                    nearest, depths[r] = least / area, depth / area
                    for i in range(3):
                        hit[r, i] = skin[at, i]
                before, at = at, neighbours[at, leaving]
                if least >= 0 or at < 0:
                    break
            if nearest >= 0:
                break
    return depths, hit
