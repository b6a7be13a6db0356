"""Filling in the report's page, and writing it."""

from importlib.metadata import version
from os import PathLike
from pathlib import Path

import numpy as np
import xarray as xr
from matplotlib.colors import to_hex

from faceskull.diagnostics.convergence import MAX_RHAT, MIN_ESS
from faceskull.diagnostics.diagnosis import Diagnosis
from faceskull.diagnostics.markers import MAX_CONFLICT, MAX_GAP_MM
from faceskull.diagnostics.pictures import spread_scale
from faceskull.formats.atomic import writing
from faceskull.formats.provenance import provenance
from faceskull.formats.results import REPORT, writing_reconstruction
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
    with writing_reconstruction(result, Path(folder), n_faces, face_model):
        diagnosis = Diagnosis(result, face_model)
    save_report(diagnosis, Path(folder, REPORT))
    return diagnosis


def save_report(result: xr.DataTree | Diagnosis, path: str | PathLike[str]) -> None:
    """Write the report of a result. If its face model has moved, pass a `Diagnosis` of it."""
    path = Path(path)
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: the report's name must end in .html")
    text = page(result if isinstance(result, Diagnosis) else Diagnosis(result))
    with writing(path) as draft:
        draft.write_text(text, "utf-8", "replace")


def page(checks: Diagnosis) -> str:
    result, scale = checks.result, spread_scale()
    facts = provenance(result)
    doubted = [fit.site for fit in checks.verdict.markers if fit.doubts]
    return template("report.html").render(
        checks=checks,
        verdict=checks.verdict,
        facts=facts,
        run=result["posterior"].attrs | result.attrs,
        sizes=dict(result["posterior"].sizes),
        has_build="fullness" in result["posterior"]
        or (checks.verdict.is_from_joint and "posture" in facts.get("assumptions", {})),
        scene=scene(checks.skin, _LINE_UP, doubted),
        glossary=glossary,
        line_up=_LINE_UP,
        spread_colours=[to_hex(colour) for colour in scale.cmap(np.linspace(0, 1, 9))],
        spread_limit=scale.norm.vmax,
        limits={"rhat": MAX_RHAT, "ess": MIN_ESS, "conflict": MAX_CONFLICT, "gap": MAX_GAP_MM},
        version=version("faceskull"),
    )
