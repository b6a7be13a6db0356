import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import faceskull as fs
from faceskull.formats.depth_tables import read_measurements

depths = st.floats(3, 40).map(lambda value: round(value, 2))


def load(folder, text, encoding="utf-8"):
    (folder / "depths.csv").write_bytes(text.encode(encoding))
    return fs.load_tissue(folder / "depths.csv")


@given(
    figures=st.lists(st.tuples(depths, depths), min_size=3, max_size=3),
    separator=st.sampled_from(",;\t"),
    case=st.sampled_from([str.upper, str.lower, str.title]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_a_table_reads_however_it_was_saved(tmp_path_factory, figures, separator, case, encoding):
    rows = [["sd (mm)", "site", "mean_mm", "n"], [""] * 4]
    rows += [[sd, s, mean, 9] for s, (mean, sd) in zip(("go", "L_go", "sC"), figures, strict=True)]
    text = "\r\n".join(separator.join(map(str, row)) for row in rows)
    text = "Our depths, n = 9\r\n" + case(text if separator == "," else text.replace(".", ","))
    table = load(tmp_path_factory.getbasetemp(), text, encoding).at(["go_R", "go_L", "sC_R", "g"])
    assert_allclose(np.c_[table.mean, table.sd], [*figures, (5.5, 1.0)])


def test_components_make_a_mixture(tmp_path):
    table = load(tmp_path, "site,weight,mean,sd\nzy,0.25,4,1\nzy,0.75,12,2\ng,,6,1\n")
    assert table.mixed_sites == ("zy_L", "zy_R")
    found = table.at(["zy_L", "g"])
    assert_allclose(np.c_[found.mean, found.sd**2], [(10, 0.25 + 3 + 12), (6, 1)])


PEOPLE = "".join(f"{30 + k},{5 + k % 3}\n" for k in range(12))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("site,mean,sd\nchin,10,2", "line 2: 'chin' is not a site. The sites are op, v"),
        ("site,mean,sd\ng_L,10,2", "'g_L' is not a site"),
        ("site,mean,sd\ng,5,-1", "line 2: sd must be above 0 .* not -1"),
        ("site,mean,sd\ng,0,1", "mean must be above 0"),
        ("site,mean,sd\ng,5,", "sd must be a number"),
        ("site,mean,n\ng,5,20", "header site,mean,sd"),
        ("site,mean,sd\ng,5,1\nG,6,1", "g is given twice. A mixture needs a column weight"),
        ("site,mean,sd,weight\ng,5,1,0.5\ng,7,1,0.4", "weights of g sum to 0.9, and must sum to 1"),
        ("site,mean,sd,weight\ng,5,1,1.5\ng,7,1,-0.5", "weight must be above 0"),
        ("site,mean,sd\ng,0.55,0.1\ngo,1.2,0.6", "must be in mm"),
        ("site,mean,sd\n", "no rows"),
        ("", "expected a text table"),
        (f"age,g\n{PEOPLE}17,5", "line 14: the age is 17, but the depths are those of adults"),
        (f"age,g\n{PEOPLE}40,-5", "line 14: g must be above 0"),
        (f"age,g,chin\n{PEOPLE}", "'chin' is not a site"),
        (f"ID,g\n{PEOPLE}", "id numbers the rows"),
        ("age,g\n30,5\n31,6", "no site was measured on 10 or more people"),
        ("age,g\n" + "30,5\n" * 12, "everyone has the same depth at g"),
    ],
)
def test_a_faulty_table_is_refused_by_name(tmp_path, text, cause):
    with pytest.raises(fs.InputError, match=rf"depths\.csv: .*{cause}"):
        load(tmp_path, text)


def test_gaps_are_not_depths(tmp_path):
    path = tmp_path / "people.csv"
    path.write_text("Study 4, n = 3\nSex;G;R_go\nM;5,5;NA\nF;;12\nM;0;9\n")
    found = read_measurements(path)
    assert list(found) == ["g", "go_R"]
    assert_allclose([*found.values()], [(5.5, np.nan, np.nan), (np.nan, 12, 9)])


def test_the_published_table_reads_as_the_default(shared, skull):
    table = fs.load_tissue(shared / "data" / "tissue" / "ttable_2023_adult.csv")
    ours, theirs = fs.tissue_table(skull.markers.names), table.at(skull.markers.names)
    assert_allclose([theirs.mean, theirs.sd], [ours.mean, ours.sd])
