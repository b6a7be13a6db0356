"""Normal scores: how unusual each depth is, as the standard normal value of the same rank."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable
from scipy.special import ndtri

from faceskull.geometry.sites import SITES
from faceskull.models.face import shared
from faceskull.models.tissue.population import log_moments
from faceskull.models.tissue.priors import GRID_MM, Swap

_KNEE = 0.25  # of the median depth
_MOST_UNUSUAL = 1e-6  # as a tail's probability


@dataclass(frozen=True, eq=False)
class Scores:
    """The depths at `sites` as log-normal scores, and the moments that their prior gives."""

    sites: tuple[str, ...]
    values: TensorVariable
    mean: np.ndarray
    sd: np.ndarray
    origin: np.ndarray  # of the logarithm: 0, but for a swapped prior whatever gives its skew
    correlation: np.ndarray

    @cached_property
    def precision(self) -> np.ndarray:
        return np.linalg.inv(self.correlation)

    @cached_property
    def log_sd(self) -> np.ndarray:
        return log_moments(self.mean - self.origin, self.sd)[1]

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
    """The scores of depths under any univariate prior. It needs no CDF."""
    mass = np.exp(swap.log_density)
    below = (np.cumsum(mass, axis=0) - mass / 2) / mass.sum(axis=0)
    table = shared(ndtri(below.clip(_MOST_UNUSUAL, 1 - _MOST_UNUSUAL)).T.ravel())
    place = pt.clip((depth - GRID_MM[0]) / (GRID_MM[1] - GRID_MM[0]), 0, len(GRID_MM) - 1.001)
    cell = pt.floor(pt.switch(pt.isnan(place), 0, place)).astype("int64")
    at = cell + shared(len(GRID_MM) * np.arange(len(swap.sites)))
    return table[at] + (place - cell) * (table[at + 1] - table[at])
