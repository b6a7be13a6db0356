"""A Gaussian and walls for a model with a hard penalty.

The measurements of drawn faces are regressed on the parameters. Given that linear stand-in for the
geometry, the rest of the model is cheap to fit.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

from faceskull.geometry.regression import regress, tamed
from faceskull.inference.measurements import Measured, Measurements
from faceskull.inference.quadratic import Fit, Gaussian, fit_gaussian
from faceskull.inference.walls import bone_walls, cliff_wall, without_cliff

_ERROR_INFLATION = 2.5  # a guide that is too narrow traps chains; one too wide only wastes moves
_UNEVEN_MM = 0.6  # a depth that strays more from its trend may have a cliff
_MIN_CLIFF_DROP = 3.0  # in log density


def fit(model: Measurements, measured: Measured, last: Gaussian) -> Fit:
    """The fit to the model when measurements are linear in the parameters, but for an error."""
    q, values = measured.q, measured.values
    n, m = q.shape[1], values.shape[1]
    lines, residuals = regress(q, tamed(values))
    error = np.linalg.cholesky(
        _ERROR_INFLATION * residuals.T @ residuals / len(q) + 1e-9 * np.eye(m)
    )
    offset = np.r_[np.zeros(n), lines[:, 0]]
    mapping = np.block([[np.eye(n), np.zeros((n, m))], [lines[:, 1:], error]])
    start = Gaussian(np.r_[last.mean, np.zeros(m)], block_diag(last.scale, np.eye(m)))
    is_error = np.arange(n + m) >= n
    (mean, scale), rough, misfit = fit_gaussian(
        model.density.parts, offset, mapping, is_error, start
    )
    gaussian = Gaussian(mean[:n], np.linalg.qr(scale[:n].T, mode="r").T)
    return Fit(gaussian, rough and rough.of(offset, mapping[:, :n], gaussian.mean), misfit)


def walls(model: Measurements, measured: Measured) -> tuple[np.ndarray, np.ndarray, Measured]:
    """Walls, their strengths, and the draws in which no ray is over a cliff."""
    cliffs, below = _cliffs(model, measured)
    bones, push = _bones(model, measured)
    kept = replace(measured, q=measured.q[below], values=measured.values[below])
    return np.vstack([*cliffs, bones]), np.r_[[1.0] * len(cliffs), push], kept


def _cliffs(model: Measurements, measured: Measured) -> tuple[list[np.ndarray], np.ndarray]:
    """Walls where a depth jumps to a value that the model rejects, and the draws inside them."""
    q, values = measured.q, tamed(measured.values)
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
            below[draw] = model.density(level[draw]) - model.density(raised) < _MIN_CLIFF_DROP
        if (~below).sum() >= 10:
            below_all &= below
            wall = cliff_wall(q, below, values[:, ray], *measured.rays[ray])
            walls += [] if wall is None else [wall]
    return walls, below_all | (below_all.sum() < 2 * q.shape[1] + 20)


def _bones(model: Measurements, measured: Measured) -> tuple[np.ndarray, np.ndarray]:
    """Walls against penetration, and their strengths, which follow the model's penalty."""
    usual = np.r_[measured.q.mean(axis=0), np.median(measured.values, axis=0)]
    walls, push = [np.empty((0, measured.q.shape[1] + 1))], [np.empty(0)]
    for one_inside, skin in zip(
        np.eye(len(measured.counts), dtype=int), measured.counts, strict=True
    ):
        touching = replace(model.density, inside=[np.ones(count) for count in one_inside])
        cost = model.density(usual) - touching(usual)
        walls.append(bone_walls(measured.q, skin))
        push.append(np.full(len(walls[-1]), np.clip(cost, 0, 1)))
    return np.vstack(walls), np.concatenate(push)
