import numpy as np
import pymc as pm
import pytest

from faceskull.inference.trace import TermTrace, traced


def test_equal_expressions_keep_their_own_names():
    with pm.Model() as model:
        rate = pm.Gamma("rate", 2, 1)
        pm.Deterministic("twice", 2 * rate)
        pm.Deterministic("double", 2 * rate)
        pm.Poisson("counts", rate, observed=[3, 5])
    point = {"rate_log__": np.array(np.log(3))}
    trace = TermTrace.of(model, point, traced(model))
    trace.setup(1, 0)
    trace.record(point, in_warmup=False)
    assert [trace.point(0)[name] for name in ("rate", "twice", "double")] == pytest.approx(
        [3, 6, 6]
    )
