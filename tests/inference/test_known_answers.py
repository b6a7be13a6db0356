"""Samplers against distributions whose moments are known."""

from dataclasses import replace

import arviz as az
import numpy as np
import pymc as pm
import pytest
from hypothesis import given
from numpy.testing import assert_allclose
from scipy import stats

import faceskull as fs
from faceskull.inference.guide import Guide
from faceskull.inference.inertia import Inertia
from faceskull.inference.quadratic import Gaussian, fit_gaussian

from oracles import assert_mean, seeds

QUIET = {"progressbar": False, "random_seed": 3}
RHO = 0.9


def correlated(size):
    sd = np.geomspace(0.5, 2, size)
    return np.linspace(-3, 3, size), np.outer(sd, sd) * RHO ** np.abs(
        np.subtract.outer(*[range(size)] * 2)
    )


@pytest.fixture(scope="module")
def truncated():
    """A correlated pair, cut off below x[0] = 0.5."""
    with pm.Model() as model:
        x = pm.MvNormal("x", np.zeros(2), [[1, RHO], [RHO, 1]], initval=np.ones(2))
        pm.Potential("cut", pm.math.where(x[0] > 0.5, 0, -np.inf))
    return model


def assert_truncated_moments(result):
    x, first = result.posterior["x"].values, stats.truncnorm(0.5, np.inf)
    assert x[..., 0].min() > 0.5
    assert_mean(x, first.mean() * np.array([1, RHO]))
    assert_mean(x**2, [first.moment(2), RHO**2 * first.moment(2) + 1 - RHO**2])
    assert_mean(x.prod(axis=-1), RHO * first.moment(2))


@pytest.mark.parametrize(("proposal", "size"), [("joint", 50), ("paper", 3)])
def test_a_correlated_gaussian(proposal, size):
    mean, cov = correlated(size)
    with pm.Model():
        pm.MvNormal("x", mean, cov, initval=np.zeros(size))
        result = fs.sample(proposal=proposal, draws=1000, **QUIET)
    offset = result.posterior["x"].values - mean
    assert fs.verdict(result).converged
    assert_mean(offset, 0)
    assert_mean(offset**2, np.diag(cov))
    assert_mean(offset[..., 1:] * offset[..., :-1], np.diag(cov, 1))


@pytest.mark.parametrize("proposal", ["joint", "paper"])
def test_a_truncated_gaussian(truncated, proposal):
    result = fs.sample(truncated, proposal=proposal, draws=2000, **QUIET)
    assert_truncated_moments(result)
    if proposal == "paper":
        assert result.sample_stats["accept"].mean() == pytest.approx(0.2, abs=0.03)


def test_a_wrong_guide_changes_nothing_but_the_speed(truncated):
    false_wall = np.array([[3.0, 0, -2]])  # against x[1] > 1.5, where a quarter of the mass is
    guide = Guide(np.array([0.5, 0]), np.diag([1.2, 0.8]), false_wall, np.ones(1), np.ones((1, 2)))
    with truncated:
        result = pm.sample(3000, chains=4, step=fs.JointMetropolis(guide=guide), **QUIET)
    assert_truncated_moments(result)


def test_kept_momentum_changes_nothing_but_the_speed(truncated):
    """A third of these glides are rejected at the cut. If they did not turn back, it would show."""
    guide = Guide.of(Gaussian(np.ones(2), 0.5 * np.eye(2)))
    step = fs.JointMetropolis(
        guide=replace(guide, inertia=Inertia(np.eye(2), np.full(2, 0.95))), model=truncated, thin=3
    )
    x = np.array([step.walk(np.ones(2), 4000) for _ in range(4)])
    assert_truncated_moments(az.from_dict({"posterior": {"x": x}}))


@given(seeds)
def test_renewed_momentum_is_standard_normal(seed):
    rng = np.random.default_rng(seed)
    inertia = Inertia.of(rng.normal(size=(5, 5)) @ rng.normal(size=(5, 30)))
    linear = np.array([inertia.renewed(*np.split(row, 2)) for row in np.eye(10)])
    assert_allclose(linear.T @ linear, np.eye(5), atol=1e-12)


def test_an_impossible_model_is_refused():
    with pm.Model():
        x = pm.Normal("x", shape=2)
        pm.Potential("never", pm.math.where(x[0] > 1e6, 0, -np.inf))
        with pytest.raises(ValueError, match="no start that these terms allow: never"):
            fs.sample(**QUIET)


@given(seeds)
def test_a_glide_keeps_the_guides_energy(seed):
    rng = np.random.default_rng(seed)
    mean, q, momentum = rng.normal(size=(3, 4))
    guide = Guide(mean, np.eye(4), rng.normal(size=(6, 5)), np.ones(6), q[None])
    end, log_ratio, _ = guide.glide(q, momentum, 1.3)
    # Without walls it is the textbook move, whose ratio cancels the Gaussian's density.
    free = replace(guide, push=np.zeros(6))
    turned, free_ratio, _ = free.glide(q, momentum, 1.3)
    assert_allclose(turned - mean, np.cos(1.3) * (q - mean) + np.sin(1.3) * momentum, atol=1e-9)
    assert free_ratio == pytest.approx(((turned - mean) ** 2 - (q - mean) ** 2).sum() / 2)
    assert log_ratio == pytest.approx(guide.energy(end) - guide.energy(q), rel=0.1, abs=0.3)


@given(seeds)
def test_the_gaussian_fit_is_exact_for_a_gaussian(seed):
    rng = np.random.default_rng(seed)
    sparse = rng.normal(size=(4, 12)) * (rng.random((4, 12)) < 0.3)
    precision, mean = sparse.T @ sparse + np.diag(rng.uniform(0.01, 50, 12)), rng.normal(0, 5, 12)

    def parts(x):
        logp, slope = -(x - mean) @ precision @ (x - mean) / 2, precision @ (mean - x)
        return (logp, 0, slope) if seed % 2 else (0, logp, 0 * slope)  # or from values alone

    start = Gaussian(np.zeros(12), 0.02 * np.eye(12))
    fit = fit_gaussian(parts, np.zeros(12), np.eye(12), np.zeros(12, bool), start).gaussian
    assert_allclose(fit.mean, mean, atol=1e-5)
    assert_allclose(fit.scale @ fit.scale.T, np.linalg.inv(precision), atol=1e-5)
