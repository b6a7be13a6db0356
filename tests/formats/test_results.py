import json

import arviz as az
import numpy as np
import pytest
import trimesh
import xarray as xr
from numpy.testing import assert_allclose

import faceskull as fs
from faceskull.formats.meshes import write_mesh
from faceskull.formats.results import writing_reconstruction

from cases import SAVED, with_provenance
from oracles import trimesh_depths


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def save(*arguments):
    """Without the report."""
    with writing_reconstruction(*arguments):
        pass


def test_a_saved_result_opens_whole(result, face_model, bone, tmp_path):
    fs.save_reconstruction(result, tmp_path, 3, face_model)
    loaded = fs.load_result(tmp_path / "posterior.nc")
    xr.testing.assert_equal(loaded, result)
    assert az.from_netcdf(tmp_path / "posterior.nc").attrs["random_seed"] == "1"
    assert fs.provenance(loaded)["format_version"] == 3
    assert fs.skull_mesh(loaded).volume == pytest.approx(bone[0].volume, rel=0.01)
    arrays = [array for node in loaded.subtree for array in node.data_vars.values()]
    sizes = [array.size for array in arrays if array.dtype.kind == "f"]
    assert max(sizes) < face_model.basis.size, "the basis must stay out of the file"
    mean = trimesh.load_mesh(tmp_path / "mean.ply", process=False)
    assert_allclose(mean.vertices, fs.faces(loaded, face_model).mean_mesh().vertices, atol=1e-4)


def test_faces_have_the_depths_that_were_sampled(result, face_model):
    faces, data = fs.faces(result, face_model), result.constant_data
    rays = data["site_position"].values, data["site_direction"].values
    depths = trimesh_depths(faces[-1].vertices, face_model.skin, *rays)
    assert_allclose(depths, result.posterior["depth"][-1, -1], atol=1e-6)


def test_another_face_model_is_refused(result, face_model):
    other = fs.FaceModel.of_shapes(face_model, face_model.landmarks, name="in memory")
    with pytest.raises(fs.InputError, match="not the face model that made this result"):
        fs.faces(result, other)
    facts = fs.provenance(result) | {"face_model": {"name": other.name, "source": other.source}}
    with pytest.raises(fs.InputError, match="pass it as face_model"):
        fs.faces(with_provenance(result, facts))


@pytest.mark.parametrize(
    ("format_version", "release", "vertex"),
    [
        (1, "0.2.0", [55.556, 89.176, -41.477]),
        (2, "0.3.0", [53.966, 85.79, -43.836]),
        (3, "0.5.0", [56.417, 88.404, -40.775]),
    ],
)
def test_a_result_of_each_format_opens(format_version, release, vertex, tmp_path):
    """`vertex` is where that release itself put one vertex of one face."""
    old = fs.load_result(SAVED / f"posterior-format-{format_version}.nc")
    facts = fs.provenance(old)
    assert (facts["format_version"], facts["versions"]["faceskull"]) == (format_version, release)
    assert_allclose(fs.faces(old)[3].vertices[1000], vertex, atol=2e-3)
    fs.save_reconstruction(old, tmp_path, 1)
    assert fs.load_result(tmp_path / "posterior.nc").equals(old)
    assert "<h2>NOT CONVERGED" in (tmp_path / "report.html").read_text()


def test_foreign_damaged_and_newer_files_are_refused(tmp_path):
    path = tmp_path / "posterior.nc"
    newer = np.frombuffer(json.dumps({"format_version": 99}).encode(), np.uint8)
    for data, cause in (
        ({"x": [1]}, "not the result of a faceskull"),
        ({"provenance": newer}, "newer"),
    ):
        xr.DataTree.from_dict({"constant_data": xr.Dataset(data)}).to_netcdf(path)
        with pytest.raises(fs.InputError, match=rf"posterior\.nc: .*{cause}"):
            fs.load_result(path)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(fs.InputError, match="damaged"):
        fs.load_result(path)


def test_saving_again_drops_our_stale_files_and_nothing_else(result, face_model, tmp_path):
    save(result, tmp_path, 3, face_model)
    (tmp_path / "faces" / "favourite.ply").write_text("mine")
    (tmp_path / "report.html").write_text("of the earlier result")
    save(result, tmp_path, 1, face_model)
    names = {path.name for path in tmp_path.rglob("*")}
    assert names == {"posterior.nc", "mean.ply", "faces", "face_0001.ply", "favourite.ply"}


@pytest.mark.parametrize(
    ("failure", "seen"),
    [(KeyboardInterrupt, KeyboardInterrupt), (OSError(28, "No space left"), fs.InputError)],
)
def test_a_failed_save_leaves_the_earlier_result(
    result, face_model, tmp_path, monkeypatch, failure, seen
):
    save(result.isel(draw=slice(10)), tmp_path, 2, face_model)
    before = contents(tmp_path)

    def failing(mesh, path, space):
        if path.name == "face_0002.ply":
            raise failure
        write_mesh(mesh, path, space)

    monkeypatch.setattr("faceskull.formats.results.write_mesh", failing)
    with pytest.raises(seen):
        fs.save_reconstruction(result, tmp_path, 3, face_model)
    assert contents(tmp_path) == before
