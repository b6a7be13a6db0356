import hashlib
import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import astuple
from functools import partial

import arviz as az
import numpy as np
import pytest
import trimesh
from matplotlib.image import imread
from typer.testing import CliRunner

import faceskull as fs
from faceskull.cli import app
from faceskull.diagnostics.verdict import Verdict
from faceskull.formats.points import read_named_points
from faceskull.geometry.envelope import MARGIN_MM
from faceskull.geometry.kernels import clearances

from cases import statismo, write_case, write_fcsv, write_hdf5
from damage import random_pose
from likeness import part_of
from oracles import assert_same_distribution

COMMAND = [sys.executable, "-m", "faceskull"]


def arguments(mesh, markers, face_model, out, *more):
    options = ["--landmarks", markers, "--face-model", face_model, "--out", out, *more]
    return ["reconstruct", *map(str, [mesh, *options])]


def head_files(shared, name):
    return [shared / "data" / "heads" / name / file for file in ("skull.ply", "landmarks.csv")]


def reconstruct(*parts):
    run = CliRunner().invoke(app, arguments(*parts), catch_exceptions=False)
    assert run.exit_code == 0, run.output
    result = az.from_netcdf(parts[3] / "posterior.nc")
    assert max(values.max() for values in az.rhat(result).data_vars.values()) <= 1.01
    assert min(values.min() for values in az.ess(result).data_vars.values()) >= 400
    return result, run.output


def sketch(*parts):
    """A run that is long enough for a mean face, though not to converge."""
    run = CliRunner().invoke(app, arguments(*parts, "--max-draws", 80), catch_exceptions=False)
    assert run.exit_code == 3, run.output
    return az.from_netcdf(parts[3] / "posterior.nc"), run.output


def error_mm(shared, name, out):
    score = [shared / "tools" / "score.py", shared / "data" / "heads" / name, out / "mean.ply"]
    return json.loads(subprocess.check_output([sys.executable, *score]))["mean_mm"]


def test_help_imports_nothing_heavy():
    run = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "reconstruct", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "The skull: a mesh" in run.stdout
    assert "numpy" not in run.stderr


def test_only_sampling_imports_pymc():
    code = "import sys, faceskull as fs; fs.faces, fs.load_skull, fs.verdict; print(*sys.modules)"
    assert "pymc" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert all(getattr(fs, name) for name in fs.__all__)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda mesh, markers: mesh.unlink(), "skull.ply: No such file"),
        (lambda mesh, markers: markers.unlink(), "landmarks.csv: No such file"),
        (lambda mesh, markers: mesh.write_text("ply?"), "skull.ply: damaged"),
        (
            lambda mesh, markers: markers.write_text(markers.read_text() + "n,1,2,3"),
            "n is given twice",
        ),
        (
            lambda mesh, markers: markers.write_text(markers.read_text() + "por_L,85,0,0"),
            "over 15 mm",
        ),
        (lambda mesh, markers: (mesh.parent / "out").touch(), "out is a file"),
        (lambda mesh, markers: None, "nowhere: no such file or folder"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(case, spoil, message):
    spoil(*case)
    out = case[0].parent / "out"
    run = CliRunner().invoke(app, arguments(*case, "nowhere", out))
    assert run.exit_code == 2
    (line,) = run.stderr.splitlines()
    assert message in line
    assert not out.is_dir()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--age", "16"], "the age is 16, but the depths are those of adults"),
        (["--bmi", "heavy"], "--bmi takes a number, or a range"),
        (["--sex", "unsure"], "female or male"),
        (["--tissue", "nowhere.csv"], "nowhere.csv: No such file"),
        (["--model", "paper", "--bmi", "30"], "the paper's model takes no"),
    ],
)
def test_bad_options_get_one_line_and_status_2(case, options, message):
    run = CliRunner().invoke(app, arguments(*case, "builtin", case[0].parent / "out", *options))
    (line,) = run.stderr.splitlines()
    assert (run.exit_code, message in line) == (2, True)


@pytest.mark.slow
def test_the_papers_model_converges_on_a_real_skull(shared, ict_folder, tmp_path):
    options = "--model", "paper", "--seed", 1, "--faces", 4
    result, output = reconstruct(*head_files(shared, "arothron"), ict_folder, tmp_path, *options)
    assert set(result.posterior.data_vars) == {"alpha", "rotation", "translation", "depth"}
    assert len(list(tmp_path.glob("faces/*.ply"))) == 4
    assert all(words in output for words in ("position): 'ns'", "R-hat", "fit worst", "a lead"))
    assert "No marker is on the mandible" in output
    assert "as in the paper's model" in output


