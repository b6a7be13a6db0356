import numpy as np
import pytest
import trimesh
from scipy.spatial import KDTree

import faceskull as fs
from faceskull.geometry.pose import fit_pose
from faceskull.geometry.sites import SITES
from faceskull.geometry.skull_matching import SkullMatch

from cases import write_landmarks
from damage import random_pose


@pytest.fixture(scope="module")
def stored(skull_model, tmp_path_factory):
    """A coarse copy of the built-in model, turned over and in centimetres."""
    vertices, triangles = skull_model.skull().light_mesh(3.0)
    basis = skull_model.basis[KDTree(skull_model.mean).query(vertices)[1], :, :4]
    shapes = fs.ShapeModel(vertices, basis, triangles).moved(random_pose(2))
    path = tmp_path_factory.mktemp("skulls") / "skulls.h5"
    fs.save_shape_model(fs.ShapeModel(shapes.mean / 10, shapes.basis / 10, triangles), path)
    return path


def test_a_statismo_file_is_put_upright_and_marked(stored, skull_model):
    model, alpha = fs.load_skull_model(stored), np.array([1.5, -1, 1, 0])
    ours, true = model.points(alpha), skull_model.points(np.pad(alpha, (0, 96)))
    assert len(ours) > 30
    assert np.mean([np.linalg.norm(ours[site] - true[site]) for site in ours]) < 4
    assert set(model.skull(alpha).markers.automatic) == set(ours)
    assert fs.load_skull_model(stored).checksum == model.checksum


def test_given_markers_are_used(stored, skull_model, tmp_path):
    true = skull_model.points(np.zeros(100))
    points = {site: random_pose(2).apply(true[site]) / 10 for site in SITES}
    model = fs.load_skull_model(stored, write_landmarks(points, tmp_path / "markers.csv"))
    assert (set(model.landmarks), model.error_of) == (set(SITES), {})
    far = write_landmarks(points | {"g": points["g"] + 50}, tmp_path / "far.csv")
    with pytest.raises(fs.InputError, match=r"far.csv: not on the surface of skulls.h5: g\."):
        fs.load_skull_model(stored, far)


def test_a_model_of_something_else_is_refused(shared):
    with pytest.raises(fs.InputError, match=r"femur_gp_50.h5: no adult skull.*--skull-landmarks"):
        fs.load_skull_model(shared / "data" / "formats" / "models" / "femur_gp_50.h5")


@pytest.mark.slow
def test_a_model_is_built_from_skulls_in_any_pose_and_mesh(skull_model, tmp_path):
    """Each has a boss on its forehead, which the built-in model cannot express."""
    boss = 5 * np.exp(-((skull_model.mean - (25, 70, 80)) ** 2).sum(axis=1) / (2 * 11**2))
    shapes = []
    for number, size in enumerate((-2, 2)):
        alpha, pose = size * np.eye(100)[0], random_pose(number)
        shapes.append(skull_model.vertices(alpha) + np.outer(boss, (0.3, 0.4, 0.87)))
        mesh = trimesh.Trimesh(pose.apply(shapes[-1]), skull_model.triangles)
        mesh.export(tmp_path / f"Case {number}.STL" if number else tmp_path / "Case 0.ply")
        points = {site: pose.apply(at) for site, at in skull_model.points(alpha).items()}
        write_landmarks(points, tmp_path / f"case {number}.csv")
    model, outer = fs.load_skull_model(tmp_path), skull_model.outer_vertices
    true = np.mean(shapes, axis=0)
    errors = np.linalg.norm(fit_pose(model.mean, true).apply(model.mean) - true, axis=1)
    assert errors[outer].mean() < 1
    assert errors[outer][boss[outer] > 3].mean() < 1.5
    # Two skulls at 2 SD either way have a variance of 8, and the template counts as ten.
    sizes = [np.linalg.norm(one.basis[outer, :, 0]) for one in (model, skull_model)]
    assert sizes[0] / sizes[1] == pytest.approx(np.sqrt((8 + 10) / 11), rel=0.05)

    (tmp_path / "Case 0.ply").unlink()
    with pytest.raises(fs.InputError, match="takes 2 to 1000 skulls, and it has 1"):
        fs.load_skull_model(tmp_path)


def test_the_model_is_registered_closely_to_a_real_skull(skull_model, real_skull):
    match = SkullMatch.of_skull(skull_model, real_skull)
    warped = match.overlay.pose.apply(match.vertices())[match.on_bone.vertices]
    assert match.misfit_mm < 1.5
    assert (
        np.median(
            KDTree(real_skull.surface.points).query(real_skull.frame.inverse.apply(warped))[0]
        )
        < 0.8
    )
