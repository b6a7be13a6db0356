import numpy as np
import pytest
import trimesh

import faceskull as fs
from faceskull.formats import meshes

BOX = trimesh.creation.box((10, 20, 30))


@pytest.mark.parametrize("kind", meshes.MESH_TYPES)
def test_every_type_reads_back(tmp_path, kind):
    path = tmp_path / f"Skull 1.{kind.upper()}"
    BOX.export(path, file_type=kind)
    assert meshes.read_mesh(path).volume == pytest.approx(6000)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.ply", b"", "damaged"),
        ("a.ply", BOX.export(file_type="ply")[:-40], "damaged"),
        ("a.stl", BOX.export(file_type="stl")[:-40], "damaged"),
        ("a.stl", BOX.export(file_type="stl_ascii").replace(".", ",").encode(), "damaged"),
        ("a.obj", b"v 0 0 0\nv 1 0 0\nv 0 1 0\n", "no triangles"),
        ("a.obj", b"v 0 0 0\nv 0 0 0\nv 0 0 0\nf 1 2 3\n", "one point"),
        ("a.obj", b"v 0 0 0\nv nan 0 0\nv 0 1 0\nf 1 2 3\n", "finite"),
        ("a.off", b"OFF\n3 1 0\n0 0 0\n1 0 0\n0 1 0\n3 0 1 7\n", "damaged"),
        ("a.docx", np.arange(9).tobytes(), "use PLY"),
    ],
    ids=range(9),
)
def test_errors_name_the_file_and_the_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(fs.InputError, match=f"{name}: .*{cause}"):
        meshes.read_mesh(tmp_path / name)


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.stl").open("wb") as file:
        file.truncate(meshes.MAX_MESH_BYTES + 1)
    with pytest.raises(fs.InputError, match="over the limit"):
        meshes.read_mesh(tmp_path / "huge.stl")
