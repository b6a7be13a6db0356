import numpy as np
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.spatial.transform import Rotation

import faceskull as fs
from faceskull.geometry.kernels import clearances
from faceskull.geometry.pose import Pose
from faceskull.inference.slopes import guiding_terms
from faceskull.models.tissue.population import log_moments

from oracles import point_of, term_values, trimesh_depths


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


def depths_at(model, point):
    (depth,) = model.replace_rvs_by_values([model["depth"]])
    return model.compile_fn(depth, inputs=model.value_vars, mode="FAST_COMPILE")(point)


def depth_density(model, point):
    values = term_values(model, point)
    return sum(values[name] for name in ("tissue", "vault", "symmetry", "dependence"))


def test_the_default_depths_are_one_multivariate_log_normal(skull, face_model, result):
    facts = {"sex": "male", "age": (30, 50), "bmi": 29, "posture": "supine"}
    model = fs.face_given_skull(skull, face_model, **facts)
    fullest = result.posterior["fullness"].values[0].argmax()  # far from the straightened tail
    point = point_of(model, result, draw=fullest)
    table, correlation = fs.tissue_table(model.coords["site"]).of_person(fs.Person(**facts), 0.6)
    mu, sigma = log_moments(table.mean, table.sd)
    logs = np.log(depths_at(model, point))
    expected = stats.multivariate_normal.logpdf(logs, mu, correlation * np.outer(sigma, sigma))
    assert depth_density(model, point) == pytest.approx(expected - logs.sum())
    assert type(model) is pm.Model


def test_a_prior_for_some_sites_keeps_the_rest_and_their_ties(skull, face_model, result):
    swapped = {"go": pm.Gamma.dist(9, 0.6), ("g", "m"): pm.Normal.dist([5, 4], 1.5)}
    model = fs.face_given_skull(skull, face_model, swapped)
    point = point_of(model, result)
    table, correlation = fs.tissue_table(model.coords["site"]).of_person(fs.Person(), 0.6)
    mu, sigma = log_moments(table.mean, table.sd)
    each = dict(
        zip(table.sites, map(stats.lognorm, sigma, 0 * mu, np.exp(mu), strict=True), strict=True)
    )
    each |= dict.fromkeys(("go_L", "go_R"), stats.gamma(9, scale=1 / 0.6))
    each |= {"g": stats.norm(5, 1.5), "m": stats.norm(4, 1.5)}
    both = list(zip(each.values(), depths_at(model, point), strict=True))
    z = stats.norm.ppf([own.cdf(depth) for own, depth in both])
    copula = stats.multivariate_normal.logpdf(z, cov=correlation) - stats.norm.logpdf(z).sum()
    expected = sum(own.logpdf(depth) for own, depth in both) + copula
    assert depth_density(model, point) == pytest.approx(expected, abs=0.02)


def test_hard_bounds_are_untied_and_only_the_guide_sees_them_softened(skull, face_model, result):
    model = fs.face_given_skull(skull, face_model, {"zy": pm.Uniform.dist(0, 16)})
    point, zy = point_of(model, result), model.coords["site"].index("zy_L")
    inside, outside = point, point | {"translation": point["translation"] + (20, 0, 0)}
    assert 0 < depths_at(model, inside)[zy] < 16 < depths_at(model, outside)[zy]
    assert np.isfinite(term_values(model, inside)["tissue"])
    assert term_values(model, outside)["tissue"] == -np.inf
    guide = model.compile_fn(guiding_terms(model), inputs=model.value_vars, mode="FAST_COMPILE")
    assert all(np.isfinite(term).all() for term in guide(outside))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"tissue": {"chin": pm.Normal.dist(9, 1)}}, "no such sites: chin"),
        ({"tissue": dict.fromkeys(("go", "go_L"), pm.Normal.dist(9, 1))}, "two priors .* go_L"),
        ({"tissue": pm.Normal.dist(9, 3), "bmi": 30}, "not a PyMC distribution"),
        ({"model": "paper", "sex": "male"}, "paper's model takes no sex"),
    ],
)
def test_what_would_be_ignored_is_refused(skull, face_model, options, cause):
    with pytest.raises(fs.InputError, match=cause):
        fs.face_given_skull(skull, face_model, **options)


def test_a_miss_has_a_very_low_finite_density(model):
    values = term_values(model, model.initial_point() | {"translation": np.full(3, 900.0)})
    assert np.isfinite(list(values.values())).all()
    assert values["tissue"] < -1e3


@pytest.mark.slow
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
        depth = depths_at(model, point)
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
