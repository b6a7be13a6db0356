"""Fitting the guide to a model, in rounds that each learn from draws of the last."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.linalg import orth
from threadpoolctl import threadpool_limits

from faceskull.geometry.pose import unit
from faceskull.inference import linearised
from faceskull.inference.focus import Focus
from faceskull.inference.guide import KICK_STEPS, Guide
from faceskull.inference.inertia import Inertia
from faceskull.inference.leaps import leaps
from faceskull.inference.measurements import Measurements, counts_vertices, measures_a_face
from faceskull.inference.quadratic import Fit, Gaussian, Parts, fit_gaussian
from faceskull.inference.slopes import Slopes, guiding_terms, parts
from faceskull.inference.space import Space
from faceskull.models.hints import hints

_FIRST_WIDTH = 0.02
_WIDTH_OF_OTHERS = 0.3  # for variables that the model's own draws lack
_SPREADS = (1.0, 0.3, 0.7)  # narrow at first, so that no ray slides off its part of the face
_SETTLED = 0.4  # the most that a mean may still move in a round, in standard deviations
_MAX_MISFIT = 1.0  # of a Gaussian that does without the model's gradient
_MAX_STRETCH = 1.5  # more would cost every glide its acceptance
_MIN_ACCEPTANCE = 0.5
_DRAWS_FOR_A_MEAN = 30
_DRAWS_TO_FOCUS = 100


def draws_for_a_fit(n_parameters: int) -> int:
    return 3 * n_parameters + 150


class GuideFitter:
    """Fits guides to the model behind `space`. What it compiles serves any data set later."""

    def __init__(self, space: Space) -> None:
        self.space, self._terms = space, guiding_terms(space.model)
        self.needs_walls = counts_vertices(self._terms)  # a count has no gradient

    @cached_property
    def _measurements(self) -> Measurements:
        return Measurements(self.space, self._terms)

    @cached_property
    def _focus(self) -> Focus:
        return Focus(self.space, self._terms)

    @cached_property
    def _parts(self) -> Parts:
        # The exact density checks every shape, and those checks are half of this graph.
        return self.space.function(parts(self._focus.terms, self.space.vars), care="unchecked")

    @property
    def first_guess(self) -> Guide:
        return Guide.of(
            Gaussian(self.space.initial, _FIRST_WIDTH * np.eye(len(self.space.initial)))
        )

    def fit(self, rng: np.random.Generator) -> Guide:
        """A guide from nothing but the model and its initial point."""
        told, n = hints(self.space.model), len(self.space.initial)
        while told.unfinished:
            _ = self._parts  # compiled meanwhile
            told.unfinished.pop()()
        with threadpool_limits(1):  # faster at these sizes, and the same on every core count
            if told.draws and not self.needs_walls:
                guide = self._from_draws(told.draws, rng)
            else:
                gaussian, rough, misfit = self._first_fit(rng)
                guide = Guide.of(gaussian)
                if misfit > _MAX_MISFIT or told.leaps or self._is_soft:
                    self._focus.on(guide.draws(_DRAWS_TO_FOCUS, rng))
                    guide = self._with_slopes(guide, Slopes(self._parts, rough), rng)
            rounds = 6 if guide.slopes else 3 * self.needs_walls
            return self._settled(guide, np.empty((0, n)), rng, rounds)

    @property
    def _is_soft(self) -> bool:
        return measures_a_face(self._terms) and not self.needs_walls

    def _first_fit(self, rng: np.random.Generator) -> Fit:
        n, gaussian = len(self.space.initial), self.first_guess.gaussian
        if not measures_a_face(self._terms):
            self._focus.on(gaussian.mean[None])
            return fit_gaussian(self._parts, np.zeros(n), np.eye(n), np.zeros(n, bool), gaussian)
        for spread in _SPREADS:
            measured = self._measurements.measure(Guide.of(gaussian).draws(2 * n + 50, rng, spread))
            gaussian, _, _ = fit = linearised.fit(self._measurements, measured, gaussian)
        return fit

    def _vectors(self, values: Mapping[str, np.ndarray], others: np.ndarray) -> np.ndarray:
        """Rows of `values` as vectors. A variable that they lack takes its part of `others`."""
        q, model = others.copy(), self.space.model
        for var, block in zip(self.space.vars, self.space.blocks.values(), strict=True):
            rv = model.values_to_rvs[var]
            if rv.name in values:
                transform = model.rvs_to_transforms[rv]
                q[:, block] = transform.forward(values[rv.name]) if transform else values[rv.name]
        return q

    def _from_draws(self, draws: Mapping[str, np.ndarray], rng: np.random.Generator) -> Guide:
        count, start = len(next(iter(draws.values()))), self.space.initial
        q = self._vectors(
            draws, start + _WIDTH_OF_OTHERS * rng.standard_normal((count, len(start)))
        )
        self._focus.on(q)
        slopes = Slopes(self._parts, None)
        guide = Guide.of(slopes.gaussian(q, Gaussian(start, np.diag(q.std(axis=0)))))
        return self._with_slopes(replace(guide, typical=q), slopes, rng)

    def moved(self, guide: Guide, rng: np.random.Generator) -> Guide:
        """A guide for the model's present data, from one for data much like them."""
        if self.needs_walls or not guide.slopes or guide.slopes.rough:
            return self.fit(rng)
        self._focus.on(guide.typical[::10])
        peak = guide.mean + guide.scale @ guide.slopes.peak(guide.gaussian, 0 * guide.mean)[0]
        typical = replace(guide, mean=peak, typical=peak[None]).draws(_DRAWS_FOR_A_MEAN, rng)
        self._focus.on(np.vstack([typical, guide.typical[::8] - guide.mean + typical.mean(axis=0)]))
        return replace(guide, mean=typical.mean(axis=0), typical=typical)

    def refit(self, guide: Guide, sampled: np.ndarray, rng: np.random.Generator) -> Guide:
        """A better guide, given draws from the posterior itself."""
        with threadpool_limits(1):
            return self._settled(self._next(guide, sampled, sampled, rng), sampled, rng, rounds=4)

    def _settled(
        self, guide: Guide, sampled: np.ndarray, rng: np.random.Generator, rounds: int
    ) -> Guide:
        n = len(guide.mean)
        earlier = guide.typical if len(guide.typical) > 1 and not len(sampled) else sampled[:0]
        for done in range(rounds):
            fresh = guide.draws(draws_for_a_fit(n) if self.needs_walls else 2 * n + 50, rng)
            drift = (fresh.mean(axis=0) - guide.typical.mean(axis=0)) / (fresh.std(axis=0) + 1e-300)
            is_settled = np.abs(drift).max() < _SETTLED
            if guide.slopes and not is_settled:
                self._focus.on(fresh)
            # Earlier draws stay in: without them, a wall that works would be forgotten.
            guide = self._next(guide, np.vstack([sampled, earlier, fresh]), fresh, rng)
            if is_settled and (done or len(sampled) or len(earlier)):
                break
            earlier = fresh
        return guide

    def _next(
        self, last: Guide, q: np.ndarray, typical: np.ndarray, rng: np.random.Generator
    ) -> Guide:
        guide = replace(last, typical=typical)
        if self.needs_walls:
            walls, push, below = linearised.walls(self._measurements, self._measurements.measure(q))
            guide = replace(guide, walls=walls, push=push)
            if not last.slopes:
                mean, scale = linearised.fit(self._measurements, below, last.gaussian).gaussian
                return replace(guide, mean=mean, scale=scale)
        assert last.slopes
        gaussian = last.slopes.gaussian(q, last.gaussian)
        low, high = self._vectors(hints(self.space.model).ridge, np.zeros((2, q.shape[1])))
        mean, scale = _stretched(gaussian, q, last.leaps, high - low)
        inertia = Inertia.of(np.linalg.solve(scale, q.T))
        guide = replace(guide, mean=mean, scale=scale, inertia=inertia)
        return self._with_slopes(guide, last.slopes, rng)

    def _with_slopes(self, guide: Guide, slopes: Slopes, rng: np.random.Generator) -> Guide:
        """The guide with its leaps, and with the fewest kicks that let glides be accepted."""
        found = tuple(leaps(self.space, slopes, guide.gaussian, guide.typical[-1]))
        guide = replace(guide, slopes=slopes, leaps=found or guide.leaps)
        starts = rng.choice(guide.typical, 30)
        for step in KICK_STEPS:
            guide, gains = replace(guide, kick_step=step), []
            for q in starts:
                new, log_ratio, _ = guide.glide(q, rng.standard_normal(len(q)), 1.3)
                gains.append(guide.energy(q) - guide.energy(new) + log_ratio)
            if np.exp(np.nan_to_num(gains, nan=-np.inf).clip(max=0)).mean() > _MIN_ACCEPTANCE:
                break
        return guide


def _stretched(
    gaussian: Gaussian, draws: np.ndarray, leaps: Sequence[np.ndarray], ridge: np.ndarray
) -> Gaussian:
    """As wide as the draws along a curved ridge, which gradients underrate.

    If `ridge` is zero, that is their longest axis.
    """
    white = np.linalg.solve(gaussian.scale, (draws - gaussian.mean).T)
    if leaps:  # a gap between modes is no ridge
        across = orth(np.linalg.solve(gaussian.scale, np.transpose(leaps)), rcond=0.2)
        white -= across @ (across.T @ white)
    if ridge.any() and not leaps:
        axis, most = unit(np.linalg.solve(gaussian.scale, ridge)), _MAX_STRETCH
    else:
        axis, most = np.linalg.eigh(white @ white.T).eigenvectors[:, -1], np.inf
    stretch = np.eye(len(axis)) + (min((axis @ white).std(), most) - 1) * np.outer(axis, axis)
    return Gaussian(gaussian.mean, gaussian.scale @ stretch)
