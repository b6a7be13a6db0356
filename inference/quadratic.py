"""Gaussian approximations to a log density that is smooth in part.

Slopes are compared over the width of the posterior, not at a point, so kinks do no harm. The part
that has no gradient, such as a bound, is fitted from its values alone.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np
from scipy.fft import dct

LogDensity = Callable[[np.ndarray], float]
# The smooth part's value, the rough part's value, and the smooth part's gradient.
Parts = Callable[[np.ndarray], tuple[float, float, np.ndarray]]

_NODES = np.linspace(-3, 3, 9)
_WEIGHTS = np.exp(-(_NODES**2) / 4)
_MAX_GROWTH = 4.0  # of any standard deviation, in one update
_MAX_UPDATES = 25


class Gaussian(NamedTuple):
    mean: np.ndarray
    scale: np.ndarray  # its covariance is scale @ scale.T


@dataclass(frozen=True, eq=False)
class Quadratic:
    centre: np.ndarray
    slope: np.ndarray
    curvature: np.ndarray  # the negative Hessian

    def __call__(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        """Its value and its gradient."""
        offset = x - self.centre
        bend = self.curvature @ offset
        return offset @ (self.slope - bend / 2), self.slope - bend

    def of(self, offset: np.ndarray, mapping: np.ndarray, y: np.ndarray) -> Quadratic:
        """The same as a function of y, where x is offset + mapping @ y."""
        slope = self(offset + mapping @ y)[1]
        return Quadratic(y, slope @ mapping, mapping.T @ self.curvature @ mapping)


class Fit(NamedTuple):
    gaussian: Gaussian
    rough: Quadratic | None  # what stands for the rough part, if there is one
    misfit: float  # the mean square of the smooth part's gradient that the Gaussian leaves


def fit_gaussian(
    parts: Parts,
    offset: np.ndarray,
    mapping: np.ndarray,
    unit_normal: np.ndarray,
    start: Gaussian,
) -> Fit:
    """Approximate the density of y that `parts` gives at offset + mapping @ y, from `start`.

    The elements of y marked in `unit_normal` also have a standard normal prior.
    """
    mean, scale = start
    size = len(mean)
    # Points as far out as typical draws, whose covariance is exactly 1.
    probes = np.sqrt(size) * dct(
        np.diag(np.sign(np.sin(np.arange(1, size + 1) ** 2))), norm="ortho"
    )
    for update in count(1):
        centre, directions = offset + mapping @ mean, mapping @ scale
        moves = probes @ directions.T
        _, bumps, gradients = zip(*map(parts, centre + np.vstack([moves, -moves])), strict=True)
        # In units of the current fit, where the precision is 1 once it has settled.
        ahead, behind = np.split(np.nan_to_num(gradients, posinf=0, neginf=0) @ directions, 2)
        slope, curvature = (
            (ahead + behind).mean(axis=0) / 2,
            probes.T @ (behind - ahead) / (4 * size),
        )
        curvature = curvature + curvature.T
        misfit = ((ahead - slope + probes @ curvature) ** 2).sum() / size

        rough = None
        if np.any(bumps):
            widths = np.linalg.norm(directions, axis=1) + 1e-6
            rough = Quadratic(centre, *_quadratic(lambda x: parts(x)[1], centre, widths))
            slope += directions.T @ rough.slope
            curvature += directions.T @ rough.curvature @ directions
        prior = scale[unit_normal]
        slope -= prior.T @ mean[unit_normal]
        precisions, axes = np.linalg.eigh(curvature + prior.T @ prior)
        # Full updates are exact for a Gaussian, but can swing back and forth for other shapes.
        rate = 1.0 if update <= 6 else 0.3
        precisions = 1 - rate + rate * np.maximum(precisions, _MAX_GROWTH**-2)
        move = rate * axes @ (axes.T @ slope / precisions)
        floor = sum(parts(centre)[:2]) - size
        while sum(parts(centre + directions @ move)[:2]) < floor:
            move /= 2
        mean, scale = mean + scale @ move, scale @ (axes / np.sqrt(precisions)) @ axes.T
        change = max(np.abs(np.log(precisions)).max(), np.abs(move).max())
        if change < 0.3 * rate or update == _MAX_UPDATES:
            break
    return Fit(Gaussian(mean, scale), rough, misfit)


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
