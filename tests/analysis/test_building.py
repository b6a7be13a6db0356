import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from dataclasses import replace

import numpy as np
import pymc as pm
import pytest
import xarray as xr
from distributed import LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

import faceskull as fs
from faceskull.analysis.joint.pairs import Pair
from faceskull.inference.series import Series

from cases import SAVED
from joint import Direct, face_vertices
from oracles import term_values


def assert_same_model(first, second):
    for name in ("mean", "slopes", "within", "between"):
        assert_array_equal(getattr(first, name), getattr(second, name))
    assert first.training.equals(second.training)


def wait_for_a_skull(folder, count=1):
    deadline = time.monotonic() + 400
    while len(list(folder.glob("skull_*.npz"))) < count:
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_every_skull_is_sampled_well_enough(joint):
    assert len(joint.training) == 6
    assert not joint.left_out
    assert (joint.training["r_hat"] <= 1.05).all()
    assert (joint.training["ess"] >= 100).all()


def test_a_saved_model_is_whole(joint, joint_file, stiff_skulls):
    loaded = fs.load_joint(joint_file)
    assert_same_model(joint, loaded)
    skull = fs.Skull.from_points([], [], stiff_skulls.points([1, 0, -1]))
    assert_allclose(loaded.given(skull).faces.mean, joint.given(skull).faces.mean, atol=1e-4)


def test_a_file_in_the_first_format_opens(skull):
    """It is of three simulated skulls, and the built-in head's first 12 components."""
    joint = fs.load_joint(SAVED / "joint-format-1.nc")
    assert (len(joint.training), joint.slopes.shape) == (3, (58, 100))
    depth = joint.given(skull).result(100, 0).posterior["depth"].mean(("chain", "draw"))
    assert_allclose(
        depth.sel(site=["g", "pg", "zy_L"]), fs.tissue_table(["g", "pg", "zy_L"]).mean, atol=3
    )


def test_a_file_that_cannot_be_used_is_refused(joint_file, result, face_model, tmp_path):
    with pytest.raises(fs.InputError, match=r"joint.nc: other: not the face model .*built-in head"):
        fs.load_joint(joint_file, replace(face_model, source="other", checksum="0" * 64))
    data, path = xr.load_dataset(joint_file), tmp_path / "bad.nc"
    ((key, facts),) = data.attrs.items()
    newer = data.assign_attrs({key: facts.replace('"format_version": 1', '"format_version": 2')})
    for content, cause in [
        (bytes(newer.to_netcdf(engine="h5netcdf")), "format 2 by a newer faceskull"),
        (bytes(data.drop_vars("slopes").to_netcdf(engine="h5netcdf")), "damaged"),
        (joint_file.read_bytes()[:50_000], "damaged"),
        (bytes(result.isel(draw=[0]).to_netcdf(engine="h5netcdf")), "not a joint model"),
    ]:
        path.write_bytes(content)
        with pytest.raises(fs.InputError, match=f"bad.nc: .*{cause}"):
            fs.load_joint(path)


def test_kept_skulls_of_another_build_are_refused(joint, kept_skulls, face_model, stiff_skulls):
    for models, options, cause in [
        ((face_model.truncated(3), stiff_skulls), {}, r"face model \(.*12 comp.*has .* 3 comp"),
        ((face_model, None), {}, r"skull model \(stiff, checksum 5555.*has built-in skull, check"),
        ((face_model, stiff_skulls), {"sex": "male"}, "person"),
        ((face_model, stiff_skulls), {"tissue": {"g": pm.Normal.dist(9, 1)}}, "tissue prior"),
        ((face_model, stiff_skulls), {"random_seed": 1}, "seed"),
    ]:
        with pytest.raises(fs.InputError, match=f"another {cause}"):
            fs.build_joint(*models, 6, folder=kept_skulls, **options)


def test_only_what_is_missing_is_sampled_and_a_failure_is_reported(
    joint, kept_skulls, face_model, stiff_skulls, tmp_path, monkeypatch
):
    folder, asked = shutil.copytree(kept_skulls, tmp_path / "skulls"), []
    (folder / "skull_000002.npz").unlink()
    (folder / "skull_000004.npz").write_bytes(b"PK cut short")

    class Failing:
        def sample(self, skull, rng):
            asked.append(skull.draw.alpha)
            raise FloatingPointError("no start")

    monkeypatch.setattr(Series, "for_draws", lambda *_: Failing())
    again = fs.build_joint(face_model, stiff_skulls, 6, folder=folder, cores=1, progressbar=False)
    assert again.left_out == dict.fromkeys(["skull 2", "skull 4"], "FloatingPointError: no start")
    assert_array_equal(
        asked, [Pair.load(kept_skulls / f"skull_00000{n}.npz").skull for n in (2, 4)]
    )
    assert "4 skulls" in repr(again)


@pytest.mark.slow
def test_dask_gives_the_local_model_though_a_worker_is_killed(
    joint, face_model, stiff_skulls, tmp_path
):
    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": 0}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        victim = next(iter(cluster.workers.values())).pid

        def kill():
            wait_for_a_skull(tmp_path)
            os.kill(victim, signal.SIGKILL)

        killer = threading.Thread(target=kill)
        killer.start()
        options = {"folder": tmp_path, "scheduler": cluster.scheduler_address, "progressbar": False}
        built = fs.build_joint(face_model, stiff_skulls, 6, **options)
        killer.join()
        assert victim not in [worker.pid for worker in cluster.workers.values()]
    assert_same_model(built, joint)


@pytest.mark.slow
def test_a_killed_command_goes_on_to_the_same_model(head, tmp_path):
    out = tmp_path / "joint.nc"
    command = [sys.executable, "-m", "faceskull", "joint", "build", "--face-model", "builtin"]
    command += ["--skulls", "6", "--cores", "2", "--out", out]
    with subprocess.Popen(command) as process:
        wait_for_a_skull(tmp_path / "joint.nc.skulls", 2)
        process.kill()
    assert not out.exists()
    subprocess.run(command, check=True)
    assert list(tmp_path.iterdir()) == [out]
    assert_same_model(fs.load_joint(out), fs.build_joint(head, None, 6, cores=1))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "tissue"),
    [
        ("default", None),
        ("default", {"go": pm.NormalMixture.dist([0.5, 0.5], [9, 16], sigma=2.5)}),
        ("paper", None),
    ],
    ids=["default", "mixture", "paper"],
)
def test_a_series_samples_each_skulls_own_posterior(skull_model, face_model, kind, tissue):
    first, second = map(skull_model.skull, np.random.default_rng(4).standard_normal((2, 100)))
    series = Series(first, face_model, tissue, kind, fs.Person())
    model = fs.face_given_skull(second, face_model, tissue, kind)
    assert series.take_data(model)
    point = model.initial_point()
    logp = series._step.logp(series._step.space.as_vector(point))
    assert logp == pytest.approx(sum(term_values(model, point).values()))

    quick, state = series.sample(second, np.random.default_rng(0))
    assert state.can_be_pooled
    face = face_vertices(face_model)
    results = quick, fs.sample(model, random_seed=0, progressbar=False)
    ours, direct = (Direct(result, face, face_model) for result in results)
    assert np.linalg.norm(ours.mean - direct.mean, axis=1).mean() < 0.8
    assert ours.heights.std() == pytest.approx(direct.heights.std(), rel=0.15)
