"""The default tissue prior from the raw tables, and on people held out: `tissue.py [DATA]`."""

import csv
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy import stats

from faceskull.formats.depth_tables import read_measurements
from faceskull.geometry.sites import unsided
from faceskull.models.tissue.fitting import fit_dependence, one_side
from faceskull.models.tissue.person import Person
from faceskull.models.tissue.population import Population, log_moments
from faceskull.models.tissue.published import ADULTS
from faceskull.models.tissue.table import tissue_table

from harness import header, row

# The two Australian studies share a laboratory and a method, so they are held out together.
SAMPLES = {
    "Australia, ultrasound": ["preisler_stephan_2016", "stephan_sievwright_2018"],
    "US women, ultrasound": ["manhein_2000_women_41plus"],
    "Turkey, supine CT": ["bulut_2014"],
    "Cadavers, 2002": ["simpson_henneberg_2002"],
    "Cadavers, 2006": ["domaracki_stephan_2006"],
}
SUPINE = "Turkey, supine CT"
COVARIATES = ("log_bmi", "male", "age")


@dataclass(frozen=True)
class Sample:
    files: list[dict[str, np.ndarray]]  # depths as measured, by site and side
    people: list[Person]

    @property
    def logs(self) -> np.ndarray:
        return one_side(self.files)[1]

    @property
    def covariates(self) -> np.ndarray:
        known = [person.covariates() for person in self.people]
        return np.array([[each.get(name, [np.nan])[0] for name in COVARIATES] for each in known])


def read_samples(folder: Path) -> dict[str, Sample]:
    def person(cells: dict[str, str], posture: str) -> Person:
        sized = cells.get("height_mm") and cells.get("weight_kg")
        bmi = float(cells["weight_kg"]) / (float(cells["height_mm"]) / 1e3) ** 2 if sized else None
        return Person(cells["sex"] or None, float(cells["age"] or 0) or None, bmi, posture)

    samples = {}
    for name, studies in SAMPLES.items():
        paths = [folder / f"raw_{study}.csv" for study in studies]
        rows = [cells for path in paths for cells in csv.DictReader(path.read_text().splitlines())]
        people = [person(cells, "supine" if name == SUPINE else "upright") for cells in rows]
        samples[name] = Sample([read_measurements(path) for path in paths], people)
    return samples


def derive(samples: Mapping[str, Sample]) -> Population:
    """Every figure of the default prior that does not come from the T-Table."""
    sites, logs = one_side([file for sample in samples.values() for file in sample.files])
    table = tissue_table(sites)
    upright = [each for each in samples.values() if any(person.bmi for person in each.people)]
    x = np.vstack([each.covariates for each in upright])
    usual = dict(zip(COVARIATES, zip(np.nanmean(x, 0), np.nanstd(x, 0), strict=True), strict=True))
    usual |= {"male": (0.5, 0.5), "supine": (0, 0)}
    population = replace(ADULTS, usual=usual, effects=_effects(upright, sites))
    if SUPINE in samples:
        posture = _posture(population, samples[SUPINE], upright, sites)
        population = replace(population, effects={**population.effects, "supine": posture})
    return fit_dependence(replace(table, population=population), logs)


def _effects(samples: list[Sample], sites: list[str]) -> dict[str, dict]:
    """One least-squares fit a site, with an intercept for each sample."""
    x = np.vstack([each.covariates for each in samples])
    which = np.repeat(np.eye(len(samples)), [len(each.people) for each in samples], axis=0)
    effects: dict[str, dict] = {name: {} for name in COVARIATES}
    for site, y in zip(sites, np.vstack([each.logs for each in samples]).T, strict=True):
        seen = np.isfinite(y) & np.isfinite(x).all(axis=1)
        if seen.any():
            varies = np.ptp(x[seen], axis=0) > 0
            design = np.hstack([x[seen][:, varies], which[seen][:, which[seen].any(axis=0)]])
            slopes, (squares,), rank, _ = np.linalg.lstsq(design, y[seen])
            variances = np.diag(np.linalg.inv(design.T @ design)) * squares / (seen.sum() - rank)
            names = np.compress(varies, COVARIATES)
            for name, slope, variance in zip(names, slopes, variances, strict=False):
                effects[name][unsided(site)] = slope, np.sqrt(variance)
    return {name: _pooled(by_site) for name, by_site in effects.items()}


