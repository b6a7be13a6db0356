import numpy as np
import pandas as pd
import pytest
import trimesh
import xarray as xr
from scipy.spatial import KDTree

import faceskull as fs
from faceskull.analysis.ranking.forms import Forms
from faceskull.analysis.ranking.simulation import records
from faceskull.analysis.ranking.simulation.people import Depths, Head
from faceskull.analysis.ranking.simulation.summary import save_summary, true_ranks
from faceskull.geometry.meshes import submesh
from faceskull.geometry.pose import Pose, fit_pose
from faceskull.geometry.shape_model import ShapeModel, rigid_motions

from cases import SAVED
from damage import random_pose
from ranking import registration_error


@pytest.fixture(scope="module")
def forms(head):
    return Forms.of(head)


@pytest.fixture(scope="module")
def strangers(head):
    return fs.fit_candidates(np.random.default_rng(0).standard_normal((300, 100)), head)


def scores_of(*arguments, **options):
    return fs.rank(*arguments, **options).set_index("candidate")["score"]


def test_forms_are_the_components_of_aligned_faces_and_keep_size(forms):
    alpha = np.random.default_rng(0).standard_normal((40, forms.shapes.n_components))
    mean, faces = forms.shapes.mean[forms.points], forms.shapes.vertices(alpha, forms.points)
    aligned = np.array([(fit_pose(face, mean).apply(face) - mean).ravel() for face in faces])
    head = forms.face_model
    moves = np.dstack([rigid_motions(head.mean), 0.05 * head.mean])
    slopes = forms.slopes(ShapeModel(head.mean, moves, head.triangles))[:50]
    assert np.abs(slopes[:, :6]).max() < 1e-3 and np.linalg.norm(slopes[:, 6]) > 1
    unturned = forms.shapes.moved(head.anatomical_pose.inverse)
    by_procrustes = ShapeModel(head.mean, np.zeros((len(head.mean), 3, 40)), head.triangles)
    by_procrustes.basis[forms.points] = head.anatomical_pose.inverse.turn(
        aligned.reshape(40, -1, 3)
    ).transpose(1, 2, 0)
    assert forms.slopes(unturned)[:50] == pytest.approx(forms.axes.T[:50], abs=1e-3)
    assert pytest.approx(alpha @ forms.axes[:, :20], abs=0.15) == forms.slopes(by_procrustes)[:20].T


def test_a_skull_s_own_faces_come_first(result, strangers):
    own = {f"own {at}": face for at, face in enumerate(fs.faces(result).thinned(3))}
    table = fs.rank(result, [own, strangers], strangers.forms.face_model)
    assert list(table)[:3] == ["candidate", "rank", "score"]
    assert table["rank"].tolist() == list(range(1, 304)) and table["score"].is_monotonic_decreasing
    assert table.set_index("candidate").loc[list(own), "rank"].mean() < 0.15 * 303
    assert (table["rank_low"] <= table["rank"]).all() and (
        table["rank"] <= table["rank_high"]
    ).all()
    assert 0 < (table["rank_high"] - table["rank_low"]).median() < 60


def test_the_density_favours_the_average_face_and_the_ratio_does_not(result, strangers):
    listed = fs.fit_candidates([strangers, {"average": np.zeros(100)}], "builtin")
    ranks = {
        score: scores_of(result, listed, score=score).index.get_loc("average")
        for score in ("density", "ratio")
    }
    assert ranks["density"] == 0 < ranks["ratio"]


def test_a_score_ignores_pose_unit_format_and_company(result, head, strangers, tmp_path):
    alpha = np.random.default_rng(3).standard_normal(100)
    for seed, (name, unit) in enumerate({"a.ply": 1, "b.obj": 0.1, "c.stl": 0.001}.items()):
        vertices = unit * random_pose(seed).apply(head.vertices(alpha))
        trimesh.Trimesh(vertices, head.triangles, process=False).export(tmp_path / name)
    fitted = fs.fit_candidates([tmp_path, {"coefficients": alpha}], head)
    alone, in_company = scores_of(result, fitted), scores_of(result, [strangers, fitted], head)
    assert np.ptp(alone[["a.ply", "b.obj", "c.stl"]]) < 0.03
    assert np.ptp(alone) < 0.05 * in_company.std()
    assert in_company[alone.index].to_numpy() == pytest.approx(alone.to_numpy(), abs=1e-6)


