import csv

import numpy as np
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.spatial.transform import Rotation

import faceskull as fs
from faceskull.geometry.kernels import clearances
from faceskull.geometry.pose import Pose
from faceskull.models.tissue import T_TABLE_2023

from oracles import trimesh_depths


def term_values(model, point):
    terms = model.basic_RVs + model.potentials
    values = model.compile_fn(
        model.logp(terms, sum=False), inputs=model.value_vars, mode="FAST_COMPILE"
    )
    return {term.name: value.sum() for term, value in zip(terms, values(point), strict=True)}


def test_the_papers_model_is_equation_6(skull, face_model):
    model, markers = fs.face_given_skull(skull, face_model, model="paper"), skull.markers
    rng = np.random.default_rng(0)
    alpha, rotation, shift = rng.normal(size=12), rng.normal(0, 0.03, 3), rng.normal(0, 3, 3)

    centre, reference = model["centre"].get_value(), model["reference_pose"].get_value()
    turned = Rotation.from_rotvec(rotation).apply(face_model.vertices(alpha) - centre)
    vertices = Pose.from_matrix(reference).apply(turned + centre + shift)
    depths = trimesh_depths(vertices, face_model.skin, markers.positions, markers.directions)
    depth, ss = dict(zip(markers.names, depths, strict=True)), markers.names.index("ss")
    hit = markers.positions[ss] + depths[ss] * markers.directions[ss]
    envelope, table = skull.envelope, fs.tissue_table(markers.names)
    inside = (
        clearances(vertices[face_model.outer_vertices], envelope.distance, envelope.to_grid) < 0
    )
    logpdf = stats.norm.logpdf
    expected = {
        "alpha": logpdf(alpha).sum(),
        "rotation": logpdf(rotation, 0, 0.15).sum(),
        "translation": logpdf(shift, 0, 10).sum(),
        "tissue": logpdf(depths, table.mean, table.sd).sum(),
        "symmetry": sum(logpdf(depth[f"{s}_L"] - depth[f"{s}_R"]) for s in markers.pairs),
        "penetration": -inside.sum(),
        "correspondence": logpdf(np.linalg.norm(hit - vertices[face_model.landmarks["subnasale"]])),
    }
    assert inside.any()
    assert len(markers.pairs) == 11
    point = {"alpha": alpha, "rotation": rotation, "translation": shift}
    assert term_values(model, point) == pytest.approx(expected)


def test_the_default_model_adds_only_the_vault(model, skull, face_model):
    paper = fs.face_given_skull(skull, face_model, model="paper")
    ours, theirs = (term_values(m, model.initial_point()) for m in (model, paper))
    assert ours.pop("vault") < 0
    assert ours == pytest.approx(theirs)
    assert type(model) is pm.Model


def test_a_miss_has_a_very_low_finite_density(model):
    values = term_values(model, model.initial_point() | {"translation": np.full(3, 900.0)})
    assert np.isfinite(list(values.values())).all()
    assert values["tissue"] < -1e5


def test_any_distribution_serves_as_the_tissue_prior(skull, face_model):
    table = fs.tissue_table(skull.markers.names)
    cov, modes = (
        np.outer(table.sd, table.sd) * (0.4 + 0.6 * np.eye(36)),
        table.mean[:, None] + [-1, 2],
    )
    priors = [
        (pm.StudentT.dist(4, mu=9, sigma=5), lambda d: stats.t.logpdf(d, 4, 9, 5)),
        (pm.MvNormal.dist(table.mean, cov), stats.multivariate_normal(table.mean, cov).logpdf),
        (
            pm.NormalMixture.dist([0.7, 0.3], modes, sigma=2),
            lambda d: np.log(stats.norm.pdf(d[:, None], modes, 2) @ [0.7, 0.3]),
        ),
    ]
    for prior, logpdf in priors:
        model = fs.face_given_skull(skull, face_model, prior)
        point = model.initial_point()
        depth = model["depth"].eval(
            {model[name]: value for name, value in point.items()}, mode="FAST_COMPILE"
        )
        assert_allclose(term_values(model, point)["tissue"], logpdf(depth[:36]).sum())


def test_a_prior_of_the_wrong_length_lists_the_sites(skull, face_model):
    with pytest.raises(ValueError, match=r"36 markers.*op, v, g"):
        fs.face_given_skull(skull, face_model, pm.Normal.dist(np.ones(25), 1))


def test_a_skull_without_ss_or_pairs_has_a_model(bone, face_model):
    mesh, points = bone
    half = {name: point for name, point in points.items() if name != "ss" and "_R" not in name}
    model = fs.face_given_skull(fs.Skull.from_points(mesh.vertices, mesh.faces, half), face_model)
    assert model.coords["anchor"] == ("pr", "n", "id", "sm")
    assert "symmetry" not in model.named_vars
    assert np.isfinite(list(term_values(model, model.initial_point()).values())).all()


def test_the_depths_are_the_published_ones(shared):
    with (shared / "data" / "tissue" / "ttable_2023_adult.csv").open() as file:
        rows = {r["site"]: (float(r["mean_mm"]), float(r["sd_mm"])) for r in csv.DictReader(file)}
    assert rows == T_TABLE_2023
