"""Meshes and markers together: frames, units, sides, a second file, and what is no skull."""

import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose

import faceskull as fs
from faceskull.formats.meshes import write_mesh
from faceskull.geometry.pose import Pose

from cases import write_case, write_fcsv, write_landmarks, write_markups
from damage import only, random_pose

MIDLINE = ("g", "n", "ss", "pg", "me")  # with the front of the face, nearly in one plane
HALF_TURN = np.array([-1, -1, 1])
# As a scanner has it: x left, y back, z up, and centred, so that a half turn stays near the bone.
LPS = Pose(np.array([(1, 0, 0), (0, 0, -1), (0, 1.0, 0)]), np.array([3.0, 8, 0]))


def changed(bone, change):
    mesh, points = bone
    moved = trimesh.Trimesh(change(mesh.vertices), mesh.faces, process=False)
    return moved, {name: change(point) for name, point in points.items()}


def swapped(points):
    return {name.translate(str.maketrans("LR", "RL")): point for name, point in points.items()}


@pytest.fixture(scope="module")
def scanned(bone):
    return changed(bone, LPS.apply)


@pytest.mark.parametrize("space", [None, "LPS", "RAS"])
def test_markers_in_ras_and_in_lps_give_one_skull(scanned, tmp_path, space):
    (_, lps), (_, ras) = frames = scanned, changed(scanned, lambda at: at * HALF_TURN)
    mesh, expected = frames[space == "RAS"]
    write_mesh(mesh, tmp_path / "skull.stl", space)
    for file in (write_fcsv(ras, tmp_path / "a.fcsv"), write_markups(lps, tmp_path / "a.mrk.json")):
        skull = fs.load_skull(tmp_path / "skull.stl", file, automatic=False)
        assert skull.space == (space or "LPS")
        assert_allclose(skull.markers.positions, [*expected.values()])


def test_a_mesh_in_ras_that_does_not_say_so_needs_the_option(scanned, tmp_path):
    mesh, ras = changed(scanned, lambda at: at * HALF_TURN)
    files = write_case(tmp_path, mesh, ras)[0], write_fcsv(ras, tmp_path / "a.fcsv")
    with pytest.raises(fs.InputError, match="One is in RAS and the other in LPS"):
        fs.load_skull(*files)
    assert fs.load_skull(*files, space="ras", automatic=False).space == "RAS"


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda points: {k: p * HALF_TURN for k, p in points.items()}, "RAS and the other in LPS"),
        (lambda points: {k: p * (-1, 1, 1) for k, p in points.items()}, "mirror image"),
        (swapped, "left and right are swapped"),
        (lambda points: {k: p + 6 for k, p in points.items()}, "has it been moved"),
        (lambda points: swapped({k: points[k] for k in ("n", "zy_L", "zy_R")}), "are swapped"),
        (lambda points: swapped({k: points[k] for k in (*MIDLINE, "mso_L")}), "are swapped"),
        (lambda points: swapped({k: points[k] for k in (*MIDLINE, "ac_L", "ac_R")}), "are swapped"),
        (lambda points: {"n": points["ss"], "pg": points["pg"]}, r"marker n is \d\d mm from"),
    ],
)
def test_markers_that_do_not_belong_are_refused_with_the_cause(scanned, tmp_path, spoil, cause):
    mesh, points = scanned
    with pytest.raises(fs.InputError, match=rf"landmarks\.csv: .*{cause}"):
        fs.load_skull(*write_case(tmp_path, mesh, spoil(points)))


