"""`pm.sample` with our steps and starts, run until the chains converge."""

import logging
import os
import secrets
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pymc as pm
import xarray as xr
from pymc.sampling.mcmc import assign_step_methods, instantiate_steppers
from threadpoolctl import threadpool_limits

from faceskull.diagnostics.convergence import MAX_RHAT, MIN_ESS, Convergence, convergence
from faceskull.inference.interrupts import interruptible
from faceskull.inference.space import Point
from faceskull.inference.starts import dispersed_starts
from faceskull.inference.steps import JointMetropolis, PaperMetropolis
from faceskull.inference.trace import TermTrace

log = logging.getLogger("faceskull")


def sample(
    model: pm.Model | None = None,
    *,
    draws: int = 600,
    max_draws: int = 10_000,
    tune: int | None = None,
    chains: int = 4,
    cores: int | None = None,
    proposal: Literal["joint", "paper"] = "joint",
    thin: int | None = None,
    random_seed: int | None = None,
    initvals: dict[str, Any] | Sequence[dict[str, Any]] | None = None,
    progressbar: bool = True,
    mp_ctx: str | None = None,
) -> xr.DataTree:
    """Sample `model`, and go on until R-hat and ESS pass or a chain has `max_draws` draws.

    `draws` is the least number kept for each chain, with `thin` proposals between two draws.
    `proposal="paper"` uses the random walks of equation 11. Discrete variables get PyMC's own steps.
    Without `initvals`, starts are found and dispersed. Without `cores`, all are used; one
    `random_seed` gives one result on any number. A run that reaches the cap logs a warning.
    """
    if proposal not in ("joint", "paper"):
        raise ValueError(f"proposal must be 'joint' or 'paper', not {proposal!r}")
    if min(draws, max_draws, chains, 1 if thin is None else thin) < 1:
        raise ValueError("draws, max_draws, chains and thin must be at least 1")
    model = pm.modelcontext(model)
    seed = secrets.randbits(31) if random_seed is None else random_seed
    rng = np.random.default_rng(seed)

    # One BLAS thread: chains have a core each, and sums must not depend on the number of cores.
    with interruptible(), threadpool_limits(1):
        point = model.initial_point(random_seed=seed)
        options = {"model": model, "initial_point": point} | ({"thin": thin} if thin else {})
        joint = JointMetropolis(model.continuous_value_vars, rng=rng, **options)
        starts = initvals or dispersed_starts(joint.space, joint.guide, joint.logp, chains, rng)
        step = joint if proposal == "joint" else PaperMetropolis(joint.vars, **options)
        _, others = assign_step_methods(model, step)
        steps = instantiate_steppers(model, [step], others, initial_point=point)
        trace = TermTrace.of(model, point)

        def run(draws: int, tune: int, starts: Any) -> xr.DataTree:
            return pm.sample(
                draws,
                tune=tune,
                chains=chains,
                cores=cores or _all_cores(),
                step=steps,
                initvals=starts,
                trace=trace,
                random_seed=int(rng.integers(2**31)),
                model=model,
                progressbar=progressbar and "combined",
                quiet=not progressbar,
                blas_cores=min(cores or _all_cores(), chains),
                mp_ctx=mp_ctx,
                compute_convergence_checks=False,
                idata_kwargs={"dims": trace.dims},
            )

        result, draws = None, min(draws, max_draws)
        tune = step.default_tune_steps if tune is None else tune
        while draws > 0:
            part = run(draws, tune, starts)
            trace.sort_terms(part)
            result = part if result is None else _joined(result, part)
            result["posterior"].attrs["deterministics"] = ",".join(
                d.name for d in model.deterministics
            )
            state = convergence(result)
            draws = min(_draws_to_add(result, state), max_draws - result["posterior"].sizes["draw"])
            starts = _last_points(result, model)

    if not state.converged:
        log.warning("The chains did not converge: R-hat %.3f, bulk ESS %.0f", state.rhat, state.ess)
    result.attrs |= {"random_seed": str(seed), "proposal": proposal, "thin": step.thin}
    return result


def _all_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _draws_to_add(result: xr.DataTree, state: Convergence) -> int:
    """How many more draws each chain is likely to need. R-hat's excess over 1 falls as 1 / draws."""
    sizes = result["posterior"].sizes
    if state.converged or sizes["chain"] < 2:
        return 0
    shortfall = np.max([(state.rhat - 1) / (MAX_RHAT - 1), MIN_ESS / state.ess])
    return max(int(sizes["draw"] * (np.clip(np.nan_to_num(shortfall, nan=2), 1.25, 2) - 1)), 100)


def _last_points(result: xr.DataTree, model: pm.Model) -> list[Point]:
    last = result["posterior"].to_dataset().isel(draw=-1)
    return [
        {rv.name: last[rv.name].values[c] for rv in model.free_RVs}
        for c in range(last.sizes["chain"])
    ]


def _joined(first: xr.DataTree, second: xr.DataTree) -> xr.DataTree:
    for name, group in list(first.children.items()):
        if "draw" in group.dims:
            both = xr.concat([group.to_dataset(), second[name].to_dataset()], "draw")
            first[name] = both.assign_coords(draw=np.arange(both.sizes["draw"]))
    return first
