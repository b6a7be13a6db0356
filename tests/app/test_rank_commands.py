import csv
import re

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import faceskull as fs
from faceskull.cli import app

HOSTILE = "=1+1<img src=x>.npy"


def run(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments])


@pytest.fixture
def posterior(result, tmp_path):
    (tmp_path / "case").mkdir()
    result.to_netcdf(tmp_path / "case" / "posterior.nc")
    return tmp_path / "case" / "posterior.nc"


@pytest.fixture
def missing(result, tmp_path):
    (folder := tmp_path / "missing").mkdir()
    fs.faces(result).mean_mesh().export(folder / "own.ply")
    np.save(folder / HOSTILE, np.ones(100))
    (folder / "torn.stl").write_text("solid")
    return folder


def test_rank_writes_a_table_and_a_page_and_loses_nobody(posterior, missing):
    out = missing / "ranks.csv"
    for _ in range(2):  # the second run finds the first one's files among the candidates
        done = run("rank", posterior, missing, "--out", out)
        assert done.exit_code == 0, done.output
    assert "Not used: torn.stl" in done.stderr
    rows = list(csv.DictReader(out.read_text("utf-8").splitlines()))
    assert list(rows[0])[:3] == ["candidate", "rank", "score"]
    listed = [(row["candidate"], row["rank"]) for row in rows]
    assert listed == [("own.ply", "1"), (f"'{HOSTILE}", "2"), ("torn.stl", "")]
    assert "no triangles" in rows[2]["note"] and "never an identification" in rows[0]["caution"]
    page = out.with_suffix(".html").read_text("utf-8")
    assert "never an identification" in page and "torn.stl" in page
    assert re.findall(r'<img src=("data:image/png|x)', page) == ['"data:image/png'] * 2
    assert str(missing.parent) not in page + out.read_text("utf-8")


def test_rank_writes_over_no_report_and_no_candidate(posterior, missing):
    posterior.with_name("report.html").write_text("a report")
    (missing / "anna.csv").write_text("x,y")
    for out in (posterior.with_name("report.csv"), missing / "anna.csv", missing / "ranks.txt"):
        done = run("rank", posterior, missing, "--out", out)
        assert done.exit_code == 2 and out.stem in done.stderr
    assert run("fit-candidates", missing, "--out", posterior).exit_code == 2
    assert posterior.with_name("report.html").read_text() == "a report"
    assert (missing / "anna.csv").read_text() == "x,y" and fs.load_result(posterior)


def test_kept_candidates_grow_and_give_a_matrix(posterior, missing, result, tmp_path):
    kept, short, out = tmp_path / "kept.nc", tmp_path / "short.nc", tmp_path / "scores.csv"
    np.save(tmp_path / "late.npy", np.zeros(3))
    for given in ([missing], [kept, tmp_path / "late.npy"]):
        assert (
            run("fit-candidates", *given, "--face-model", "builtin", "--out", kept).exit_code == 0
        )
    result.isel(draw=slice(20), missing_dims="ignore").to_netcdf(short)
    done = run("score-matrix", posterior, short, "--candidates", kept, "--out", out)
    assert done.exit_code == 3 and "Not converged: short.nc" in done.output
    matrix = pd.read_csv(out, index_col="candidate")
    assert list(matrix.index) == [f"'{HOSTILE}", "own.ply", "torn.stl", "late.npy"]
    alone = fs.rank(result, missing / "own.ply")["score"].item()
    assert matrix.loc["own.ply", "posterior.nc"] == pytest.approx(alone, abs=1e-3)


@pytest.mark.slow
def test_the_simulation_runs_from_end_to_end(tmp_path):
    sizes = "--skulls", 6, "--people", 12, "--error", 3.2
    done = run("simulate-ranking", "--face-model", "builtin", *sizes, "--out", tmp_path)
    assert done.exit_code == 0 and "lies 3.20 mm" in done.output, done.output
    table = pd.read_csv(tmp_path / "table-1.csv").query("score == 'ratio' and source == 'scan'")
    assert (table["norm"] < table["shuffled"]).all()


def test_a_list_that_grows_keeps_its_people_and_its_components(tmp_path):
    out, builtin = tmp_path / "missing.nc", ("--face-model", "builtin")
    for name in ("anna", "bea"):
        np.save(tmp_path / f"{name}.npy", np.ones(100))
    run("fit-candidates", tmp_path / "anna.npy", *builtin, "--components", 60, "--out", out)
    adding, before = ("fit-candidates", tmp_path / "bea.npy", out, "--out", out), out.read_bytes()
    refused = run(*adding, *builtin, "--components", 80)
    assert refused.exit_code == 2 and "missing.nc: fitted for 1 to 60" in refused.stderr
    assert out.read_bytes() == before
    assert run(*adding, *builtin).exit_code == 0
    grown = fs.load_candidates(out)
    assert (len(grown), grown.left_out, grown.n_components) == (2, {}, 60)


def test_no_output_replaces_a_file_of_another_kind(posterior, missing):
    (markers := missing.parent / "case17.csv").write_text("name,x,y,z\nn,0,0,0\n")
    for words, out in (
        (["rank", posterior, missing], markers),
        (["score-matrix", posterior, "--candidates", missing], markers),
        (["fit-candidates", missing], posterior),
        (["joint", "build"], posterior),
    ):
        before, done = out.read_bytes(), run(*words, "--out", out)
        assert done.exit_code == 2 and f"{out.name}: holds something else" in done.stderr
        assert out.read_bytes() == before
