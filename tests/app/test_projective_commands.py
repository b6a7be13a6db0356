import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from faceskull.analysis.projective.posterior import Drawn
from faceskull.cli import app
from faceskull.geometry.fitting.landmarks import USUAL

from studio import TEN, as_table, photographed

FACE = USUAL[[30, 39, 42, 51, 52, 50, 48, 54, 36, 45]] - (0, -20, 85)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Gives the command's result, and what it wrote."""
    monkeypatch.chdir(tmp_path)
    rng, out = np.random.default_rng(0), tmp_path / "out.json"
    faces = {
        "a": FACE,
        "again": FACE,
        "b": FACE + rng.normal(0, 3, FACE.shape),
        "flat": FACE * (1, 1, 0),
    }
    tables = {name: as_table(photographed(face, 11, rng, 0.3), TEN) for name, face in faces.items()}
    tables["both"] = pd.concat(tables[name].assign(who=name) for name in "ab")
    for name, table in tables.items():
        table.to_csv(f"{name}.csv", index=False)

    def run(*words):
        done = CliRunner().invoke(app, ["projective", *map(str, words), "--out", str(out)])
        return done, out.exists() and json.loads(out.read_text(), parse_constant=pytest.fail)

    return run


def test_compare_prints_the_paper_s_table_and_writes_its_answer(run, tmp_path):
    done, found = run("compare", "a.csv", "b.csv", "--plots", "pictures")
    assert done.exit_code == 0, done.output
    assert (found["verdict"], found["reject"], found["format_version"]) == ("differ", True, 1)
    assert len(found["intervals"]) == 15 and found["p_value"] < 0.05
    assert all(f"{row['low']:7.4f}" in done.output for row in found["intervals"])
    assert f"Frame: {', '.join(found['frame'])}" in done.output and "Verdict: differ" in done.output
    assert len(list(tmp_path.glob("pictures/*.png"))) == 3
    run("compare", "a.csv", "b.csv", "--plots", "pictures", "--method", "permutation")
    assert sorted(path.stem for path in tmp_path.glob("pictures/*")) == ["intervals", "points"]
    assert run("compare", "both.csv", "--by", "Who")[1]["intervals"] == found["intervals"]
    assert run("compare", "a.csv", "again.csv")[1]["verdict"] == "no evidence"
    halves = run("compare", "a.csv", "--split", "--frame", "paper")[1]
    assert halves["observations"] == [5, 6] and halves["frame"] == TEN[:5]
    delta = pd.DataFrame(found["intervals"]).pivot(index="landmark", columns="axis")["difference"]
    delta.to_csv("delta.csv")
    stated = run(
        "compare", "a.csv", "b.csv", "--delta", "delta.csv", "--frame", ",".join(found["frame"])
    )[1]
    assert stated["statistic"] < 1e-6 and len(stated["delta"]) == 5


def test_compare_cannot_decide_without_depth_and_keeps_its_file_on_bad_input(run, tmp_path):
    done, found = run("compare", "a.csv", tmp_path / "flat.csv", "--plots", "pictures")
    assert done.exit_code == 0 and str(tmp_path) not in json.dumps(found)
    assert [found[key] for key in ("verdict", "reject", "p_value")] == ["cannot decide", None, None]
    for words, cause in (
        (["a.csv"], "give a second sample"),
        (["a.csv", "gone.csv"], "gone.csv: No such file"),
        (["a.csv", "b.csv", "--frame", "pn,a,b,c,d"], "has no landmark a, b, c, d"),
        (["a.csv", "b.csv", "--landmarks", ",".join(TEN[:7])], "a.csv: observation 0: it needs 8"),
        (["a.csv", "--by", "observation"], "has 11 groups"),
    ):
        done, after = run("compare", *words)
        assert done.exit_code == 2 and cause in done.stderr and after == found


def test_check_answers_for_a_skull_and_says_if_its_chains_were_short(run, result):
    face = Drawn.of(result, TEN, None).points.mean(axis=0)
    views = photographed(face - face.mean(axis=0), 3, np.random.default_rng(0), views=3)
    as_table(views, TEN).to_csv("own.csv")
    result.to_netcdf("whole.nc")
    result.isel(draw=slice(40), missing_dims="ignore").to_netcdf("short.nc")
    done, found = run("check", "whole.nc", "own.csv", "--plots", "pictures")
    assert done.exit_code == 0, done.output
    assert (found["verdict"], found["reject"]) == ("no evidence", False) and found["p_value"] > 0.5
    assert "never an identification" in found["caution"]
    done, found = run("check", "short.nc", "flat.csv", "--plots", "pictures")
    assert done.exit_code == 3 and found["verdict"] == "cannot decide"
    assert "did not converge" in found["notes"][-1]


def test_views_that_fix_no_shape_never_match(run):
    rng = np.random.default_rng(1)
    views = photographed(FACE, 11, rng, 0.3)
    tables = {
        "seven points": as_table(views[:, :, :7], TEN[:7]),
        "a line": as_table(photographed(FACE[:, :1] * (1, 0.5, 0.2), 11, rng, 0.3), TEN),
        "a plane": as_table(photographed(FACE * (1, 1, 0), 11, rng, 0.3), TEN),
        "one photograph twice": as_table(views[:, [0, 0]], TEN),
    }
    for name, table in tables.items():
        table.to_csv("odd.csv", index=False)
        done, written = run("compare", "odd.csv", "a.csv")
        is_refused = done.exit_code == 2 and "odd.csv" in done.stderr
        assert is_refused or (done.exit_code, written["verdict"]) == (0, "cannot decide"), name
