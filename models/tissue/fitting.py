"""Tables of depths from a user's files, fitted where those hold a row for each person."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.stats import multivariate_normal

from faceskull.formats import depth_tables
from faceskull.formats.provenance import checksums
from faceskull.geometry.errors import InputError, blaming
from faceskull.geometry.sites import unsided
from faceskull.models.tissue.population import Population, log_moments
from faceskull.models.tissue.table import DEPTH_SITES, TissueTable, tissue_table

MIN_PEOPLE = 10  # at a site
_MIN_PAIRS = 300  # of depths within one person, to fit how sites go together
_MIN_SHARE = 0.25  # of the published depths; centimetres give a tenth


def load_tissue(path: str | PathLike[str]) -> TissueTable:
    """Depths from a table of `site,mean,sd`, with a column `weight` for mixtures.

    A table with a row for each person is fitted. Sites that it lacks keep the published figures.
    """
    path = Path(path).expanduser()
    if not depth_tables.has_a_row_for_each_site(path):
        return fit_tissue(path)
    components = depth_tables.read_components(path)
    with blaming(path):
        return _table(components, [path])


def fit_tissue(path: str | PathLike[str], *more: str | PathLike[str]) -> TissueTable:
    """Fit log-normal depths, and how they go together, to tables with a row for each person.

    Gaps do no harm. A site measured on fewer than ten people keeps the published figures.
    """
    paths = [Path(each).expanduser() for each in (path, *more)]
    sites, logs = one_side([depth_tables.read_measurements(each) for each in paths])
    with blaming(", ".join(map(str, paths))):
        enough = np.isfinite(logs).sum(axis=0) >= MIN_PEOPLE
        if not enough.any():
            raise InputError(f"no site was measured on {MIN_PEOPLE} or more people")
        sites, logs = np.compress(enough, sites).tolist(), logs[:, enough]
        count, mu = np.isfinite(logs).sum(axis=0), np.nanmean(logs, axis=0)
        # The variance for a new person, which allows for the sample's own error.
        variance = np.nanvar(logs, axis=0) * (count + 1) / (count - 3)
        if flat := np.compress(variance < 1e-8, sites).tolist():
            raise InputError(f"everyone has the same depth at {', '.join(flat)}")
        mean = np.exp(mu + variance / 2)
        rows = np.column_stack([np.ones(len(mean)), mean, mean * np.sqrt(np.expm1(variance))])
        components = {unsided(site): row[None] for site, row in zip(sites, rows, strict=True)}
        table = _table(components, paths)
    return replace(table, population=fit_dependence(table.at(sites), logs))


def one_side(samples: Sequence[Mapping[str, np.ndarray]]) -> tuple[list[str], np.ndarray]:
    """Sites, and log depths (person, site), from the left side or else from the right."""
    sites = [site for site in DEPTH_SITES if not site.endswith("_R")]
    blocks = []
    for sample in samples:
        block = np.full((len(next(iter(sample.values()))), len(sites)), np.nan)
        for name in sorted(sample, key=lambda name: name.endswith("_R")):
            column = block[:, [unsided(site) for site in sites].index(unsided(name))]
            np.copyto(column, np.log(sample[name]), where=np.isnan(column))
        blocks.append(block)
    return sites, np.vstack(blocks)


def fit_dependence(table: TissueTable, logs: np.ndarray) -> Population:
    """The table's population, with the correlations under which `logs` is most likely."""
    seen = np.isfinite(logs)
    if (seen.sum(axis=1) * (seen.sum(axis=1) - 1)).sum() / 2 < _MIN_PAIRS:
        return table.population
    log_mean, log_sd = log_moments(table.mean, table.sd)
    groups = [
        (kind, (logs - log_mean)[(seen == kind).all(axis=1)][:, kind])
        for kind in np.unique(seen[seen.any(axis=1)], axis=0)
    ]

    def population(x: np.ndarray) -> Population:
        shared, near = x[0], x[1] * (table.population.sides - x[0])
        return replace(table.population, shared=shared, near=near, reach_mm=np.exp(x[2]))

    def misfit(x: np.ndarray) -> float:
        _, covariance = population(x).log_depths(table.sites, log_sd, {})
        return -sum(
            np.sum(multivariate_normal.logpdf(people, cov=covariance[np.ix_(kind, kind)]))
            for kind, people in groups
        )

    bounds = [(0, 0.8), (0, 1), np.log([5, 100])]
    return population(minimize(misfit, [0.2, 0.5, 3], bounds=bounds).x)


def _table(components: Mapping[str, np.ndarray], paths: Sequence[Path]) -> TissueTable:
    table = TissueTable.of(components, DEPTH_SITES)
    given = [site in components or unsided(site) in components for site in table.sites]
    share = np.median((table.mean / tissue_table(table.sites).mean)[given])
    if share < _MIN_SHARE:
        raise InputError(f"its depths are {share:.2g} times the usual ones; they must be in mm")
    return replace(table, name=", ".join(path.name for path in paths), files=checksums(*paths))
