import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from importlib.resources import files

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import faceskull as fs
from faceskull.formats.cache import cached_face_model
from faceskull.formats.download import fetch_files


def test_one_coefficient_gives_that_identity_file(ict, ict_folder):
    lines = (ict_folder / "FaceXModel" / "identity042.obj").read_text().splitlines()
    centimetres = np.array([line.split()[1:] for line in lines if line.startswith("v ")], float)
    assert ict.n_components == 100
    assert_allclose(ict.vertices(np.eye(100)[42])[:11248], 10 * centimetres[:11248], atol=1e-5)


def test_the_downloads_checksums_are_those_of_the_real_files(ict_folder):
    listed = files("faceskull.formats").joinpath("ict_checksums.txt").read_text().splitlines()
    paths = sorted(ict_folder.glob("FaceXModel/*.obj"))
    assert listed == [f"{p.name} {hashlib.sha256(p.read_bytes()).hexdigest()}" for p in paths]


def test_an_incomplete_folder_is_refused(ict_folder, tmp_path):
    with pytest.raises(fs.InputError, match="not an ICT-FaceKit folder"):
        fs.load_face_model(tmp_path)
    for name in ("generic_neutral_mesh.obj", "identity001.obj"):
        (tmp_path / name).write_bytes((ict_folder / "FaceXModel" / name).read_bytes())
    with pytest.raises(fs.InputError, match=r"identity000\.obj is missing"):
        fs.load_face_model(tmp_path)
    (tmp_path / "identity000.obj").write_text("v 1 2 3\n")
    with pytest.raises(fs.InputError, match=r"identity000\.obj: has 1 vertices"):
        fs.load_face_model(tmp_path)


def test_the_cache_serves_until_it_is_stale_or_damaged(face_model, tmp_path, monkeypatch):
    monkeypatch.setenv("FACESKULL_CACHE", str(tmp_path / "cache"))
    source, reads = tmp_path / "source", []

    def read():
        reads.append(1)
        return face_model

    source.write_text("first")
    cached_face_model([source], read)
    again = cached_face_model([source], read)
    assert len(reads) == 1
    assert (again.checksum, again.landmarks) == (face_model.checksum, face_model.landmarks)
    for kept, original in zip(again.patches, face_model.patches, strict=True):
        assert_array_equal(kept, original, strict=True)

    source.write_text("second")
    cached_face_model([source], read)
    (entry,) = (tmp_path / "cache").iterdir()
    entry.write_bytes(entry.read_bytes()[:1000])
    cached_face_model([source], read)
    monkeypatch.setenv("FACESKULL_CACHE", str(source / "not a folder"))
    assert cached_face_model([source], read) is face_model
    assert len(reads) == 4


def test_a_download_keeps_only_whole_files_and_happens_once(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "a.obj").write_bytes(b"whole")
    (tmp_path / "b.obj").write_bytes(b"who")
    checksums = dict.fromkeys(("a.obj", "b.obj"), hashlib.sha256(b"whole").hexdigest())
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url, folder = f"http://127.0.0.1:{server.server_port}/", tmp_path / "model"
        with pytest.raises(fs.InputError, match=r"b\.obj.*checksum is wrong"):
            fetch_files(url, checksums, folder)
        assert [path.name for path in folder.iterdir()] == ["a.obj"]
        (tmp_path / "b.obj").write_bytes(b"whole")
        fetch_files(url, checksums, folder)
        server.shutdown()
    assert (fetch_files(url, checksums, folder) / "b.obj").read_bytes() == b"whole"
    with pytest.raises(fs.InputError, match="--face-model FOLDER"):
        fetch_files(url, checksums, tmp_path / "offline")
