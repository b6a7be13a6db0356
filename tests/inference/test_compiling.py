import os
import pickle

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import faceskull as fs
from faceskull.geometry.errands import Errand
from faceskull.geometry.kernels import MISS_MM
from faceskull.inference.compiling import compiled, merged
from faceskull.inference.focus import Focus
from faceskull.inference.space import Space
from faceskull.models import face_given_skull

from oracles import point_of

pytestmark = pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")


def density(mean, sd=1.0, swapped=False):
    with pm.Model() as model:
        a, b = pm.Data("mean", mean), pm.Flat("x")
        pm.Potential("term", pm.logp(pm.Normal.dist(0, sd), a - 2 * b if swapped else b - 2 * a))
    return model, compiled(model, model.value_vars, [model.logp()])


def test_models_share_a_function_only_if_their_graphs_are_alike_and_never_their_data():
    (model, first), (_, second), x = density(1.0), density(5.0), np.array(0.5)
    assert first.function is second.function
    pm.set_data({"mean": 3.0}, model)
    for function, expected in (
        (first, stats.norm.logpdf(-5.5)),
        (pickle.loads(pickle.dumps(first)), stats.norm.logpdf(-5.5)),
        (second, stats.norm.logpdf(-9.5)),
        (density(5.0, sd=2.0)[1], stats.norm.logpdf(-9.5, scale=2)),
        (density(5.0, swapped=True)[1], stats.norm.logpdf(4)),
    ):
        assert_allclose(function(x), [expected])


def test_the_quick_terms_are_the_exact_ones_on_most_faces_of_a_posterior(model, result):
    space = Space(model, model.continuous_value_vars, model.initial_point())
    q = np.array([space.as_vector(point_of(model, result, draw=draw)) for draw in range(300)])
    terms = merged([pt.add(*(term.sum() for term in model.logp(sum=False)))])
    focus = Focus(space, terms)
    focus.on(q[:200])
    quick, exact = (space.function(one, care="interpreted") for one in (focus.terms, terms))
    assert np.mean([abs(quick(at)[0] - exact(at)[0]) < 0.01 for at in q[200:]]) > 0.9


def test_a_quick_ray_misses_the_skin_where_the_exact_one_does(skull, face_model):
    with pm.Model() as model:
        face = fs.terms.shape_and_pose(face_model, skull)
        # From inside the neck: some rays meet its skin, and some leave by its open end.
        downwards = skull.frame.turn([(0, -1, slope) for slope in np.linspace(-3, 3, 40)])
        depths = face.depths(skull.frame.apply([(0, -100, -10)] * 40), downwards)
    space = Space(model, model.continuous_value_vars, model.initial_point())
    q = np.random.default_rng(0).standard_normal((100, len(space.initial)))
    q[:, space.blocks["rotation"]] *= 0.1
    focus = Focus(space, terms := model.replace_rvs_by_values([depths]))
    focus.on(q)
    quick, exact = (
        np.array([*map(space.function(one, care="interpreted"), q)]) for one in (focus.terms, terms)
    )
    assert 0.1 < np.mean(exact == MISS_MM) < 0.9
    assert np.mean(quick[exact == MISS_MM] == MISS_MM) > 0.98
    assert np.isclose(quick, exact, atol=0.01).mean() > 0.95


def test_a_correction_from_a_fork_gives_the_same_draws(skull, face_model, model, monkeypatch):
    short = {"draws": 3, "max_draws": 3, "tune": 0, "random_seed": 0, "progressbar": False}
    expected = fs.sample(model, cores=1, **short)["posterior"]
    monkeypatch.setattr("faceskull.geometry.errands.may_fork", True)
    deferred = face_given_skull.face_given_skull(skull, face_model)
    assert not hasattr(deferred, "correction")
    assert fs.sample(deferred, cores=2, **short)["posterior"].equals(expected)


def test_an_errand_answers_from_a_fork_or_else_from_here():
    here = os.getpid()
    assert Errand(os.getpid).answer == here != Errand(os.getpid, fork=True).answer
    assert Errand(lambda: os.getpid() == here or os._exit(9), fork=True).answer is True
    with pytest.raises(fs.InputError, match="nowhere"):
        _ = Errand(lambda: fs.load_result("nowhere"), fork=True).answer
