"""Fitted candidates as a NetCDF file."""

from os import PathLike
from typing import Any

import pandas as pd
import xarray as xr

from faceskull.analysis.ranking.candidates import Candidates
from faceskull.analysis.ranking.forms import Forms
from faceskull.formats.provenance import identity
from faceskull.formats.record import Record, discrepancy_record, recorded_discrepancy
from faceskull.formats.results import recorded_face_model
from faceskull.formats.stored import FileKind
from faceskull.geometry.face_model import FaceModel

CANDIDATES_FILE = FileKind(
    "faceskull_candidates", 1, "not fitted candidates. Make those with faceskull fit-candidates"
)


def save_candidates(candidates: Candidates, path: str | PathLike[str]) -> None:
    """The file holds each one's name and face, so it is case data. It names its face model."""
    forms, table = candidates.forms, candidates.table
    record: Record = discrepancy_record(forms.discrepancy) | {
        "face_vertex": (("point",), forms.points),
        "axes": (("coefficient", "component"), forms.axes),
        "mean": (("candidate", "component"), candidates.means),
        "covariance": (("fit", "row", "column"), candidates.covariances),
        "which": (("candidate",), candidates.which),
        "misfit_mm": (("candidate",), table["misfit_mm"].to_numpy()),
    }
    texts = {"name": table.index, "source": table["source"], "note": table["note"]}
    record |= {key: (("candidate",), text.to_numpy(object)) for key, text in texts.items()}
    facts = {
        "face_model": identity(forms.face_model),
        "face_landmarks": forms.face_model.landmarks,
    }
    CANDIDATES_FILE.save(path, record, facts)


def load_candidates(
    path: str | PathLike[str], face_model: FaceModel | str | PathLike[str] | None = None
) -> Candidates:
    """The face model is the one that the file records. Give `face_model` if that has moved."""
    with CANDIDATES_FILE.opened(path) as (data, facts):
        return _candidates(data, facts, face_model)


def _candidates(data: xr.Dataset, facts: dict[str, Any], face_model: Any) -> Candidates:
    count, field = data.sizes["coefficient"] - data.sizes["bump"], recorded_discrepancy(data)
    model = recorded_face_model(facts, count, face_model, "list of candidates")
    assert field
    model = model.truncated(count) if count < model.n_components else model
    forms = Forms(model, field, data["face_vertex"].values, data["axes"].values)
    columns = {key: data[key].values for key in ("source", "misfit_mm", "note")}
    table = pd.DataFrame(columns, pd.Index(data["name"].values, name="candidate"))
    return Candidates(forms, table, *(data[key].values for key in ("mean", "covariance", "which")))
