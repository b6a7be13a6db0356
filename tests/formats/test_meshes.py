import numpy as np
import pytest
import trimesh

import faceskull as fs
from faceskull.formats import meshes

BOX = trimesh.creation.box((10, 20, 30))
VTK = """# vtk DataFile Version 4.2
3D Slicer output. SPACE=RAS
ASCII
DATASET POLYDATA
POINTS 4 float
0 0 0 2 0 0 2 1.5 0 0 1.5 0
POLYGONS 1 5
4 0 1 2 3
"""
MIXED_PLY = (
    b"ply\nformat binary_little_endian 1.0\nelement vertex 8\n"
    b"property double x\nproperty double y\nproperty double z\n"
    b"element face 2\nproperty list uchar uchar vertex_indices\nend_header\n"
    + BOX.vertices.tobytes()
    + bytes([3, 0, 1, 2, 4, 4, 5, 7, 6])
)


def make_sparse(tree):
    first = {"bufferView": 0, "componentType": 5125}
    replaced = {"count": 1, "indices": first, "values": {"bufferView": 1}}
    position = tree["meshes"][0]["primitives"][0]["attributes"]["POSITION"]
    tree["accessors"][position]["sparse"] = replaced


@pytest.mark.parametrize("kind", ["ply", "stl", "obj", "off", "glb"])
def test_every_type_reads_back(tmp_path, kind):
    path = tmp_path / f"Skull 1.{kind.upper()}"
    BOX.export(path, file_type=kind)
    assert meshes.read_mesh(path).volume == pytest.approx(6000)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.ply", b"", "damaged"),
        ("a.ply", BOX.export(file_type="ply")[:-40], "damaged"),
        ("a.ply", MIXED_PLY, "mixes triangles and quads"),
        ("a.glb", BOX.export(file_type="glb", tree_postprocessor=make_sparse), "sparse vertices"),
        ("a.stl", BOX.export(file_type="stl")[:-40], "damaged"),
        ("a.obj", b"# a\nv 0 0 0\nv 1,0,0\nv 0 1 0\nf 1 2 3\n", "line 3"),
        ("a.vtk", VTK.replace("1.5", "1,5").encode(), "damaged"),
        ("a.vtk", VTK.replace("4 0 1 2 3", "4 0 1 2 9").encode(), "damaged"),
        ("a.vtk", VTK[:-9].encode(), "damaged"),
        ("a.vtp", b"<VTKFile", "damaged"),
        ("a.ply", b"ply\nformat ascii 1.0\nelement face 90000000\n", "over the limit"),
        ("a.obj", b"v 0 0 0\nv 1 0 0\nv 0 1 0\n", "no triangles"),
        ("a.obj", b"v 0 0 0\nv 0 0 0\nv 0 0 0\nf 1 2 3\n", "one point"),
        ("a.obj", b"v 0 0 0\nv nan 0 0\nv 0 1 0\nf 1 2 3\n", "finite"),
        ("a.off", b"OFF\n3 1 0\n0 0 0\n1 0 0\n0 1 0\n3 0 1 7\n", "damaged"),
        ("a.docx", np.arange(9).tobytes(), "use PLY"),
    ],
    ids=range(16),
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


@pytest.mark.parametrize("kind", ["stl_ascii", "obj", "off", "ply"])
def test_decimal_commas_and_windows_line_ends(tmp_path, kind):
    box = trimesh.creation.box((8.787, 20.5, 30))
    text = box.export(file_type=kind, **({"encoding": "ascii"} if kind == "ply" else {}))
    text = text.decode() if kind == "ply" else text
    path = tmp_path / f"a.{kind[:3]}"
    path.write_text(text.replace(".", ",").replace("1,0\n", "1.0\n"), "utf-8-sig", newline="\r\n")
    assert meshes.read_mesh(path).volume == pytest.approx(box.volume)


@pytest.mark.parametrize("kind", meshes.WRITTEN_TYPES)
@pytest.mark.parametrize("space", ["LPS", "RAS", None])
def test_the_frame_goes_where_slicer_looks_for_it(tmp_path, kind, space):
    path = tmp_path / f"a.{kind}"
    meshes.write_mesh(BOX, path, space)
    start = {"ply": b"\ncomment ", "stl": b"", "obj": b"# "}[kind]
    assert (start + f"SPACE={space}".encode() in path.read_bytes()[:120]) == bool(space)
    assert meshes.read_mesh(path).metadata["space"] == space
    assert trimesh.load_mesh(path).volume == pytest.approx(6000)


def test_vtk_files_with_polygons_strips_and_a_frame(tmp_path):
    from vtkmodules.vtkCommonCore import vtkStringArray
    from vtkmodules.vtkFiltersCore import vtkStripper
    from vtkmodules.vtkFiltersSources import vtkSphereSource
    from vtkmodules.vtkIOLegacy import vtkPolyDataWriter
    from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter

    (tmp_path / "quad.vtk").write_text(VTK)
    quad = meshes.read_mesh(tmp_path / "quad.vtk")
    assert (quad.area, quad.metadata["space"]) == (3, "RAS")

    source = vtkSphereSource(radius=10, theta_resolution=90, phi_resolution=90)
    ball, space = (source >> vtkStripper())(), vtkStringArray(name="SPACE")
    space.InsertNextValue("LPS")
    ball.GetFieldData().AddArray(space)
    for name, writer in (
        ("a.vtk", vtkPolyDataWriter(file_type=2)),
        ("a.vtp", vtkXMLPolyDataWriter()),
    ):
        writer.SetFileName(str(tmp_path / name))
        writer.SetInputData(ball)
        writer.Write()
        mesh = meshes.read_mesh(tmp_path / name)
        assert mesh.volume == pytest.approx(4 / 3 * np.pi * 1000, rel=0.01)
        assert mesh.metadata["space"] == "LPS"


def test_an_obj_may_indent_its_lines_and_count_back(tmp_path):
    block = "v 0 0 {0}\n  v 1 0 {0}\nv\t0\t1\t{0}\nf -3/1 -2/1 -1/1\n"
    (path := tmp_path / "parts.obj").write_text(block.format(0) + block.format(5))
    mesh = meshes.read_mesh(path)
    assert mesh.faces.tolist() == [[0, 1, 2], [3, 4, 5]]
    assert mesh.vertices[:, 2].tolist() == [0, 0, 0, 5, 5, 5]


def test_a_seam_in_a_plys_texture_splits_no_vertex(tmp_path):
    (path := tmp_path / "seam.ply").write_text(
        "ply\nformat ascii 1.0\nelement vertex 4\n"
        + "".join(f"property float {axis}\n" for axis in "xyz")
        + "element face 2\nproperty list uchar int vertex_indices\n"
        "property list uchar float texcoord\nend_header\n0 0 0\n1 0 0\n1 1 0\n0 1 0\n"
        "3 0 1 2 6 0 0 1 0 1 1\n3 0 2 3 6 .5 .5 .7 .7 0 1\n"
    )
    assert meshes.read_mesh(path).faces.tolist() == [[0, 1, 2], [0, 2, 3]]
