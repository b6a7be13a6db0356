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
from faceskull.inference.space import Space
from faceskull.inference.walls import below_cliff, bone_walls, cliff_wall, regress

_FIRST_WIDTH = 0.02
_SPREADS = (0.3, 0.6, 1.0)  # narrow at first, so that no ray slides off its part of the face
_ROUNDS_WITH_WALLS = 4
_MAX_STRAY_MM = 25.0  # from the median; a ray that misses must not wreck the regression
_ERROR_INFLATION = 2.0  # a guide that is too narrow traps chains; one too wide only wastes moves
_MIN_CLIFF_DROP = 8.0  # in log density


def fit_guide(space: Space, rng: np.random.Generator) -> Guide:
    """A guide for the variables of `space`."""
    with threadpool_limits(1):  # faster at these sizes, and the same result on every core count
        model = Measurements(space)
        n = len(space.initial)
        guide = _without_walls(Gaussian(space.initial, _FIRST_WIDTH * np.eye(n)))
        for spread in (1.0, *_SPREADS) if model else (1.0,):
            measured = model.measure(guide.draws(2 * n + 50, rng, spread))
            guide = _without_walls(_gaussian(model, measured.q, measured.values, guide))

        q = np.empty((0, n))
        for _ in range(_ROUNDS_WITH_WALLS if model else 0):
            # The last round's draws stay in: without them, a wall that works would be forgotten.
            fresh = guide.draws(3 * n + 150, rng)
            q = np.concatenate([q[-len(fresh) :], fresh])
            measured = model.measure(q)
            cliffs, below = _cliffs(model, measured)
            bones, push = _bones(model, measured)
            gaussian = _gaussian(model, q[below], measured.values[below], guide)
            walls, push = np.vstack([*cliffs, bones]), np.r_[[1.0] * len(cliffs), push]
            guide = Guide(*gaussian, walls, push, inside=fresh.mean(axis=0))
        return guide


def _without_walls(gaussian: Gaussian) -> Guide:
    return Guide(*gaussian, np.empty((0, len(gaussian.mean) + 1)), np.empty(0), gaussian.mean)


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
    """Walls where a depth jumps to a value that the model rejects, and the draws inside them all."""
    q, values = measured.q, _tamed(measured.values)
    _, residuals = regress(q, values[:, : len(measured.rays)])
    usual = np.r_[q.mean(axis=0), np.median(values, axis=0)]
    walls, below_all = [], np.ones(len(q), bool)
    for ray in np.flatnonzero(residuals.std(axis=0) > 0.6):
        depth = values[:, ray]
        below = below_cliff(q, depth)
        if (~below).sum() < 10:
            continue
        beyond = usual.copy()
        beyond[q.shape[1] + ray] = np.quantile(depth[~below], 0.75)
        if model.logp(usual) - model.logp(beyond) > _MIN_CLIFF_DROP:
            walls.append(cliff_wall(q, below, depth, *measured.rays[ray]))
            below_all &= below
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
