"""Metropolis steps that make many joint proposals for each stored draw."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm
from numpy.typing import ArrayLike
from pytensor.tensor import TensorVariable

from faceskull.geometry.errands import end_with
from faceskull.inference.approximation import GuideFitter
from faceskull.inference.compiling import INTERPRETED
from faceskull.inference.guide import Guide
from faceskull.inference.space import Point, Space
from faceskull.inference.trace import TRACED
from faceskull.models.internals import (
    Competence,
    RaveledVars,
    get_value_vars_from_user_vars,
    reset_scaling_to,
)


def _statistics(kinds: Sequence[str]) -> dict[str, Any]:
    counts = [f"{count}_{kind}" for kind in kinds for count in ("proposed", "accepted")]
    return pm.Metropolis.stats_dtypes_shapes | {name: (np.int32, []) for name in counts}


class BlockMetropolis(pm.Metropolis):
    """The loop that our steps share. Subclasses propose; `scaling` has a scale per kind of move.

    Stock `pm.Metropolis` evaluates the density twice for each element that it updates. This
    evaluates it once for each proposal, and tunes each kind towards its own acceptance rate.
    `density` gives the log density, and then the values of `traced`.
    """

    default_blocked = True
    scaling: np.ndarray
    kinds: Sequence[str]  # what the statistics call each kind of move
    shares: np.ndarray  # how often each kind of move is made
    target_rates: np.ndarray
    scaling_range: tuple[ArrayLike, ArrayLike] = (0, np.inf)
    is_alone = False  # then nothing changes the density between two draws

    def __init__(
        self,
        vars: Sequence[TensorVariable] | None,
        *,
        scaling: Sequence[float],
        thin: int,
        model: pm.Model | None = None,
        initial_point: Point | None = None,
        traced: Sequence[TensorVariable] = (),
        **kwargs: Any,
    ) -> None:
        model = pm.modelcontext(model)
        vars = get_value_vars_from_user_vars(vars, model) if vars else model.continuous_value_vars
        if not set(vars) <= set(model.continuous_value_vars):
            raise ValueError(
                f"{type(self).__name__} moves continuous variables only. "
                "Pass vars=model.continuous_value_vars, and PyMC will find steps for the others"
            )
        point = initial_point or model.initial_point()
        # The parent compiles a density that is never called, so give it a trivial one.
        with pm.Model(model=None) as blank:
            for var in vars:
                pm.Flat(var.name, shape=point[str(var.name)].shape)
        kwargs["compile_kwargs"] = {"mode": INTERPRETED}
        super().__init__(None, scaling=scaling, model=blank, initial_point=point, **kwargs)
        self.vars, self.thin, self._maker = list(vars), thin, os.getpid()
        self.space = Space(model, vars, point)
        self.shared = {var.name: value for var, value in self.space.others.items()}
        self.traced, self.density = traced, self.space.function([model.logp(), *traced])
        self._last: tuple[np.ndarray, Sequence[Any]] = np.empty(0), ()

    def setup_chain(self, *args: Any, **kwargs: Any) -> None:
        super().setup_chain(*args, **kwargs)
        if os.getppid() == self._maker:
            end_with(self._maker)

    def logp(self, q: np.ndarray) -> float:
        """The model's own log density."""
        return float(self.density(q)[0])

    def propose(self, q: np.ndarray, kind: int) -> tuple[np.ndarray, float]:
        """A new point, and the log ratio of the reverse proposal's density to this one's."""
        raise NotImplementedError

    def accept(self, kind: int) -> None:
        """Called when the last proposal is taken."""

    def astep(self, q0: RaveledVars) -> tuple[RaveledVars, list[dict[str, Any]]]:
        q, found = self._last
        if not (self.is_alone and np.array_equal(q, q0.data)):
            found = self.density(q0.data)
        q, found, stats = self._draw(q0.data, found)
        self._last = q.copy(), found
        if self.is_alone:
            stats[TRACED] = found[1:]
        return RaveledVars(q, q0.point_map_info), [stats]

    def _draw(
        self, q: np.ndarray, found: Sequence[Any]
    ) -> tuple[np.ndarray, Sequence[Any], dict[str, Any]]:
        if not np.isfinite(found[0]):
            raise ValueError(
                "the log density is not finite here; model.point_logps() names the term"
            )
        kinds = self.rng.choice(len(self.shares), self.thin, p=self.shares)
        accepted = np.zeros(self.thin)
        for i, threshold in enumerate(-self.rng.standard_exponential(self.thin)):
            new, log_ratio = self.propose(q, kinds[i])
            there = self.density(new)
            if threshold < float(there[0]) - float(found[0]) + log_ratio < np.inf:
                q, found, accepted[i] = new, there, 1
                self.accept(kinds[i])
        if self.tune:
            surplus = np.bincount(kinds, accepted - self.target_rates[kinds], len(self.shares))
            growth = np.exp(0.3 * surplus / (self.thin * self.shares).clip(1e-9))
            self.scaling = np.clip(self.scaling * growth, *self.scaling_range)
        rate = accepted.sum() / self.thin
        stats = {"accept": rate, "accepted": rate, "scaling": self.scaling[0]}
        stats = dict.fromkeys(self.stats_dtypes_shapes, 0) | stats
        for kind, taken in zip(kinds, accepted, strict=True):
            stats[f"proposed_{self.kinds[kind]}"] += 1
            stats[f"accepted_{self.kinds[kind]}"] += taken
        return q, found, stats

    def walk(self, start: np.ndarray, draws: int, tune: int = 0) -> np.ndarray:
        """A chain of vectors, (draw, parameter), with none of the overhead of `pm.sample`."""
        q, found, chain = start, self.density(start), []
        for number in range(-tune, draws):
            self.tune = number < 0
            q, found, _ = self._draw(q, found)
            chain.append(q)
        return np.array(chain[tune:])

    @staticmethod
    def competence(var: TensorVariable, has_grad: bool) -> Competence:
        return Competence.INCOMPATIBLE  # never picked unasked


