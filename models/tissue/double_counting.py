"""What a face model, laid over a skull, says of a person's build, and how to take that back out.

First the face model is loosened along the broad patterns in which depths vary. What is left is
measured by umbrella sampling: many short chains of Hamiltonian Monte Carlo run side by side, with
depths and vertices linear in the parameters. A spring holds each near a fullness of its own, and
how far they strain at it gives the slope of the log density there.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Polynomial
from numpy.polynomial.polynomial import polyder, polyvander
from scipy.linalg import block_diag
from scipy.special import ndtri

from faceskull.geometry.contact import Contact
from faceskull.geometry.envelope import Penalty
from faceskull.geometry.regression import regress
from faceskull.models.tissue.scores import Scores

POSE = 6  # parameters, which come first
REACH = 3.0  # in prior SDs; beyond it the correction is constant, so the posterior stays proper
_PATTERNS = 3
_LEEWAY = 2.0  # added to the face model's spread along each, in the pattern's SDs
TILT_DEGREE = 6
_SPRING = 20.0  # a precision; with none, chains would take long to cross a mixture's valleys
_CHAINS = 256
_ROUNDS = (6, 8, 8, 12, *[20] * 12)  # moves in each; only a lumpy prior needs most of them
_SETTLED = 0.4  # the SD of the last change in the log density
_LEAST_ROUNDS = 6  # after the first; with fewer, faces come out 0.3 SD too thin
_FITS = 3  # of the stand-in; each unsettles the chains, so later rounds do without

type Measure = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Geometry:
    """A face over a skull, as functions of rows of `size` standard normal parameters."""

    size: int
    measure: Measure  # the depths, and then any residuals that are standard normal
    near_bone: Measure  # (row, vertex, 3), for those that could touch the bone
    penalty: Penalty | None


class Correction(NamedTuple):
    """The log factor |x @ relief|² / 2 + tilt(f), for parameters x and fullness f."""

    relief: np.ndarray
    tilt: Polynomial


def correction(geometry: Geometry, scores: Scores) -> tuple[Correction, np.ndarray, np.ndarray]:
    """The correction; rough draws of the corrected posterior; and its means, thin and full."""
    rng, chains = np.random.default_rng(0), max(_CHAINS, geometry.size + 100)
    x = 0.1 * rng.standard_normal((chains, geometry.size))
    targets = np.linspace(-REACH, REACH, chains)
    normal = ndtri((np.arange(chains) + 0.5) / chains).clip(-REACH, REACH)
    for _ in range(2):  # narrow at first, so that no ray slides off its part of the face
        lines = regress(x, geometry.measure(x))[0]
        loosened = Correction(_relief(lines[:, 1:], scores), Polynomial([0, 0]))
        stand_in = _StandIn(scores, loosened, lines, None, np.zeros(1))
        peak = stand_in.peak(x.mean(axis=0))
        x = peak + 0.4 * rng.standard_normal(x.shape) @ stand_in.scale(peak[None]).T

    stand_in, seen, step = replace(stand_in, targets=targets), [x], 0.15
    for number, moves in enumerate(_ROUNDS):
        if number < _FITS:
            stand_in = stand_in.fitted(geometry, np.vstack(seen[::-3][:2]))
        scale, history = stand_in.scale(np.vstack(seen)[::5]), []
        for _ in range(moves):
            new = stand_in.moved(x, scale, step, rng)
            moved = (new != x).any(axis=1)
            step *= np.exp(moved.mean() - 0.8)
            # A chain that starts deep in the bone would stay there, so it joins one that moved.
            stuck = ~moved & moved.any() & (number == 0)
            x = np.where(stuck[:, None], rng.choice(new[~stuck], len(x)), new)
            history.append(x)
        seen = history[3:]
        if number:
            relief, tilt = stand_in.correction
            reached = np.mean([stand_in.fullness(points) for points in seen], axis=0)
            excess = _excess(targets, reached)
            stand_in = replace(stand_in, correction=Correction(relief, tilt + excess))
            if number >= _LEAST_ROUNDS and excess(normal).std() < _SETTLED:
                break
    typical = np.searchsorted(targets, normal)
    draws = np.array(seen)[rng.integers(len(seen), size=chains), typical]
    ends = np.array([half.mean(axis=0) for half in np.array_split(np.mean(seen, axis=0), 2)])
    return stand_in.correction, draws, ends


def _excess(targets: np.ndarray, reached: np.ndarray) -> Polynomial:
    """The energy along fullness, less a standard normal's, from where the springs hold chains."""
    kept = np.ones(len(targets), bool)
    for _ in range(2):  # the second time without chains that are stuck far out
        trend = Polynomial.fit(targets[kept], reached[kept], TILT_DEGREE - 1)(targets)
        kept = np.abs(reached - trend) <= 5 * np.median(np.abs(reached - trend))
    strain = _SPRING * (targets - trend) - trend
    return Polynomial.fit(trend, strain, TILT_DEGREE - 1).convert().integ()


