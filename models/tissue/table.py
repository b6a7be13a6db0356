"""Tissue depths site by site, and the priors that they give."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pymc as pm
from pytensor.tensor import TensorVariable

from faceskull.geometry.errors import InputError
from faceskull.geometry.sites import SITES, unsided
from faceskull.geometry.vault import VAULT_SITES
from faceskull.models.tissue.person import Person
from faceskull.models.tissue.population import Population, log_moments
from faceskull.models.tissue.published import ADULTS, T_TABLE_2023, VAULT_DEPTHS

DEPTH_SITES = (*SITES, *VAULT_SITES)
_PUBLISHED = {site: np.array([(1, *both)]) for site, both in (T_TABLE_2023 | VAULT_DEPTHS).items()}


@dataclass(frozen=True, eq=False)
class TissueTable:
    """The depths at `sites`, in millimetres. A site has one component, or those of a mixture."""

    sites: tuple[str, ...]
    weights: np.ndarray = field(repr=False)  # (site, component), padded with zeros
    means: np.ndarray = field(repr=False)
    sds: np.ndarray = field(repr=False)
    population: Population = field(default=ADULTS, repr=False)
    name: str = "the 2023 T-Table"
    files: Mapping[str, str] = field(default_factory=dict, repr=False)  # names, and their SHA-256

    @classmethod
    def of(cls, components: Mapping[str, np.ndarray], sites: Iterable[str]) -> TissueTable:
        """From rows of (weight, mean, SD). Sites without any take the published figures."""
        sites, known = tuple(sites), _PUBLISHED | dict(components)
        if unknown := [site for site in sites if unsided(site) not in _PUBLISHED]:
            raise InputError(f"no such sites: {', '.join(unknown)}")
        found = [known.get(site, known[unsided(site)]) for site in sites]
        table = np.empty((len(sites), max(map(len, found), default=1), 3))
        for padded, rows in zip(table, found, strict=True):
            padded[:] = rows[0] * (0, 1, 1)
            padded[: len(rows)] = rows
        return cls(sites, *table.transpose(2, 0, 1))

    @property
    def mean(self) -> np.ndarray:
        return (self.weights * self.means).sum(axis=1)

    @property
    def sd(self) -> np.ndarray:
        spread = self.sds**2 + (self.means - self.mean[:, None]) ** 2
        return np.sqrt((self.weights * spread).sum(axis=1))

    @property
    def mixed_sites(self) -> tuple[str, ...]:
        """The sites that have several components."""
        return tuple(np.compress((self.weights > 0).sum(axis=1) > 1, self.sites).tolist())

    def at(self, sites: Iterable[str]) -> TissueTable:
        """The table of `sites`, in their order."""
        rows = dict(zip(self.sites, np.dstack([self.weights, self.means, self.sds]), strict=True))
        table = TissueTable.of(rows, sites)
        return replace(table, population=self.population, name=self.name, files=self.files)

    def of_person(
        self, person: Person, error_mm: float | np.ndarray = 0
    ) -> tuple[TissueTable, np.ndarray]:
        """The table for `person`, with an error in each depth, and its scores' correlation."""
        log_mean, log_sd = log_moments(self.mean, self.sd)
        shift, covariance = self.population.log_depths(self.sites, log_sd, person.covariates())
        mean = np.exp(log_mean + shift + np.diag(covariance) / 2)
        sd = mean * np.sqrt(np.expm1(np.diag(covariance)))
        stretch = (sd / self.sd)[:, None]
        means = mean[:, None] + stretch * (self.means - self.mean[:, None])
        table = replace(self, means=means, sds=np.hypot(stretch * self.sds, np.c_[error_mm]))

        _, log_sd = log_moments(table.mean, table.sd)
        correlation = covariance / np.outer(log_sd, log_sd)
        np.fill_diagonal(correlation, 1)
        return table, correlation

    def normal(self) -> TensorVariable:
        """A normal at each site, with its mean and SD."""
        return pm.Normal.dist(self.mean, self.sd)

    def lognormal(self) -> TensorVariable:
        """A log-normal at each site, with its mean and SD."""
        return pm.LogNormal.dist(*log_moments(self.mean, self.sd))

    def student_t(self, nu: float = 4) -> TensorVariable:
        """A Student-t at each site, with its mean and SD."""
        if nu <= 2:
            raise ValueError("nu must be above 2, or the Student-t has no SD")
        return pm.StudentT.dist(nu, mu=self.mean, sigma=self.sd * np.sqrt(1 - 2 / nu))

    def mixture(self) -> TensorVariable:
        """A Gaussian mixture at each site, of its components."""
        return pm.NormalMixture.dist(self.weights, self.means, sigma=self.sds)

    def correlated(self, r: float) -> TensorVariable:
        """One multivariate normal, in which every two sites correlate at `r`."""
        if not 0 <= r < 1:
            raise ValueError("r must be at least 0, and under 1")
        correlation = r + (1 - r) * np.eye(len(self.sites))
        return pm.MvNormal.dist(self.mean, chol=self.sd[:, None] * np.linalg.cholesky(correlation))


def tissue_table(sites: Iterable[str]) -> TissueTable:
    """The published depths in the order of `sites`, which is usually `skull.markers.names`."""
    return TissueTable.of({}, sites)