@pytest.mark.slow
def test_a_table_and_a_person_reach_the_posterior(shared, ict_folder, tmp_path):
    (tmp_path / "ours.csv").write_text("site,mean,sd\nmmb,16,4\n")
    options = ["--tissue", tmp_path / "ours.csv", "--sex", "Male", "--age", 39, "--bmi", "27-35"]
    result, output = sketch(
        *head_files(shared, "vh-male"), ict_folder, tmp_path, *options, "--seed", 1
    )
    assert "Depths: ours.csv; sex male, age 39, BMI 27-35, posture upright." in output
    report = (tmp_path / "report.html").read_text()
    assert "--tissue ours.csv --sex Male --age 39 --bmi 27-35 --seed 1 --max-draws 80" in report
    assert hashlib.sha256((tmp_path / "ours.csv").read_bytes()).hexdigest() in report
    assert not any(str(folder) in report for folder in (tmp_path, shared, ict_folder))
    assert 17 < result.constant_data["tissue_mean"].sel(marker="mmb_L") < 19
    assert result.posterior["depth"].sel(site="mmb_L").mean() > 13

    # The skin keeps out of the bone: the envelope stands 0.75 mm clear of it.
    skull, ict = fs.load_skull(*head_files(shared, "vh-male")), fs.load_face_model(ict_folder)
    skin = fs.faces(result, ict).thinned(100).vertices(ict.outer_vertices)
    gaps = clearances(skin.reshape(-1, 3), *astuple(skull.envelope)).reshape(100, -1)
    assert (gaps.min(axis=1) > -MARGIN_MM).mean() > 0.9
    assert gaps.min() > -2


@pytest.mark.slow
def test_a_real_face_is_close_to_the_truth_in_any_pose(shared, ict_folder, tmp_path):
    mesh, markers = head_files(shared, "vh-additional")
    given, _ = reconstruct(mesh, markers, ict_folder, tmp_path / "given", "--seed", 1)
    assert error_mm(shared, "vh-additional", tmp_path / "given") <= 2.8

    pose, bone = random_pose(5), trimesh.load_mesh(mesh, process=False)
    bone.vertices = pose.apply(bone.vertices)
    points = {name: pose.apply(point) for name, point in read_named_points(markers).items()}
    moved, _ = reconstruct(
        *write_case(tmp_path, bone, points), ict_folder, tmp_path / "moved", "--seed", 2
    )
    vertices = np.arange(0, 11248, 200)
    assert_same_distribution(
        pose.apply(fs.faces(given).vertices(vertices)).reshape(4, -1, 3 * len(vertices)),
        fs.faces(moved).vertices(vertices).reshape(4, -1, 3 * len(vertices)),
    )


@pytest.mark.slow
def test_the_built_in_head_reconstructs_a_real_one(shared, tmp_path):
    """On this skull, thin faces come round the rim of the nasal opening."""
    options = "--posture", "supine", "--seed", 1
    result, output = sketch(*head_files(shared, "vh-male"), "builtin", tmp_path, *options)
    assert abs(result.posterior["fullness"].mean()) < 0.7
    assert error_mm(shared, "vh-male", tmp_path) <= 1.2 * 4.55  # ICT-FaceKit's
    assert "built-in head" in output
    assert "Simulated" not in output


@pytest.mark.slow
def test_a_face_alone_in_the_basel_layout_reconstructs_a_real_head(shared, ict, tmp_path):
    face = part_of(ict, np.arange(len(ict.mean)) < 9409)
    path = write_hdf5(tmp_path / "basel.h5", statismo(face, "shape/"))
    _, output = sketch(*head_files(shared, "vh-additional"), path, tmp_path, "--seed", 1)
    assert error_mm(shared, "vh-additional", tmp_path) <= 2.8
    assert "does not reach them: op, v, bregma" in output
    result = fs.load_result(tmp_path / "posterior.nc")
    mean = trimesh.load_mesh(tmp_path / "mean.ply", process=False).vertices
    assert np.allclose(fs.faces(result).mean_mesh().vertices, mean, atol=1e-3)
    moved = path.rename(tmp_path / "moved.h5")
    with pytest.raises(fs.InputError, match=r"no longer at .*basel\.h5; pass it as face_model"):
        fs.faces(result)
    assert len(fs.faces(result, moved)[0].vertices) == 9409


