"""The scores and their errors, against SciPy, plain Monte Carlo and known Gaussians."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter
from scipy.special import logsumexp
from scipy.stats import multivariate_normal, ortho_group

import faceskull as fs
from faceskull.analysis.ranking.posterior import Posterior, repeats
from faceskull.analysis.ranking.scores import Scoring, log_scores

PLAIN, DENSITY = Scoring(tempering=1), Scoring("density")


def a_posterior(rng, count, narrowest=0.05):
    variances = np.minimum(np.geomspace(narrowest, 3, count), 0.99)
    axes = np.linalg.qr(rng.normal(size=(count, count))).Q
    mean = axes @ rng.normal(0, np.sqrt(1 - variances))
    return Posterior(mean[None], axes[None], variances[None]), (axes * variances) @ axes.T


def some_doubts(rng, fits, count):
    axes = np.linalg.qr(rng.normal(size=(fits, count, count))).Q
    return np.float32((axes * rng.uniform(0.02, 0.9, (fits, 1, count))) @ axes.mT)


@given(st.integers(0, 1000), st.integers(1, 30), st.integers(1, 70))
@settings(max_examples=15)
def test_the_density_is_scipy_s(seed, count, people):
    rng = np.random.default_rng(seed)
    posterior, covariance = a_posterior(rng, count)
    means, doubts = np.float32(rng.normal(size=(people, count))), some_doubts(rng, 4, count)
    which = rng.integers(4, size=people)
    expected = [
        multivariate_normal.logpdf(mean, posterior.mean[0], covariance + doubts[own])
        for mean, own in zip(means, which, strict=True)
    ]
    assert log_scores(posterior, means, doubts, which, DENSITY)[0] == pytest.approx(expected, 1e-4)


@pytest.mark.parametrize("tempering", [1, 1 / 3])
def test_the_ratio_is_posterior_over_population_averaged_over_the_candidate(tempering):
    rng = np.random.default_rng(0)
    posterior, covariance = a_posterior(rng, 4, 0.3)
    means, doubts = np.float32(rng.normal(0, 0.6, (2, 4))), some_doubts(rng, 2, 4)

    def mean_evidence(mean, doubt):
        forms = rng.multivariate_normal(mean, doubt, 200_000)
        ratios = multivariate_normal.logpdf(forms, posterior.mean[0], covariance)
        ratios -= multivariate_normal.logpdf(forms, np.zeros(4))
        return logsumexp(tempering * ratios)

    expected = np.array([*map(mean_evidence, means, doubts, strict=True)]) - mean_evidence(
        [0] * 4, np.eye(4)
    )
    found = log_scores(posterior, means, doubts, np.arange(2), Scoring(tempering=tempering))
    assert found[0] == pytest.approx(expected, abs=0.02)


@given(st.integers(0, 1000))
@settings(max_examples=5)
def test_a_record_that_says_nothing_scores_nothing(seed):
    posterior, _ = a_posterior(np.random.default_rng(seed), 20)
    nothing = np.zeros((2, 20), "f4"), np.float32([np.eye(20)] * 2), np.arange(2)
    assert log_scores(posterior, *nothing, Scoring()) == pytest.approx(0, abs=1e-3)


def test_few_draws_give_stable_scores_with_honest_errors():
    """300 effective draws in 100 dimensions."""
    rng = np.random.default_rng(1)
    truth, covariance = a_posterior(rng, 100)
    root = np.linalg.cholesky(covariance)
    own = truth.mean + rng.normal(size=(200, 100)) @ root.T
    forms = np.float32([*own, *rng.normal(size=(200, 100))])
    people = forms, np.zeros((1, 100, 100)), np.zeros(400, int)
    exact, found, errors, naive = log_scores(truth, *people, PLAIN)[0], [], [], []
    for _ in range(8):
        chain = lfilter([0.8], [1, -0.6], rng.normal(size=(1200, 100)), axis=0)
        draws = truth.mean + chain @ root.T
        scores = log_scores(Posterior.of_draws(draws, np.zeros((100, 100))), *people, PLAIN)
        found.append(scores[0])
        errors.append(repeats(scores).std(axis=0))
        naive.append(
            multivariate_normal.logpdf(forms, draws.mean(axis=0), np.cov(draws.T))
            - multivariate_normal.logpdf(forms, np.zeros(100))
        )
    assert np.corrcoef(exact, found[0])[0, 1] > 0.99
    # What the skull's own faces lose against the exact score is the estimate's divergence.
    assert (exact - found)[:, :200].mean() < (exact - naive)[:, :200].mean() * 0.8
    assert np.mean(errors) == pytest.approx(np.std(found, axis=0, ddof=1).mean(), 0.25)


def test_draws_of_the_population_pass_for_no_knowledge():
    draws = np.random.default_rng(0).normal(size=(300, 100)) @ ortho_group.rvs(100, random_state=0)
    assert np.linalg.eigvalsh(np.cov(draws.T)).min() < 0.25
    assert Posterior.of_draws(draws, np.zeros((100, 100))).variances[0].min() > 0.8


def test_what_cannot_be_scored_is_refused():
    with pytest.raises(fs.InputError, match="at least 40 draws"):
        Posterior.of_draws(np.zeros((39, 2)), np.zeros((2, 2)))
    with pytest.raises(fs.InputError, match="ratio or density"):
        Scoring("odds")
    with pytest.raises(fs.InputError, match="tempering"):
        Scoring(tempering=0)
