"""Samples of landmarks, from tables and from other files of points."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import faceskull as fs

from studio import as_table

POINTS = np.random.default_rng(0).normal(0, 99, (2, 11, 3)).round(2)
VIEWS = np.random.default_rng(1).normal(0, 99, (2, 3, 11, 2)).round(2)
NAMES = [f"LM{at}" for at in range(1, 12)]
load = fs.projective.load_observations


@given(
    st.booleans(),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8-sig", "utf-16"]),
    st.integers(0, 99),
)
@settings(max_examples=15)
def test_a_table_reads_alike_however_saved(tmp_path_factory, in_views, separator, encoding, seed):
    points = VIEWS if in_views else POINTS
    table = as_table(points, NAMES).sample(frac=1, random_state=seed).sort_values("observation")
    table = table.sort_values(["observation", "view"]) if in_views else table
    table.loc[table["observation"] == 1, "landmark"] = table["landmark"].str.lower()
    table = table.rename(columns={"observation": "Subject", "x": "X (px)"}).iloc[:, ::-1]
    text = table.to_csv(sep=separator, decimal="," if separator == ";" else ".")
    (path := tmp_path_factory.mktemp("sample") / "a.csv").write_text(
        f"Case 17\n\n{text}\n\n", encoding
    )
    found = load(path)
    assert found.landmarks == NAMES and np.array(found.points) == pytest.approx(points)


def test_specimens_come_from_a_tps_file_or_a_folder(tmp_path):
    lines = ["\n".join(" ".join(map(str, point)) for point in points) for points in POINTS]
    (tmp_path / "a.tps").write_text("".join(f"LM3=11\n{own}\nID=a\n" for own in lines))
    (folder := tmp_path / "sample").mkdir()
    for name, own in as_table(POINTS, NAMES).groupby("observation"):
        own.drop(columns="observation").to_csv(folder / f"{name}.csv", index=False)
    for path in (tmp_path / "a.tps", folder):
        assert np.array(load(path).points) == pytest.approx(POINTS)


def test_a_bad_table_is_refused_with_its_cause(tmp_path):
    table, path = as_table(POINTS, NAMES), tmp_path / "a.csv"
    for spoilt, cause in (
        (table.drop(columns="observation"), "landmark LM1 twice, again at line 13"),
        (table.drop(columns="landmark"), "expected a text table"),
        (table.rename(columns={"observation": "draw"}), "draws are not subjects"),
        (table.astype(str).replace(str(POINTS[1, 0, 0]), "x"), "observation 1, line 13: x must be"),
        (table.drop(columns="z"), "observation 0: it needs 2 to 60 views"),
        (table.drop(15), "observation 1: has no position for landmark LM5"),
        (table[:0], "has no landmarks"),
    ):
        spoilt.to_csv(path, index=False)
        with pytest.raises(fs.InputError, match=f"a.csv: .*{cause}"):
            fs.projective.shapes_of(path)
