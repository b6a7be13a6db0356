import json
import subprocess
import sys

import nibabel
import numpy as np
import pytest
import trimesh
from matplotlib.image import imread
from numpy.testing import assert_allclose
from scipy import ndimage
from typer.testing import CliRunner

import faceskull as fs
from faceskull.cli import app
from faceskull.formats.meshes import read_mesh
from faceskull.geometry.occupancy import occupancy
from faceskull.geometry.volume import Grid

from cases import write_landmarks
from damage import only
from scans import dicom_slice, write_series


def run(*words, status=0):
    done = CliRunner().invoke(app, [*map(str, words)], catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.output


def test_a_skull_gives_faces_and_a_report_without_pymc(
    joint_file, case, result, face_model, tmp_path
):
    out, (mesh, markers) = tmp_path / "out", case
    words = ["joint", "face", mesh, "--landmarks", markers, "--joint", joint_file, "--out", out]
    command = [sys.executable, "-X", "importtime", "-m", "faceskull", *words, "--faces", "3"]
    assert b" pymc" not in subprocess.run(command, capture_output=True, check=True).stderr
    gaps = read_mesh(out / "mean.ply").vertices - fs.faces(result).mean_mesh().vertices
    assert np.linalg.norm(gaps[face_model.outer_vertices], axis=1).mean() < 1
    assert len(list(out.glob("faces/*.ply"))) == 3
    assert fs.load_result(out / "posterior.nc").attrs["command"].startswith("faceskull joint face ")
    assert "From a joint model" in run("report", out / "posterior.nc", "--out", out / "report.html")
    assert "R-hat" not in (out / "report.html").read_text().split('<script id="scene"')[0]
    assert "mean.ply: would be lost" in run("joint", "skull", mesh, *words[5:], status=2)


def test_a_face_in_centimetres_or_its_points_give_a_skull(joint, joint_file, face_model, tmp_path):
    face, skull, out = joint.prior.mean_face(), joint.prior.skulls.mean, tmp_path / "out"
    named = {
        "prn": "pronasale",
        "Left ex'": "exocanthion_L",
        "ex_R": "exocanthion_R",
        "pg": "pogonion",
    }
    points = {key: face.vertices[face_model.landmarks[name]] for key, name in named.items()}
    face.apply_scale(0.1).export(tmp_path / "face.obj")
    write_landmarks(points | {"tragion": np.zeros(3)}, tmp_path / "points.csv")
    for name, count, said in [("face.obj", 3, "in centimetres"), ("points.csv", 1, "tragion")]:
        options = "--joint", joint_file, "--out", out, "--skulls", count
        assert said in run("joint", "skull", tmp_path / name, *options)
        assert np.linalg.norm(read_mesh(out / "mean.ply").vertices - skull, axis=1).mean() < 0.7
        assert len(list(out.glob("skulls/*.ply"))) == count
    assert json.loads((out / "prediction.json").read_text())["files"].keys() == {"points.csv"}
    assert "holds predicted skulls" in run("joint", "face", "a.ply", *options[:4], status=2)


def test_a_users_files_are_never_replaced(joint_file, tmp_path):
    (tmp_path / "bone.nii.gz").write_text("mine")
    said = run("joint", "skull", "a.ply", "--joint", joint_file, "--out", tmp_path, status=2)
    assert "bone.nii.gz: would be lost" in said


def test_a_small_patch_takes_its_unit_from_its_points(joint, face_model, tmp_path):
    face, names = joint.prior.mean_face(), ("pronasale", "subnasale", "cheilion_L", "cheilion_R")
    points = {name: face.vertices[face_model.landmarks[name]] for name in names}
    is_seen = np.linalg.norm(face.vertices - points["subnasale"], axis=1) < 32
    only(face, is_seen).export(tmp_path / "a.ply")
    heads = joint.given(
        face=fs.load_face_scan(tmp_path / "a.ply", write_landmarks(points, tmp_path / "a.csv"))
    )
    # Far from so small a patch, the pose is a guess. The head's size is not.
    gaps = np.linalg.norm(heads.faces.mean - face.vertices, axis=1)
    assert gaps[is_seen].mean() < 1
    assert heads.faces.mean.std(axis=0) == pytest.approx(face.vertices.std(axis=0), rel=0.05)
    assert "No bare scalp" in heads.evidence.notes[-1]


def test_noise_and_gaps_in_an_mri_leave_its_skin_in_place(shared, tmp_path):
    (path,) = (shared / "data" / "mri").glob("*.nii.gz")
    image, noise = nibabel.load(path), np.random.default_rng(0).normal(0, 8, (2, 104, 150, 133))
    values = np.hypot(image.get_fdata() + noise[0], noise[1])
    values[..., :4] = np.nan
    nibabel.Nifti1Image(values, image.affine).to_filename(tmp_path / "noisy.nii")
    clean, noisy = (fs.load_face_scan(one).skin for one in (path, tmp_path / "noisy.nii"))
    assert np.quantile(clean.nearest(noisy)[0], 0.75) < 2.5


def test_an_mri_as_dicom_gives_the_bone_in_its_place(joint, tmp_path):
    """A simulated one, with its chin cut off."""
    steps, origin = np.diag([2.0, 2, 2]), np.array([-99.0, -71, -119])
    grid = Grid((100, 108, 130), np.block([[steps, origin[:, None]], [np.eye(4)[3]]]))
    skin = joint.prior.faces
    head = max(skin.mesh().split(), key=lambda part: part.area)
    inside = occupancy([head.vertices], head.faces, grid)
    values = ndimage.gaussian_filter(300.0 * inside, 0.7) + np.random.default_rng(0).rayleigh(
        4, grid.shape
    )
    series = [
        dicom_slice(values[..., k].T, origin + k * steps[2], *steps[:2], Modality="MR")
        for k in range(130)
    ]
    heads = joint.given(face=fs.load_face_scan(write_series(series, tmp_path)))
    assert np.linalg.norm(heads.skulls.mean - joint.prior.skulls.mean, axis=1).mean() < 1
    image = heads.bone_probability(0)
    assert image.shape == grid.shape
    assert_allclose(image.affine, np.diag([-1, -1, 1, 1]) @ grid.affine)
    true = occupancy([joint.prior.skulls.mean], joint.prior.skulls.triangles, grid) > 0
    assert image.get_fdata()[true].mean() > 0.6
    assert image.get_fdata().sum() == pytest.approx(true.sum(), rel=0.1)


def test_a_real_mri_has_its_skull_between_the_scalp_and_the_brain(shared, joint_file, tmp_path):
    (path,) = (shared / "data" / "mri").glob("*.nii.gz")
    assert "in RAS" in run("joint", "skull", path, "--joint", joint_file, "--out", tmp_path)
    image, bone = nibabel.load(path), nibabel.load(tmp_path / "bone.nii.gz")
    assert bone.shape == image.shape
    assert_allclose(bone.affine, image.affine, atol=1e-3)
    values, likely = image.get_fdata(), bone.get_fdata() > 0.5
    likely[..., :75] = False  # the vault alone
    head = ndimage.binary_fill_holes(ndimage.binary_closing(np.pad(values > 15, 5), iterations=4))
    depth = 1.6 * ndimage.distance_transform_edt(head)[5:-5, 5:-5, 5:-5]
    assert np.mean(depth[likely] > 0) > 0.99
    assert 6 < np.median(depth[likely]) < 12
    assert np.median(values[likely]) < 0.75 * np.median(values[depth > 20]), "bone is dark in T1"
    mean = read_mesh(tmp_path / "mean.ply")
    voxels = nibabel.affines.apply_affine(np.linalg.inv(image.affine), mean.vertices)
    assert np.median(ndimage.map_coordinates(bone.get_fdata(), voxels.T, order=1)) > 0.3
    assert imread(tmp_path / "slices.png").std() > 0.1


@pytest.mark.slow
def test_real_heads_in_both_directions(shared, ict, tmp_path):
    joint, head = (
        fs.build_joint(ict, None, 30, posture="supine"),
        shared / "data/heads/vh-additional",
    )
    skull = fs.load_skull(head / "skull.ply", head / "landmarks.csv")
    joint.given(skull).mean_face().export(tmp_path / "mean.ply")
    score = [sys.executable, shared / "tools" / "score.py", head, tmp_path / "mean.ply"]
    assert json.loads(subprocess.check_output(score))["mean_mm"] < 3
    predicted = joint.given(face=fs.load_face_scan(head / "skin.ply")).mean_skull()
    assert trimesh.proximity.closest_point(predicted, skull.markers.positions)[1].mean() < 3.5


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (
            ["build", "--out", "joint.h5"],
            "joint.h5: must be a file whose name ends in .nc",
        ),
        (["build", "--out", "a.nc", "--face-model", "builtin", "--skulls", 1], "takes 2 to"),
        (["build", "--out", "a.nc", "--face-model", "builtin", "--skull-model", "b"], "b: no such"),
        (["face", "a.ply", "--joint", "none.nc", "--out", "out"], "none.nc: No such file"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing(words, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cause in run("joint", *words, status=2)
    assert not list(tmp_path.iterdir())
