"""The skin cut into small patches, so that a face can be sketched quickly with a known error.

Nearby vertices move together: a patch's 96 coordinates follow from a few local modes, up to a
remainder of at most `slack * |alpha|` a vertex. The kernels decide what they can from that sketch
and build exact vertices only where it leaves doubt, so their results are exact.
"""

from typing import NamedTuple

import numpy as np

from faceskull.geometry.kernels import MODE_UNIT, PATCH_MODES, PATCH_SIZE, WEIGHT_UNIT_MM
from faceskull.geometry.shape_model import ShapeModel


class Patches(NamedTuple):
    """Arrays for the kernels. Patch p owns the slots p * PATCH_SIZE onwards."""

    vertex: np.ndarray  # (slot,) the vertex in each slot; the last patch repeats one
    outer: np.ndarray  # (slot,) whether it counts for penetration
    slack: np.ndarray  # (slot,) the sketch's error for |alpha| = 1, at most
    rest: np.ndarray  # (patch, 3 * PATCH_SIZE) mean positions: every x, then y, then z
    to_modes: np.ndarray  # (component, patch * PATCH_MODES)
    modes: np.ndarray  # (patch, PATCH_MODES, 3 * PATCH_SIZE)
    first: np.ndarray  # (patch + 1, 2) where its rows start in `corners` and `triangles`
    corners: np.ndarray  # its own slots, then the later ones that its triangles use
    triangles: np.ndarray  # (triangle, 3) as positions among its corners


def split_into_patches(shapes: ShapeModel, skin: np.ndarray, outer: np.ndarray) -> Patches:
    """Patches of the triangles `skin`. `outer` says of each vertex whether it can penetrate."""
    order = _spatial_order(np.unique(skin), shapes.mean)
    vertex = np.pad(order, (0, -len(order) % PATCH_SIZE), mode="edge")
    n_patches = len(vertex) // PATCH_SIZE

    def by_patch(values: np.ndarray) -> np.ndarray:
        grouped = values[vertex].reshape(n_patches, PATCH_SIZE, 3, -1).swapaxes(1, 2)
        return grouped.reshape(n_patches, 3 * PATCH_SIZE, -1)

    basis = by_patch(shapes.basis)
    directions = _main_directions(basis)
    modes = _rounded(directions, MODE_UNIT)
    to_modes = _rounded(directions.mT @ basis, WEIGHT_UNIT_MM)
    remainder = basis - (MODE_UNIT * WEIGHT_UNIT_MM * modes) @ to_modes.astype(float)
    remainder = remainder.reshape(n_patches, 3, PATCH_SIZE, -1).swapaxes(1, 2)
    slack = _stretch(remainder).ravel() + 1e-4  # for rounding in single precision

    slot = np.zeros(len(shapes.mean), int)
    slot[order] = np.arange(len(order))
    owner = slot[skin].min(axis=1) // PATCH_SIZE
    ends = np.bincount(owner, minlength=n_patches).cumsum()[:-1]
    corners, triangles = [], []
    for patch, own in enumerate(np.split(slot[skin[owner.argsort(kind="stable")]], ends)):
        corners.append(np.union1d(patch * PATCH_SIZE + np.arange(PATCH_SIZE), own))
        triangles.append(np.searchsorted(corners[-1], own))
    sizes = [(0, 0)] + [(len(c), len(t)) for c, t in zip(corners, triangles, strict=True)]

    return Patches(
        vertex=vertex.astype(np.uint32),
        outer=outer[vertex] & (np.arange(len(vertex)) < len(order)),
        slack=slack.astype(np.float32),
        rest=by_patch(shapes.mean)[..., 0].astype(np.float32, order="C"),
        to_modes=np.ascontiguousarray(to_modes.reshape(-1, shapes.n_components).T),
        modes=np.ascontiguousarray(modes.mT),
        first=np.cumsum(sizes, axis=0).astype(np.uint32),
        corners=np.concatenate(corners).astype(np.uint32),
        triangles=np.concatenate(triangles).astype(np.uint16),
    )


def patch_triangles(
    vertex: np.ndarray, first: np.ndarray, corners: np.ndarray, triangles: np.ndarray
) -> np.ndarray:
    """The patches' triangles, by the face model's own numbers for their vertices."""
    offsets = first[:-1, 0].repeat(np.diff(first[:, 1]))
    return vertex[corners[offsets[:, None] + triangles]].astype(np.int64)


def _main_directions(basis: np.ndarray) -> np.ndarray:
    """Nearly each patch's first principal axes. Poorer ones would only add to the slack."""
    spread = basis @ basis.mT
    axes = np.random.default_rng(0).standard_normal((spread.shape[1], PATCH_MODES), np.float32)
    for _ in range(4):
        axes = np.linalg.qr(spread @ axes).Q
    return axes


def _rounded(values: np.ndarray, unit: float) -> np.ndarray:
    return np.rint(values / unit).clip(-32767, 32767).astype(np.int16)


def _stretch(bases: np.ndarray) -> np.ndarray:
    """The longest displacement that each (3, component) basis gives for |alpha| = 1."""
    return np.sqrt(np.linalg.eigvalsh(bases @ bases.mT)[..., -1].clip(0))


def _spatial_order(indices: np.ndarray, points: np.ndarray) -> np.ndarray:
    """`indices`, ordered so that each run of PATCH_SIZE lies close together."""
    n_patches = -(-len(indices) // PATCH_SIZE)
    if n_patches == 1:
        return indices
    widest = np.ptp(points[indices], axis=0).argmax()
    ordered = indices[np.argsort(points[indices, widest], kind="stable")]
    halves = np.split(ordered, [n_patches // 2 * PATCH_SIZE])
    return np.concatenate([_spatial_order(half, points) for half in halves])
