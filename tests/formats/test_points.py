"""Files that other programs wrote, against the values in their notes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import faceskull as fs
from faceskull.formats.landmarks import read_landmarks
from faceskull.formats.points import read_points
from faceskull.formats.points.morphometric import read_pts, tps_specimens

# Each file's number of points, frame, and first point.
FILES = {
    "landmarks/skull_CB.mrk.json": (7, "LPS", "Ba", (-2.75120, 11.54812, 2.63144)),
    "landmarks/skull_U.mrk.json": (27, "LPS", "ROr", (-35.41452, -65.27680, 16.26172)),
    "landmarks/skull_L.mrk.json": (24, "LPS", "RCo", (-48.87106, -3.76749, 21.46036)),
    "landmarks/slicer44_ras.fcsv": (2, "RAS", "L1-P1", (43.3769, 23.1343, 0)),
    "landmarks/slicer3.fcsv": (56, "RAS", "midsag2", (12.5, -93.5, 7.5)),
    "gpl/slicer46_ras.fcsv": (32, "RAS", "1", (-0.0759772, 3.274982, -4.279742)),
    "gpl/slicer411_lps.fcsv": (32, "LPS", "1", (0.07077, -0.25487, -0.75)),
    "landmarks/scalismo.csv": (4, None, "landmark1", (1, 0, 0)),
    "landmarks/scalismo_extensions.json": (2, None, "one", (1, 2, 3)),
    "landmarks/scalismo_face.json": (
        10,
        None,
        "right.lips.corner",
        (-23.70504, -33.45828, 98.33421),
    ),
    "landmarks/scalismo_femur.json": (6, None, "L0", (-39.55952, 26.43647, -207.72597)),
    "gpl/humerus.pp": (4, None, "1", (135.5340, 3.8128, -46.5575)),
    "landmarks/curve.tps": (1, None, "1", (150 * 0.025, 250 * 0.025)),
    "landmarks/ibug68_a.pts": (68, None, "1", (357.417253, 308.455774)),
    "landmarks/ibug68_b.pts": (68, None, "1", (32.310345, 99.612347)),
    "gpl/idav_3d.pts": (624, None, "S000", (142.82872, 98.07574, 10.77386)),
}


@pytest.fixture
def folder(shared):
    return shared / "data" / "formats"


@pytest.mark.parametrize("name", FILES)
def test_a_real_file_gives_its_points(folder, name):
    (points, space), (count, frame, first, position) = read_points(folder / name), FILES[name]
    assert (len(points), space, points[0].name) == (count, frame, first)
    assert_allclose(points[0].position, position, atol=1e-4)


def test_many_specimens_are_scaled_only_if_all_have_a_scale(folder):
    path = folder / "landmarks" / "trilobites.tps"
    specimens = tps_specimens(path.read_text())
    assert [len(specimen.points) for specimen in specimens] == [16] * 300
    assert_allclose(np.abs(specimens[0].points[0].position), (3.671741, 0.849694))
    with pytest.raises(fs.InputError, match="holds 300 specimens"):
        read_points(path)


def test_points_on_a_photograph_are_no_markers(folder):
    with pytest.raises(fs.InputError, match=r"ibug68_a\.pts: its points are 2D"):
        read_landmarks([folder / "landmarks" / "ibug68_a.pts"])


def test_a_cephalometric_skull_in_three_files(folder):
    paths = sorted(folder.glob("landmarks/skull_*.mrk.json"))
    skull = fs.load_skull(landmarks=paths)
    assert set(skull.markers.names) == {"n", "ss", "sm", "pg", "gn", "me", "go_L", "go_R"}
    assert np.linalg.norm(skull.points["por_L"] - skull.points["por_R"]) == pytest.approx(
        97.768, 1e-4
    )
    assert {"Ba", "LR6O"} <= set(skull.ignored)
    assert skull.frame.turn((0, 0, 1))[1] < -0.95, "in LPS, a face looks towards -y"


def test_meshlab_points_that_are_not_active_are_unplaced(tmp_path):
    (tmp_path / "a.pp").write_text(
        '<PickedPoints><DocumentData><User name="g"/></DocumentData><point z="3" y="2" x="1,5" '
        'name="n"/><point active="0" name="pg" x="0" y="0" z="0"/></PickedPoints>'
    )
    found = read_landmarks([tmp_path / "a.pp"])
    assert (list(found.points), found.points["n"].tolist(), found.ignored) == (
        ["n"],
        [1.5, 2, 3],
        ["pg"],
    )


SOUND = {
    "fcsv": "# Markups fiducial file version = 5.0\n1,1,2,3,0,0,0,1,1,1,0,g,,,2,0\n",
    "json": '{"markups": [{"coordinateUnits": "mm", "controlPoints": [{"position": [1, 2, 3]}]}]}',
    "pp": '<PickedPoints><point x="1" y="2" z="3" name="g"/></PickedPoints>',
    "tps": "LM3=1\n1 2 3\nSCALE=2\n",
    "pts": "Version 1.0\n1\ng 1 2 3\n",
    "csv": "name,x,y,z,dx,dy,dz\ng,1,2,3,0,0,1\n",
}


@pytest.mark.parametrize("kind", SOUND)
@given(st.integers(0, 90), st.integers(0, 9), st.text(',;=" \n[]{}01ex-', max_size=4))
def test_a_spoilt_file_gives_points_or_a_plain_error(tmp_path_factory, kind, at, cut, new):
    path = tmp_path_factory.getbasetemp() / f"spoilt.{kind}"
    path.write_text(SOUND[kind][:at] + new + SOUND[kind][at + cut :])
    try:
        points, _ = read_points(path)
    except fs.InputError as error:
        assert path.name in str(error)
    else:
        assert all(p.position is None or np.isfinite(p.position).all() for p in points)


def test_idavs_mark_is_a_missing_point():
    points = read_pts("Version 1.0\n2\nS000 1 2 3\nS001 9999 9999 9999\n").points
    assert [point.position is None for point in points] == [False, True]
