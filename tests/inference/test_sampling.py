import os
import signal

import numpy as np
import pymc as pm
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import faceskull as fs
from faceskull.inference.starts import dispersed_starts

from oracles import assert_mean, assert_same_distribution, mean_and_error, point_of

QUIET = {"progressbar": False, "random_seed": 2}
VARIABLES = ("alpha", "rotation", "translation", "depth")


def test_a_result_holds_the_contracts_variables_and_every_term(result, model):
    assert fs.verdict(result).converged
    assert set(result.posterior.data_vars) == {*VARIABLES, "discrepancy", "fullness"}
    assert result.posterior["alpha"].dims == ("chain", "draw", "component")
    assert result.posterior["depth"].dims == ("chain", "draw", "site")
    assert result.log_likelihood["tissue"].dims == ("chain", "draw", "marker")
    assert result.posterior.sizes["chain"] == 4

    draw = {"chain": 2, "draw": 7}
    groups = (result.log_prior, result.log_likelihood, result.log_potential)
    total = sum(
        float(term.sel(draw).sum()) for group in groups for term in group.data_vars.values()
    )
    logp = model.compile_logp(jacobian=False, mode="FAST_COMPILE")
    assert_allclose(total, logp(point_of(model, result, **draw)))


@pytest.mark.slow
def test_one_seed_gives_one_result_on_any_cores_and_under_spawn(model):
    short = QUIET | {"draws": 20, "max_draws": 40, "tune": 10, "chains": 2}
    first, *others = (
        fs.sample(model, **short, **where).posterior["alpha"].values
        for where in ({"cores": 1}, {"cores": 2}, {"cores": 2, "mp_ctx": "spawn"})
    )
    assert first.shape[:2] == (2, 40), "the run must have been extended to its cap"
    assert not np.array_equal(first[0], first[1])
    for other in others:
        assert_array_equal(first, other)


def test_starts_are_wider_than_the_posterior(model, result):
    step = fs.JointMetropolis(model=model)
    starts = dispersed_starts(step.space, step.guide, step.logp, 40, np.random.default_rng(0))
    spread = np.std([start["alpha"] for start in starts], axis=0)
    assert np.mean(spread / result.posterior["alpha"].std(("chain", "draw")).values) > 1.1


@pytest.mark.slow
def test_an_analysts_term_and_variables_give_the_right_answer(skull, face_model, result):
    """The answers come from closed forms, and from reweighting the unedited model's draws."""
    chin = face_model.landmarks["gnathion"]
    before = fs.faces(result, face_model).vertices([chin])[:, 0, 1].reshape(4, -1)
    targets, sd = before.mean() + before.std() * np.array([-0.5, 1.5]), before.std()

    model = fs.face_given_skull(skull, face_model)
    with model:
        kind = pm.Bernoulli("kind", 0.4)
        height = pm.Deterministic("height", model.face.points(["gnathion"])[0, 1])
        fs.terms.factor("chin", pm.Normal.dist(pm.math.where(kind, *targets[::-1]), sd), height)
        rate = pm.Gamma("rate", 2, 1)
        pm.Poisson("counts", rate, observed=[3, 5])
        edited = fs.sample(**QUIET)

    assert fs.verdict(edited).converged
    weights = stats.norm.pdf(before[..., None], targets, sd) * [0.6, 0.4]
    for name, numerator in (("kind", weights[..., 1]), ("height", before * weights.sum(axis=-1))):
        expected = numerator.sum() / weights.sum()
        _, error = mean_and_error(
            (numerator - expected * weights.sum(axis=-1)) / weights.sum(axis=-1).mean()
        )
        assert_mean(edited.posterior[name], expected, error)
    assert abs(edited.posterior["height"].mean() - before.mean()) < sd
    assert_mean(edited.posterior["rate"], 10 / 3)
    assert_mean(edited.posterior["rate"] ** 2, stats.gamma(10, scale=1 / 3).moment(2))


@pytest.mark.slow
def test_all_three_samplers_agree_on_a_real_skull(ict, real_skull):
    model = fs.face_given_skull(real_skull, ict.truncated(5), model="paper")
    joint = fs.sample(model, **QUIET)
    paper = fs.sample(model, proposal="paper", draws=700, max_draws=700, tune=150, **QUIET)
    starts = [
        {name: joint.posterior[name].values[c, 0] for name in VARIABLES[:3]} for c in range(2)
    ]
    with model:
        stock = pm.sample(
            2000, tune=500, chains=2, cores=2, step=pm.Metropolis(), initvals=starts, **QUIET
        )
    print(*(fs.verdict(run).convergence for run in (joint, paper, stock)), sep="\n")
    for name in VARIABLES:
        assert_same_distribution(paper.posterior[name], joint.posterior[name])
        assert_same_distribution(stock.posterior[name], joint.posterior[name])

    # The result of a plain pm.sample finds its face model by itself.
    gap = fs.faces(stock).mean_mesh().vertices - fs.faces(joint).mean_mesh().vertices
    spread = np.linalg.norm(fs.faces(joint).thinned(100).vertices().std(axis=0), axis=1).mean()
    assert np.linalg.norm(gap, axis=1).mean() < spread / np.sqrt(fs.verdict(stock).convergence.ess)


def test_ctrl_c_stops_the_run_and_returns_no_part_of_it(model, monkeypatch):
    monkeypatch.setattr(
        fs.JointMetropolis, "stop_tuning", lambda _: os.kill(os.getpid(), signal.SIGINT)
    )
    with pytest.raises(KeyboardInterrupt):
        fs.sample(model, cores=1, tune=5, **QUIET)


@pytest.mark.slow
def test_new_data_reach_the_sampler(skull, face_model, result):
    model = fs.face_given_skull(skull, face_model)
    pm.set_data(
        {name: model[name].get_value() + 30 for name in ("tissue_mean", "vault_mean")}, model
    )
    fuller = fs.sample(model, draws=20, max_draws=20, **QUIET)
    assert fuller.posterior["depth"].mean() > result.posterior["depth"].mean() + 10
