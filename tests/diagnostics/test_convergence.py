import arviz as az
import numpy as np
import pytest
from hypothesis import given

import faceskull as fs
from faceskull.diagnostics.convergence import convergence

from oracles import seeds


def good(seed=0):
    return np.random.default_rng(seed).normal(size=(4, 1000, 3))


def result_of(**draws):
    return az.from_dict({"posterior": draws})


def spoilt(index, value):
    draws = good()
    draws[index] = value
    return draws


@given(seeds)
def test_the_figures_are_arvizs_worst(seed):
    result = result_of(x=good(seed), y=good(seed + 1)[..., 0].cumsum(axis=1))
    found = convergence(result)
    assert found.rhat == pytest.approx(az.rhat(result)["y"].item())
    assert found.ess == pytest.approx(az.ess(result)["y"].item())
    assert (found.rhat_at, found.converged) == ("y", False)


def test_independent_draws_have_converged():
    assert convergence(result_of(x=good())).converged


@pytest.mark.filterwarnings("ignore:Found chain dimension")
@pytest.mark.parametrize(
    "draws",
    [
        good()[:1],
        good()[:, :3],
        good()[:, :60],
        spoilt(0, 0.0),
        spoilt((..., 1), 2.0),
        spoilt((0, 5, 2), np.nan),
        spoilt(3, good()[3] + 0.5),
    ],
    ids=["one chain", "three draws", "low ESS", "stuck chain", "constant", "NaN", "chain apart"],
)
def test_what_never_counts_as_converged(draws):
    verdict = fs.verdict(result_of(x=draws))
    assert not verdict.converged
    assert "NOT CONVERGED" in str(verdict)


def test_a_deterministic_may_be_constant():
    result = result_of(x=good(), fixed=np.zeros((4, 1000)))
    result["posterior"].attrs["deterministics"] = "fixed"
    assert convergence(result).converged


def test_the_verdict_names_the_marker_that_fits_worst(result):
    moved = result.copy(deep=True)
    moved["posterior/depth"].loc[{"site": "mio_L"}] += 15
    worst = fs.verdict(moved).markers[0]
    assert worst.site == "mio_L"
    assert (worst.prior_mean, worst.prior_sd) == pytest.approx((6.5, np.hypot(3.0, 0.6)))
    assert "mio_L" in str(fs.verdict(moved))