@pytest.mark.parametrize(
    ("of_mesh", "of_markers", "said"),
    [
        (0.001, 0.001, "The mesh is in metres"),
        (0.1, 0.1, "The mesh is in centimetres"),
        (1 / 25.4, 1 / 25.4, "The mesh is in inches"),
        (0.001, 1, "The mesh is in metres"),
        (1, 0.1, "The markers are in centimetres"),
    ],
)
def test_other_units_are_converted_and_named(scanned, tmp_path, of_mesh, of_markers, said):
    mesh, points = (changed(scanned, lambda at, by=by: by * at) for by in (of_mesh, of_markers))
    skull = fs.load_skull(*write_case(tmp_path, mesh[0], points[1]), automatic=False)
    assert_allclose(skull.vertices, scanned[0].vertices, atol=1e-3)
    assert_allclose(skull.markers.positions, [*scanned[1].values()])
    assert skull.notes[0].startswith(said)


def test_with_no_markers_the_fit_tells_a_face_in_centimetres_from_a_skull_in_inches(bone, tmp_path):
    mesh, points = changed(bone, lambda at: at / 10)
    only(mesh, (mesh.vertices[:, 2] > 4.5) & (np.abs(mesh.vertices[:, 1]) < 4.8)).export(
        tmp_path / "a.glb"
    )
    skull = fs.load_skull(tmp_path / "a.glb")
    assert "centimetres" in skull.notes[0]
    assert_allclose(skull.points["ss"], 10 * points["ss"], atol=2.5)


def test_a_few_markers_are_kept_and_the_rest_are_placed(scanned, tmp_path):
    mesh, points = scanned
    path, _ = write_case(tmp_path, mesh, points)
    few = write_fcsv({k: points[k] for k in ("g", "go_L", "rhi")}, tmp_path / "a.fcsv", "LPS")
    few.write_text(few.read_text().replace("rhi,,,2", "rhi,,,3"))
    skull = fs.load_skull(path, few)
    assert set(skull.markers.automatic) == set(points) - {"g", "go_L", "rhi"}
    assert "rhi" not in skull.markers.names, "it was marked as missing"
    assert_allclose(skull.points["go_L"], points["go_L"])
    with pytest.raises(fs.InputError, match="at least 6 are needed"):
        fs.load_skull(path, few, automatic=False)


def test_a_name_of_the_skin_counts_only_on_the_bone(scanned, tmp_path):
    mesh, points = scanned
    renamed = {"sn": points["ss"], "ls": points["pr"] + (0, -11, 0)}
    others = {name: point for name, point in points.items() if name not in ("ss", "pr")}
    skull = fs.load_skull(*write_case(tmp_path, mesh, others | renamed), automatic=False)
    assert_allclose(skull.points["ss"], points["ss"])
    assert (skull.ignored, "pr" in skull.points) == (("ls",), False)


def test_a_given_direction_is_used_and_saved(bone, tmp_path):
    _, points = bone
    path = write_landmarks(points, tmp_path / "a.csv", {"ac_L": (0, 3, 4)})
    fs.save_landmarks(fs.load_skull(path), tmp_path / "b.csv")
    markers = fs.terms.clear_of_the_nose(fs.load_skull(tmp_path / "b.csv"))
    assert_allclose(markers.among(["ac_L"]).directions, [(0, 0.6, 0.8)], atol=1e-9)
    with pytest.raises(fs.InputError, match=r"direction of g .* from the bone to the skin"):
        fs.load_skull(write_landmarks(points, path, {"g": (0, 0, -1)}))


def test_a_mandible_in_a_second_file_must_be_articulated(skull_model, tmp_path):
    pose, points = random_pose(3), skull_model.points(np.zeros(100))
    parts = trimesh.Trimesh(pose.apply(skull_model.mean), skull_model.triangles).split(
        only_watertight=False
    )
    cranium, jaw = sorted(parts, key=lambda part: -part.area)[:2]
    cranium.export(tmp_path / "cranium.ply")
    jaw.export(tmp_path / "jaw.obj")
    skull = fs.load_skull(tmp_path / "cranium.ply", mandible=tmp_path / "jaw.obj")
    assert_allclose(skull.points["me"], pose.apply(points["me"]), atol=2.5)
    assert set(skull.files) == {"cranium.ply", "jaw.obj"}
    jaw.apply_translation(pose.turn((45, -20, 0))).export(tmp_path / "jaw.obj")
    with pytest.raises(fs.InputError, match=r"jaw\.obj: does not lie where the mandible"):
        fs.load_skull(tmp_path / "cranium.ply", mandible=tmp_path / "jaw.obj")


