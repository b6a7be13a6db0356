import h5py
import numpy as np
import pytest
import trimesh
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal

import faceskull as fs
from faceskull.formats.statismo import read_statismo

from cases import statismo, write_hdf5
from oracles import seeds

BALL = trimesh.creation.icosphere(1, radius=50)


def random_model(seed=0):
    rng = np.random.default_rng(seed)
    return fs.ShapeModel(BALL.vertices, rng.normal(size=(42, 3, 5)) * rng.random(5), BALL.faces)


def assert_same(model, expected):
    assert_allclose(model.mean, expected.mean, atol=1e-4)
    assert_allclose(model.basis, expected.basis, atol=1e-5)
    assert_array_equal(model.triangles, expected.triangles)


# Vertices, cells and rank; the first cell; vertex 0 in the mean and at +1 SD; the RMS variation.
SAMPLES = {
    "models/random-momo.h5": "25 32 10 0 1 5 -.39464 1.29307 .06552 -.59194 1.42514 -.02156 .9516",
    "models/random-l4.h5": "1529 3044 19 0 1 18 -58.53904 43.14057 79.56584 "
    "-58.84465 43.41720 79.38323 3.48201",
    "models/femur_gp_50.h5": "1622 3240 51 0 1 2 -38.99870 6.86125 -206.15984 "
    "-39.00279 6.96801 -210.48311 11.34035",
    "gpl/mandibles.h5": "7516 15052 14 4 11 1 -49.78405 -38.44027 47.33412 "
    "-50.31424 -39.88132 48.20396 2.21322",
    "models/triangle.h5.json": "3 1 55 0 1 2 20.28885 2.28525 -2.87605 "
    "18.83022 2.05853 -2.87600 2.52342",
}


@pytest.mark.parametrize("name", SAMPLES)
def test_real_files_give_the_expected_values_under_any_name(shared, tmp_path, name):
    copy = tmp_path / "Model 1.H5"
    copy.write_bytes((shared / "data" / "formats" / name).read_bytes())
    model = fs.load_shape_model(copy)
    sizes = len(model.mean), len(model.triangles), model.n_components
    first = model.vertices(np.eye(model.n_components)[0])[0]
    rms = np.sqrt((model.basis.astype(float) ** 2).sum() / len(model.mean))
    found = [*sizes, *model.triangles[0], *model.mean[0], *first, rms]
    assert_allclose(found, np.array(SAMPLES[name].split(), float), rtol=0, atol=1e-4)
    assert_same(fs.load_shape_model(write_08(model, tmp_path)), model)
    if name != "models/random-l4.h5":
        with pytest.raises(fs.InputError, match=r"Model 1\.H5: not a model of a.* face"):
            fs.load_face_model(copy)


def write_08(model, folder):
    return write_hdf5(folder / "old.h5", statismo(model, version=()))


def test_real_landmarks_and_the_real_volume_model(shared):
    folder = shared / "data" / "formats" / "models"
    assert len(read_statismo(folder / "random-momo.h5").points) == 5
    points = read_statismo(folder / "random-l4.h5").points
    assert len(points) == 60
    assert_allclose(points["center.nose.tip"], (0.20373, 0.97169, 131.82381), atol=1e-4)
    with pytest.raises(fs.InputError, match=r"Model2\.h5: not a model of a surface.*tetrahedra"):
        fs.load_shape_model(folder / "TetraMeshModel2.h5")


@given(seeds)
def test_a_saved_model_reads_back_and_follows_the_format(tmp_path_factory, seed):
    model, path = random_model(seed), tmp_path_factory.mktemp("saved") / "model.h5"
    fs.save_shape_model(model, path)
    assert_same(fs.load_shape_model(path), model)
    with h5py.File(path) as file:
        for name, value in statismo(model).items():
            assert_allclose(file[name][()], value, rtol=1e-4)


@pytest.mark.parametrize("root", ["", "shape/", "bones/skull/"])
@pytest.mark.parametrize("version", [(), (0, 9), (1, 0)])
def test_every_version_reads_at_any_root(tmp_path, root, version):
    data = statismo(random_model(), root, version)
    if root == "shape/":
        data |= statismo(random_model(1), "color/", version)
    assert_same(fs.load_shape_model(write_hdf5(tmp_path / "model.h5", data)), random_model())


@pytest.mark.parametrize("storage", ["gravis", "ASCII", "BINARY"])
def test_the_older_storages_of_the_mesh(tmp_path, storage):
    data = statismo(random_model(), version=())
    points, cells = (data.pop(f"representer/{name}").T for name in ("points", "cells"))
    if storage == "gravis":
        data["representer/reference-mesh/vertex-coordinates"] = points
        data["representer/reference-mesh/triangle-list"] = cells
    else:
        rows = points.astype(">f4"), np.insert(cells, 0, 3, axis=1).astype(">i4")
        text = [" ".join(map(str, part.ravel())).encode() for part in rows]
        blocks = [part.tobytes() for part in rows] if storage == "BINARY" else text
        file = b"# vtk DataFile Version 3.0\nvtk output\n%s\nDATASET POLYDATA\n" % storage.encode()
        file += b"POINTS 42 float\n%s\nPOLYGONS 80 320\n%s\nPOINT_DATA 42\n" % tuple(blocks)
        data["representer/reference"] = np.frombuffer(file, np.int8)
    assert_same(fs.load_shape_model(write_hdf5(tmp_path / "model.h5", data)), random_model())


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("model/pcaBasis", None, "it has no model/pcaBasis"),
        ("model/mean", None, "damaged.*model/mean"),
        ("representer/cells", None, "no triangles"),
        ("representer/cells", lambda cells: cells + 1, "a vertex that is not there"),
        ("representer/cells", lambda cells: cells[[0, 1, 2, 0]], "4 corners"),
        ("model/pcaBasis", np.transpose, "do not fit"),
        ("model/mean", lambda mean: mean * np.nan, "not a finite number"),
        ("model/pcaVariance", np.negative, "negative"),
        ("version/majorVersion", lambda _: 2, r"version 2\.9"),
    ],
)
def test_a_faulty_model_gets_its_cause(tmp_path, name, change, cause):
    data = statismo(random_model())
    old = data.pop(name)
    path = write_hdf5(tmp_path / "model.h5", data | ({name: change(old)} if change else {}))
    with pytest.raises(fs.InputError, match=rf"model\.h5: .*{cause}"):
        fs.load_shape_model(path)


def test_cut_foreign_and_huge_files_get_one_line(tmp_path, monkeypatch):
    path = write_hdf5(tmp_path / "model.h5", statismo(random_model()))
    for content in (path.read_bytes()[:3000], b"", b"ply\n", b'{"root": ', b"{}", b'[{"id": 1}]'):
        path.write_bytes(content)
        with pytest.raises(fs.InputError, match=r"^\S*model\.h5: .*not a shape model.*$"):
            fs.load_shape_model(path)
    with h5py.File(path, "w") as file:
        file.create_dataset("model/pcaBasis", (10**7, 10**4), "f4")
    with pytest.raises(fs.InputError, match="more than it can hold"):
        fs.load_shape_model(path)

    monkeypatch.setattr("faceskull.formats.statismo.MAX_BASIS_NUMBERS", 10)
    with pytest.raises(fs.InputError, match="the limit is"):
        fs.load_shape_model(write_hdf5(path, statismo(random_model())))