def _relief(slopes: np.ndarray, scores: Scores) -> np.ndarray:
    """It widens the prior along the least changes of shape that give the patterns of depth."""
    patterns, rest = scores.patterns(_PATTERNS)
    others = len(slopes) - len(rest)
    covariance = slopes @ slopes.T + block_diag(rest, np.eye(others))
    moves = slopes.T @ np.linalg.solve(covariance, np.pad(patterns, ((0, others), (0, 0))))
    moves[:POSE] = 0
    axes, sizes, _ = np.linalg.svd(_LEEWAY * moves, full_matrices=False)
    return axes * sizes / np.hypot(1, sizes)


@dataclass(frozen=True, eq=False)
class _StandIn:
    scores: Scores
    correction: Correction
    lines: np.ndarray  # rows (b, a), for b + a @ x: the depths, and then the residuals
    contact: Contact | None
    targets: np.ndarray  # the fullness at which each chain's spring is slack

    def fitted(self, geometry: Geometry, x: np.ndarray) -> _StandIn:
        with ThreadPoolExecutor(1) as thread:
            measured, penalty = thread.submit(geometry.measure, x), geometry.penalty
            contact = penalty and Contact.fitted(penalty, x, geometry.near_bone(x))
        return replace(self, lines=regress(x, measured.result())[0], contact=contact)

    def fullness(self, x: np.ndarray) -> np.ndarray:
        return self._measured(x)[0] @ self.scores.weights

    def energy(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The negative log density of each row, and its gradient."""
        (z, rate, change, residuals), tilt = self._measured(x), self.correction.tilt
        slopes, relief, precision, weights = self._single
        cost, to_cost = self.contact(x) if self.contact else (0.0, 0.0)
        to_z, to_x, full = z @ precision, x - x @ relief @ relief.T, z @ weights
        held, stretch = full.clip(-REACH, REACH), full - self.targets
        energy = (np.vecdot(x, to_x) + np.vecdot(z, to_z) + np.vecdot(residuals, residuals)) / 2
        energy += cost - np.log(rate).sum(axis=1)
        powers, rates = polyvander(held, tilt.degree()), polyder(tilt.coef)
        energy += _SPRING * stretch**2 / 2 - powers @ tilt.coef
        to_full = _SPRING * stretch - powers[:, :-1] @ rates * (held == full)
        to_z += np.outer(to_full.astype(np.float32), weights)
        to_x += np.hstack([rate * to_z - change, residuals]) @ slopes
        to_x += to_cost
        return energy, to_x

    @cached_property
    def _single(self) -> list[np.ndarray]:
        """Single precision is ample for these chains, and twice as fast."""
        scores, relief = self.scores, self.correction.relief
        arrays = self.lines[:, 1:], relief, scores.precision, scores.weights
        return [array.astype(np.float32) for array in arrays]

    def scale(self, x: np.ndarray) -> np.ndarray:
        """A root of the covariance near the rows of `x`, by Gauss-Newton and without the bone."""
        rate, relief = self._measured(x)[1], self.correction.relief
        to_depth, to_rest = np.split(self.lines[:, 1:], [rate.shape[1]])
        of_z = self.scores.precision + _SPRING * np.outer(self.scores.weights, self.scores.weights)
        precision = np.eye(x.shape[1]) - relief @ relief.T + to_rest.T @ to_rest
        precision += to_depth.T @ (of_z * (rate.T @ rate) / len(x)) @ to_depth
        return np.linalg.inv(np.linalg.cholesky(precision)).T

    def peak(self, x: np.ndarray) -> np.ndarray:
        for _ in range(12):
            scale = self.scale(x[None])
            x = x - 0.6 * scale @ (self.energy(x[None])[1][0] @ scale)
        return x

    def moved(
        self, x: np.ndarray, scale: np.ndarray, size: float, rng: np.random.Generator
    ) -> np.ndarray:
        drawn = rng.standard_normal(x.shape), size * rng.uniform(0.4, 1.4, (len(x), 1))
        new, momentum, step, scale = (a.astype(np.float32) for a in (x, *drawn, scale))
        (before, gradient), covariance = self.energy(new), scale @ scale.T
        velocity, impulse = momentum @ scale.T, step / 2 * gradient
        for _ in range(min(int(1.4 / size) + 1, 20)):
            new += step * (velocity - impulse @ covariance)
            after, gradient = self.energy(new)
            impulse += step * gradient
        last = momentum - (impulse - step / 2 * gradient) @ scale
        gain = after - before + (np.vecdot(last, last) - np.vecdot(momentum, momentum)) / 2
        return np.where((gain < rng.standard_exponential(len(x)))[:, None], new, x)

    def _measured(self, x: np.ndarray) -> tuple[np.ndarray, ...]:
        values = x @ self._single[0].T
        values += self.lines[:, 0].astype(np.float32)
        depth, residuals = np.hsplit(values, [len(self.scores.sites)])
        return *self.scores.at(depth), residuals