def test_what_is_no_adult_skull_is_refused(bone, head, tmp_path):
    mesh, points = bone
    skin = trimesh.Trimesh(head.mean, head.triangles)
    shapes = {
        "skin": skin,
        "box": trimesh.creation.box((140, 190, 200)),
        "vault": only(mesh, mesh.vertices[:, 1] > 45),
        "half-size": changed(bone, lambda at: 0.55 * at)[0],
    }
    for name, shape in shapes.items():
        shape.export(tmp_path / f"{name}.ply")
        with pytest.raises(fs.InputError, match=rf"{name}\.ply: no adult skull was found"):
            fs.load_skull(tmp_path / f"{name}.ply")
    with pytest.raises(fs.InputError, match="Is this mesh the skin"):
        fs.load_skull(*write_case(tmp_path, skin, points))
    on_skin = dict(zip(points, skin.nearest.vertex([*points.values()])[1], strict=True))
    with pytest.raises(fs.InputError, match=r"no orbits .* Is it the skin"):
        fs.load_skull(
            *write_case(tmp_path, skin, {k: skin.vertices[at] for k, at in on_skin.items()})
        )
    with pytest.raises(fs.InputError, match=r"about 2\d\d0 across, which is no skull"):
        fs.load_skull(write_case(tmp_path, *changed(bone, lambda at: 10 * at))[0])


def test_two_skulls_in_one_mesh_are_refused(bone, tmp_path):
    other, _ = changed(bone, lambda at: 0.95 * at + (190, 0, 0))
    (bone[0] + other).export(tmp_path / "two.ply")
    with pytest.raises(fs.InputError, match=r"two\.ply: holds more than one skull"):
        fs.load_skull(tmp_path / "two.ply")


@pytest.mark.parametrize("pair", ["ac", "mso", "mio", "sC"])
def test_swapped_markers_on_the_front_of_the_face_never_pass_alone(bone, tmp_path, pair):
    flat = {name: bone[1][name] for name in (*MIDLINE, f"{pair}_L", f"{pair}_R")}
    with pytest.raises(fs.InputError, match=r"front from back|are swapped|on one line"):
        fs.load_skull(write_landmarks(swapped(flat), tmp_path / "a.csv"))


def test_a_skull_of_a_childs_size_gets_a_note(bone, tmp_path):
    for scale in (0.8, 1):
        path = write_landmarks(changed(bone, lambda at, by=scale: by * at)[1], tmp_path / "a.csv")
        assert ("an adult's" in " ".join(fs.load_skull(path).notes)) == (scale < 1)


def test_the_order_of_markers_is_nothing_and_a_missing_or_repeated_one_is_named(case):
    mesh, markers = case
    usual, (heading, *rows) = fs.load_skull(*case, automatic=False), markers.read_text().split()
    rows = [row for row in np.random.default_rng(0).permutation(rows) if row[:3] != "mp,"]
    markers.write_text("\n".join([heading, *rows]))
    found = fs.load_skull(mesh, markers, automatic=False)
    assert (found.markers.positions == usual.markers.among(found.markers.names).positions).all()
    assert "Sites with no marker: mp." in found.notes
    markers.write_text("\n".join([heading, *rows, rows[0]]))
    with pytest.raises(fs.InputError, match=f"{rows[0].split(',')[0]} is given twice"):
        fs.load_skull(mesh, markers)


def test_a_tilde_is_the_home_folder(skull, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    fs.save_skull(skull, "~/skull.ply")
    fs.save_landmarks(skull, "~/skull.csv")
    assert {path.name for path in tmp_path.iterdir()} == {"skull.ply", "skull.csv"}
    again = fs.load_skull("~/skull.ply", "~/skull.csv", automatic=False)
    assert again.markers.names == skull.markers.names
