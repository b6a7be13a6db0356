"""Files that are cut, corrupt or hostile."""

import pickle
import subprocess
import sys

import h5py
import numpy as np
import pytest
from PIL import Image

import faceskull as fs
from faceskull.analysis.joint.kept import Kept
from faceskull.formats.cache import cached
from faceskull.formats.candidates.coefficients import read_coefficients
from faceskull.formats.netcdf import write_netcdf

import fuzz
from cases import SAVED


@pytest.mark.skipif(sys.platform != "linux", reason="the caps need Linux")
def test_every_kind_of_spoilt_file_is_read_or_refused_by_name():
    run = subprocess.run([sys.executable, fuzz.__file__, "4"], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert run.stdout.count("refused") == 34


def test_one_flipped_bit_in_the_draws_is_noticed(tmp_path):
    result, path = fs.load_result(SAVED / "posterior-format-3.nc"), tmp_path / "posterior.nc"
    write_netcdf(result, path)
    content = bytearray(path.read_bytes())
    content[content.index(result["posterior/alpha"].values[0, 0, 0].tobytes())] ^= 1
    path.write_bytes(content)
    with pytest.raises(fs.InputError, match=r"posterior\.nc: damaged"):
        fs.load_result(path)


@pytest.mark.parametrize("load", [fs.load_result, fs.load_joint, fs.load_shape_model])
def test_hdf5_neither_reads_other_files_nor_fills_the_memory(load, tmp_path):
    path, other = tmp_path / "file.h5", str(tmp_path / "private")
    for make, cause in (
        (lambda root: root.create_dataset("x", (8,), "u1", external=other), "in other files"),
        (lambda root: root.update(x=h5py.ExternalLink(other, "/")), "in other files"),
        (lambda root: root.create_dataset("x", (10**6, 10**6), "f8", chunks=True), "declares"),
    ):
        with h5py.File(path, "w") as root:
            make(root)
        with pytest.raises(fs.InputError, match=rf"file\.h5: .*{cause}"):
            load(path)


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_loading_runs_no_pickle(tmp_path, monkeypatch, face_model):
    payload = np.array([Payload(tmp_path / "ran")])
    np.save(tmp_path / "alpha.npy", payload)
    (tmp_path / "bare.npy").write_bytes(pickle.dumps(payload))
    for load in (read_coefficients, fs.load_result, fs.load_candidates, fs.load_face_model):
        for name in ("alpha.npy", "bare.npy"):
            with pytest.raises(fs.InputError, match=name):
                load(tmp_path / name)

    monkeypatch.setenv("FACESKULL_CACHE", str(tmp_path))
    cached(fs.FaceModel, [], lambda: face_model)
    kept = Kept(tmp_path, {})
    (tmp_path / "build.json").write_text("{}")
    for path in (*tmp_path.glob("*.npz"), kept.path(0)):
        np.savez(path, **dict.fromkeys(("stamp", "facts", "skull", "mean"), payload))
    assert cached(fs.FaceModel, [], lambda: face_model) is face_model
    assert not kept.has(0)
    assert not (tmp_path / "ran").exists()
    pickle.loads(pickle.dumps(payload))
    assert (tmp_path / "ran").exists(), "the payload must be live"


def test_postscript_under_a_pictures_name_is_not_run(tmp_path):
    Image.new("RGB", (9, 9)).save(tmp_path / "anna.jpg", "EPS")
    with pytest.raises(fs.InputError, match=r"anna\.jpg: .*not a JPEG or PNG"):
        fs.load_photographs(tmp_path / "anna.jpg")