def test_a_rough_scan_and_a_volume_give_the_face_within_their_doubt(forms, tmp_path):
    rng, head = np.random.default_rng(4), forms.face_model
    alpha = rng.standard_normal(forms.shapes.n_components)
    face = forms.shapes.vertices(alpha)
    records.scan(face, head.triangles, rng).export(tmp_path / "scan.ply")
    records.volume(face, head.triangles, rng).to_filename(tmp_path / "mri.nii")
    half = trimesh.Trimesh(face, head.triangles[(face[head.triangles, 0] > -8).all(axis=1)])
    named = {key: face[head.landmarks[key]] for key in ("sellion", "gnathion", "exocanthion_L")}
    half = fs.FaceScan.from_points(half.vertices, half.faces, named, "half")
    fitted = fs.fit_candidates([half, tmp_path], head)
    assert fitted.table["source"].tolist() == ["scan", "volume", "scan"]
    errors = fitted.means[:, :50] - alpha @ forms.axes[:, :50]
    doubts = fitted.covariances[fitted.which]
    assert (np.vecdot(errors, np.matvec(np.linalg.inv(doubts), errors)) < 75).all()
    variances = np.linalg.trace(doubts)
    assert variances[0] > 1.1 * variances[2] and variances.max() < 25


@pytest.mark.parametrize("name", ["unc-cthead", "vh-additional", "vh-male"])
def test_a_real_skin_is_registered_within_a_millimetre(shared, ict, name):
    folder, forms = shared / "data" / "heads" / name, Forms.of(ict)
    truth = np.loadtxt(folder / "face_points.csv", delimiter=",", skiprows=1)
    assert registration_error(forms, folder / "skin.ply", truth) < 1


