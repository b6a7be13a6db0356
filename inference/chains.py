"""Calling `pm.sample` again and again on one model, with nothing compiled twice."""

import os
import sys
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr
from pymc.step_methods import CompoundStep

from faceskull.inference.compiling import compiling_meanwhile
from faceskull.inference.space import Point
from faceskull.inference.steps import BlockMetropolis
from faceskull.inference.trace import TermTrace
from faceskull.models.internals import assign_step_methods, instantiate_steppers


@dataclass(frozen=True)
class Run:
    result: xr.DataTree
    points: list[list[Point]]  # by chain and draw, in transformed space


class Chains:
    """Chains that move by `step`, and by PyMC's own steps for any variable that it leaves out."""

    def __init__(
        self, step: BlockMetropolis, count: int, cores: int | None, mp_ctx: str | None
    ) -> None:
        self.step, self.count = step, count
        # Python's own default would import and load all again, and rerun a script with no guard.
        self.mp_ctx = mp_ctx or ("fork" if sys.platform == "linux" else None)
        self.cores = min(cores or os.process_cpu_count() or 1, count)
        model, point = step.space.model, step.space.point
        _, others = assign_step_methods(model, step)
        steps = instantiate_steppers(model, [step], others, initial_point=point)
        self._steps = CompoundStep(steps) if others else step
        step.is_alone = not others

    def preparing(self) -> AbstractContextManager:
        """Meanwhile, a spare core compiles what the chains will need."""
        if self.cores == 1 or self.mp_ctx != "fork":
            return nullcontext()
        return compiling_meanwhile(self.step.density, self.step.space.initial)

    @cached_property
    def _trace(self) -> TermTrace:
        space = self.step.space

        def values_at(point: Point) -> Any:
            space.hold_others_at(point)
            return self.step.density(space.as_vector(point))[1:]

        return TermTrace.of(space.model, space.point, self.step.traced, values_at)

    def run(
        self, draws: int, tune: int, starts: Any, rng: np.random.Generator, progressbar: bool
    ) -> Run:
        space, untouched = self.step.space, self._steps.sampling_state
        points: list[list[Point]] = [[] for _ in range(self.count)]

        def keep(trace: TermTrace, draw: Any) -> None:
            if not draw.tuning:
                points[draw.chain].append(draw.point)

        result = pm.sample(
            draws,
            tune=tune,
            chains=self.count,
            cores=self.cores,
            blas_cores=self.cores,
            mp_ctx=self.mp_ctx,
            model=space.model,
            step=self._steps,
            initvals=starts,
            random_seed=int(rng.integers(2**31)),
            trace=self._trace,
            callback=keep,
            idata_kwargs={"dims": self._trace.dims},
            progressbar=progressbar and "combined",
            quiet=not progressbar,
            compute_convergence_checks=False,
        )
        # On one core the chains ran on these very objects, and on several they ran on copies.
        self._steps.sampling_state = untouched
        space.hold_others_at(space.point)
        self._trace.sort_terms(result)
        return Run(result, points)
