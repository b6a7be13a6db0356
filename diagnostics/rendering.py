"""Shaded pictures of meshes, with no display and no GPU."""

from collections.abc import Sequence

import numpy as np
from numba import njit
from numpy.typing import ArrayLike
from trimesh.util import append_faces

from faceskull.geometry.pose import even_directions, unit
from faceskull.geometry.shape_model import vertex_normals

Part = tuple[np.ndarray, np.ndarray, ArrayLike]  # vertices, triangles, one RGB or one a vertex

_KEY_LIGHT = unit((-0.5, 0.65, 0.75))  # above and to the left of the viewer
_SHADOW_PIXELS = 400
_SHADOW_BIAS_MM = 0.8


def render(parts: Sequence[Part], field_mm: float, pixels: int = 480) -> np.ndarray:
    """An RGBA image of a square `field_mm` wide around the origin, seen from +z with y up."""
    vertices, triangles = append_faces(*zip(*[part[:2] for part in parts], strict=True))
    colours = np.vstack([np.broadcast_to(colour, points.shape) for points, _, colour in parts])
    values = np.hstack([vertices, vertex_normals(vertices, triangles), colours])
    height, image = _rasterise(vertices, triangles, values, field_mm, 2 * pixels)
    covered = np.isfinite(height)
    points, normals, colours = np.hsplit(image[covered], 3)
    light = _light(points, unit(normals), vertices, triangles, 1.2 * field_mm)[:, None]
    fine = np.zeros((*covered.shape, 4))
    # Light that comes back out of a hollow has taken on the surface's colour more than once.
    fine[covered] = np.c_[colours ** (1.9 - 0.9 * light) * light**0.65, np.ones(len(light))]
    rgba = fine.reshape(pixels, 2, pixels, 2, 4).mean(axis=(1, 3))[::-1]
    rgba[..., :3] /= np.maximum(rgba[..., 3:], 0.25)
    return rgba


def _light(
    points: np.ndarray,
    normals: np.ndarray,
    vertices: np.ndarray,
    triangles: np.ndarray,
    field_mm: float,
) -> np.ndarray:
    """The light at each point, up to 1, from a sky of lamps that the mesh can hide."""
    lamps = even_directions(72)
    lamps = lamps[lamps[:, 2] > -0.2]
    strength = 0.08 + np.exp(6 * (lamps @ _KEY_LIGHT - 1))
    strength /= strength @ (lamps @ _KEY_LIGHT).clip(0)
    light, nothing = np.full(len(points), 0.04), np.empty((len(vertices), 0))
    for lamp, share in zip(lamps, strength, strict=True):
        across = unit(np.cross((0, 1, 0), lamp))
        axes = np.array([across, np.cross(lamp, across), lamp])
        height, _ = _rasterise(vertices @ axes.T, triangles, nothing, field_mm, _SHADOW_PIXELS)
        _shine(light, share, points, normals, axes, height, field_mm)
    return light.clip(0, 1)


@njit(cache=True)
def _shine(
    light: np.ndarray,
    share: float,
    points: np.ndarray,
    normals: np.ndarray,
    axes: np.ndarray,
    height: np.ndarray,
    field_mm: float,
) -> None:
    pixels = len(height)
    for i in range(len(points)):
        x = y = z = facing = 0.0
        for k in range(3):
            lifted = points[i, k] + _SHADOW_BIAS_MM * normals[i, k]
            x, y, z = x + axes[0, k] * lifted, y + axes[1, k] * lifted, z + axes[2, k] * lifted
            facing += axes[2, k] * normals[i, k]
        column = min(max(int((x / field_mm + 0.5) * pixels), 0), pixels - 1)
        row = min(max(int((y / field_mm + 0.5) * pixels), 0), pixels - 1)
        if facing > 0 and z > height[row, column]:
            light[i] += share * facing


@njit(cache=True)
def _rasterise(
    vertices: np.ndarray, triangles: np.ndarray, values: np.ndarray, field_mm: float, pixels: int
) -> tuple[np.ndarray, np.ndarray]:
    """The height of the nearest surface at each pixel, and the vertices' `values` there."""
    height, image = np.full((pixels, pixels), -np.inf), np.zeros((pixels, pixels, values.shape[1]))
    screen = vertices * (pixels / field_mm) + (pixels - 1) / 2
    for t in range(len(triangles)):
        a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
        xa, xb, xc = screen[a, 0], screen[b, 0], screen[c, 0]
        ya, yb, yc = screen[a, 1], screen[b, 1], screen[c, 1]
        area = (xb - xa) * (yc - ya) - (xc - xa) * (yb - ya)
        if area == 0:
            continue
        left, right = max(int(min(xa, xb, xc)) + 1, 0), min(int(max(xa, xb, xc)) + 1, pixels)
        for row in range(max(int(min(ya, yb, yc)) + 1, 0), min(int(max(ya, yb, yc)) + 1, pixels)):
            for column in range(left, right):
                v = ((column - xa) * (yc - ya) - (xc - xa) * (row - ya)) / area
                w = ((xb - xa) * (row - ya) - (column - xa) * (yb - ya)) / area
                u = 1 - v - w
                z = u * vertices[a, 2] + v * vertices[b, 2] + w * vertices[c, 2]
                if min(u, v, w) >= -1e-9 and z > height[row, column]:
                    height[row, column] = z
                    for k in range(values.shape[1]):
                        value = u * values[a, k] + v * values[b, k] + w * values[c, k]
                        image[row, column, k] = value
    return height, image