def _pooled(effects: dict) -> dict:
    """Each site's effect, drawn towards the others' as far as it is uncertain.

    The spread of true effects is DerSimonian and Laird's. Without this, an age effect that was
    measured on the young would be carried to the old at full size.
    """
    if not effects:
        return {}
    slope, error = np.array([*effects.values()]).T
    weight = error**-2
    excess = weight @ (slope - np.average(slope, weights=weight)) ** 2 - (len(slope) - 1)
    spread = max(excess, 0) / (weight.sum() - weight @ weight / weight.sum())
    weight = 1 / (error**2 + spread)
    own, common = spread * weight, np.average(slope, weights=weight)
    variance = own * error**2 + (1 - own) ** 2 / weight.sum()
    pooled = zip(common + own * (slope - common), np.sqrt(variance), strict=True)
    return dict(zip(effects, pooled, strict=True))


def _posture(population: Population, supine: Sample, upright: list[Sample], sites: list) -> dict:
    """The supine sample's excess, which is as doubtful as the upright samples' are large."""
    table = tissue_table(sites)
    log_mean, log_sd = log_moments(table.mean, table.sd)

    def excess(sample: Sample) -> np.ndarray:
        shifts = [population.log_depths(sites, log_sd, p.covariates())[0] for p in sample.people]
        return np.ma.masked_invalid(sample.logs - log_mean - shifts).mean(axis=0).filled(np.nan)

    doubt = log_sd * np.sqrt(np.nanmean([(excess(each) / log_sd) ** 2 for each in upright]))
    found = zip(map(unsided, sites), excess(supine), doubt, strict=True)
    return {site: (shift, error) for site, shift, error in found if np.isfinite(shift)}


def scores(sample: Sample, population: Population, informed: bool) -> np.ndarray:
    """Depths; those within the 90% intervals, and the log score; the same for T-Table normals."""
    totals, people = np.zeros(5), iter(sample.people)
    for file in sample.files:
        table = replace(tissue_table(file), population=population)
        for depths, person in zip(np.column_stack([*file.values()]), people, strict=False):
            seen = np.isfinite(depths)
            if not seen.any():
                continue
            ours, correlation = table.of_person(person if informed else Person())
            mu, sigma = (part[seen] for part in log_moments(ours.mean, ours.sd))
            z, plain = (np.log(depths[seen]) - mu) / sigma, ((depths - table.mean) / table.sd)[seen]
            joint = stats.multivariate_normal.logpdf(z, cov=correlation[np.ix_(seen, seen)])
            totals += (
                seen.sum(),
                (np.abs(z) < stats.norm.ppf(0.95)).sum(),
                joint - np.log(sigma * depths[seen]).sum(),
                (np.abs(plain) < stats.norm.ppf(0.95)).sum(),
                (stats.norm.logpdf(plain) - np.log(table.sd[seen])).sum(),
            )
    return totals


def held_out(samples: Mapping[str, Sample]) -> dict[str, np.ndarray]:
    """Each sample's scores, with nothing known and with its covariates, from the others alone."""
    found = {}
    for name, sample in samples.items():
        population = derive({other: samples[other] for other in samples if other != name})
        found[name] = np.array([scores(sample, population, informed) for informed in (False, True)])
    return found | {"All": sum(found.values())}


def main(data: Path) -> None:
    samples = read_samples(data / "data" / "tissue")
    population = derive(samples)
    print(population)
    for name, effects in population.effects.items():
        digits = 4 if name == "age" else 2
        print(name, {site: np.round(both, digits).tolist() for site, both in effects.items()})

    header("Held out", "Depths", "T-Table normals", "Default", "With covariates")
    for name, (blind, informed) in held_out(samples).items():
        pairs = np.array([blind[3:], blind[1:3], informed[1:3]]) / blind[0]
        row(name, f"{blind[0]:.0f}", *(f"{share:.1%}, {score:.3f}" for share, score in pairs))


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "../shared"))
