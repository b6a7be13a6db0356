"""What a model carries as data, so that the result of any `pm.sample` stands on its own."""

from collections.abc import Mapping, Sequence

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from faceskull.formats.provenance import as_bytes
from faceskull.formats.record import Record, case_record, discrepancy_record, envelope_record
from faceskull.geometry.discrepancy import Discrepancy
from faceskull.geometry.envelope import Envelope
from faceskull.geometry.face_model import FaceModel
from faceskull.geometry.skull import Skull
from faceskull.models.tissue.person import Person


def record_case(skull: Skull, face_model: FaceModel) -> None:
    """Keep a light copy of the skull and the identity of the face model."""
    components = range(face_model.n_components)
    pm.modelcontext(None).add_coords({"component": components, "axis": list("xyz")})
    _keep_all(case_record(skull, face_model))


def record_unreached(sites: Sequence[str]) -> None:
    """Keep the names of the sites that lie beyond the edge of the face model."""
    pm.modelcontext(None).add_coord("unreached_site", sites)
    keep("unreached", np.ones(len(sites), np.int8), "unreached_site")


def record_assumptions(depths: str, files: Mapping[str, str], person: Person | None) -> None:
    """Keep, in words, where the depths came from and what the model took of the person."""
    facts = {"depths": depths, "files": files} | (vars(person) if person else {})
    keep("assumptions", as_bytes(facts), "assumptions_byte")


def record_envelope(envelope: Envelope) -> None:
    """Keep what the skin must stay out of. Of several penalties, the first is kept."""
    if "skull_envelope" not in pm.modelcontext(None):
        _keep_all(envelope_record(envelope))


def record_discrepancy(field: Discrepancy) -> None:
    """Keep what turns the coefficients `discrepancy` into a field on the face model."""
    pm.modelcontext(None).add_coords({"bump": range(len(field.width)), "side": list("LR")})
    _keep_all(discrepancy_record(field))


def _keep_all(record: Record) -> None:
    for name, (dims, value) in record.items():
        keep(name, value, *dims)


def keep(name: str, value: np.ndarray, *dims: str) -> None:
    """Like `pm.Data`, but it cannot be set: it is a record."""
    model = pm.modelcontext(None)
    for dim, length in zip(dims, value.shape, strict=True):
        if dim not in model.dim_lengths:
            model.add_coord(dim, length=length)
    model.register_data_var(pt.constant(value, name=name), dims=dims)
