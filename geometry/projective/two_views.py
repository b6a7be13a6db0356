"""Points in space from two uncalibrated views: the normalised 8-point algorithm (section 5.1)."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from faceskull.geometry.projective.linear import null_vectors

MIN_MATCHES = 8
_CORRECTIONS = 5
_BLOCK = 8000  # matches at a time, which stay in the processor's cache


class Pairs(NamedTuple):
    """Each array has a row for each pair of views. Errors are in the pictures' units."""

    points: np.ndarray  # (pair, landmark, 4), known only up to a projective map
    cameras: np.ndarray  # (pair, 2, 3, 4), which take those to the pictures
    fundamental: np.ndarray  # of norm 1, with x₂ᵀ F x₁ = 0
    rank: np.ndarray  # the design's eighth singular value over its first, roughly unless tiny
    parallax: np.ndarray  # the RMS error of the best homography, which depth alone explains
    squares: np.ndarray  # the squared Sampson distances, summed, before F loses a rank
    from_epipole: np.ndarray  # (pair, landmark)


def from_pairs(views: np.ndarray) -> Pairs:
    """From finite pixels, (pair, 2, landmark, 2). Nothing is checked."""
    size = max(_BLOCK // views.shape[2], 1)
    if len(views) <= size:
        return _from_pairs(views)
    with ThreadPoolExecutor(4) as threads:
        blocks = threads.map(_from_pairs, np.split(views, range(size, len(views), size)))
        return Pairs(*map(np.concatenate, zip(*blocks, strict=True)))


def normalised(views: np.ndarray, is_seen: np.ndarray | None = None) -> tuple[np.ndarray, ...]:
    """Points (..., 3, landmark) at a centroid of 0 and a mean distance of √2; and the maps back."""
    share = np.ones(views.shape[-2]) if is_seen is None else is_seen
    share = (share / share.sum(axis=-1, keepdims=True))[..., None]
    points = np.ones((*views.shape[:-2], 3, views.shape[-2]))
    flat = points[..., :2, :]
    flat[:] = views.mT
    flat -= (centre := flat @ share)
    pixel = (np.sqrt(flat[..., :1, :] ** 2 + flat[..., 1:, :] ** 2) @ share).clip(1e-100) / 2**0.5
    flat /= pixel
    back = pixel * np.diag([1.0, 1, 0])
    back[..., :2, 2:], back[..., 2, 2] = centre, 1
    return points, back


def linear_map(points: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """The 3 x n matrices that best take `points`, (..., n, landmark), to `seen`: the DLT."""
    *batch, size, count = points.shape
    design = np.zeros((*batch, 3, size, 2, count))
    design[..., 0, :, 0, :] = design[..., 1, :, 1, :] = points
    design[..., 2, :, :, :] = -points[..., None, :] * seen[..., None, :2, :]
    return null_vectors(design.reshape(*batch, 3 * size, -1).mT)[0].reshape(*batch, 3, size)


@np.errstate(all="ignore")  # a degenerate pair shows in what is returned
def _from_pairs(views: np.ndarray) -> Pairs:
    both, back = normalised(views)
    a, b, pixel = both[:, 0], both[:, 1], back[..., 0, 0]
    design = (b[:, :, None] * a[:, None]).reshape(len(a), 9, -1).mT
    full, rank = null_vectors(design)
    if (is_low := rank < 1e-6).any():
        values = np.linalg.svdvals(design[is_low])
        rank[is_low] = values[:, 7] / values[:, 0]
    moved = linear_map(a, b) @ a
    parallax = pixel[:, 1] * np.sqrt(_squares(moved[:, :2] / moved[:, 2:] - b[:, :2]).mean(axis=1))

    off, by_a, by_b = _epipolar(full := full.reshape(-1, 3, 3), a, b)
    squares = off**2 / (_squares(by_a) / pixel[:, :1] ** 2 + _squares(by_b) / pixel[:, 1:] ** 2)
    e = null_vectors(full.mT)[0][..., None]
    fundamental = _of_norm_one(full - e @ (e.mT @ full))
    crossing = np.cross(np.eye(3), e.mT)  # [e]ₓ
    from_epipole = np.sqrt(_squares(crossing @ b))  # now: at an epipole, a correction is 0 / 0
    for _ in range(_CORRECTIONS):
        off, by_a, by_b = _epipolar(fundamental, a, b)
        step = (off / (_squares(by_a) + _squares(by_b) + 1e-300))[:, None]
        a[:, :2] -= step * by_a
        b[:, :2] -= step * by_b

    second, across = crossing @ fundamental, crossing @ b
    # cross(b, Ma) · cross(b, e), by Lagrange's identity.
    along = _squares(b) * (e.mT @ (image := second @ a))[:, 0]
    along -= (b * image).sum(axis=1) * (e.mT @ b)[:, 0]
    points = np.concatenate([a, (-along / _squares(across))[:, None]], axis=1).mT
    cameras = np.stack([np.broadcast_to(np.eye(3, 4), (len(e), 3, 4)), np.dstack([second, e])], 1)
    forth = np.linalg.inv(back)
    in_pixels = _of_norm_one(forth[:, 1].mT @ fundamental @ forth[:, 0])
    facts = rank, parallax, squares.sum(axis=1), from_epipole
    return Pairs(points, back @ cameras, in_pixels, *facts)


def _epipolar(fundamental: np.ndarray, a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, ...]:
    """bᵀFa, and its slopes in each picture."""
    line = fundamental @ a
    return np.einsum("pik,pik->pk", b, line), fundamental.mT[:, :2] @ b, line[:, :2]


def _squares(columns: np.ndarray) -> np.ndarray:
    return np.einsum("pik,pik->pk", columns, columns)


def _of_norm_one(matrices: np.ndarray) -> np.ndarray:
    return matrices / np.linalg.matrix_norm(matrices, keepdims=True)
