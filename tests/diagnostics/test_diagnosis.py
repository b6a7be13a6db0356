import tracemalloc
from dataclasses import astuple, replace
from io import BytesIO

import arviz as az
import numpy as np
import pytest
import xarray as xr
from matplotlib.image import imread
from numpy.testing import assert_allclose

import faceskull as fs
from faceskull.diagnostics.regions import difference
from faceskull.diagnostics.skin import Skin
from faceskull.geometry.kernels import clearances
from faceskull.geometry.pose import Pose
from faceskull.geometry.regions import REGIONS, region_of
from faceskull.geometry.sites import NAMED_SKIN

from damage import random_pose


@pytest.fixture(scope="module")
def checks(result, face_model):
    return fs.Diagnosis(result, face_model)


def moved_by(result, pose):
    """The same result, had the skull been given in another frame."""
    copy = result.copy(deep=True)
    data = copy["constant_data"].to_dataset()
    for name in ("reference_pose", "anatomical_frame"):
        data[name].values[:] = (pose @ Pose.from_matrix(data[name].values)).matrix
    for name in ("skull_vertices", "site_position"):
        data[name].values[:] = pose.apply(data[name].values)
    to_grid = data["envelope_to_grid"].values
    to_grid[:] = (Pose.from_matrix(to_grid) @ pose.inverse).matrix
    return copy


def test_the_parameters_figures_are_arvizs(checks, result):
    theirs = az.summary(result, var_names=["rotation", "fullness"], round_to="none")
    ours = checks.parameters.loc[theirs.index].rename(columns={"mcse": "mcse_mean"})
    columns = ["mean", "r_hat", "ess_bulk", "mcse_mean"]
    assert_allclose(ours[columns], theirs[columns], rtol=1e-6)
    tail = az.ess(result, var_names="alpha", method="tail", prob=(0.05, 0.95))["alpha"].min()
    assert checks.variables.loc["alpha", "ess_tail"] == pytest.approx(tail)


def test_a_chain_whose_face_lies_apart_fails_on_the_skin(checks, result, face_model):
    assert checks.face["r_hat"].max() < 1.02
    assert 0.005 < checks.face["mcse"].min() < checks.face["mcse"].max() < 0.3
    apart = result.copy(deep=True)
    apart["posterior/translation"].values[0, :, 2] += 3
    assert fs.Diagnosis(apart, face_model).face.loc["forehead", "r_hat"] > 1.1


def test_acceptance_by_kind_adds_up_to_pymcs(checks, result):
    table, stats = checks.acceptance, result.sample_stats
    assert set(table.index) == {"long glide", "short glide", "jump"}
    assert table["proposed"].sum() == result.attrs["thin"] * stats["accept"].size
    overall = np.average(table["accepted"], weights=table["proposed"])
    assert overall == pytest.approx(stats["accept"].mean())


def test_the_spread_of_the_skin_is_that_of_the_depths(checks, result):
    """At glabella the ray runs along the skin's normal."""
    skin = checks.skin
    over = np.linalg.norm(skin.mean - skin.markers["g"] - (0, 0, 6), axis=1).argmin()
    assert skin.sd[over] == pytest.approx(
        result.posterior["depth"].sel(site="g").values.std(), rel=0.15
    )
    assert tuple(checks.regions.index) == REGIONS
    assert checks.regions.loc["vault", "narrowed"] > 0.5 > checks.regions.loc["cheeks", "narrowed"]


def test_draws_from_the_prior_are_not_narrowed_in_any_pose(result, face_model):
    prior, rng = result.copy(deep=True), np.random.default_rng(0)
    for name, sd in (("alpha", 1), ("discrepancy", 1), ("rotation", 0.02), ("translation", 3)):
        values = prior[f"posterior/{name}"].values
        values[:] = rng.normal(0, sd, values.shape)
    assert_allclose(fs.Diagnosis(prior, face_model).regions["narrowed"], 0, atol=0.05)


def test_touches_are_where_the_skull_has_them_in_any_frame(checks, result, skull, face_model):
    drawn = fs.faces(result, face_model).thinned(len(checks.skin.touches))
    points = drawn.vertices(face_model.outer_vertices).reshape(-1, 3)
    expected = (clearances(points, *astuple(skull.envelope)) < 0.5).sum()
    moved = fs.Diagnosis(moved_by(result, random_pose(0)), face_model)
    assert expected > 0
    assert moved.skin.touches.sum() == pytest.approx(expected, abs=2)
    assert_allclose(moved.regions, checks.regions, atol=0.01)


