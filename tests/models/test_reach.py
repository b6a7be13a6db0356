"""A face model that does not cover the whole head."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import faceskull as fs

from likeness import part_of


def mask(face_model, depth):
    keep = (face_model.mean[:, 2] > depth) & (face_model.mean[:, 1] < 90)
    named = {name: int(keep[:at].sum()) for name, at in face_model.landmarks.items()}
    return fs.FaceModel.of_shapes(part_of(face_model, keep), named, name="mask")


def test_sites_beyond_the_rim_leave_the_density_and_the_rest_keep_theirs(skull, face_model, caplog):
    table = fs.tissue_table(skull.markers.names)
    prior = pm.Laplace.dist(table.mean, table.sd)
    model = fs.face_given_skull(skull, mask(face_model, 28), tissue=prior)
    beyond = {"op", "v", "go_L", "go_R", "mr_L", "mr_R", "zy_L", "zy_R"}
    assert set(skull.markers.names) - set(model.coords["marker"]) == beyond
    assert beyond < set(model.coords["unreached_site"])
    assert "mask does not reach these sites: op, v," in caplog.text
    assert "go" not in model.coords["pair"]

    outputs = model.replace_rvs_by_values([model["depth"]]) + model.logp(
        [model["tissue"]], sum=False
    )
    evaluate = model.compile_fn(outputs, inputs=model.value_vars, mode="FAST_COMPILE")
    depth, logp = evaluate(model.initial_point())
    kept = fs.tissue_table(model.coords["marker"])
    assert depth.max() < 50
    assert logp == pytest.approx(stats.laplace.logpdf(depth[: len(logp)], kept.mean, kept.sd))
    assert model["tissue_mean"].data == pytest.approx(kept.mean, abs=1)


def test_a_joint_prior_or_too_few_sites_get_advice(skull, face_model):
    front = mask(face_model, 28)
    with pytest.raises(ValueError, match=r"skull\.keeping"):
        fs.face_given_skull(skull, front, pm.MvNormal.dist(np.full(36, 10), np.eye(36)))
    back = skull.keeping(["op", "v", "go_L", "go_R", "ss", "g", "pg"])
    with pytest.raises(fs.InputError, match=r"mask does not reach.*Without them: found 3"):
        fs.face_given_skull(back, front)


def test_a_whole_head_reaches_every_site(model, ict, real_skull):
    for whole in (model, fs.face_given_skull(real_skull, ict)):
        assert "unreached_site" not in whole.coords
