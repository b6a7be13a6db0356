"""`pm.sample` with our steps and starts, run until the chains converge."""

import logging
import secrets
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pymc as pm
import xarray as xr
from threadpoolctl import threadpool_limits

from faceskull.diagnostics.convergence import MAX_RHAT, MIN_ESS, Convergence, convergence
from faceskull.inference.approximation import GuideFitter, draws_for_a_fit
from faceskull.inference.chains import Chains
from faceskull.inference.interrupts import interruptible
from faceskull.inference.space import Space
from faceskull.inference.starts import dispersed_starts
from faceskull.inference.steps import JointMetropolis, PaperMetropolis
from faceskull.inference.trace import traced

log = logging.getLogger("faceskull")
_PILOT_TUNE = 30


def sample(
    model: pm.Model | None = None,
    *,
    draws: int = 500,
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
    `proposal="paper"` uses the random walks of equation 11. Discrete variables get PyMC's steps.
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
        fitter = GuideFitter(Space(model, model.continuous_value_vars, point))
        options: dict[str, Any] = {"model": model, "initial_point": point, "traced": traced(model)}
        options |= {"thin": thin} if thin else {}
        variables = model.continuous_value_vars
        step = (
            JointMetropolis(variables, guide=fitter.first_guess, **options)
            if proposal == "joint"
            else PaperMetropolis(variables, **options)
        )
        runner = Chains(step, chains, cores, mp_ctx)
        with runner.preparing():
            guide = fitter.fit(rng)
        if isinstance(step, JointMetropolis):
            step.steer_by(guide)

        def find_starts() -> Any:
            return initvals or dispersed_starts(step.space, guide, step.logp, chains, rng)

        if isinstance(step, JointMetropolis) and fitter.needs_walls:
            # A short pilot run, then thrown away, shows where the walls were wrong.
            length = draws_for_a_fit(len(guide.mean)) // chains + 1
            pilot = runner.run(length, _PILOT_TUNE, find_starts(), rng, progressbar=False)
            sampled = np.array([step.space.as_vector(p) for chain in pilot.points for p in chain])
            guide = fitter.refit(guide, sampled, rng)
            step.steer_by(guide)

        tune = step.default_tune_steps if tune is None else tune
        run = runner.run(min(draws, max_draws), tune, find_starts(), rng, progressbar)
        result, state = run.result, convergence(run.result)
        while (more := _draws_to_add(result, state, max_draws)) > 0:
            run = runner.run(more, tune, [chain[-1] for chain in run.points], rng, progressbar)
            _append(result, run.result)
            state = convergence(result)

    if not state.converged:
        log.warning("The chains did not converge. fs.verdict(result) says why.")
    result.attrs |= {"random_seed": str(seed), "proposal": proposal, "thin": step.thin}
    result.attrs |= {"draws": draws, "max_draws": max_draws, "tune": tune}
    return result


def _draws_to_add(result: xr.DataTree, state: Convergence, max_draws: int) -> int:
    """How many more draws each chain is likely to need. R-hat's excess falls as 1 / draws."""
    chains, draws = (result["posterior"].sizes[dim] for dim in ("chain", "draw"))
    if state.converged or chains < 2:
        return 0
    shortfall = np.max(
        [(state.rhat - 1) / (MAX_RHAT - 1), MIN_ESS / state.ess, MIN_ESS / state.tail_ess]
    )
    growth = np.clip(np.nan_to_num(shortfall, nan=2), 1.3, 2) - 1
    return min(max(int(growth * draws), 100), max_draws - draws)


def _append(result: xr.DataTree, more: xr.DataTree) -> None:
    for name, group in list(result.children.items()):
        if "draw" in group.dims:
            both = xr.concat([group.to_dataset(), more[name].to_dataset()], "draw")
            result[name] = both.assign_coords(draw=np.arange(both.sizes["draw"]))
