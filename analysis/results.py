"""A skull's faces, in any of the forms that an analysis takes."""

from os import PathLike
from pathlib import Path

import xarray as xr

from faceskull.analysis.joint.heads import Heads
from faceskull.formats.face_models import load_face_model
from faceskull.formats.provenance import provenance
from faceskull.formats.results import load_result, recorded_shapes, still_there
from faceskull.geometry.face_model import FaceModel

type Result = xr.DataTree | Heads | str | PathLike[str]
type Model = FaceModel | str | PathLike[str] | None


def as_result(result: Result) -> xr.DataTree:
    if isinstance(result, Heads):
        return result.result(random_seed=0)
    return result if isinstance(result, xr.DataTree) else load_result(result)


def own_face_model(result: Result) -> FaceModel | None:
    """A conditioned joint model has its own at hand."""
    return result.linear.space.face_model if isinstance(result, Heads) else None


def face_model_of(
    result: xr.DataTree, face_model: Model, landmarks: Path | None = None
) -> FaceModel:
    """Checked against the result now, before any long fit."""
    recorded = provenance(result)["face_model"]
    if not isinstance(face_model, FaceModel):
        face_model = load_face_model(face_model or still_there(recorded), landmarks)
    recorded_shapes(recorded, result["posterior"].sizes["component"], face_model)
    return face_model
