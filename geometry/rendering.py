"""Shaded pictures of meshes, with no display and no GPU."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from trimesh.util import append_faces

from faceskull.geometry.jit import njit
from faceskull.geometry.meshes import vertex_normals
from faceskull.geometry.pose import even_directions, unit, view_axes

Part = tuple[np.ndarray, np.ndarray, ArrayLike]  # vertices, triangles, one RGB or one a vertex

_KEY_LIGHT = unit((-0.5, 0.65, 0.75))  # above and to the left of the viewer
_SHADOW_PIXELS = 240
_SHADOW_BIAS_MM = 1.2
_THREADS = 4


def render(parts: Sequence[Part], field_mm: float, pixels: int = 480) -> np.ndarray:
    """An RGBA image of a square `field_mm` wide around the origin, seen from +z with y up."""
    vertices, triangles = append_faces(*zip(*[part[:2] for part in parts], strict=True))
    colours = np.vstack([np.broadcast_to(colour, points.shape) for points, _, colour in parts])
    light = _light(vertices, triangles, 1.2 * field_mm)[:, None]
    # Light that comes back out of a hollow has taken on the surface's colour more than once.
    colours = np.c_[colours ** (1.9 - 0.9 * light) * light**0.65, np.ones(len(light))]
    _, fine = _rasterise(vertices, triangles, colours, field_mm, 2 * pixels)
    rgba = (fine[::2, ::2] + fine[::2, 1::2] + fine[1::2, ::2] + fine[1::2, 1::2])[::-1] / 4
    rgba[..., :3] /= np.maximum(rgba[..., 3:], 0.25)
    return rgba.clip(0, 1)


def depth_map(
    vertices: np.ndarray, triangles: np.ndarray, field_mm: float, pixels: int
) -> np.ndarray:
    """The greatest z at each (y, x) of that same square, and -inf where there is no surface."""
    triangles = np.ascontiguousarray(triangles, np.int64)
    return _rasterise(vertices, triangles, np.empty((len(vertices), 0)), field_mm, pixels)[0]


def _light(vertices: np.ndarray, triangles: np.ndarray, field_mm: float) -> np.ndarray:
    """The light at each vertex, up to 1, from a sky of lamps that the mesh can hide."""
    lamps, normals = even_directions(48), vertex_normals(vertices, triangles)
    lamps = lamps[lamps[:, 2] > -0.2]
    strength = 0.08 + np.exp(6 * (lamps @ _KEY_LIGHT - 1))
    strength /= strength @ (lamps @ _KEY_LIGHT).clip(0)
    views = view_axes(lamps)
    with ThreadPoolExecutor(_THREADS) as threads:
        lit = threads.map(partial(_shine, vertices, normals, triangles, field_mm), views)
        return np.clip(0.04 + sum(map(np.multiply, strength, lit, strict=True)), 0, 1)


@njit(nogil=True)
def _shine(
    vertices: np.ndarray,
    normals: np.ndarray,
    triangles: np.ndarray,
    field_mm: float,
    view: np.ndarray,
) -> np.ndarray:
    """The light from one lamp, which lies along the last of the axes in `view`."""
    pixels, light = _SHADOW_PIXELS, np.zeros(len(vertices))
    seen, turned = np.zeros((2, len(vertices), 3))
    for i in range(len(vertices)):
        for j in range(3):
            for k in range(3):
                seen[i, j] += view[j, k] * vertices[i, k]
                turned[i, j] += view[j, k] * normals[i, k]
    height, _ = _rasterise(seen, triangles, np.empty((len(seen), 0)), field_mm, pixels)
    lifted = seen + _SHADOW_BIAS_MM * turned
    for i in range(len(lifted)):
        column = min(max(int((lifted[i, 0] / field_mm + 0.5) * pixels), 0), pixels - 1)
        row = min(max(int((lifted[i, 1] / field_mm + 0.5) * pixels), 0), pixels - 1)
        if lifted[i, 2] > height[row, column]:
            light[i] = max(turned[i, 2], 0)
    return light


@njit(nogil=True, error_model="numpy")
def _rasterise(
    vertices: np.ndarray, triangles: np.ndarray, values: np.ndarray, field_mm: float, pixels: int
) -> tuple[np.ndarray, np.ndarray]:
    """The height of the nearest surface at each pixel, and the vertices' `values` there."""
    height = np.full((pixels, pixels), -np.inf)
    image = np.zeros((pixels, pixels, values.shape[1]), np.float32)
    screen = vertices * (pixels / field_mm) + (pixels - 1) / 2
    for t in range(len(triangles)):
        a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
        xa, xb, xc = screen[a, 0], screen[b, 0], screen[c, 0]
        ya, yb, yc = screen[a, 1], screen[b, 1], screen[c, 1]
        area = (xb - xa) * (yc - ya) - (xc - xa) * (yb - ya)
        if area == 0:
            continue
        per_area = 1 / area
        left, right = max(int(min(xa, xb, xc)) + 1, 0), min(int(max(xa, xb, xc)) + 1, pixels)
        for row in range(max(int(min(ya, yb, yc)) + 1, 0), min(int(max(ya, yb, yc)) + 1, pixels)):
            for column in range(left, right):
                v = ((column - xa) * (yc - ya) - (xc - xa) * (row - ya)) * per_area
                w = ((xb - xa) * (row - ya) - (column - xa) * (yb - ya)) * per_area
                u = 1 - v - w
                z = u * vertices[a, 2] + v * vertices[b, 2] + w * vertices[c, 2]
                if min(u, v, w) >= -1e-9 and z > height[row, column]:
                    height[row, column] = z
                    for k in range(values.shape[1]):
                        value = u * values[a, k] + v * values[b, k] + w * values[c, k]
                        image[row, column, k] = value
    return height, image
