import numpy as np
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import faceskull as fs
from faceskull.inference.trace import TermTrace, traced

pytestmark = pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")


def test_equal_expressions_keep_their_own_names():
    with pm.Model() as model:
        rate = pm.Gamma("rate", 2, 1)
        pm.Deterministic("twice", 2 * rate)
        pm.Deterministic("double", 2 * rate)
        pm.Poisson("counts", rate, observed=[3, 5])
    point = {"rate_log__": np.array(np.log(3))}
    variables = traced(model)
    trace = TermTrace.of(
        model, point, variables, model.compile_fn(variables, inputs=model.value_vars)
    )
    trace.setup(1, 0)
    trace.record(point, in_warmup=False)
    assert [trace.point(0)[name] for name in ("rate", "twice", "double")] == pytest.approx(
        [3, 6, 6]
    )


@pytest.mark.parametrize("cores", [1, 2])
@pytest.mark.parametrize("has_switch", [False, True])
def test_each_draw_is_stored_with_its_own_terms(has_switch, cores):
    with pm.Model() as model:
        shift = 2.0 * pm.Bernoulli("switch", 0.5) if has_switch else 0.0
        rate = pm.Gamma("rate", 2, 1)
        pm.Poisson("counts", pm.Deterministic("mean", rate + shift), observed=[3, 5])
    short = {"draws": 40, "max_draws": 40, "chains": 2, "random_seed": 0, "progressbar": False}
    result = fs.sample(model, cores=cores, **short)
    drawn = result["posterior"]
    mean = drawn["rate"].values + (2 * drawn["switch"].values if has_switch else 0)
    assert np.unique(mean).size > 20
    assert_allclose(drawn["mean"], mean)
    assert_allclose(result["log_likelihood/counts"], stats.poisson.logpmf([3, 5], mean[..., None]))
    assert_allclose(result["log_prior/rate"], stats.gamma.logpdf(drawn["rate"], 2))
    assert "traced" not in result["sample_stats"]
