"""Bringing someone else's model of the head to our conventions: millimetres, and wound outwards."""

import numpy as np
import trimesh

from faceskull.geometry.agreement import UNITS
from faceskull.geometry.errors import InputError
from faceskull.geometry.shape_model import ShapeModel

_UNITS = {name: mm for name, mm in UNITS.items() if name != "inches"}
_SPAN_MM = (100, 700)  # from a mask to a bust; inches would overlap with centimetres


def conventional(shapes: ShapeModel, of: str = "face") -> tuple[ShapeModel, str]:
    """The model by our conventions, and the name of the unit that it was in."""
    span = np.ptp(shapes.mean, axis=0).max()
    for unit, mm in _UNITS.items():
        if _SPAN_MM[0] <= span * mm <= _SPAN_MM[1]:
            triangles = _wound_outwards(shapes.mean, shapes.triangles)
            return ShapeModel(mm * shapes.mean, np.float32(mm) * shapes.basis, triangles), unit
    raise InputError(
        f"not a model of a {of}: it spans {span:.3g}, which is no head in {' or '.join(_UNITS)}"
    )


def _wound_outwards(vertices: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    mesh = trimesh.Trimesh(vertices, triangles.copy(), process=False)
    trimesh.repair.fix_winding(mesh)
    part = trimesh.graph.connected_component_labels(mesh.face_adjacency, len(triangles))
    # Even a mask has its centre behind it, so each part encloses a positive volume with that.
    volume = np.bincount(part, np.linalg.det(mesh.triangles - mesh.centroid))
    return np.where(volume[part, None] < 0, mesh.faces[:, ::-1], mesh.faces)
