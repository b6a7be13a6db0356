"""The arrays that every result carries about its case, as `name: (dimensions, values)`."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from faceskull.formats.provenance import encode_provenance
from faceskull.geometry.discrepancy import Discrepancy
from faceskull.geometry.envelope import Envelope
from faceskull.geometry.face_model import FaceModel
from faceskull.geometry.skull import Skull

type Record = dict[str, tuple[tuple[str, ...], np.ndarray]]


def case_record(skull: Skull, face_model: FaceModel, **facts: object) -> Record:
    """A light copy of the skull, the identity of the face model, and any further `facts`."""
    record: Record = {}
    for name, (vertices, triangles) in (("skull", skull.light_mesh()), ("missing", skull.missing)):
        if len(triangles):
            record[f"{name}_vertices"] = (f"{name}_vertex", "axis"), vertices.astype("f4")
            record[f"{name}_triangles"] = (f"{name}_triangle", "corner"), triangles.astype("i4")
    if skull.draw:
        record["skull_alpha"] = ("skull_component",), skull.draw.alpha
    return record | {
        "anatomical_frame": (("axis", "column"), skull.frame.matrix),
        "outer_vertex": (("outer_index",), face_model.outer_vertices.astype("i4")),
        "provenance": (("provenance_byte",), encode_provenance(skull, face_model, **facts)),
    }


def envelope_record(envelope: Envelope) -> Record:
    return {
        "skull_envelope": (("grid_x", "grid_y", "grid_z"), envelope.distance),
        "envelope_to_grid": (("axis", "column"), envelope.to_grid),
    }


def discrepancy_record(field: Discrepancy) -> Record:
    """What turns the coefficients `discrepancy` into a field on the face model."""
    return {
        "discrepancy_vertex": (("bump", "side"), field.vertex),
        "discrepancy_height": (("bump", "side", "axis"), field.height),
        "discrepancy_width": (("bump",), field.width),
    }


def recorded_discrepancy(data: Mapping[Any, Any]) -> Discrepancy | None:
    if "discrepancy_vertex" not in data:
        return None
    return Discrepancy(*(np.asarray(data[f"discrepancy_{f.name}"]) for f in fields(Discrepancy)))