def test_records_of_one_person_are_fitted_together_and_a_bad_one_is_named(forms, tmp_path):
    rng, head = np.random.default_rng(5), forms.face_model
    face = head.mesh(rng.standard_normal(100))
    for name in ("both/1.pts", "both/2.pts", "one/1.pts"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        points = records.photograph(face.vertices, forms.photographs.landmarks, rng)
        records.write_pts(points, tmp_path / name)
    face.export(tmp_path / "both" / "scan.ply")
    face.export(tmp_path / "scan.ply")
    (tmp_path / "both" / "3.pts").write_text("torn")
    fitted = fs.fit_candidates(tmp_path, head)
    assert fitted.table["source"].tolist() == ["scan, 2 photographs", "photograph", "scan"]
    assert fitted.table["note"].iloc[0].startswith("3.pts: not an iBUG")
    both, photograph, scan = np.linalg.trace(fitted.covariances[1:])
    assert both < scan < photograph


def test_other_people_and_copies_are_not_fitted_as_one_person(forms):
    rng, head = np.random.default_rng(7), forms.face_model
    anna, bea = (head.mesh(rng.standard_normal(100)) for _ in range(2))
    *own, other = (
        fs.Photograph.from_points(
            records.photograph(face.vertices, forms.photographs.landmarks, rng), name
        )
        for name, face in {"1": anna, "2": anna, "3": anna, "other": bea}.items()
    )
    given = {"two": [anna, bea], "copies": own[:1] * 3, "own": own, "stray": [*own, anna, bea]}
    table = fs.fit_candidates(given, head).table
    assert table["source"].tolist() == ["", "photograph", "3 photographs", "3 photographs"]
    assert "different people" in table.loc["two", "note"]
    assert table.loc["stray", "note"].count("mesh: disagrees") == 2
    other.points[36:48] = np.roll(other.points[36:48], 6, axis=0)  # the eyes change places
    assert "iBUG's order" in fs.fit_candidates(other, head).left_out["other"]


@pytest.mark.slow
def test_a_face_is_found_in_part_or_in_inches_and_the_back_of_a_head_is_none(forms):
    head, alpha = forms.face_model, np.random.default_rng(8).standard_normal(100)
    face = head.anatomical_pose.apply(head.vertices(alpha))
    is_eye = np.hypot(np.abs(face[:, 0]) - 31, face[:, 1] - 15) < 14
    upper, back, eyeless = (
        trimesh.Trimesh(face, head.triangles[is_kept[head.triangles].all(axis=1)])
        for is_kept in (face[:, 1] > -45, face[:, 2] < 10, ~is_eye)
    )
    chest = trimesh.creation.icosphere(3, 170).apply_translation((0, -330, 0))
    bust = trimesh.util.concatenate(chest, upper).apply_scale(1 / 25.4)
    given = {"whole": alpha, "bust": bust, "back": back, "eyeless": eyeless}
    fitted = fs.fit_candidates(given, head, cores=1)
    assert list(fitted.left_out) == ["back"]
    assert np.corrcoef(fitted.means[:2, :10])[0, 1] > 0.8


def test_what_cannot_be_used_comes_last_with_its_cause(result, head, tmp_path):
    faces = pd.DataFrame([[0.0] * 100, [np.nan] * 100, [9.0] * 100], ["fine", "gap", "huge"])
    others = {"fine": np.ones(5), "long": np.ones(101), "points": np.ones((68, 2))}
    table = fs.rank(result, [tmp_path / "gone.ply", faces, others], head)
    assert sorted(table["candidate"][:2]) == ["fine", "fine (2)"] and table["rank"].count() == 2
    notes = table.set_index("candidate")["note"]
    causes = {"gap": "finite", "huge": "in SDs", "long": "up to 100", "points": "landmarks"}
    assert all(cause in notes[name] for name, cause in causes.items())
    assert notes["gone.ply"] == "No such file or directory"
    with pytest.raises(fs.InputError, match=r"gone\.ply: No such file"):
        fs.rank(result, tmp_path / "gone.ply", head)


def test_kept_candidates_score_as_before_against_many_skulls(result, joint, skull, head, tmp_path):
    rng = np.random.default_rng(6)
    points = records.photograph(head.mean, Forms.of(head).photographs.landmarks, rng)
    given = {"=é": fs.Photograph.from_points(points), "x": rng.normal(size=(2, 9)), "no": "no.ply"}
    fs.save_candidates(fitted := fs.fit_candidates(given, head), tmp_path / "kept.nc")
    kept, heads = fs.load_candidates(tmp_path / "kept.nc"), joint.given(skull)
    pd.testing.assert_frame_equal(kept.table, fitted.table)
    matrix = fs.score_matrix({"sampled": result, "joint": heads}, kept)
    for name, skulls in (("sampled", result), ("joint", heads)):
        expected = scores_of(skulls, fitted)[matrix.index].to_numpy()
        assert matrix[name].to_numpy() == pytest.approx(expected, abs=1e-4, nan_ok=True)
    with pytest.raises(fs.InputError, match="fitted for 1 to 50 components"):
        fs.rank(result, kept, components=60)


def test_an_earlier_list_is_taken_whole_or_refused(head, result, tmp_path):
    kept = fs.fit_candidates(np.ones((3, 9)), head, components=7)
    fs.save_candidates(kept, tmp_path / "kept.nc")
    result.to_netcdf(tmp_path / "posterior.nc")
    grown = fs.fit_candidates([tmp_path, np.zeros(9)], head)
    assert (len(grown), grown.n_components, [*grown.left_out]) == (5, 7, ["posterior.nc"])
    for given in (tmp_path, tmp_path / "kept.nc", kept):
        with pytest.raises(fs.InputError, match="fitted for 1 to 7 components"):
            fs.fit_candidates([given, np.zeros(9)], head, components=8)
    shifted = head.moved(Pose(np.eye(3), np.ones(3)))
    other = fs.FaceModel.of_shapes(shifted, head.landmarks, name="other")
    with pytest.raises(fs.InputError, match=r"kept\.nc: "):
        fs.fit_candidates([tmp_path, np.zeros(9)], other)


def test_candidates_of_format_1_still_open(head):
    kept = fs.load_candidates(SAVED / "candidates-format-1.nc")
    assert kept.table["source"].tolist() == ["coefficients", "scan", ""]
    assert list(kept.left_out) == ["lost"] and kept.n_components == 5
    for alpha in kept.means[:2] @ kept.forms.axes.T:
        assert alpha[:3] == pytest.approx([1, -1, 0.5], abs=0.2)


def test_a_simulated_face_lies_at_its_person_s_depths(head, skull_model):
    measured = {"g": 7.5, "pg": 15.0, "zy_L": 12.0, "mr_R": 26.0}
    depths = Depths([measured], fs.tissue_table([]))
    person = Head.drawn(head, skull_model, depths, np.random.default_rng(0))
    rows = [person.sites.names.index(site) for site in measured]
    rays = person.sites.positions[rows], person.sites.directions[rows]
    skin = trimesh.Trimesh(*submesh(person.vertices, head.skin))
    hits, ray, _ = skin.ray.intersects_location(*rays, multiple_hits=False)
    found = np.linalg.norm(hits - rays[0][ray], axis=1)[ray.argsort()]
    assert found == pytest.approx(list(measured.values()), abs=1.5)
    slips = KDTree(person.sites.positions).query(person.skull.markers.positions)[0]
    assert slips.mean() == pytest.approx(3, abs=0.8)


def test_the_summary_ranks_each_skull_s_own_person_and_shuffles_to_chance(tmp_path):
    known = np.array([[3, 2, 1, 9], [5, 1, 1, 0.0]])
    assert true_ranks(known, 3).tolist() == [1, 2] and true_ranks(known, 4).tolist() == [2, 3]
    scores = np.random.default_rng(0).normal(size=(3, 2, 2, 60, 120)) + 1.5 * np.eye(60, 120)
    scores[0, ..., 60:] = np.nan
    coords = {"source": ["volume", "scan", "photograph"], "score": ["ratio", "density"]}
    facts = dict.fromkeys(("error_mm", "error_without_mm", "unforeseen_mm", "median_ess"), 1.0)
    facts |= {"face_model": "a", "measured_people": 0, "seed": 0}
    coords["components"] = [5, 50]
    text = save_summary(
        xr.DataArray(scores, coords, [*coords, "skull", "person"], attrs=facts), tmp_path
    )
    table = pd.read_csv(tmp_path / "table-1.csv").query("of > 9")
    assert text.startswith("Simulated") and set(table["of"]) == {106, 120}
    assert table["norm"].mean() == pytest.approx(0.15, abs=0.03)  # Phi(-1.5 / sqrt(2)), and a half
    assert table["shuffled"].mean() == pytest.approx(0.5, abs=0.04)


def test_an_obj_with_seams_materials_and_a_double_vertex_scores_as_its_ply(result, head, tmp_path):
    face = head.mesh(np.random.default_rng(5).standard_normal(100))
    face.export(tmp_path / "a.ply")
    lines = [f"v {x} {y} {z}" for x, y, z in [*face.vertices, face.vertices[0]]]
    lines += ["vt 0 0", "vt 0 1"]
    for k, corners in enumerate(face.faces + 1):
        lines += [f"usemtl m{k}"] * (k % 9000 == 0)
        lines.append("f " + " ".join(f"{corner}/{k % 2 + 1}" for corner in corners))
    (tmp_path / "a.obj").write_text("\n".join(lines))
    scores = scores_of(result, fs.fit_candidates(tmp_path, head))
    assert scores["a.obj"] == pytest.approx(scores["a.ply"], abs=0.03)
