from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import faceskull as fs
from faceskull.analysis.joint.pairs import Pair
from faceskull.analysis.joint.pooling import pooled, regression

from cases import with_provenance
from oracles import seeds


def test_with_many_skulls_it_is_the_papers_gaussian_over_all_pairs(face_model, stiff_skulls):
    rng = np.random.default_rng(0)
    skulls, root = rng.standard_normal((3000, 3)), 0.02 * rng.standard_normal((18, 18))
    means = 0.05 * (skulls @ rng.standard_normal((3, 18)) + np.sin(skulls[:, :1] * np.arange(18)))
    pairs = (Pair("", "", 1, 1, *both, root @ root.T) for both in zip(skulls, means, strict=True))
    joint = pooled(pairs, face_model, stiff_skulls, {})
    faces = means + rng.standard_normal(means.shape) @ root.T
    sampled, slopes = np.cov(np.hstack([skulls, faces]).T), joint.slopes
    assert_allclose(slopes.T, sampled[:3, 3:], atol=0.012)
    assert_allclose(slopes @ slopes.T + joint.within + joint.between, sampled[3:, 3:], atol=0.003)


@given(seeds, st.integers(3, 30))
def test_what_is_missed_is_that_of_refitting_without_each_skull(seed, count):
    rng = np.random.default_rng(seed)
    skulls, sizes = rng.normal(1, 1, (count, 6)), np.diag(0.5 ** np.arange(6))
    faces = skulls @ sizes @ rng.standard_normal((6, 4)) + rng.normal(3, 0.3, (count, 4))
    mean, slopes, missed = regression(skulls, faces, sizes, np.eye(4))

    def fit(rows, ridge):
        design = np.c_[np.ones(count), skulls]
        penalty = np.diag(np.r_[0, ridge / np.diag(sizes) ** 2])
        lines = np.linalg.solve(
            design[rows].T @ design[rows] + penalty, design[rows].T @ faces[rows]
        )
        return lines, faces - design @ lines

    everyone = np.ones(count, bool)
    ridges = np.geomspace(1e-4, 1e4, 49)
    ridge = min(ridges, key=lambda r: np.abs(fit(everyone, r)[0][1:] - slopes.T).max())
    assert_allclose(fit(everyone, ridge)[0], np.vstack([mean, slopes.T]), atol=1e-6)
    rest = np.array([fit(np.arange(count) != out, ridge)[1][out] for out in range(count)])
    assert_allclose(missed, rest.T @ rest / count, rtol=1e-4, atol=1e-6)


@pytest.fixture(scope="module")
def results(joint, stiff_skulls):
    """On skulls whose coefficients they do not record."""
    alphas = np.vstack([np.eye(3), -np.eye(3)])
    skulls = (stiff_skulls.skull(alpha) for alpha in alphas)
    marked = (fs.Skull.from_points([], [], skull.points) for skull in skulls)
    drawn = [joint.given(skull).result(300, seed) for seed, skull in enumerate(marked)]
    facts = {key: value for key, value in fs.provenance(drawn[0]).items() if key != "joint"}
    return [with_provenance(result, facts) for result in drawn]


def test_results_give_back_the_model_that_they_came_from(joint, results, stiff_skulls, face_model):
    again, face = fs.joint_from_results(results, stiff_skulls), face_model.outer_vertices
    first, second = (one.given(stiff_skulls.skull([1, -1, 0.5])).faces for one in (joint, again))
    assert np.linalg.norm(first.mean - second.mean, axis=1)[face].mean() < 0.6
    assert_allclose(*(np.linalg.norm(m.basis[face]) for m in (first, second)), rtol=0.1)


def test_a_result_that_falls_short_is_listed_and_not_pooled(result, stiff_skulls, skull, caplog):
    short = result.isel(draw=slice(10))
    halves = [result.isel(chain=chains) for chains in ([0, 1], [2, 3])]
    joint = fs.joint_from_results([halves[0], short, halves[1]], stiff_skulls)
    assert list(joint.left_out) == ["result 2"]
    assert "Left out: result 2: R-hat" in repr(joint)
    assert "result 2" in caplog.text
    assert_allclose(joint.within, fs.joint_from_results(halves, stiff_skulls).within)
    face = joint.space.face_model.outer_vertices
    gaps = joint.given(skull).faces.mean - fs.faces(result).mean_mesh().vertices
    assert np.linalg.norm(gaps[face], axis=1).mean() < 0.3
    with pytest.raises(fs.InputError, match=r"needs 2 skulls, and has 1\. result 2: R-hat"):
        fs.joint_from_results([result, short], stiff_skulls)


def test_what_does_not_belong_together_is_refused_by_name(results, stiff_skulls, face_model):
    first, facts = results[0], fs.provenance(results[0])
    other = {"name": "theirs.h5", "checksum": "ab" * 32}
    drawn = with_provenance(first, facts | {"skull_model": other})
    with pytest.raises(fs.InputError, match=r"result 2: .*theirs.h5, checksum abab.*stiff, che"):
        fs.joint_from_results([first, drawn], stiff_skulls)
    with pytest.raises(fs.InputError, match=r"result 1: theirs.h5: not the .*built-in head, che"):
        fs.joint_from_results(results, stiff_skulls, replace(face_model, **other, source=""))
    with pytest.raises(fs.InputError, match="result 1 and result 2 describe a face differently"):
        fs.joint_from_results([first, first.isel(component=slice(5))], stiff_skulls)
    with pytest.raises(fs.InputError, match="result 1 and result 3 are the same result"):
        fs.joint_from_results([*results[:2], first], stiff_skulls)
    with pytest.raises(fs.InputError, match="result 1: was drawn from a joint model"):
        fs.joint_from_results([with_provenance(first, facts | {"joint": {}})], stiff_skulls)
