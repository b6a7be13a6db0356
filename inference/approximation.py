"""Fitting the guide to a model.

Each round draws from the guide, measures those faces, and regresses the measurements on the
parameters. Given that linear stand-in for the geometry, the rest of the model is cheap to fit.
"""

import numpy as np
from scipy.linalg import block_diag
from threadpoolctl import threadpool_limits

from faceskull.inference.guide import Guide
from faceskull.inference.measurements import Measured, Measurements
from faceskull.inference.quadratic import Gaussian, fit_gaussian
from faceskull.inference.walls import bone_walls, cliff_wall, regress, without_cliff

_FIRST_WIDTH = 0.02
_SPREADS = (1.0, 0.3, 0.7)  # narrow at first, so that no ray slides off its part of the face
_SETTLED = 0.4  # the most that a mean may still move in a round, in standard deviations
_MAX_STRAY_MM = 25.0  # from the median; a ray that misses must not wreck the regression
_ERROR_INFLATION = 2.5  # a guide that is too narrow traps chains; one too wide only wastes moves
_UNEVEN_MM = 0.6  # a depth that strays more from its trend may have a cliff
_MIN_CLIFF_DROP = 3.0  # in log density


def draws_for_a_fit(n_parameters: int) -> int:
    return 3 * n_parameters + 150


def fit_guide(model: Measurements, rng: np.random.Generator) -> Guide:
    """A guide from nothing but the model and its initial point."""
    n = len(model.space.initial)
    with threadpool_limits(1):  # faster at these sizes, and the same result on every core count
        guide = _without_walls(Gaussian(model.space.initial, _FIRST_WIDTH * np.eye(n)))
        for spread in _SPREADS:
            measured = model.measure(guide.draws(2 * n + 50, rng, spread))
            guide = _without_walls(_gaussian(model, measured.q, measured.values, guide))
        return _settled(model, guide, np.empty((0, n)), rng, rounds=3)


def refit_guide(
    model: Measurements, guide: Guide, sampled: np.ndarray, rng: np.random.Generator
) -> Guide:
    """A better guide, given draws from the posterior itself."""
    with threadpool_limits(1):
        return _settled(model, _with_walls(model, sampled, guide, sampled), sampled, rng, rounds=4)


def _settled(
    model: Measurements, guide: Guide, sampled: np.ndarray, rng: np.random.Generator, rounds: int
) -> Guide:
    earlier = sampled[:0]
    for _ in range(rounds if model else 0):
        fresh = guide.draws(draws_for_a_fit(len(guide.mean)), rng)
        drift = (fresh.mean(axis=0) - guide.typical.mean(axis=0)) / (fresh.std(axis=0) + 1e-300)
        # Earlier draws stay in: without them, a wall that works would be forgotten.
        guide = _with_walls(model, np.vstack([sampled, earlier, fresh]), guide, typical=fresh)
        if len(earlier) + len(sampled) and np.abs(drift).max() < _SETTLED:
            break
        earlier = fresh
    return guide


def _with_walls(model: Measurements, q: np.ndarray, last: Guide, typical: np.ndarray) -> Guide:
    measured = model.measure(q)
    cliffs, below = _cliffs(model, measured)
    bones, push = _bones(model, measured)
    gaussian = _gaussian(model, q[below], measured.values[below], last)
    return Guide(*gaussian, np.vstack([*cliffs, bones]), np.r_[[1.0] * len(cliffs), push], typical)


def _without_walls(gaussian: Gaussian) -> Guide:
    return Guide(*gaussian, np.empty((0, len(gaussian.mean) + 1)), np.empty(0), gaussian.mean[None])


def _tamed(values: np.ndarray) -> np.ndarray:
    median = np.median(values, axis=0)
    return values.clip(median - _MAX_STRAY_MM, median + _MAX_STRAY_MM)


def _gaussian(model: Measurements, q: np.ndarray, values: np.ndarray, last: Guide) -> Gaussian:
    """The Gaussian that fits the model when measurements are linear in `q`, but for an error."""
    n, m = q.shape[1], values.shape[1]
    lines, residuals = regress(q, _tamed(values))
    error = np.linalg.cholesky(
        _ERROR_INFLATION * residuals.T @ residuals / len(q) + 1e-9 * np.eye(m)
    )
    mapping = np.block([[np.eye(n), np.zeros((n, m))], [lines[:, 1:], error]])
    start = Gaussian(np.r_[last.mean, np.zeros(m)], block_diag(last.scale, np.eye(m)))
    is_error = np.arange(n + m) >= n
    mean, scale = fit_gaussian(
        model.logp, np.r_[np.zeros(n), lines[:, 0]], mapping, is_error, start
    )
    return Gaussian(mean[:n], np.linalg.qr(scale[:n].T, mode="r").T)


def _cliffs(model: Measurements, measured: Measured) -> tuple[list[np.ndarray], np.ndarray]:
    """Walls where a depth jumps to a value that the model rejects, and the draws inside them."""
    q, values = measured.q, _tamed(measured.values)
    _, residuals = regress(q, values[:, : len(measured.rays)])
    uneven = np.flatnonzero(residuals.std(axis=0) > _UNEVEN_MM)
    level = np.hstack([q, values])
    for ray in uneven:
        level[:, q.shape[1] + ray] = without_cliff(q, values[:, ray])

    walls, below_all = [], np.ones(len(q), bool)
    for ray in uneven:
        # The model decides: it may well want a ray part of the way up a cliff.
        below, column = np.ones(len(q), bool), q.shape[1] + ray
        for draw in np.flatnonzero(level[:, column] != values[:, ray]):
            raised = level[draw].copy()
            raised[column] = values[draw, ray]
            below[draw] = model.logp(level[draw]) - model.logp(raised) < _MIN_CLIFF_DROP
        if (~below).sum() >= 10:
            below_all &= below
            wall = cliff_wall(q, below, values[:, ray], *measured.rays[ray])
            walls += [] if wall is None else [wall]
    return walls, below_all | (below_all.sum() < 2 * q.shape[1] + 20)


def _bones(model: Measurements, measured: Measured) -> tuple[np.ndarray, np.ndarray]:
    """Walls against penetration, and their strengths, which follow the model's penalty."""
    usual = np.r_[measured.q.mean(axis=0), np.median(measured.values, axis=0)]
    walls, push = [np.empty((0, measured.q.shape[1] + 1))], [np.empty(0)]
    for one_inside, skin in zip(np.eye(len(measured.counts)), measured.counts, strict=True):
        cost = model.logp(usual) - model.logp(usual, one_inside)
        walls.append(bone_walls(measured.q, skin))
        push.append(np.full(len(walls[-1]), np.clip(cost, 0, 1)))
    return np.vstack(walls), np.concatenate(push)