def test_sensitivity_finds_the_region_that_a_term_holds(checks, result, face_model):
    skin, edited = checks.skin, result.copy()
    nose = skin.at_probes[skin.regions[skin.probes] == "nose"].mean(axis=0, dtype=float)
    idle = np.random.default_rng(0).standard_normal(nose.shape)
    terms = {"nose": nose / nose.std(), "idle": idle, "never": 0 * idle}
    edited["log_potential"] = xr.Dataset({k: (("chain", "draw"), v) for k, v in terms.items()})
    table = fs.Diagnosis(edited, face_model).sensitivity
    assert table.loc["nose", "region"] == "nose"
    assert table.loc["nose", "sensitivity"] > 5 * table.loc["nose", "noise"]
    assert table.loc["idle", "sensitivity"] < 0.05
    assert {"tissue", "alpha"} < set(table.index)


def test_the_difference_of_a_face_moved_forward(checks, result, face_model):
    ahead = result.copy(deep=True)
    ahead["posterior/translation"].values[..., 2] += 2
    other = fs.Diagnosis(ahead, face_model)
    table, forward = checks.difference(other), checks.skin.normals[checks.skin.probes, 2]
    expected = [2 * forward[checks.skin.regions[checks.skin.probes] == r].mean() for r in REGIONS]
    assert_allclose(table["difference"], expected, atol=0.3)
    assert_allclose(table["first_sd"], table["second_sd"], rtol=0.1)
    assert checks.plot_difference(other, ("$a^$", "b")).png()
    with pytest.raises(fs.InputError, match="of one skull, given in one frame"):
        checks.difference(fs.Diagnosis(moved_by(result, random_pose(1)), face_model))


def test_there_is_no_difference_where_a_face_model_has_no_skin(checks, result, face_model):
    drawn, mask = fs.faces(result, face_model), fs.Diagnosis(result)
    in_front = face_model.triangles[(face_model.mean[face_model.triangles, 2] > -15).all(axis=1)]
    mask.skin = Skin(result, replace(drawn, shapes=replace(drawn.shapes, triangles=in_front)))
    outward, table = difference(checks.skin, mask.skin)
    assert np.isnan(outward[checks.skin.mean[:, 2] < -45]).all()
    assert table["difference"].abs().max() < 0.5


def test_the_profiles_band_holds_nine_faces_in_ten(checks):
    band = checks.plot_profile().axes[0].collections[0].get_paths()
    skin = checks.skin
    brow = np.linalg.norm(skin.mean - skin.markers["g"] - (0, 15, 3), axis=1).argmin()
    low, high = np.quantile(skin.faces.vertices([brow])[:, 0, 2], [0.05, 0.95])
    along = np.linspace(low - 5, high + 5, 400)
    points = np.column_stack([along, np.full(400, skin.mean[brow, 1])])
    inside = along[np.any([path.contains_points(points) for path in band], axis=0)]
    assert (inside.min(), inside.max()) == pytest.approx((low, high), abs=0.6)


def test_the_line_up_is_of_real_draws_from_thin_to_full(checks, result):
    chosen = checks.skin.line_up(6)
    rows = [(checks.skin.faces.alpha == alpha).all(axis=1).argmax() for alpha in chosen.alpha]
    fullness = result.posterior["fullness"].values.ravel()[rows]
    assert len(set(rows)) == 6
    assert fullness[0] < 0 < fullness[-1]
    assert fullness[-1] - fullness[0] > 1.4


def test_no_check_holds_every_draws_mesh(result, face_model):
    checks = fs.Diagnosis(result, face_model)
    tracemalloc.start()
    _ = checks.face, checks.regions, checks.sensitivity, checks.skin.sd, checks.skin.line_up(6)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(checks.skin.faces) * face_model.mean.nbytes / 5


def test_named_points_lie_in_their_regions():
    names = ["pronasale", "endocanthion_R", "exocanthion_L", "cheilion_L", "pogonion"]
    found = region_of(np.array([NAMED_SKIN[name] for name in names]))
    assert list(found) == ["nose", "eyes", "eyes", "mouth", "chin"]


def test_skulls_models_and_faces_show_themselves_in_any_frame(result, skull, face_model):
    pose = random_pose(3)
    points = {name: pose.apply(point) for name, point in skull.points.items()}
    turned = fs.Skull.from_points(pose.apply(skull.vertices), skull.triangles, points)
    basis = np.einsum("ij,vjk->vik", pose.rotation, face_model.basis)
    pairs = [
        (skull, turned),
        (face_model, replace(face_model, mean=pose.apply(face_model.mean), basis=basis)),
        (fs.faces(result, face_model), fs.faces(moved_by(result, pose), face_model)),
    ]
    for pair in pairs:
        first, second = (imread(BytesIO(each._repr_png_())) for each in pair)
        assert 0.25 < first[..., 3].mean() < 0.7
        assert np.abs(first - second).mean() < 0.01
