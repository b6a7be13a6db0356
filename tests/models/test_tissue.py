"""The priors on depth, with no face."""

import csv
from dataclasses import replace

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import faceskull as fs
from faceskull.inference.compiling import compiled
from faceskull.models.tissue import scores
from faceskull.models.tissue.population import log_moments
from faceskull.models.tissue.priors import Swap
from faceskull.models.tissue.published import ADULTS, MARKER_SD_MM, T_TABLE_2023
from faceskull.models.tissue.shape import mode_shifts
from faceskull.models.tissue.table import DEPTH_SITES

from tissue import derive, held_out, read_samples

TABLE = fs.tissue_table(DEPTH_SITES)


def spans(low, high):
    return st.none() | st.tuples(*[st.floats(low, high)] * 2).map(sorted).map(tuple)


people = st.builds(
    fs.Person,
    st.sampled_from([None, "female", "male"]),
    spans(18, 110),
    spans(12, 60),
    st.sampled_from(["upright", "supine"]),
)


def log_normal(person, table=TABLE):
    own, correlation = table.of_person(person)
    mu, sigma = log_moments(own.mean, own.sd)
    return mu, correlation * np.outer(sigma, sigma)


@pytest.fixture(scope="module")
def samples(shared):
    return read_samples(shared / "data" / "tissue")


def test_the_depths_are_the_published_ones(shared):
    with (shared / "data" / "tissue" / "ttable_2023_adult.csv").open() as file:
        rows = {r["site"]: (float(r["mean_mm"]), float(r["sd_mm"])) for r in csv.DictReader(file)}
    assert rows == T_TABLE_2023


def test_the_effects_are_those_in_the_raw_tables(samples):
    found = derive(samples)
    for name, effects in ADULTS.effects.items():
        assert effects.keys() == found.effects[name].keys()
        rounding = 6e-5 if name == "age" else 6e-3
        assert_allclose(
            [found.effects[name][s] for s in effects], [*effects.values()], atol=rounding
        )
        assert_allclose(found.usual[name], ADULTS.usual[name], rtol=5e-3)
    for name in ("shared", "near", "reach_mm"):
        assert getattr(found, name) == pytest.approx(getattr(ADULTS, name), rel=0.02)


def test_people_of_a_study_that_was_left_out_are_covered(samples):
    for count, covered, score, _, plain_score in held_out(samples)["All"]:
        assert 0.85 < covered / count < 0.95
        assert score > plain_score


def test_sides_differ_by_more_than_1_mm_and_less_than_in_cadavers(shared):
    table, correlation = TABLE.of_person(fs.Person())
    with (shared / "data" / "tissue" / "derived_left_right.csv").open() as file:
        for row in csv.DictReader(file):
            left, right = (table.sites.index(f"{row['site']}_{side}") for side in "LR")
            sd = table.sd[left] * np.sqrt(2 - 2 * correlation[left, right])
            assert 1 < sd < float(row["sd_diff_mm"])


def test_with_nothing_known_each_site_has_its_published_mean_and_sd():
    table, _ = TABLE.of_person(fs.Person())
    assert_allclose([table.mean, table.sd], [TABLE.mean, TABLE.sd])


@given(people)
def test_any_person_has_a_valid_prior(person):
    table, correlation = TABLE.of_person(person, MARKER_SD_MM)
    assert np.linalg.eigvalsh(correlation).min() > 0.02
    assert (np.abs(np.log(table.mean / TABLE.mean)) < 1.5).all()
    op = table.sites.index("op")
    assert table.mean[op] == pytest.approx(TABLE.mean[op]), "no effect was measured there"


def test_an_unknown_covariate_is_integrated_over():
    """The prior for a range, or for either sex, is the mixture of those for each value."""
    exact = {name: {s: (b, 0) for s, (b, _) in by.items()} for name, by in ADULTS.effects.items()}
    table = replace(TABLE, population=replace(ADULTS, effects=exact))
    bmis = 18 * 2 ** ((np.arange(200) + 0.5) / 200)
    each = [log_normal(fs.Person(sex, bmi=bmi), table) for sex in "mf" for bmi in bmis]
    means, covariances = map(np.array, zip(*each, strict=True))
    mean, covariance = log_normal(fs.Person(bmi=(18, 36)), table)
    assert_allclose(mean, means.mean(axis=0), atol=1e-6)
    assert_allclose(covariance, covariances.mean(axis=0) + np.cov(means.T, bias=True), atol=1e-5)


def test_effects_come_with_their_uncertainty():
    go = TABLE.sites.index("go_L")
    (usual, before), (lying, after) = (
        log_normal(fs.Person(posture=p)) for p in ("upright", "supine")
    )
    shift, error = ADULTS.effects["supine"]["go"]
    assert_allclose([(lying - usual)[go], (after - before)[go, go]], [shift, error**2])
    variances = [log_normal(fs.Person(bmi=bmi))[1][go, go] for bmi in (24, 45)]
    assert variances[0] < variances[1] < before[go, go]


