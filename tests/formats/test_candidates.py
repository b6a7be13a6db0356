"""The files of photographs and coefficients, and folders of candidates."""

import json

import numpy as np
import pandas as pd
import pytest
import skimage.data
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import faceskull as fs
from faceskull.formats.candidates.coefficients import coefficients_in, read_coefficients
from faceskull.formats.candidates.folders import candidates_at, distinct_names, files_of_person
from faceskull.formats.candidates.weights import fetch_networks
from faceskull.geometry.fitting.landmarks import USUAL

POINTS = 2 * USUAL[:, :2].round(1) + 300


@given(
    st.sampled_from(",;\t "),
    st.sampled_from([None, 0, 1]),
    st.sampled_from(["", "{}x{s}y", "Case 17\n\n{}X (px){s}Y (px)"]),
    st.randoms(),
)
@settings(max_examples=25)
def test_landmarks_read_alike_however_saved(tmp_path_factory, separator, first, header, random):
    header = header.replace(" (px)", "") if separator == " " else header
    rows = [[*([] if first is None else [first + at]), *row] for at, row in enumerate(POINTS)]
    if first is not None:
        random.shuffle(rows)
    text = "\r\n".join(separator.join(f"{cell:g}" for cell in row) for row in rows)
    text = text.replace(".", ",") if separator == ";" else text
    path = tmp_path_factory.mktemp("points") / "a.csv"
    path.write_text(
        header.format(f"point{separator}" * (first is not None), s=separator) + "\n" + text
    )
    assert fs.load_photographs(path)[0].points == pytest.approx(POINTS)


def test_a_table_holds_several_views_of_one_person_only(tmp_path):
    table = pd.DataFrame({"view": "a", "landmark": range(68), "x": POINTS[:, 0], "y": POINTS[:, 1]})
    both = pd.concat([table, table.assign(view="b").drop(5)])
    both.to_csv(tmp_path / "a.csv")
    first, second = fs.load_photographs(tmp_path / "a.csv")
    assert first.points == pytest.approx(POINTS)
    assert np.isnan(second.points[:, 0]).nonzero()[0].tolist() == [5]
    for spoilt, cause in (
        (both.assign(subject=both["view"]), "several people"),
        (both.drop(columns="view"), "a number of its own"),
        (table.assign(z=1), "3D"),
        (table.drop(0), "could start at 0 or at 1"),
        (table[["x", "y"]][:5], "has 5 points"),
    ):
        spoilt.to_csv(tmp_path / "a.csv", index=False)
        with pytest.raises(fs.InputError, match=f"a.csv: .*{cause}"):
            fs.load_photographs(tmp_path / "a.csv")


def test_real_landmarks_fit_as_closely_as_their_error_is_assumed(shared, ict):
    files = sorted((shared / "data" / "formats" / "landmarks").glob("ibug68_*.pts"))
    assert fs.load_photographs(files[0])[0].points[0] == pytest.approx((357.417253, -308.455774))
    assert fs.fit_candidates(files, ict).table["misfit_mm"].between(0.5, 1.5).all()


def test_the_detector_finds_one_face_and_reports_none_or_several(tmp_path, capfd):
    pytest.importorskip("ai_edge_litert", reason="needs the extra photos")
    image, turned = skimage.data.astronaut(), Image.Exif()
    turned[274] = 6  # as a phone that is held upright saves it
    Image.fromarray(np.rot90(image)).save(tmp_path / "one.jpg", exif=turned)
    points = np.abs(fs.load_photographs(tmp_path / "one.jpg")[0].points)
    eyes_and_mouth = [points[rows].mean(axis=0) for rows in np.s_[36:42, 42:48, 48:60]]
    assert np.array(eyes_and_mouth) == pytest.approx(
        np.array([(204, 101), (247, 104), (224, 145)]), abs=5
    )
    Image.fromarray(image[::-1, ::-1]).save(tmp_path / "on its head.png")
    upside_down = np.abs(fs.load_photographs(tmp_path / "on its head.png")[0].points)
    assert 512 - upside_down == pytest.approx(points, abs=2)
    for pixels, cause in ((image[300:], "no face"), (np.hstack([image, image]), "2 faces")):
        Image.fromarray(pixels).save(tmp_path / "a.png")
        with pytest.raises(fs.InputError, match=f"a.png: {cause}"):
            fs.load_photographs(tmp_path / "a.png")
    assert capfd.readouterr().err == ""


def test_with_no_index_the_weights_say_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setenv("FACESKULL_CACHE", str(tmp_path / "new"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    with pytest.raises(fs.InputError, match="Copy the cache's folder mediapipe"):
        fetch_networks()
    assert not any((tmp_path / "new" / "mediapipe").iterdir())


def test_coefficients_read_alike_from_each_kind_of_file(tmp_path):
    alpha = np.random.default_rng(0).normal(size=(2, 11)).round(3)
    np.save(tmp_path / "a.npy", alpha)
    (tmp_path / "a.json").write_text(json.dumps({"identity_coefficients": alpha[0].tolist()}))
    table = pd.DataFrame(alpha, ["007", "=b"]).add_prefix("alpha_")
    table.sort_index(axis=1).to_csv(tmp_path / "a.csv", sep=";", decimal=",")
    assert read_coefficients(tmp_path / "a.npy")[1] == pytest.approx(alpha)
    assert read_coefficients(tmp_path / "a.json")[1] == pytest.approx(alpha[:1])
    names, found = read_coefficients(tmp_path / "a.csv")
    assert names == ["007", "=b"] and found == pytest.approx(alpha)
    assert coefficients_in(table.sort_index(axis=1))[1] == pytest.approx(alpha)
    table.drop(columns="alpha_3").to_csv(tmp_path / "a.csv")
    with pytest.raises(fs.InputError, match="none missing"):
        read_coefficients(tmp_path / "a.csv")


def test_a_folder_means_its_files_unless_it_is_one_series(tmp_path):
    for name in ("a/x.ply", "a/.DS_Store", "a/b/1.jpg", "a/b/1.pts", "a/b/2.jpg", "c/x.ply"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "mri").mkdir()
    for number in range(20):
        (tmp_path / "mri" / str(number)).write_bytes(bytes(128) + b"DICM")
    found = [path for name in ("a", "c", "mri") for path in candidates_at(tmp_path / name)]
    assert distinct_names(found) == ["b", "a/x.ply", "c/x.ply", "mri"]
    assert [path.name for path in files_of_person(found[0])] == ["1.pts", "2.jpg"]
    assert files_of_person(found[-1]) == [found[-1]]
    (tmp_path / "mri" / "scan.ply").touch()
    assert [path.name for path in files_of_person(found[-1])] == ["mri", "scan.ply"]
    (tmp_path / "a" / "b" / "x.mtl").write_text("newmtl skin\r\nmap_Kd C:\\scans\\Skin.png\r\n")
    (tmp_path / "a" / "b" / "skin.png").touch()
    assert [path.name for path in files_of_person(tmp_path / "a")] == ["1.pts", "2.jpg", "x.ply"]