class JointMetropolis(BlockMetropolis):
    """The default step: all continuous variables move at once, steered by a fitted `Guide`.

    Long glides do the mixing. Short ones, with the walls softened, free a chain from places where
    the guide is wrong. Jumps of one parameter, which take the others along as far as they correlate
    with it, reach tails that the guide underrates.
    """

    name = "joint_metropolis"
    default_tune_steps = 60
    kinds = ("long_glide", "short_glide", "jump", "leap")
    stats_dtypes_shapes = _statistics(kinds)
    LONG, SHORT, JUMP, LEAP = range(4)
    target_rates = np.array([0.15, 0.4, 0.3, 0.3])
    # Long glides stay long, even if a chain was stuck while it tuned. A leap has one length.
    scaling_range = ([1.0, 0.01, 0.01, 1.0], [1.8, 0.6, 10.0, 1.0])

    def __init__(
        self,
        vars: Sequence[TensorVariable] | None = None,
        *,
        guide: Guide | None = None,
        thin: int | None = None,
        rng: np.random.Generator | int | None = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(vars, scaling=[1.6, 0.5, 2.0, 1.0], thin=1, rng=rng, **kwargs)
        self._blocks, self._thin = list(self.space.blocks.values()), thin
        self.steer_by(guide or GuideFitter(self.space).fit(self.rng))

    def steer_by(self, guide: Guide) -> None:
        """Take `guide`, and share out the moves to suit it."""
        # A glide that follows the slopes costs more, and is accepted more often.
        usual = np.array([1.7, 0.2, 0.1] if guide.slopes else [14, 4.4, 1.6])
        self.default_tune_steps = 20 if guide.slopes else 60
        moves = np.r_[usual, min(3 * len(guide.leaps), 60)]
        self.guide, self.shares = guide, moves / moves.sum()
        self.thin = self._thin or round(moves.sum())
        self._momentum: np.ndarray | None = None

    def setup_chain(self, *args: Any, **kwargs: Any) -> None:
        super().setup_chain(*args, **kwargs)
        self._momentum = None

    def walk(self, start: np.ndarray, draws: int, tune: int = 0) -> np.ndarray:
        self._momentum = None
        return super().walk(start, draws, tune)

    def propose(self, q: np.ndarray, kind: int) -> tuple[np.ndarray, float]:
        scale, rng = self.scaling[kind], self.rng
        if kind == self.LEAP:
            return self.guide.leap(q, rng), 0.0
        if kind == self.JUMP:
            block = self._blocks[rng.integers(len(self._blocks))]
            jump = self.guide.jumps[rng.integers(block.start, block.stop)]
            return q + scale * rng.standard_normal() * jump, 0.0
        momentum = rng.standard_normal(len(q))
        if kind == self.SHORT:
            return self.guide.glide(q, momentum, scale * rng.random(), gently=True)[:2]
        if self.guide.inertia and self._momentum is not None:
            momentum = self.guide.inertia.renewed(self._momentum, momentum)
        share = rng.uniform(0.85, 1.4) if self.guide.slopes else rng.uniform(0.5, 1)
        new, log_ratio, self._arriving = self.guide.glide(q, momentum, scale * share)
        self._momentum = -momentum  # a rejected glide must turn back, or the chain is biased
        return new, log_ratio

    def accept(self, kind: int) -> None:
        if kind == self.LONG:
            self._momentum = self._arriving


class PaperMetropolis(BlockMetropolis):
    """Equation 11 of Madsen et al. (2018): random walks in shape, translation or rotation.

    Each starts at the paper's standard deviation and is tuned to accept 20% of its moves.
    Any further variable gets a walk of its own.
    """

    name = "paper_metropolis"
    default_tune_steps = 500
    stats_dtypes_shapes = _statistics(("alpha", "translation", "rotation", "other"))
    _SDS = (("alpha", 0.1), ("translation", 0.2), ("rotation", 0.005))

    def __init__(
        self, vars: Sequence[TensorVariable] | None = None, *, thin: int = 50, **kwargs: Any
    ) -> None:
        super().__init__(vars, scaling=[1.0], thin=thin, **kwargs)
        names = [self.space.model.values_to_rvs[var].name for var in self.space.vars]
        self.kinds = [name if name in dict(self._SDS) else "other" for name in names]
        self._blocks = list(self.space.blocks.values())
        weights = np.array([3.0 if name == "alpha" else 1.0 for name in names])
        self.shares, self.target_rates = weights / weights.sum(), np.full(len(names), 0.2)
        sds = [dict(self._SDS).get(name, 0.1) for name in self.space.blocks]
        reset_scaling_to(self, np.array(sds))

    def propose(self, q: np.ndarray, kind: int) -> tuple[np.ndarray, float]:
        new, block = q.copy(), self._blocks[kind]
        new[block] += self.scaling[kind] * self.rng.standard_normal(block.stop - block.start)
        return new, 0.0
