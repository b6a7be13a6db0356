import numpy as np
import pytest
from hypothesis import given, settings

from faceskull.geometry.envelope import Penalty
from faceskull.geometry.sites import SITES
from faceskull.models.tissue.double_counting import REACH, Geometry, correction
from faceskull.models.tissue.priors import GRID_MM
from faceskull.models.tissue.scores import Scores

from oracles import seeds


@settings(max_examples=4)
@given(seed=seeds)
def test_in_a_linear_normal_model_the_correction_restores_the_prior_of_fullness(skull, seed):
    rng, sites, size = np.random.default_rng(seed), tuple(SITES)[:8], 20
    slopes, offset = rng.normal(0, 0.25, (8, size)), rng.uniform(-1.5, 1.5)
    on_grid = np.tile(GRID_MM[:, None] - 10, 8)
    scores = Scores(sites, None, on_grid, np.ones(8), 0.4 + 0.6 * np.eye(8))
    geometry = Geometry(
        size,
        lambda x: 10 + offset + x @ slopes.T,
        lambda x: np.full((len(x), 1, 3), 500.0),
        Penalty(skull.envelope, 1.0, 0.3),
    )
    (relief, tilt), *_ = correction(geometry, scores)

    face = slopes @ np.linalg.inv(np.eye(size) - relief @ relief.T) @ slopes.T
    covariance = np.linalg.inv(np.linalg.inv(face) + scores.precision)
    mean = scores.weights @ covariance @ np.linalg.solve(face, np.full(8, offset))
    variance, f = scores.weights @ covariance @ scores.weights, np.linspace(-6, 6, 1000)
    density = np.exp(tilt(f.clip(-REACH, REACH)) - (f - mean) ** 2 / (2 * variance))
    assert variance < 0.85
    assert np.average(f, weights=density) == pytest.approx(0, abs=0.25)
    assert np.cov(f, aweights=density) ** 0.5 == pytest.approx(1, abs=0.15)
