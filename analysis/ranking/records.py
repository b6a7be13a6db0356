"""From the records of one person, of any kind, to one fit."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import trimesh

from faceskull.analysis.ranking.forms import Forms
from faceskull.formats.candidates.detector import IMAGE_TYPES
from faceskull.formats.candidates.folders import files_of_person
from faceskull.formats.candidates.photographs import TABLE_TYPES, load_photographs
from faceskull.formats.ct import is_ct
from faceskull.formats.face_scans import load_face_scan, scan_of_mesh
from faceskull.formats.meshes import MESH_TYPES, read_mesh
from faceskull.geometry.errors import InputError
from faceskull.geometry.face_scan import FaceScan
from faceskull.geometry.fitting.fit import Fit
from faceskull.geometry.fitting.landmarks import Photograph

type Record = Path | trimesh.Trimesh | FaceScan | Photograph

_OF_PHOTOGRAPHS = (".pts", *TABLE_TYPES, *IMAGE_TYPES)
_UNKNOWN = (
    f"not a kind of candidate that can be read; use a mesh ({', '.join(MESH_TYPES).upper()}), "
    "NIfTI, NRRD, DICOM, landmarks (PTS, CSV), an image (JPEG, PNG) or coefficients (NPY, CSV)"
)


def fit_person(forms: Forms, records: Sequence[Record]) -> tuple[Fit | None, str, str]:
    """The fit, if any record can be used; what it is from; and why any other was left out."""
    records = list(_unfolded(records))
    surfaces, photographs, fits, kinds, notes = [], [], [], [], []
    for record in records:
        try:
            if seen := _photographs_in(record):
                fits.append(forms.photographs.fit(seen))  # alone, so that a bad one is named
                photographs += seen
            else:
                kind, fit = _fit_surface(forms, record)
                surfaces.append(fit)
                kinds.append(kind)
        except InputError as error:
            name = getattr(record, "name", "mesh") if len(records) > 1 else ""
            notes.append(f"{name}: " * bool(name) + cause(error, record))
    try:
        fits = [forms.photographs.fit(photographs)] if len(fits) > 1 else fits
        # Two scans share the model's own errors, so together they count as one.
        weights = [1.0] * len(fits) + [1 / len(surfaces) for _ in surfaces]
        fits += surfaces
        found = Fit.pooled(fits, weights) if len(fits) > 1 else next(iter(fits), None)
    except InputError as error:
        return None, "", str(error)
    kinds += ["photograph"] * len(photographs)
    counted = {kind: kinds.count(kind) for kind in kinds}
    source = ", ".join(kind if n == 1 else f"{n} {kind}s" for kind, n in counted.items())
    return found, source, "; ".join(notes) if records else "the folder is empty"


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
        else:
            raise InputError(_UNKNOWN)
    if isinstance(record, trimesh.Trimesh):
        if fit := forms.skin.in_correspondence(np.asarray(record.vertices), record.faces):
            return "scan", fit
        record = scan_of_mesh(record)[0]
    assert isinstance(record, FaceScan)
    return "volume" if record.volume else "scan", forms.skin.of_scan(record)
