"""What a face model, laid over a skull, says of how full the face is.

Many short chains of Hamiltonian Monte Carlo run side by side, on a linear stand-in for the
geometry. The correction is adjusted until their fullness is standard normal.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from faceskull.geometry.regression import regress
from faceskull.models.tissue.scores import Scores, lognormal

REACH = 4.0  # in prior SDs; beyond it the correction is constant, so the posterior stays proper
_CHAINS = 256
_ROUNDS = ((4, 0), (3, 3), (4, 5), (2, 10))  # iterations to settle, and then to count
_STEPS, _STEP = 8, 0.19
_MAX_BEND = 6.0  # a face model that is surer than this is too stiff to be corrected

type Measure = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Geometry:
    """A face over a skull, as functions of rows of `size` standard normal parameters."""

    size: int
    measure: Measure  # the depths, and then any residuals that are standard normal
    clearances: Measure  # in units of the penalty's softness
    cost: float


def intrusion_cost[Values](depth: Values) -> Values:
    """Quadratic at first and then linear, in units of the penalty's softness."""
    return (1 + depth**2) ** 0.5 - 1  # type: ignore[operator]


def face_models_opinion(
    geometry: Geometry, scores: Scores
) -> tuple[tuple[float, float], np.ndarray]:
    """(a, b), where the face model gives fullness f the log likelihood a f - b f² / 2.

    The chains' last points come with it.
    """
    rng, chains = np.random.default_rng(0), max(_CHAINS, geometry.size + 100)
    x = 0.1 * rng.standard_normal((chains, geometry.size))
    nothing = np.zeros((0, geometry.size + 1))
    stand_in = _StandIn(scores, (0.0, 0.0), nothing, nothing, geometry.cost)
    for _ in range(2):  # narrow at first, so that no ray slides off its part of the face
        stand_in = replace(stand_in, lines=regress(x, geometry.measure(x))[0])
        peak = stand_in.peak(x.mean(axis=0))
        x = peak + 0.4 * rng.standard_normal(x.shape) @ stand_in.scale(peak).T

    for number, (settling, counted) in enumerate(_ROUNDS):
        if number < len(_ROUNDS) - 1:
            walls, errors = regress(x, geometry.clearances(x))
            walls /= np.hypot(1, 2 * errors.std(axis=0))[:, None]  # a doubtful wall is a soft one
            stand_in = replace(stand_in, lines=regress(x, geometry.measure(x))[0], walls=walls)
        scale, seen = stand_in.scale(x.mean(axis=0)), []
        for _ in range(settling):
            # A chain that starts deep in the bone would stay there, so it joins one that moved.
            new = stand_in.moved(x, scale, rng)
            moved = (new != x).any(axis=1)
            x = np.where(moved[:, None], new, rng.choice(new[moved | ~moved.any()], len(x)))
        for _ in range(counted):
            x = stand_in.moved(x, scale, rng)
            seen.append(stand_in.fullness(x))
        if seen:
            (slope, bend), mean, variance = stand_in.opinion, np.mean(seen), np.var(seen)
            more = np.clip(1 / variance - 1, -bend, _MAX_BEND - bend)
            stand_in = replace(stand_in, opinion=(slope + mean / variance, bend + more))
    return stand_in.opinion, x


@dataclass(frozen=True, eq=False)
class _StandIn:
    scores: Scores
    opinion: tuple[float, float]
    lines: np.ndarray  # rows (b, a), for b + a @ x: the depths, and then the residuals
    walls: np.ndarray  # the same, for clearances
    cost: float

    def fullness(self, x: np.ndarray) -> np.ndarray:
        return self._measured(x)[0] @ self.scores.weights

    def energy(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The negative log density of each row, and its gradient."""
        z, rate, residuals = self._measured(x)
        inside = np.maximum(-self.walls[:, 0] - x @ self.walls[:, 1:].T, 0)
        costs, pull = intrusion_cost(inside), z @ self.scores.precision
        full = (z @ self.scores.weights).clip(-REACH, REACH)
        slope, bend = self.opinion
        energy = (np.vecdot(x, x) + np.vecdot(z, pull) + np.vecdot(residuals, residuals)) / 2
        energy += self.cost * costs.sum(axis=1) - np.log(rate).sum(axis=1)
        energy += full * (slope - bend * full / 2)
        pull += np.outer((slope - bend * full) * (abs(full) < REACH), self.scores.weights)
        measured = np.hstack([rate * (pull + self.scores.log_sd), residuals])
        push = self.cost * (inside / (costs + 1)) @ self.walls[:, 1:]
        return energy, x + measured @ self.lines[:, 1:] - push

    def scale(self, x: np.ndarray) -> np.ndarray:
        """A root of the covariance near `x`, by Gauss-Newton and without the walls."""
        _, (rate,), _ = self._measured(x[None])
        to_z, to_rest = np.split(self.lines[:, 1:], [len(rate)])
        to_z = rate[:, None] * to_z
        precision = np.eye(len(x)) + to_z.T @ self.scores.precision @ to_z + to_rest.T @ to_rest
        return np.linalg.inv(np.linalg.cholesky(precision)).T

    def peak(self, x: np.ndarray) -> np.ndarray:
        for _ in range(12):
            scale = self.scale(x)
            x = x - 0.6 * scale @ (self.energy(x[None])[1][0] @ scale)
        return x

    def moved(self, x: np.ndarray, scale: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        momentum, step = rng.standard_normal(x.shape), _STEP * rng.uniform(0.6, 1.3, (len(x), 1))
        (before, gradient), new = self.energy(x), x
        before = before + np.vecdot(momentum, momentum) / 2
        for _ in range(_STEPS):
            momentum = momentum - step / 2 * (gradient @ scale)
            new = new + step * momentum @ scale.T
            after, gradient = self.energy(new)
            momentum = momentum - step / 2 * (gradient @ scale)
        gain = after + np.vecdot(momentum, momentum) / 2 - before
        return np.where((gain < rng.standard_exponential(len(x)))[:, None], new, x)

    def _measured(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        values = self.lines[:, 0] + x @ self.lines[:, 1:].T
        depth, residuals = np.hsplit(values, [len(self.scores.sites)])
        return *lognormal(depth, self.scores.mean, self.scores.sd), residuals