@pytest.mark.slow
def test_the_demo_says_what_it_is_and_where_to_look(tmp_path, monkeypatch):
    """In a short run. `make wheel-demo` runs it to convergence."""
    monkeypatch.setattr(fs, "sample", partial(fs.sample, max_draws=20), raising=False)
    monkeypatch.setattr(Verdict, "converged", True)
    run = CliRunner().invoke(app, ["demo", "--out", str(tmp_path)], catch_exceptions=False)
    assert run.exit_code == 0, run.output
    assert all(words in run.output for words in ("Simulated", "built-in head", "demo.png"))
    result = fs.load_result(tmp_path / "posterior.nc")
    assert "of a simulated skull" in (tmp_path / "report.html").read_text()
    assert len(list(tmp_path.glob("faces/*.ply"))) == 20

    skull = fs.load_skull(tmp_path / "demo-skull.ply", tmp_path / "demo-landmarks.csv")
    assert skull.simulated
    assert np.allclose(skull.markers.positions, result.constant_data["site_position"][:36])
    skin = max(fs.faces(result).mean_mesh().split(), key=lambda part: part.area)  # not the ears
    assert skin.contains(skull.vertices[::50]).mean() > 0.99
    red, _, blue, _ = imread(tmp_path / "demo.png").T
    assert 0.2 < (red > blue + 0.1).mean() < 0.6, "faces fill much of the picture"


def test_a_model_built_from_meshes_is_a_face_model(face_model, tmp_path):
    for number, alpha in enumerate(np.random.default_rng(0).standard_normal((5, 12))):
        vertices = random_pose(number).apply(face_model.vertices(alpha))
        trimesh.Trimesh(vertices, face_model.triangles, process=False).export(
            tmp_path / f"{number}.ply"
        )
    out = tmp_path / "models" / "ours.h5"
    run = CliRunner().invoke(app, ["build-model", str(tmp_path), "--out", str(out)])
    assert run.exit_code == 0, run.output
    assert "4 components" in run.output
    assert "too stiff" in fs.load_face_model(out).notes[-1]
    assert fs.load_face_model(out).landmarks["subnasale"] == face_model.landmarks["subnasale"]
    for path, cause in ((out, "exists"), (tmp_path / "new.ply", "must end in .h5")):
        run = CliRunner().invoke(app, ["build-model", str(tmp_path), "--out", str(path)])
        assert (run.exit_code, cause in run.stderr) == (2, True)


