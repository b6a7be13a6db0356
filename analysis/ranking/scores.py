"""The two scores, in closed form. Each is averaged over what a candidate leaves in doubt."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Literal

import numpy as np

from faceskull.analysis.ranking.forms import COMPONENTS
from faceskull.analysis.ranking.posterior import Posterior
from faceskull.geometry.errors import InputError
from faceskull.geometry.jit import njit

type Score = Literal["ratio", "density"]

# A posterior is too sure of real faces, which also change between a record and a death. At full
# strength, a person's own scan often scores under every photograph. This was set on simulations.
TEMPERING = 1 / 3
_LANES = 64  # candidates whose matrices are factored side by side, for the vector units
_AT_ONCE = 2048


@dataclass(frozen=True)
class Scoring:
    """`density` is the posterior's, as in the paper, and `ratio` divides it by the population's.

    The ratio's `tempering` is the power to which the skull's evidence is raised.
    """

    score: Score = "ratio"
    components: int = COMPONENTS
    tempering: float = TEMPERING

    def __post_init__(self) -> None:
        if self.score not in ("ratio", "density"):
            raise InputError(f"the score is ratio or density, not {self.score!r}")
        if not 0 < self.tempering <= 1:
            raise InputError(f"tempering must be above 0 and at most 1, not {self.tempering:g}")


def log_scores(
    posterior: Posterior,
    means: np.ndarray,
    covariances: np.ndarray,
    which: np.ndarray,
    scoring: Scoring,
) -> np.ndarray:
    """(estimate, candidate), for forms that are normal about `means` with `covariances[which]`.

    Many candidates may have the first covariance, which is factored only once.
    """
    axes, variances = posterior.axes, posterior.variances
    along, constant = np.vecmat(posterior.mean, axes), -np.log(2 * np.pi) / 2
    if scoring.score == "ratio":
        # That ratio is the likelihood of one noisy sight of the form.
        along, variances = along / (1 - variances), variances / (1 - variances) / scoring.tempering
        constant = (along**2 / (1 + variances) + np.log1p(variances)) / 2
    centres, noises = np.matvec(axes, along), (axes * variances[:, None]) @ axes.mT
    count = centres.shape[1]

    roots = np.linalg.cholesky(noises + covariances[0, :count, :count])
    whitening = np.linalg.inv(roots)
    weights, shifts = whitening.reshape(-1, count).T, np.matvec(whitening, centres).ravel()
    log_sizes = np.log(np.linalg.diagonal(roots)).sum(axis=1)
    found = np.empty((len(centres), len(means)))

    def of_shared(rows: np.ndarray) -> None:
        residuals = (means[rows, :count] @ weights - shifts).reshape(len(rows), -1, count)
        found[:, rows] = (-np.vecdot(residuals, residuals) / 2 - log_sizes).T

    def of_own(rows: np.ndarray) -> None:
        found[:, rows] = _log_normals(centres, noises, means[rows], covariances, which[rows])

    with ThreadPoolExecutor(os.cpu_count()) as threads:
        for job, rows in ((of_shared, np.flatnonzero(which == 0)), (of_own, np.flatnonzero(which))):
            chunks = (rows[at : at + _AT_ONCE] for at in range(0, len(rows), _AT_ONCE))
            list(threads.map(job, chunks))
    return found + np.broadcast_to(constant, along.shape).sum(axis=1)[:, None]


@njit(nogil=True, fastmath=True, error_model="numpy")
def _log_normals(
    centres: np.ndarray,
    noises: np.ndarray,
    means: np.ndarray,
    covariances: np.ndarray,
    which: np.ndarray,
) -> np.ndarray:
    """Without 2 pi. The residual is a last row of the matrix, so Cholesky's method whitens it."""
    estimates, count = centres.shape
    found = np.empty((estimates, len(means)))
    own = np.empty((count + 1, count, _LANES), np.float32)
    root = np.empty_like(own)
    total, inverse = np.empty(_LANES, np.float32), np.empty((count, _LANES), np.float32)
    for first in range(0, len(means), _LANES):
        lanes = min(_LANES, len(means) - first)
        for lane in range(lanes):
            for i in range(count):
                own[count, i, lane] = -means[first + lane, i]
                for j in range(i + 1):
                    own[i, j, lane] = covariances[which[first + lane], i, j]
        for e in range(estimates):
            for i in range(count + 1):
                for j in range(min(i + 1, count)):
                    added = np.float32(noises[e, i, j] if i < count else centres[e, j])
                    for lane in range(lanes):
                        total[lane] = own[i, j, lane] + added
                    for k in range(j):
                        for lane in range(lanes):
                            total[lane] -= root[i, k, lane] * root[j, k, lane]
                    for lane in range(lanes if i == j else 0):
                        inverse[j, lane] = np.float32(1) / np.sqrt(total[lane])
                    for lane in range(lanes):
                        root[i, j, lane] = total[lane] * inverse[j, lane]
            for lane in range(lanes):
                size, squares = 1.0, 0.0
                for j in range(count):
                    size *= inverse[j, lane]
                    squares += root[count, j, lane] ** 2
                found[e, first + lane] = np.log(size) - squares / 2
    return found
