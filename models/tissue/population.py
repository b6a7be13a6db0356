"""How the logarithms of the depths vary together, and with build, sex, age and posture."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.spatial.distance import cdist

from faceskull.geometry.sites import unsided
from faceskull.geometry.vault import usual_position

_MOST_EXPLAINED = 0.75  # of a table's variance, by covariates; more means a narrower population


@dataclass(frozen=True)
class Population:
    """Covariates act on log depth. What they leave is correlated, in shares that sum to under 1."""

    usual: Mapping[str, tuple[float, float]]  # each covariate's mean and SD
    effects: Mapping[str, Mapping[str, tuple[float, float]]] = field(repr=False)  # and their SEs
    shared: float  # by all sites: the fullness that covariates don't explain
    near: float  # by sites within about `reach_mm`
    reach_mm: float
    sides: float  # the correlation of a site with its mirror image

    def log_depths(
        self, sites: Sequence[str], log_sd: np.ndarray, known: Mapping[str, tuple[float, float]]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The shift and the covariance of log depths, whose SDs are `log_sd` if nothing is known.

        Each covariate is integrated over, as a normal with the mean and SD in `known` or `usual`.
        """
        found = [[by.get(unsided(site), (0, 0)) for site in sites] for by in self.effects.values()]
        slope, error = np.reshape(found, (len(found), len(sites), 2)).transpose(2, 1, 0)
        usual_mean, usual_sd = np.array([self.usual[name] for name in self.effects]).T
        mean, sd = np.array([known.get(name, self.usual[name]) for name in self.effects]).T

        explained = (slope**2 @ usual_sd**2).clip(1e-12)
        kept = np.minimum(explained, _MOST_EXPLAINED * log_sd**2)
        rest = np.sqrt(log_sd**2 - kept)
        unknown = np.sqrt(kept / explained)[:, None] * slope * sd
        doubt = error * (mean - usual_mean)
        covariance = (np.outer(rest, rest) + doubt @ doubt.T) * self._correlation(sites)
        return slope @ (mean - usual_mean), covariance + unknown @ unknown.T

    def _correlation(self, sites: Sequence[str]) -> np.ndarray:
        positions = np.array([usual_position(site) for site in sites])
        positions[:, 0] = np.abs(positions[:, 0])
        correlation = self.shared + self.near * np.exp(-cdist(positions, positions) / self.reach_mm)
        bases = [unsided(site) for site in sites]
        correlation[np.equal.outer(bases, bases)] = max(self.sides, self.shared + self.near)
        np.fill_diagonal(correlation, 1)
        return correlation


def log_moments(mean: np.ndarray, sd: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and SD of the logarithm of a log-normal. It takes PyTensor's variables too."""
    variance = np.log1p((sd / mean) ** 2)
    return np.log(mean) - variance / 2, np.sqrt(variance)
