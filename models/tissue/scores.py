"""Normal scores: how unusual each depth is, as the standard normal value of the same rank."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from faceskull.geometry.sites import SITES
from faceskull.models.face import shared
from faceskull.models.tissue.population import log_moments
from faceskull.models.tissue.priors import FAR, GRID_MM, Swap

_KNEE = 0.25  # of the median depth
_GRID_STEP = float(GRID_MM[1] - GRID_MM[0])


@dataclass(frozen=True, eq=False)
class Scores:
    """The depths at `sites` as normal scores, and the prior that makes them so."""

    sites: tuple[str, ...]
    values: TensorVariable
    on_grid: np.ndarray  # (depth on `GRID_MM`, site)
    sd: np.ndarray  # of the depths
    correlation: np.ndarray

    def at(self, depth: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The scores of rows of depths, their slopes, and the slopes of the log slopes."""
        place = (depth - float(GRID_MM[0])) / _GRID_STEP
        node = np.rint(np.fmin(np.fmax(place, 0), len(GRID_MM) - 1))
        at = node.astype(int) + len(GRID_MM) * np.arange(len(self.sites))
        score, rate, change = (table.take(at) for table in self._tables)
        return score + rate * (place - node) * _GRID_STEP, rate, change

    @cached_property
    def _tables(self) -> list[np.ndarray]:
        rate = np.gradient(self.on_grid, _GRID_STEP, axis=0)
        change = np.gradient(np.log(rate), _GRID_STEP, axis=0)
        return [table.T.astype(np.float32).ravel() for table in (self.on_grid, rate, change)]

    @cached_property
    def precision(self) -> np.ndarray:
        return np.linalg.inv(self.correlation)

    @cached_property
    def weights(self) -> np.ndarray:
        """Those of fullness: the mean over the markers, scaled to an SD of 1."""
        is_marker = np.isin(self.sites, list(SITES)).astype(float)
        return is_marker / np.sqrt(is_marker @ self.correlation @ is_marker)

    def patterns(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The broadest ways in which depths vary, (site, pattern), and the covariance left over."""
        covariance = self.correlation * np.outer(self.sd, self.sd)
        variances, axes = np.linalg.eigh(covariance)
        patterns = (axes * np.sqrt(variances))[:, ::-1][:, :count]
        return patterns, covariance - patterns @ patterns.T


def lognormal(depth: Any, mean: Any, sd: Any, origin: Any = 0.0) -> tuple[Any, Any]:
    """The scores of log-normal depths and their slopes, for arrays or for PyTensor's variables.

    Far below the median, the logarithm goes on as a straight line. So skin under the bone is very
    unlikely but not impossible, and a sampler that starts there can see the way out.
    """
    depth, (mu, sigma) = depth - origin, log_moments(mean - origin, sd)
    above = depth.clip(_KNEE * np.exp(mu), np.inf)
    return (np.log(above) + depth / above - 1 - mu) / sigma, 1 / (sigma * above)


def tabulated(depth: TensorVariable, swap: Swap) -> TensorVariable:
    """The scores of `depth` under any univariate prior. They are capped, to bound a copula."""
    table = shared(swap.scores.clip(-FAR, FAR).T.ravel())
    place = pt.clip((depth - GRID_MM[0]) / _GRID_STEP, 0, len(GRID_MM) - 1.001)
    cell = pt.floor(pt.switch(pt.isnan(place), 0, place)).astype("int64")
    at = cell + shared(len(GRID_MM) * np.arange(len(swap.sites)))
    return table[at] + (place - cell) * (table[at + 1] - table[at])
