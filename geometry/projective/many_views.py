"""Points in space from three or more views: a projective bundle adjustment.

After Hartley and Zisserman (2004), chapter 18. Every function takes a batch of observations that
see the same landmarks in the same views.
"""

from itertools import combinations

import numpy as np

from faceskull.geometry.errors import InputError
from faceskull.geometry.pose import unit
from faceskull.geometry.projective.linear import null_vectors
from faceskull.geometry.projective.two_views import MIN_MATCHES, from_pairs, linear_map, normalised

CAMERA_FREEDOM, MAP_FREEDOM = 11, 15
MIN_KNOWN = 6  # points that place a further camera
_STEPS, _SETTLED = 60, 1e-6


def widest_pair(views: np.ndarray) -> tuple[list[int], np.ndarray]:
    """The two views of one observation that show the most depth, and the landmarks in both."""
    is_seen, merits = np.isfinite(views[..., 0]), {}
    for pair in combinations(range(len(views)), 2):
        if (shared := is_seen[[*pair]].all(axis=0)).sum() >= MIN_MATCHES:
            found = from_pairs(views[None, [*pair]][:, :, shared])
            merits[pair] = np.nan_to_num(found.parallax[0]) * np.sqrt(shared.sum() - 7)
    if not merits:
        raise InputError(f"no two of its views share the {MIN_MATCHES} landmarks that are needed")
    best = [*max(merits, key=merits.__getitem__)]
    return best, is_seen[best].all(axis=0)


def adjusted(
    views: np.ndarray, pair: list[int], start: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Points, cameras, and the sum of squared errors, from pixels (batch, view, landmark, 2).

    `start` has the points that the views `pair` share. A landmark that a view lacks is NaN.
    """
    is_seen = np.isfinite(views[0, ..., 0])
    seen, back = normalised(np.nan_to_num(views), is_seen)
    points, cameras = _built_up(seen, is_seen, pair, start)
    weights = is_seen * back[..., :1, 0]
    points, cameras, squares = _settled(points, cameras, seen.mT[..., :2], weights)
    return points, back @ cameras, squares


def projected(points: np.ndarray, cameras: np.ndarray) -> tuple[np.ndarray, ...]:
    """Pixels, (batch, view, landmark, 2), and their slopes in each point and in each camera."""
    image = points[:, None] @ cameras.mT
    flat = image[..., :2] / image[..., 2:]
    by_image = np.zeros((*flat.shape, 3))
    by_image[..., :2], by_image[..., 2] = np.eye(2), -flat
    by_image /= image[..., 2:, None]
    by_camera = (by_image[..., None] * points[:, None, :, None, None]).reshape(*flat.shape, 12)
    return flat, by_image @ cameras[:, :, None], by_camera


def _built_up(
    seen: np.ndarray, is_seen: np.ndarray, pair: list[int], start: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A camera at a time, each from the points that are known by then."""
    points, cameras = np.zeros((len(seen), seen.shape[-1], 4)), np.zeros((*seen.shape[:2], 3, 4))
    is_known, is_placed = is_seen[pair].all(axis=0), np.zeros(len(is_seen), bool)
    points[:, is_known] = unit(np.linalg.qr(unit(start)).Q)
    while not is_placed.all():
        counts = np.where(is_placed, -1, (is_seen & is_known).sum(axis=1))
        if counts.max() < MIN_KNOWN:
            raise InputError(f"each view must share {MIN_KNOWN} landmarks with two of the others")
        for view in np.flatnonzero(counts == counts.max()):
            cameras[:, view] = linear_map((points * is_seen[view, :, None]).mT, seen[:, view])
            is_placed[view] = True
        is_new = ~is_known & (is_seen[is_placed].sum(axis=0) > 1)
        rays = seen.mT[:, :, is_new, :2, None] * cameras[:, :, None, 2:] - cameras[:, :, None, :2]
        rays = (rays * is_seen[:, is_new, None, None]).swapaxes(1, 2)
        points[:, is_new] = null_vectors(rays.reshape(*rays.shape[:2], 2 * len(is_seen), 4))[0]
        is_known |= is_new
    return points, cameras


def _settled(
    points: np.ndarray, cameras: np.ndarray, seen: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Levenberg-Marquardt. Its damping also holds the projective map, which nothing else does."""
    squares, damping = _squares(points, cameras, seen, weights), np.full(len(points), 1e-6)
    at = np.arange(len(points))
    for _ in range(_STEPS):
        tried = _stepped(points[at], cameras[at], seen[at], weights[at], damping[at])
        after = _squares(*tried, seen[at], weights[at])
        is_better = after < squares[at]
        is_done = np.abs(after - squares[at]) < _SETTLED * after + 1e-16
        better = at[is_better]
        points[better], cameras[better], squares[better] = (x[is_better] for x in (*tried, after))
        damping[at] = (damping[at] * np.where(is_better, 0.1, 10)).clip(1e-11)
        if not len(at := at[~is_done]):
            break
    return points, cameras, squares


def _squares(
    points: np.ndarray, cameras: np.ndarray, seen: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    image = points[:, None] @ cameras.mT
    return ((weights[..., None] * (seen - image[..., :2] / image[..., 2:])) ** 2).sum((1, 2, 3))


def _stepped(
    points: np.ndarray,
    cameras: np.ndarray,
    seen: np.ndarray,
    weights: np.ndarray,
    damping: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """With the points eliminated, by the Schur complement."""
    batch, views, count = weights.shape
    flat, *slopes = projected(points, cameras)
    by_point, by_camera = (weights[..., None, None] * part for part in slopes)
    residuals = weights[..., None] * (seen - flat)
    of_points = by_point.swapaxes(1, 2).reshape(batch, count, -1, 4)
    of_cameras = by_camera.reshape(batch, views, -1, 12)

    def damped(slopes: np.ndarray) -> np.ndarray:
        normal = slopes.mT @ slopes
        size = damping[:, None] * np.linalg.trace(normal)
        return normal + size[..., None, None] * np.eye(slopes.shape[-1])

    inverse = np.linalg.inv(damped(of_points))
    coupling = (by_point.mT @ by_camera).transpose(0, 2, 3, 1, 4).reshape(batch, count, 4, -1)
    alone = np.matvec(
        inverse, np.vecmat(residuals.swapaxes(1, 2).reshape(batch, count, -1), of_points)
    )
    follows, coupling = inverse @ coupling, coupling.reshape(batch, 4 * count, -1)
    reduced = -coupling.mT @ follows.reshape(coupling.shape)
    own = np.einsum("bvivj->bvij", reduced.reshape(batch, views, 12, views, 12))
    own += damped(of_cameras)
    pull = np.vecmat(residuals.reshape(batch, views, -1), of_cameras).reshape(batch, -1)
    pull -= np.vecmat(alone.reshape(batch, -1), coupling)
    step = np.linalg.solve(reduced, pull[..., None])[..., 0]
    points = unit(points + alone - np.matvec(follows, step[:, None]))
    return points, unit(cameras.reshape(batch, views, 12) + step.reshape(batch, views, 12)).reshape(
        cameras.shape
    )
