"""A skull's surface from its files: a mesh or a CT, and perhaps a mandible of its own."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from faceskull.formats.ct import is_ct, read_ct
from faceskull.formats.meshes import MESH_TYPES, read_mesh
from faceskull.formats.paths import absolute
from faceskull.formats.provenance import checksum, checksums
from faceskull.formats.spaces import Space, moved
from faceskull.geometry.agreement import bounding_ball
from faceskull.geometry.errors import InputError

_JAW_REACH_MM = 70.0  # beyond the cranium


@dataclass(frozen=True, eq=False)
class Scan:
    path: Path
    name: str
    vertices: np.ndarray
    triangles: np.ndarray
    centre: np.ndarray  # of a ball round all but the mandible's own file
    radius: float
    cranium_size: int  # any further vertices are from that file
    space: Space | None = None
    is_ct: bool = False
    simulated: bool = False
    files: dict[str, str] = field(default_factory=dict)  # names, and their SHA-256
    notes: tuple[str, ...] = ()
    mandible: Path | None = None

    @property
    def reach(self) -> float:
        return self.radius + _JAW_REACH_MM * bool(self.mandible)

    def scaled(self, by: float) -> Scan:
        return replace(
            self, vertices=by * self.vertices, centre=by * self.centre, radius=by * self.radius
        )


def read_scan(
    path: Path, mandible: Path | None, space: Space | None, threshold: float | None
) -> Scan:
    """`space` is the frame of a mesh that states none."""
    from_ct = is_ct(path)
    if not from_ct and path.suffix.lower()[1:] not in MESH_TYPES:
        raise InputError(
            f"{path}: not a skull that can be read; use {', '.join(MESH_TYPES).upper()}, "
            "NIfTI, NRRD or a folder of DICOM files"
        )
    if threshold is not None and not from_ct:
        raise InputError(f"{path}: is a mesh, and a threshold is for CT")
    mesh = read_ct(path, threshold) if from_ct else read_mesh(path)
    facts, name = mesh.metadata, absolute(path).name
    if space and facts["space"] not in (None, space):
        raise InputError(f"{path}: its frame is {facts['space']}, and not {space}")
    vertices, triangles = np.asarray(mesh.vertices), np.asarray(mesh.faces)
    scan = Scan(
        path,
        name,
        vertices,
        triangles,
        *bounding_ball(vertices, triangles),
        cranium_size=len(vertices),
        space=facts["space"] or space,
        is_ct=from_ct,
        simulated=facts.get("simulated", False),
        files={name: facts.get("checksum") or checksum(path)},
        notes=tuple(facts.get("notes", ())),
    )
    if mandible is None:
        return scan
    jaw = read_mesh(mandible)
    beside = moved(np.asarray(jaw.vertices), jaw.metadata["space"], scan.space or "LPS")
    return replace(
        scan,
        vertices=np.vstack([vertices, beside]),
        triangles=np.vstack([triangles, jaw.faces + len(vertices)]),
        files=scan.files | checksums(mandible),
        mandible=mandible,
    )
