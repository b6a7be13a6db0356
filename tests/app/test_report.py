import hashlib
import shutil
from dataclasses import replace
from io import BytesIO

import numpy as np
import pytest
import trimesh
from matplotlib.image import imread
from playwright.sync_api import sync_playwright
from typer.testing import CliRunner

import faceskull as fs
from faceskull.cli import app

from cases import with_provenance, write_case

HOSTILE = "<script>alert(1)</script>"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    if not path:
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        arguments = [*QUIET, "--disable-quic", "--enable-unsafe-swiftshader"]
        yield playwright.chromium.launch(executable_path=path, args=arguments)


@pytest.fixture(scope="module")
def report(result, face_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    facts = fs.provenance(result) | {
        "skull": HOSTILE,
        "ignored": [HOSTILE],
        "files": {HOSTILE: "0"},
    }
    named = with_provenance(result, facts)
    data = named["constant_data"].to_dataset()
    sites = {dim: data[dim].values for dim in ("site", "marker", "related_site")}
    named["constant_data"] = data.assign_coords(
        {dim: np.where(names == "g", HOSTILE, names) for dim, names in sites.items()}
    )
    fs.save_report(fs.Diagnosis(named, face_model), path)
    return path


@pytest.fixture
def tab(browser, report):
    """The open report. It must end with no error, no dialogue and no request but for itself."""
    tab, trouble = browser.new_page(viewport={"width": 900, "height": 700}, offline=True), []
    tab.on("console", lambda message: message.type == "error" and trouble.append(message.text))
    tab.on("pageerror", lambda error: trouble.append(error))
    tab.on("dialog", lambda dialog: trouble.append(dialog.message) or dialog.dismiss())
    tab.on("request", lambda asked: asked.url == report.as_uri() or trouble.append(asked.url))
    tab.goto(report.as_uri())
    yield tab
    tab.close()
    assert not trouble


def drawn(tab):
    pixels = tab.evaluate(
        """async () => {
            await new Promise(requestAnimationFrame);
            await new Promise(requestAnimationFrame);
            const url = document.querySelector("canvas").toDataURL();
            return atob(url.split(",")[1]);
        }"""
    )
    return imread(BytesIO(pixels.encode("latin1")))


def test_each_control_changes_the_view(tab):
    canvas = tab.locator("canvas")
    actions = [
        lambda: canvas.drag_to(canvas, target_position={"x": 500, "y": 300}),
        lambda: canvas.press("ArrowLeft"),
        *(tab.get_by_role("button", name=name).click for name in ("Right", "Left", "Front")),
        lambda: tab.get_by_label("Opacity").fill("0.3"),
        lambda: tab.get_by_label("Zoom").fill("1.2"),
        lambda: tab.get_by_label("Which face").select_option(index=6),
        *(tab.get_by_role("checkbox", name=name).click for name in ("Markers", "Skull")),
        tab.get_by_role("checkbox", name="Uncertainty map").click,
        tab.get_by_role("checkbox", name="Face").click,
    ]
    views = [drawn(tab)]
    for number, act in enumerate(actions):
        act()
        views.append(drawn(tab))
        assert (np.abs(views[-1] - views[-2]) > 0.05).sum() > 300, f"action {number} did nothing"
    assert views[0][..., 3].mean() > 0.2
    assert not views[-1].any(), "all is switched off"
    for link in tab.locator("a").all():
        assert tab.locator(link.get_attribute("href")).count() == 1


def test_names_stay_text(tab):
    assert tab.title().startswith(HOSTILE)
    for part in ("h1", ".notes", "#markers", "#repeat"):
        assert HOSTILE in tab.inner_text(part)
    assert tab.locator("script").count() == 2

    tab.get_by_role("button", name="Front").click()
    markers = tab.evaluate("JSON.parse(document.getElementById('scene').textContent).markers")
    x, y, _ = next(marker["at"] for marker in markers if marker["name"] == HOSTILE)
    box = tab.locator("canvas").bounding_box()
    scale = min(box["width"], box["height"]) / 280
    at = {"x": box["width"] / 2 + scale * x, "y": box["height"] / 2 - scale * y}
    tab.locator("canvas").hover(position=at)
    assert tab.inner_text("#pointed") == f"Marker {HOSTILE}"


def test_it_leads_with_the_verdict_fits_a_phone_and_prints_a_still(tab, report):
    assert report.stat().st_size < 15e6
    assert tab.inner_text("section h2") == "Converged."
    assert tab.evaluate("[...document.images].every((image) => image.naturalWidth > 400)")
    tab.set_viewport_size({"width": 360, "height": 700})
    assert tab.evaluate("document.documentElement.scrollWidth") == 360
    assert not tab.is_visible("#still")
    tab.emulate_media(media="print")
    assert (tab.is_visible("#still"), tab.is_visible("canvas")) == (True, False)


@pytest.mark.parametrize("part", [{"chain": [0]}, {"draw": [0]}], ids=["one chain", "one draw"])
def test_the_command_says_when_a_saved_run_has_not_converged(result, part, tmp_path):
    result.isel(part).to_netcdf(tmp_path / "posterior.nc")
    out = tmp_path / "new" / "again.html"
    run = CliRunner().invoke(app, ["report", str(tmp_path / "posterior.nc"), "--out", str(out)])
    assert (run.exit_code, "NOT CONVERGED" in run.stdout) == (3, True)
    assert "<h2>NOT CONVERGED" in out.read_text()


def test_the_command_refuses_what_it_cannot_use_and_overwrites_no_result(result, tmp_path):
    saved, broken = tmp_path / "posterior.nc", result.isel(draw=slice(5)).copy(deep=True)
    broken.to_netcdf(saved)
    broken["posterior/alpha"].values[0, 0, 0] = np.nan
    broken.to_netcdf(tmp_path / "nan.nc")
    before, out = saved.read_bytes(), tmp_path / "a.html"
    for words, cause in (
        ([saved, "--out", saved], "must end in .html"),
        ([tmp_path / "none.nc", "--out", out], "none.nc: No such file"),
        ([tmp_path / "nan.nc", "--out", out], "nan.nc: the result has no faces to show"),
        ([saved, "--out", out, "--face-model", "nowhere"], "nowhere: no such file"),
    ):
        run = CliRunner().invoke(app, ["report", *map(str, words)])
        (line,) = run.stderr.splitlines()
        assert (run.exit_code, cause in line) == (2, True)
    assert (saved.read_bytes(), out.exists()) == (before, False)


def test_a_very_fine_face_and_skull_stay_under_the_limit(result, face_model, tmp_path):
    checks = fs.Diagnosis(result.isel(draw=slice(4)), face_model)
    drawn, data = fs.faces(checks.result, face_model), checks.result["constant_data"].to_dataset()
    columns = np.dstack([drawn.shapes.mean, drawn.shapes.basis]).reshape(len(face_model.mean), -1)
    bone, triangles = fs.skull_mesh(result).subdivide().subdivide(), face_model.triangles
    for _ in range(2):
        edges = trimesh.remesh.subdivide(
            columns[:, :: columns.shape[1] // 3], triangles, None, {"all": columns}
        )
        triangles, columns = edges[1], edges[2]["all"]
    columns = columns.reshape(len(columns), 3, -1)
    checks.result["constant_data"] = data.drop_dims(
        ["skull_vertex", "skull_triangle", "outer_index"]
    ).assign(
        skull_vertices=(("skull_vertex", "axis"), bone.vertices),
        skull_triangles=(("skull_triangle", "corner"), bone.faces),
    )
    shapes = fs.ShapeModel(columns[..., 0], columns[..., 1:], triangles)
    checks.skin = type(checks.skin)(checks.result, replace(drawn, shapes=shapes))
    assert min(len(triangles), len(bone.faces)) > 400_000
    fs.save_report(checks, tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size < 14e6


def test_a_skull_records_its_files(bone, tmp_path):
    paths = write_case(tmp_path, *bone)
    expected = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in paths}
    assert fs.load_skull(*paths).files == expected
