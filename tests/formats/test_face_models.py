import hashlib
from importlib.resources import files

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import faceskull as fs
from faceskull.formats.cache import cached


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
    cached(fs.FaceModel, [source], read)
    again = cached(fs.FaceModel, [source], read)
    assert len(reads) == 1
    assert (again.checksum, again.landmarks) == (face_model.checksum, face_model.landmarks)
    for kept, original in zip(again.patches, face_model.patches, strict=True):
        assert_array_equal(kept, original, strict=True)

    source.write_text("second")
    cached(fs.FaceModel, [source], read)
    (entry,) = (tmp_path / "cache").iterdir()
    entry.write_bytes(entry.read_bytes()[:1000])
    cached(fs.FaceModel, [source], read)
    monkeypatch.setenv("FACESKULL_CACHE", str(source / "not a folder"))
    assert cached(fs.FaceModel, [source], read) is face_model
    assert len(reads) == 4
