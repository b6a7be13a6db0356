"""Whether the chains of a result can be trusted."""

from dataclasses import dataclass

import numpy as np
import xarray as xr
from arviz_stats.base import array_stats

MAX_RHAT = 1.01
MIN_ESS = 400


@dataclass(frozen=True)
class Convergence:
    """The worst R-hat and bulk ESS of a result, and the parameters that have them."""

    rhat: float
    rhat_at: str
    ess: float
    ess_at: str

    @property
    def converged(self) -> bool:
        return self.rhat <= MAX_RHAT and self.ess >= MIN_ESS  # never with a NaN


def convergence(result: xr.DataTree) -> Convergence:
    """Check every element of every variable in the posterior.

    One chain, or one that never moves, gives NaN. Only a Deterministic may be constant.
    """
    posterior = result["posterior"].to_dataset()
    derived = posterior.attrs.get("deterministics", "").split(",")
    labels, columns = [], []
    for name, variable in posterior.items():
        variable = variable.transpose("chain", "draw", ...)
        for index in np.ndindex(variable.shape[2:]):
            values = variable.values[(..., *index)].astype(float)
            if name in derived and (values == values[0, 0]).all():
                continue
            at = [
                str(variable[dim].values[i])
                for dim, i in zip(variable.dims[2:], index, strict=True)
            ]
            labels.append(f"{name}[{', '.join(at)}]" if at else str(name))
            columns.append(values)

    draws = np.array(columns)
    rhat, ess = np.full((2, len(draws)), np.nan)
    usable = np.isfinite(draws).all(axis=(1, 2)) & (np.ptp(draws, axis=(1, 2)) > 0)
    if usable.any() and posterior.sizes["chain"] >= 2 and posterior.sizes["draw"] >= 4:
        with np.errstate(all="ignore"):
            rhat[usable] = array_stats.rhat(draws[usable], chain_axis=1, draw_axis=2)
            ess[usable] = array_stats.ess(draws[usable], chain_axis=1, draw_axis=2)
    high, low = rhat.argmax(), ess.argmin()  # both pick a NaN first
    return Convergence(float(rhat[high]), labels[high], float(ess[low]), labels[low])
