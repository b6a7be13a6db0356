"""Filling in the report's page, and writing it."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from os import PathLike
from pathlib import Path

import numpy as np
import xarray as xr
from matplotlib.colors import to_hex
from threadpoolctl import threadpool_limits

from faceskull.diagnostics.convergence import MAX_RHAT, MIN_ESS
from faceskull.diagnostics.diagnosis import Diagnosis
from faceskull.diagnostics.markers import MAX_CONFLICT, MAX_GAP_MM
from faceskull.diagnostics.pictures import spread_scale
from faceskull.formats.atomic import writing
from faceskull.formats.provenance import checksum, provenance
from faceskull.formats.results import REPORT, writing_reconstruction
from faceskull.geometry.errands import Errand
from faceskull.geometry.errors import InputError
from faceskull.geometry.face_model import FaceModel
from faceskull.report import glossary
from faceskull.report.scene import scene
from faceskull.report.templates import template

_LINE_UP = 6


def save_reconstruction(
    result: xr.DataTree,
    folder: str | PathLike[str],
    n_faces: int = 20,
    face_model: FaceModel | None = None,
) -> Diagnosis:
    """Write `posterior.nc`, `mean.ply` and `faces/`, and then `report.html`.

    Earlier files stay until the first three are ready. Gives the checks that the report shows.
    """
    checks = Diagnosis(result, face_model)
    with reporting(checks, Path(folder).expanduser(), n_faces, face_model):
        return checks


@contextmanager
def reporting(
    checks: Diagnosis, folder: Path, n_faces: int = 20, face_model: FaceModel | None = None
) -> Iterator[Path]:
    """The same, with any file put in the folder that this gives."""
    with threadpool_limits(1):  # idle threads of BLAS would take the portraits' core
        drawing = Errand(partial(_portraits, checks))
        with writing_reconstruction(checks.result, folder, n_faces, face_model) as staged:
            yield staged
            ours = checksum(staged / "posterior.nc")
        text = _page(checks, drawing)

    def require_still_ours() -> None:
        if checksum(folder / "posterior.nc") != ours:
            raise InputError("another run has put its own result in this folder since")

    with writing(folder / REPORT, require_still_ours) as draft:
        draft.write_text(text, "utf-8", "replace")


def save_report(result: xr.DataTree | Diagnosis, path: str | PathLike[str]) -> None:
    """Write the report of a result. If its face model has moved, pass a `Diagnosis` of it."""
    path = Path(path).expanduser()
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: the report's name must end in .html")
    checks = result if isinstance(result, Diagnosis) else Diagnosis(result)
    text = _page(checks, Errand(partial(_portraits, checks)))
    with writing(path) as draft:
        draft.write_text(text, "utf-8", "replace")


def _portraits(checks: Diagnosis) -> dict[str, bytes]:
    return {
        "overlay": checks.plot_overlay().png(),
        "line_up": checks.plot_line_up(_LINE_UP).png(),
        "skull": checks.plot_skull().png(),
        "uncertainty": checks.plot_uncertainty().png(),
        "profile": checks.plot_profile().png(),
    }


def _page(checks: Diagnosis, drawing: Errand[dict[str, bytes]]) -> str:
    result, scale = checks.result, spread_scale()
    facts = provenance(result)
    doubted = [fit.site for fit in checks.verdict.markers if fit.doubts]
    view, charts = scene(checks.skin, _LINE_UP, doubted), {}
    if not checks.verdict.is_from_joint:  # all that can be done before waiting for the portraits
        _ = checks.regions, checks.variables, checks.face, checks.sensitivity
        charts["chains"] = checks.plot_chains().png()
        if checks.skin.touches is not None:
            charts["contact"] = checks.plot_contact().png()
    return template("report.html").render(
        pictures=charts | drawing.answer,
        checks=checks,
        verdict=checks.verdict,
        facts=facts,
        run=result["posterior"].attrs | result.attrs,
        sizes=dict(result["posterior"].sizes),
        has_build="fullness" in result["posterior"]
        or (checks.verdict.is_from_joint and "posture" in facts.get("assumptions", {})),
        scene=view,
        glossary=glossary,
        line_up=_LINE_UP,
        spread_colours=[to_hex(colour) for colour in scale.cmap(np.linspace(0, 1, 9))],
        spread_limit=scale.norm.vmax,
        limits={"rhat": MAX_RHAT, "ess": MIN_ESS, "conflict": MAX_CONFLICT, "gap": MAX_GAP_MM},
        version=version("faceskull"),
    )
