"""From the records of one person, of any kind, to one fit."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import trimesh

from faceskull.analysis.ranking.forms import Forms
from faceskull.formats.candidates.detector import IMAGE_TYPES
from faceskull.formats.candidates.folders import files_of_person
from faceskull.formats.candidates.photographs import TABLE_TYPES, load_photographs
from faceskull.formats.ct import is_ct
from faceskull.formats.face_scans import load_face_scan, scan_of_mesh, units_of_head
from faceskull.formats.meshes import MESH_TYPES, read_mesh
from faceskull.geometry.errors import InputError
from faceskull.geometry.face_scan import FaceScan
from faceskull.geometry.fitting.fit import Fit, log_odds_of_one_face
from faceskull.geometry.fitting.landmarks import Photograph

type Record = Path | trimesh.Trimesh | FaceScan | Photograph

_OF_PHOTOGRAPHS = (".pts", *TABLE_TYPES, *IMAGE_TYPES)
MAX_RECORDS = 50  # of one person
# One face changes with age, weight and posture, so its scans may differ by twice their errors.
_OVER_THE_YEARS, _LEAST_ODDS = 1 / 4, -5.0
_APART = "Name a folder itself to rank each of its files"
_UNKNOWN = (
    f"not a kind of candidate that can be read; use a mesh ({', '.join(MESH_TYPES).upper()}), "
    "NIfTI, NRRD, DICOM, landmarks (PTS, CSV), an image (JPEG, PNG) or coefficients (NPY, CSV)"
)


class _Seen(NamedTuple):
    name: str
    kind: str
    fit: Fit  # from it alone
    photograph: Photograph | None = None


def fit_person(forms: Forms, records: Sequence[Record]) -> tuple[Fit | None, str, str]:
    """The fit, if any record can be used; what it is from; and why any other was left out."""
    records, notes = list(_unfolded(records)), []
    distinct: dict[bytes, _Seen] = {}  # a copy says nothing new
    for record in records:
        name = getattr(record, "name", "mesh")
        try:
            own = [
                _Seen(one.name, "photograph", forms.photographs.fit([one]), one)
                for one in _photographs_in(record)
            ] or [_Seen(name, *_fit_surface(forms, record))]
            distinct |= {one.fit.mean.round(3).tobytes(): one for one in own}
        except InputError as error:
            notes.append(f"{name}: " * (len(records) > 1) + cause(error, record))
    try:
        seen, strangers = _of_one_face([*distinct.values()])
        found = _together(forms, seen) if len(seen) > 1 else seen[0].fit if seen else None
    except InputError as error:
        return None, "", str(error)
    notes += [f"{one.name}: disagrees with the other records" for one in strangers]
    kinds = Counter(one.kind for one in sorted(seen, key=lambda one: bool(one.photograph)))
    source = ", ".join(kind if n == 1 else f"{n} {kind}s" for kind, n in kinds.items())
    return found, source, "; ".join(notes) if records else "the folder is empty"


def _together(forms: Forms, seen: list[_Seen]) -> Fit:
    photographs = [one.photograph for one in seen if one.photograph]
    surfaces = [one.fit for one in seen if not one.photograph]
    fits = [forms.photographs.fit(photographs)] if photographs else []
    # Two scans share the model's own errors, so together they count as one.
    return Fit.pooled(fits + surfaces, [1.0] * len(fits) + [1 / len(surfaces) for _ in surfaces])


def _of_one_face(seen: list[_Seen]) -> tuple[list[_Seen], list[_Seen]]:
    """The records that agree with most of the others, and the rest."""
    if len(seen) < 2:
        return seen, []
    if len(seen) > MAX_RECORDS:
        raise InputError(f"over the limit of {MAX_RECORDS} records of one person. {_APART}")
    is_scan = np.array([not one.photograph for one in seen])
    weights = np.where(is_scan, _OVER_THE_YEARS, 1).tolist()
    agrees = log_odds_of_one_face([one.fit for one in seen], weights) > _LEAST_ODDS
    np.fill_diagonal(agrees, True)
    is_kept = agrees.mean(axis=1) > 0.5
    # Photographs say too little to settle a quarrel between scans.
    is_kept[is_scan] &= 2 * agrees[is_scan][:, is_scan].sum(axis=1) > is_scan.sum()
    if is_kept.mean() <= 0.5:
        raise InputError(f"its {len(seen)} records seem to be of different people. {_APART}")
    return [*compress(seen, is_kept)], [*compress(seen, ~is_kept)]


def cause(error: InputError, record: object) -> str:
    """Without the path: a ranking is passed on, and its rows are already named."""
    text = str(error).replace("as --landmarks", "for fs.load_face_scan")
    if not isinstance(record, Path):
        return text
    return text.removeprefix(f"{record}: ").replace(f"{record}{os.sep}", "")


def _unfolded(records: Sequence[Record]) -> Iterator[Record]:
    for record in records:
        try:
            yield from files_of_person(record) if isinstance(record, Path) else [record]
        except InputError:  # a folder that is closed to us, as its reader will say
            yield record


def _photographs_in(record: Record) -> list[Photograph]:
    if isinstance(record, Path) and record.suffix.lower() in _OF_PHOTOGRAPHS:
        return load_photographs(record)
    return [record] if isinstance(record, Photograph) else []


def _fit_surface(forms: Forms, record: Record) -> tuple[str, Fit]:
    if isinstance(record, Path):
        if record.suffix.lower()[1:] in MESH_TYPES:
            record = read_mesh(record)
        elif is_ct(record):
            record = load_face_scan(record)
        elif record.suffix.lower() in (".npy", ".json", ".nc"):
            raise InputError("coefficients cannot be fitted with other records; move the file out")
        else:
            raise InputError(_UNKNOWN)
    if isinstance(record, trimesh.Trimesh):
        if fit := forms.skin.in_correspondence(np.asarray(record.vertices), record.faces):
            return "scan", fit
        return "scan", _fit_in_any_unit(forms, record)
    assert isinstance(record, FaceScan)
    return "volume" if record.volume else "scan", forms.skin.of_scan(record)


def _fit_in_any_unit(forms: Forms, mesh: trimesh.Trimesh) -> Fit:
    """A bust in inches spans as many as a head in centimetres."""
    errors = []
    for unit in units_of_head(mesh):
        try:
            return forms.skin.of_scan(scan_of_mesh(mesh, unit)[0])
        except InputError as error:
            errors.append(error)
    raise errors[0]
