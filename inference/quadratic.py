"""Gaussian approximations from values of a log density alone.

Differences are taken over the width of the posterior, not at a point, so kinks and bounds do no
harm and an analyst's term needs no gradient.
"""

from collections.abc import Callable
from itertools import count
from typing import NamedTuple

import numpy as np

LogDensity = Callable[[np.ndarray], float]

_NODES = np.linspace(-3, 3, 9)
_WEIGHTS = np.exp(-(_NODES**2) / 4)
_MAX_GROWTH = 4.0  # of any standard deviation, in one update
_MAX_UPDATES = 25


class Gaussian(NamedTuple):
    mean: np.ndarray
    scale: np.ndarray  # its covariance is scale @ scale.T


def fit_gaussian(
    logp: LogDensity,
    offset: np.ndarray,
    mapping: np.ndarray,
    unit_normal: np.ndarray,
    start: Gaussian,
) -> Gaussian:
    """Approximate the density of y that is logp(offset + mapping @ y), starting from `start`.

    The elements of y marked in `unit_normal` also have a standard normal prior.
    """
    mean, scale = start
    for update in count(1):
        centre, directions = offset + mapping @ mean, mapping @ scale
        slope, curvature = _quadratic(logp, centre, np.linalg.norm(directions, axis=1) + 1e-6)
        # In units of the current fit, where the precision is 1 once it has settled.
        prior = scale[unit_normal]
        slope = directions.T @ slope - prior.T @ mean[unit_normal]
        precisions, axes = np.linalg.eigh(directions.T @ curvature @ directions + prior.T @ prior)
        # Full updates are exact for a Gaussian, but can swing back and forth for other shapes.
        rate = 1.0 if update <= 6 else 0.3
        precisions = 1 - rate + rate * np.maximum(precisions, _MAX_GROWTH**-2)
        move = rate * axes @ (axes.T @ slope / precisions)
        floor = logp(centre) - len(mean)
        while logp(centre + directions @ move) < floor:
            move /= 2
        mean, scale = mean + scale @ move, scale @ axes / np.sqrt(precisions)
        change = max(np.abs(np.log(precisions)).max(), np.abs(move).max())
        if change < 0.3 * rate or update == _MAX_UPDATES:
            break
    return Gaussian(mean, scale)


def _quadratic(
    logp: LogDensity, centre: np.ndarray, width: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The slope and the negative curvature of `logp` around `centre`."""
    steps = np.diag(width)
    values = np.array([[logp(centre + node * step) for node in _NODES] for step in steps])
    _, slope, half_curvature = np.polynomial.polynomial.polyfit(_NODES, values.T, 2, w=_WEIGHTS)
    curvature = np.diag(-2 * half_curvature)

    def coupling(a: np.ndarray, b: np.ndarray) -> float:
        apart = logp(centre + a - b) + logp(centre - a + b)
        return (apart - logp(centre + a + b) - logp(centre - a - b)) / 4

    # Few pairs are coupled: test each axis against whole ranges of the others, with weights that
    # cannot cancel, and halve only the ranges that answer.
    uneven = width * np.sin(1 + np.arange(len(width)))
    negligible = 1e-7 + 1e-12 * abs(logp(centre))
    ranges = [(i, i + 1, len(width)) for i in range(len(width) - 1)]
    while ranges:
        i, low, high = ranges.pop()
        if high - low <= 4:
            for j in range(low, high):
                curvature[i, j] = curvature[j, i] = coupling(steps[i], steps[j])
            continue
        probe = np.zeros(len(width))
        probe[low:high] = uneven[low:high]
        if abs(coupling(steps[i], probe)) > negligible:
            ranges += [(i, low, (low + high) // 2), (i, (low + high) // 2, high)]
    return slope / width, curvature / np.outer(width, width)