@pytest.mark.parametrize(
    ("facts", "cause"),
    [
        ({"age": 17}, "those of adults, from 18"),
        ({"age": (12, 30)}, "the age is 12"),
        ({"bmi": (35, 27)}, "low end first"),
        ({"bmi": float("nan")}, "between 12 and 60"),
        ({"sex": "x"}, "female or male"),
        ({"posture": "prone"}, "upright or supine"),
    ],
)
def test_an_impossible_person_is_refused(facts, cause):
    with pytest.raises(fs.InputError, match=cause):
        fs.Person(**facts)


def test_each_family_has_the_tables_moments():
    table = fs.tissue_table(["g", "go_L"])
    for prior in (table.normal(), table.lognormal(), table.student_t(9), table.correlated(0.4)):
        draws = pm.draw(prior, 20_000, random_seed=0, mode="FAST_COMPILE")
        assert_allclose([draws.mean(axis=0), draws.std(axis=0)], [table.mean, table.sd], rtol=0.03)
    assert np.corrcoef(draws.T)[0, 1] == pytest.approx(0.4, abs=0.02)


def test_scores_are_the_normal_values_of_the_same_rank():
    depth = np.array([3.0, 9.0, 17.0])
    found = scores.tabulated(pt.as_tensor(depth), Swap(("g", "n", "pg"), pm.Gamma.dist(6, 0.7)))
    expected = stats.norm.ppf(stats.gamma.cdf(depth, 6, scale=1 / 0.7))
    assert_allclose(found.eval(mode="FAST_COMPILE"), expected, atol=2e-3)

    grid = np.linspace(-20, 300, 100_001)
    z, slope = scores.lognormal(grid, 12.5, 6.0)
    density = stats.norm.pdf(z) * slope
    moments = [np.trapezoid(density * f, grid) for f in (1, grid, (grid - 12.5) ** 2, grid < 0)]
    assert_allclose(moments, [1, 12.5, 36, 0], atol=5e-3)


def test_modes_are_found_only_where_a_valley_parts_them():
    sides = ("go_L", "go_R")
    near, far = (pm.NormalMixture.dist([0.7, 0.3], [8, second], sigma=1) for second in (10, 18))
    assert not list(mode_shifts(Swap(sides, near)))
    shifts = list(mode_shifts(Swap(sides, far)))
    assert [tuple(shift) for shift in shifts] == [("go_L",), sides, ("go_R",)]
    assert_allclose([*shifts[1].values()], 10, atol=0.1)

    builds = [pm.MvNormal.dist(mean, np.eye(2)) for mean in ([8, 9], [18, 21])]
    assert not list(mode_shifts(Swap(sides, builds[0])))
    (shift,) = mode_shifts(Swap(sides, pm.Mixture.dist([0.6, 0.4], builds)))
    assert_allclose(np.abs([*shift.values()]), [10, 12], atol=0.2)


def test_a_fit_recovers_a_population_from_measurements_with_gaps(tmp_path):
    sites, rng = ["g", "n", "mp", "pg", "me", "go_L", "zy_L", "mio_L"], np.random.default_rng(0)
    true = replace(TABLE.at(sites), population=replace(ADULTS, shared=0.6, near=0.1))
    mean, covariance = log_normal(fs.Person(), true)
    depths = 1.2 * np.exp(rng.multivariate_normal(mean, covariance, 800))
    depths[:400, :2] = depths[400:500, 5] = np.nan
    depths[rng.random(depths.shape) < 0.01] = np.nan
    np.savetxt(tmp_path / "ours.csv", depths, "%.2f", ",", header=",".join(sites), comments="")

    table = fs.load_tissue(tmp_path / "ours.csv")
    found_mean, found = log_normal(fs.Person(), table.at(sites))
    assert_allclose(found_mean, mean + np.log(1.2), atol=0.04)
    assert_allclose(found, covariance, rtol=0.25)
    assert_allclose(table.at(["go_R", "ss"]).mean, [table.at(["go_L"]).mean[0], 13.5])


@pytest.mark.parametrize(
    "prior",
    [
        lambda mean: pm.StudentT.dist(4, mu=mean, sigma=2),
        lambda mean: pm.MvNormal.dist(mean, np.diag(mean)),
        lambda mean: pm.NormalMixture.dist([0.7, 0.3], np.c_[mean, 2 * mean], sigma=1),
        lambda mean: pm.Truncated.dist(pm.Gamma.dist(mu=mean, sigma=2), upper=60),
    ],
)
def test_a_prior_with_other_values_is_compiled_once_and_keeps_its_density(prior):
    depth, functions = pt.dvector(), []
    for mean in (np.array([5.0, 11.0]), np.array([6.5, 9.0])):
        logp = pm.logp(Swap(("g", "pg"), prior(mean)).dist, depth)
        functions.append(compiled(pm.Model(), [depth], [logp]))
        at = np.array([6.0, 10.0])
        expected = pm.logp(prior(mean), at).eval(mode="FAST_COMPILE")
        assert logp.eval({depth: at}, mode="FAST_COMPILE") == pytest.approx(expected)
    assert functions[0].function is functions[1].function


def test_a_prior_that_needs_its_numbers_as_constants_keeps_them():
    depths = np.linspace(0, 20, 21)
    swap = Swap(("g",), pm.Interpolated.dist(depths, depths))
    assert pm.logp(swap.dist, 10.0).eval(mode="FAST_COMPILE") == pytest.approx(np.log(10 / 200))
