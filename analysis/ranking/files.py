"""Fitted candidates as a NetCDF file."""

import json
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from faceskull.analysis.ranking.candidates import Candidates
from faceskull.analysis.ranking.forms import Forms
from faceskull.formats.atomic import require_writable, writing
from faceskull.formats.netcdf import read_netcdf, write_netcdf
from faceskull.formats.provenance import identity, require_readable, versions
from faceskull.formats.record import Record, discrepancy_record, recorded_discrepancy
from faceskull.formats.results import recorded_face_model
from faceskull.geometry.errors import InputError, blaming
from faceskull.geometry.face_model import FaceModel

FORMAT_VERSION = 1
_FACTS = "faceskull_candidates"


def check_candidates_path(path: Path) -> None:
    """Refuse now, before a long fit, a file that could not be written, or must not be replaced."""
    with blaming(path):
        if path.suffix.lower() != ".nc" or path.is_dir():
            raise InputError("fitted candidates are a file whose name ends in .nc")
        require_writable(path.parent)
        if path.exists() and path.stat().st_size and _FACTS not in read_netcdf(path).attrs:
            raise InputError("holds something else, which would be lost; choose another name")


def save_candidates(candidates: Candidates, path: str | PathLike[str]) -> None:
    """The file holds each one's name and face, so it is case data. It names its face model."""
    path, forms, table = Path(path).expanduser(), candidates.forms, candidates.table
    check_candidates_path(path)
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
        "format_version": FORMAT_VERSION,
        "face_model": identity(forms.face_model),
        "face_landmarks": forms.face_model.landmarks,
        "versions": versions(),
    }
    with writing(path) as draft:
        write_netcdf(xr.Dataset(record, attrs={_FACTS: json.dumps(facts, default=int)}), draft)


def load_candidates(
    path: str | PathLike[str], face_model: FaceModel | str | PathLike[str] | None = None
) -> Candidates:
    """The face model is the one that the file records. Give `face_model` if that has moved."""
    path = Path(path).expanduser()
    with blaming(path):
        data = read_netcdf(path).to_dataset()
        if _FACTS not in data.attrs:
            raise InputError("not fitted candidates. Make those with faceskull fit-candidates")
        try:
            return _candidates(data, json.loads(data.attrs[_FACTS]), face_model)
        except (LookupError, TypeError, json.JSONDecodeError) as error:
            raise InputError(f"damaged ({type(error).__name__}: {error})") from error


def _candidates(data: xr.Dataset, facts: dict[str, Any], face_model: Any) -> Candidates:
    require_readable(facts["format_version"], FORMAT_VERSION)
    count, field = data.sizes["coefficient"] - data.sizes["bump"], recorded_discrepancy(data)
    model = recorded_face_model(facts, count, face_model, "list of candidates")
    assert field
    model = model.truncated(count) if count < model.n_components else model
    forms = Forms(model, field, data["face_vertex"].values, data["axes"].values)
    columns = {key: data[key].values for key in ("source", "misfit_mm", "note")}
    table = pd.DataFrame(columns, pd.Index(data["name"].values, name="candidate"))
    return Candidates(forms, table, *(data[key].values for key in ("mean", "covariance", "which")))
