"""The options that several commands take."""

import re
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import faceskull as fs

if TYPE_CHECKING:
    import xarray as xr

PANEL = "The skull"
SKULL_HELP = "The skull: a mesh (PLY, STL, OBJ, OFF, GLB, VTK, VTP) or CT (DICOM, NIfTI, NRRD)."


class ModelName(StrEnum):
    default = "default"
    paper = "paper"


class PostureName(StrEnum):
    upright = "upright"
    supine = "supine"


def _option(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel=PANEL)


Skull = Annotated[Path | None, typer.Argument(help=f"{SKULL_HELP} Markers alone also serve.")]
Landmarks = Annotated[
    list[Path] | None,
    _option("Its markers: CSV, TSV, .mrk.json, .fcsv, .pp, .tps or JSON. Repeat for more files."),
]
Mandible = Annotated[Path | None, _option("The mandible's mesh, articulated, in one frame.")]
Names = Annotated[Path | None, _option("The markers' names in their order, as a .tps file needs.")]
Space = Annotated[str | None, _option("LPS or RAS: the frame of a mesh that states none.")]
Threshold = Annotated[float | None, _option("In a CT, the value at the bone's surface.")]
Automatic = Annotated[
    bool | None,
    _option(
        "Place every marker that is not given, or take mesh and markers as they are. "
        "By default the rest are placed if fewer than 12 are given."
    ),
]

FaceModel = Annotated[
    str,
    typer.Option(
        help="ict (downloaded once), builtin, an ICT-FaceKit folder, "
        "or a Statismo, Scalismo or Basel file."
    ),
]
MovedFaceModel = Annotated[
    str | None, typer.Option(help="Where the result's face model is now, if it has moved.")
]
FaceLandmarks = Annotated[
    Path | None, typer.Option(help="Named points on that file's face: CSV or Scalismo JSON.")
]
Model = Annotated[ModelName, typer.Option(help="paper: equation 6 as printed. default: our best.")]
Tissue = Annotated[
    Path | None,
    typer.Option(
        help="Your own depths: a table of site,mean,sd, with weight for mixtures, "
        "or one with a row for each person."
    ),
]
Sex = Annotated[str | None, typer.Option(help="female or male, if known.")]
Age = Annotated[str | None, typer.Option(help="In years, from 18: 40, or 30-50.")]
Bmi = Annotated[str | None, typer.Option(help="Body mass index: 24, or 27-35.")]
Posture = Annotated[
    PostureName, typer.Option(case_sensitive=False, help="Of the face that is wanted.")
]
Faces = Annotated[int, typer.Option(min=0, max=2000, help="How many faces to write.")]
Seed = Annotated[int | None, typer.Option(min=0, help="Repeats a run exactly.")]
Cores = Annotated[int | None, typer.Option(min=1, help="How many cores; all by default.")]


def person(sex: str | None, age: str | None, bmi: str | None, posture: PostureName) -> "fs.Person":
    return fs.Person(sex, _span("--age", age), _span("--bmi", bmi), posture.value)


def face_model_of(
    path: Path, result: "xr.DataTree", given: "str | fs.FaceModel | None", landmarks: Path | None
) -> "fs.FaceModel":
    """The face model of the result in `path`."""
    from faceskull.analysis import results
    from faceskull.geometry.errors import blaming

    with blaming(path):
        return results.face_model_of(result, given, landmarks)


def _span(option: str, text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    number = r"\s*(\d+(?:[.,]\d+)?)\s*"
    found = re.fullmatch(f"{number}(?:-{number})?", text.replace("\N{EN DASH}", "-"))
    if not found:
        raise fs.InputError(f"{option} takes a number, or a range such as 27-35, not {text!r}")
    low, high = (float(end.replace(",", ".")) for end in found.groups(found[1]))
    return low, high
