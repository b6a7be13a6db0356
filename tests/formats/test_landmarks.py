import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import faceskull as fs
from faceskull.formats.landmarks import read_landmarks

POINTS = {"g": [1.5, -2.25, 3], "sM2_L": [40, 5, -6.125], "sm": [7, 8, 9]}
CLEAN = "name,x,y,z\ng,1.5,-2.25,3\nsM2_L,40,5,-6.125\nsm,7,8,9\n"


def read(folder, content):
    path = folder / "markers.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return {name: p if p is None else p.tolist() for name, p in read_landmarks(path).items()}


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.upper(),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", " , ").replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",,\n,,,,\n\n"),
        CLEAN.replace("sM2_L", "SM2 l").replace("-", "\N{MINUS SIGN}"),
        CLEAN.replace("x,y,z", "X (mm),Y (mm),Z (mm)"),
        ("Schädel 17; left, right\n\n" + CLEAN + "# checked\n").encode("cp1252"),
        'z,note,"name",y,x\n3,"worn, a little",g,-2.25,1.5\n-6.125,,sM2_L,5,40\n9,,sm,8,7',
    ],
)
def test_files_as_people_save_them(tmp_path, content):
    assert read(tmp_path, content) == POINTS


@given(st.lists(st.floats(-1e4, 1e4), min_size=3, max_size=3), st.sampled_from(",;\t"))
def test_any_coordinates_come_back_exactly(tmp_path_factory, point, separator):
    text = "name,x,y,z\nop," + ",".join(map(repr, point))
    assert read(tmp_path_factory.mktemp("t"), text.replace(",", separator)) == {"op": point}


@given(st.binary(max_size=200))
def test_any_bytes_give_points_or_a_plain_error(tmp_path_factory, junk):
    try:
        points = read(tmp_path_factory.mktemp("t"), CLEAN.encode() + junk)
    except fs.InputError as error:
        assert "markers.csv" in str(error)
    else:
        assert points["g"] == POINTS["g"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN + "G,0,0,0", "marker g is given twice, at line 2 and line 5"),
        (CLEAN + "n,1,5,2,5,3,5", "line 5 has more values"),
        (CLEAN + "n,1,2", "line 5: z must be a number"),
        (CLEAN + "n,1,nan,3", "line 5: y must be a number"),
        (CLEAN.replace("z", "z,x"), "two columns are called x"),
        (CLEAN.partition("\n")[2], "header name,x,y,z"),
        ("", "header name,x,y,z"),
        (CLEAN * 50_000, "too large"),
    ],
    ids=range(8),
)
def test_errors_name_the_file_and_the_cause(tmp_path, content, cause):
    with pytest.raises(fs.InputError, match=rf"markers\.csv: .*{cause}"):
        read(tmp_path, content)


def test_other_and_unplaced_points_are_listed_and_ignored(case, skull):
    mesh, markers = case
    rows = [row for row in markers.read_text().splitlines() if not row.startswith("pg,")]
    markers.write_text("\n".join([*rows, "pg,,,", "screw,900,0,0"]))
    loaded = fs.load_skull(mesh, markers)
    assert loaded.ignored == ("screw", "pg")
    assert set(skull.markers.names) - set(loaded.markers.names) == {"pg"}
    assert np.allclose(loaded.markers.positions[0], skull.markers.positions[0], atol=1e-3)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[\n{},\n]", "not valid JSON at line"),
        ('{"markups": []}', "expected Scalismo's"),
        ('[{"id": "g", "coordinates": [1, 2]}]', r"point 1 \(g\) must have three"),
        (json.dumps([{"id": name, "coordinates": [1, 2, 3]} for name in "gG"]), "g is given twice"),
    ],
)
def test_faulty_json_gets_its_cause(tmp_path, text, cause):
    (tmp_path / "points.JSON").write_text(text, encoding="utf-8-sig")
    with pytest.raises(fs.InputError, match=rf"points\.JSON: .*{cause}"):
        read_landmarks(tmp_path / "points.JSON")
