"""Points in space from any number of views, with the checks that say whether to trust them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from faceskull.geometry.errors import InputError
from faceskull.geometry.projective.many_views import (
    CAMERA_FREEDOM,
    MAP_FREEDOM,
    adjusted,
    widest_pair,
)
from faceskull.geometry.projective.two_views import MIN_MATCHES, Pairs, from_pairs

NOISE = 1.0  # a landmark's SD on each axis, in pixels
MAX_VIEWS = 60
_SDS = 3.0  # of noise, within which a homography or an epipolar line explains a point
_SINGULAR = 1e-8
_WRONG_SDS, _REFITS = 5.0, 3  # among thousands of matches, three SDs would happen by chance
_NEIGHBOURS = 4  # each view is matched with so many of the next
FLAT = "the points lie on a line or a plane, the camera only turned, or one photograph is repeated"


@dataclass(frozen=True, eq=False)
class Reconstruction:
    """Known only up to a projective map: never take a distance or an angle from it.

    For a batch, each array has a further first axis.
    """

    points: np.ndarray = field(repr=False)  # (landmark, 4); NaN where it was matched wrongly
    cameras: np.ndarray = field(repr=False)  # (view, 3, 4)
    fundamental: np.ndarray = field(repr=False)  # of the two views that show the most depth
    parallax: np.ndarray  # what a homography leaves unexplained in those, RMS, in pixels
    squares: np.ndarray = field(repr=False)  # of the errors, summed
    freedom: int = field(repr=False)  # their degrees of freedom

    def shows_depth(self, noise: float = NOISE) -> np.ndarray:
        return self.parallax > _SDS * noise


def reconstruct(
    views: ArrayLike,
    *,
    robust: bool = False,
    noise: float = NOISE,
    landmarks: Sequence[str] | None = None,
) -> Reconstruction:
    """From pixels, (view, landmark, 2), or from a batch of those. Check `shows_depth` afterwards.

    Of three or more views, one may lack a landmark, as NaN. `robust` leaves out the matches that
    RANSAC finds far from their epipolar lines, given their `noise`. `landmarks` are for messages.
    """
    views = np.array(views, float)
    if views.ndim not in (3, 4) or views.shape[-1] != 2 or not views.size:
        raise InputError(f"views must have the shape (view, landmark, 2), not {views.shape}")
    if not 2 <= views.shape[-3] <= MAX_VIEWS:
        raise InputError(f"it needs 2 to {MAX_VIEWS} views, and has {views.shape[-3]}")
    if views.shape[-2] < MIN_MATCHES:
        raise InputError(f"it needs {MIN_MATCHES} landmarks, and has {views.shape[-2]}")
    names = np.array(landmarks or range(1, views.shape[-2] + 1), str)
    if views.ndim == 4:
        if robust:
            raise InputError("robust matching takes one observation at a time")
        return _of_batch(views, names)
    is_kept = np.ones(len(names), bool)
    if robust:
        views[_wrong_matches(views, noise)] = np.nan
        is_kept = np.isfinite(views[..., 0]).sum(axis=0) > 1
    *arrays, freedom = vars(_of_batch(views[None, :, is_kept], names[is_kept])).values()
    found = Reconstruction(*(array[0] for array in arrays), freedom)  # type: ignore[call-arg]
    points = np.full((len(names), 4), np.nan)
    points[is_kept] = found.points
    return replace(found, points=points)


def _of_batch(views: np.ndarray, names: np.ndarray) -> Reconstruction:
    is_seen = np.isfinite(views[..., 0]) & np.isfinite(views[..., 1])
    if (is_lost := (is_seen.sum(axis=1) < 2).any(axis=0)).any():
        raise InputError(f"landmark {names[is_lost][0]} is not in two of its views")
    if (is_seen != is_seen[0]).any():
        raise InputError("the observations of a batch must lack the same landmarks")
    if len(names) < MIN_MATCHES:
        raise InputError(f"it needs {MIN_MATCHES} good matches, and has {len(names)}")
    if views.shape[1] == 2:
        two = _checked(from_pairs(views), names)
        fit = two.squares, len(names) - MIN_MATCHES
        return Reconstruction(two.points, two.cameras, two.fundamental, two.parallax, *fit)
    views[~is_seen] = np.nan
    pair, shared = widest_pair(views[0])
    two = _checked(from_pairs(views[:, pair][:, :, shared]), names[shared])
    points, cameras, squares = adjusted(views, pair, two.points)
    freedom = 2 * is_seen[0].sum() - 3 * len(names) - CAMERA_FREEDOM * views.shape[1] + MAP_FREEDOM
    return Reconstruction(points, cameras, two.fundamental, two.parallax, squares, int(freedom))


def _checked(pairs: Pairs, names: np.ndarray) -> Pairs:
    def which(is_bad: np.ndarray) -> str:
        return f"pair {is_bad.argmax()}: " * (len(is_bad) > 1)

    if (is_flat := ~(pairs.rank >= _SINGULAR)).any():
        raise InputError(f"{which(is_flat)}its views show no depth, so we cannot decide: {FLAT}")
    if (is_lost := ~(pairs.from_epipole >= _SINGULAR)).any():
        raise InputError(
            f"{which(is_lost.any(axis=1))}landmark {names[is_lost.any(axis=0)][0]} lies at an "
            "epipole, in line with both cameras, so its depth is unknown"
        )
    return pairs


def _wrong_matches(views: np.ndarray, noise: float) -> np.ndarray:
    """Each view's points that fail with most of the other views."""
    from skimage.measure import ransac  # slow to import
    from skimage.transform import FundamentalMatrixTransform

    is_seen = np.isfinite(views).all(axis=2)
    votes = np.zeros(is_seen.shape)
    for first in range(len(views)):
        for pair in ([first, second] for second in range(len(views))[first + 1 :][:_NEIGHBOURS]):
            shared = np.flatnonzero(is_seen[pair].all(axis=0))
            if len(shared) <= MIN_MATCHES:
                continue
            matches, limit = tuple(views[pair][:, shared]), _SDS * noise
            options = {"max_trials": 2000, "stop_probability": 0.9999, "rng": 0}
            model, _ = ransac(matches, FundamentalMatrixTransform, MIN_MATCHES, limit, **options)
            if not model:
                continue
            for _ in range(_REFITS):
                gaps = model.residuals(*matches)
                is_wrong = gaps > _WRONG_SDS * max(noise, 1.48 * np.median(gaps))
                if (~is_wrong).sum() > MIN_MATCHES:
                    model = type(model).from_estimate(*(m[~is_wrong] for m in matches)) or model
            votes[np.ix_(pair, shared)] += np.where(is_wrong, 1, -1)
    return votes > 0