@pytest.mark.slow
def test_an_unconverged_run_says_so_and_an_interrupted_one_keeps_it(shared, ict_folder, tmp_path):
    command = COMMAND + arguments(*head_files(shared, "arothron"), ict_folder, tmp_path)
    command += ["--model", "paper"]
    started = time.monotonic()
    run = subprocess.run([*command, "--max-draws", "20"], capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (3, "")
    assert "NOT CONVERGED" in run.stdout
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    assert len(before) == 23
    assert b"<h2>NOT CONVERGED" in before[tmp_path / "report.html"]

    # The paper's proposals run for minutes, so the signal comes while the chains do.
    wait = time.monotonic() - started
    with subprocess.Popen(
        [*command, "--proposal", "paper"], stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        time.sleep(wait)
        os.killpg(process.pid, signal.SIGINT)
        _, errors = process.communicate(timeout=60)
    assert (process.returncode, errors) == (130, "Interrupted.\n")
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


@pytest.mark.slow
def test_a_ct_needs_nothing_but_the_face_model(shared, ict_folder, tmp_path):
    ct = shared / "data" / "heads" / "vh-additional" / "ct.nii.gz"
    command = ["reconstruct", ct, "--face-model", ict_folder, "--out", tmp_path, "--seed", 1]
    run = CliRunner().invoke(app, list(map(str, command)), catch_exceptions=False)
    assert run.exit_code == 0, run.output
    assert run.output.count("placed automatically") == 1
    assert error_mm(shared, "vh-additional", tmp_path) <= 1.9 + 0.5  # from the shared markers
    assert all(b"SPACE=LPS" in path.read_bytes()[:200] for path in tmp_path.rglob("*.ply"))
    report = (tmp_path / "report.html").read_text()
    assert all(words in report for words in ("Purple is bone", "upper teeth", "; automatic,"))


@pytest.mark.slow
def test_markers_alone_give_faces_in_their_own_frame(bone, tmp_path):
    _, points = bone
    upper, lower = ({k: p for k, p in points.items() if side * (p[1] + 45) > 0} for side in (1, -1))
    files = write_fcsv(upper, tmp_path / "U.fcsv"), write_fcsv(lower, tmp_path / "L.fcsv")
    command = ["reconstruct", "--landmarks", files[0], "--landmarks", files[1], "--out", tmp_path]
    command += ["--face-model", "builtin", "--model", "paper", "--max-draws", 20, "--cores", 1]
    run = CliRunner().invoke(app, list(map(str, command)), catch_exceptions=False)
    assert (run.exit_code, "36 markers" in run.output) == (3, True)
    result = fs.load_result(tmp_path / "posterior.nc")
    assert "penetration" not in result.get("log_potential", ())
    assert fs.skull_mesh(result).is_empty
    assert b"SPACE=RAS" in (tmp_path / "mean.ply").read_bytes()[:200]
    assert fs.faces(result).mean_mesh().kdtree.query(points["g"])[0] < 9
    assert "--landmarks U.fcsv --landmarks L.fcsv" in (tmp_path / "report.html").read_text()


def test_markers_are_written_for_review_and_never_over_a_file(case, bone, tmp_path):
    out, mesh = tmp_path / "new" / "case.mrk.json", tmp_path / "bone.stl"
    command = list(map(str, ["landmarks", case[0], "--out", out, "--mesh", mesh]))
    run = CliRunner().invoke(app, command, catch_exceptions=False)
    assert run.exit_code == 0, run.output
    assert imread(out.with_suffix(".png"))[..., :3].std() > 0.05
    again = fs.load_skull(mesh, out, automatic=False)
    assert np.linalg.norm(again.markers.positions - [*bone[1].values()], axis=1).mean() < 2.5

    written = out.read_bytes()
    for path, cause in ((out, "exists"), (tmp_path / "markers.xlsx", "must end in .csv")):
        run = CliRunner().invoke(app, ["landmarks", str(case[0]), "--out", str(path)])
        assert (run.exit_code, cause in run.stderr) == (2, True)
    assert out.read_bytes() == written


SPAWNING = """
import faceskull as fs
from faceskull.__main__ import main

if __name__ == "__main__":
    sample = fs.sample
    fs.sample = lambda *model, **options: sample(*model, **options, chains=2, mp_ctx="spawn")
    main()
"""


@pytest.mark.slow
def test_a_script_and_the_command_sample_under_spawn(case, tmp_path):
    (tmp_path / "script.py").write_text(SPAWNING)
    words = arguments(*case, "builtin", tmp_path / "out", "--max-draws", 10, "--cores", 2)
    run = subprocess.run([sys.executable, tmp_path / "script.py", *words], capture_output=True)
    assert (run.returncode, run.stderr) == (3, b"")
    assert fs.load_result(tmp_path / "out" / "posterior.nc").posterior.sizes["chain"] == 2


@pytest.mark.slow
def test_a_whole_run_needs_no_home_to_write_in(case, tmp_path):
    (tmp_path / "home").touch()  # nothing can be made in a file, even by root
    caches = "FACESKULL_CACHE", "NUMBA_CACHE_DIR", "PYTENSOR_FLAGS", "XDG_CACHE_HOME"
    env = {key: value for key, value in os.environ.items() if key not in caches}
    words = arguments(*case, "builtin", tmp_path / "out", "--max-draws", 10)
    env["HOME"] = str(tmp_path / "home")
    run = subprocess.run([*COMMAND, *words], env=env, capture_output=True, text=True)
    assert run.returncode == 3 and "Traceback" not in run.stderr, run.stderr
    assert fs.load_result(tmp_path / "out" / "posterior.nc").posterior.sizes["draw"] == 10
    assert (tmp_path / "out" / "report.html").exists()


def test_no_command_that_samples_nothing_imports_pymc():
    """Nor does any module that those commands import, however late."""
    code = """
import importlib, pkgutil, sys, faceskull
for found in pkgutil.walk_packages(faceskull.__path__, "faceskull."):
    if found.name.split(".")[1] not in ("models", "inference"):
        importlib.import_module(found.name)
for part in ("analysis", "diagnostics", "formats", "geometry"):
    package = importlib.import_module("faceskull." + part)
    for found in pkgutil.walk_packages(package.__path__, package.__name__ + "."):
        if not any(name in found.name for name in sys.argv[1:]):
            importlib.import_module(found.name)
            assert "pymc" not in sys.modules, found.name
"""
    subprocess.run([sys.executable, "-c", code, "joint.building", "simulation."], check=True)
