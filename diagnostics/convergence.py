"""Whether the chains of a result can be trusted."""

import re
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats.base import array_stats

from faceskull.geometry.errands import Errand
from faceskull.geometry.errors import InputError

MAX_RHAT = 1.01
MIN_ESS = 400
POOLED_RHAT, POOLED_ESS = 1.05, 100  # enough for one of the many skulls of a joint model
TAIL = 0.05  # the ends of a 90% band
_WORTH_SHARING = 150  # quantities, between two cores


@dataclass(frozen=True)
class Convergence:
    """The worst R-hat, bulk ESS and tail ESS of a result, and the parameters that have them."""

    rhat: float
    rhat_at: str
    ess: float
    ess_at: str
    tail_ess: float
    tail_ess_at: str

    @classmethod
    def of(cls, table: pd.DataFrame) -> Convergence:
        rhat, bulk, tail = (table[name].to_numpy() for name in ("r_hat", "ess_bulk", "ess_tail"))
        high, low, lowest = rhat.argmax(), bulk.argmin(), tail.argmin()  # each picks a NaN first
        at = table.index
        figures = rhat[high].item(), at[high], bulk[low].item(), at[low]
        return cls(*figures, tail[lowest].item(), at[lowest])

    @property
    def converged(self) -> bool:
        """Never with a NaN."""
        return self.rhat <= MAX_RHAT and self.ess >= MIN_ESS and self.tail_ess >= MIN_ESS

    @property
    def can_be_pooled(self) -> bool:
        return self.rhat <= POOLED_RHAT and self.ess >= POOLED_ESS


def convergence(result: xr.DataTree) -> Convergence:
    return Convergence.of(mixing(elements(result)))


def pooled_convergence(result: xr.DataTree) -> Convergence:
    """Of what a joint model takes from a result: neither its depths nor its tails."""
    found = {key: draws for key, draws in elements(result).items() if not key.startswith("depth[")}
    return Convergence.of(mixing(found, tails=False))


def elements(result: xr.DataTree) -> dict[str, np.ndarray]:
    """The (chain, draw) of every element of every variable, but for constant Deterministics."""
    posterior = result["posterior"].to_dataset()
    if not {"chain", "draw"} <= set(posterior.dims):
        raise InputError("the result needs both chain and draw; to keep one, use isel(chain=[0])")
    derived = posterior.attrs.get("deterministics", "").split(",")
    found = {}
    for name, variable in posterior.items():
        variable = variable.transpose("chain", "draw", ...)
        values, coords = variable.values, [variable[dim].values for dim in variable.dims[2:]]
        for index in np.ndindex(values.shape[2:]):
            draws = values[(..., *index)]
            if name not in derived or not (draws == draws[0, 0]).all():
                at = ", ".join(str(coord[i]) for coord, i in zip(coords, index, strict=True))
                label = f"{name}[{at}]" if index else str(name)
                found[f"{label} {index}" if label in found else label] = draws
    return found


def mixing(quantities: dict[str, np.ndarray], tails: bool = True) -> pd.DataFrame:
    """R-hat and ESS. They are NaN for one chain, a NaN, or a quantity that never moves."""
    draws = np.array([*quantities.values()], float)
    table = pd.DataFrame(np.nan, [*quantities], ["r_hat", "ess_bulk", "ess_tail"])
    usable = np.isfinite(draws).all(axis=(1, 2)) & (np.ptp(draws, axis=(1, 2)) > 0)
    if usable.any() and draws.shape[1] >= 2 and draws.shape[2] >= 4:
        table[usable] = _figures(draws[usable].tobytes(), draws.shape[1:], tails)
    if stuck := stuck_chains(quantities):  # among many chains, R-hat can miss one
        table.loc[next(iter(stuck.values()))] = np.nan
    return table


@lru_cache(maxsize=1)  # a verdict asks again for what the sampler has just found
def _figures(raw: bytes, shape: tuple[int, ...], tails: bool) -> np.ndarray:
    def of(draws: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            tail = array_stats.ess(draws, method="tail", prob=TAIL) if tails else np.nan
            columns = array_stats.rhat(draws), array_stats.ess(draws), tail
        return np.column_stack(np.broadcast_arrays(*columns))

    draws = np.frombuffer(raw).reshape(-1, *shape)
    if len(draws) < _WORTH_SHARING:
        return of(draws)
    second_half = Errand(lambda: of(draws[len(draws) // 2 :]))
    return np.vstack([of(draws[: len(draws) // 2]), second_half.answer])


def stuck_chains(quantities: dict[str, np.ndarray]) -> dict[int, str]:
    """The chains in which most continuous quantities never move, each with one of those."""
    names = [name for name, draws in quantities.items() if draws.dtype.kind == "f"]
    if not names:
        return {}
    still = np.array([np.ptp(quantities[name], axis=1) == 0 for name in names])
    return {int(c): names[still[:, c].argmax()] for c in np.flatnonzero(still.mean(axis=0) > 0.5)}


def with_errors(table: pd.DataFrame, quantities: dict[str, np.ndarray]) -> pd.DataFrame:
    """`table`, with each quantity's mean, SD, and the Monte Carlo error of that mean."""
    draws = np.array([*quantities.values()], float)
    errors, usable = np.full(len(draws), np.nan), table["ess_bulk"].notna().to_numpy()
    if usable.any():
        errors[usable] = array_stats.mcse(draws[usable])
    return table.assign(mean=draws.mean(axis=(1, 2)), sd=draws.std(axis=(1, 2)), mcse=errors)


def worst_of(groups: pd.api.typing.DataFrameGroupBy) -> pd.DataFrame:
    """The worst figures in each group of rows that `with_errors` gave."""
    high, low = groups.max(skipna=False), groups.min(skipna=False)
    return high[["r_hat"]].join(low[["ess_bulk", "ess_tail"]]).join(high["mcse"])


def acceptance(result: xr.DataTree) -> pd.DataFrame:
    """For each kind of proposal, how many were made, and the share accepted."""
    stats = result["sample_stats"].to_dataset() if "sample_stats" in result else xr.Dataset()
    kinds = [found[1] for name in stats if (found := re.fullmatch("proposed_(.+)", str(name)))]
    counts = {
        kind.replace("_", " "): (stats[f"proposed_{kind}"], stats[f"accepted_{kind}"])
        for kind in kinds
    }
    if not kinds:  # PyMC's own steps, which don't tell their moves apart
        rates = [stats[name] for name in ("accepted", "acceptance_rate") if name in stats]
        counts = {"all": (xr.ones_like(rates[-1], int), rates[-1])} if rates else {}
    rows = {}
    for kind, both in counts.items():
        made, taken = (count.groupby("chain").sum(...).values for count in both)
        if made.any():
            by_chain = taken[made > 0] / made[made > 0]
            rows[kind] = made.sum(), taken.sum() / made.sum(), by_chain.min()
    return pd.DataFrame([*rows.values()], [*rows], ["proposed", "accepted", "least_in_a_chain"])
