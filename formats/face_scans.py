"""A person's skin from a mesh, an MRI or a CT, or from named points."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
import trimesh
from scipy.spatial import KDTree

from faceskull.formats.ct import is_ct, read_volume
from faceskull.formats.meshes import MESH_TYPES, read_mesh
from faceskull.formats.paths import absolute
from faceskull.formats.points import is_point_file, read_3d_points
from faceskull.formats.provenance import checksums
from faceskull.formats.site_names import skin_point_named
from faceskull.formats.spaces import HALF_TURN, Space, moved, turning
from faceskull.geometry.agreement import (
    MILLIMETRES,
    UNITS,
    bounding_ball,
    likely_units,
    unit_of_skin,
)
from faceskull.geometry.errors import InputError, blaming
from faceskull.geometry.face_scan import FaceScan
from faceskull.geometry.sites import NAMED_SKIN
from faceskull.geometry.volume import skin_surface

type File = str | PathLike[str]

_CLEAR_MM = 2.0


def load_face_scan(
    path: File,
    landmarks: File | None = None,
    *,
    hair: bool | None = None,
    threshold: float | None = None,
    in_mm: bool = False,
) -> FaceScan:
    """Read a face from a mesh, from an MRI or a CT (NIfTI, NRRD, DICOM), or from named points.

    `landmarks` names points of the skin, which only a small part of a face needs. `hair` says
    whether hair covers the scalp; by default, the fit tells. `threshold` is a volume's value at the
    skin. A mesh's unit is told from its landmarks or its size, unless it is `in_mm`.
    """
    path, marked = Path(path).expanduser(), landmarks and Path(landmarks).expanduser()
    is_volume, listed = is_ct(path), marked or (is_point_file(path) and path)
    if threshold is not None and not is_volume:
        raise InputError(f"{path}: is no MRI or CT, which a threshold is for")
    points, space, ignored = _named_points(Path(listed).expanduser()) if listed else ({}, None, [])
    unit = unit_of_skin(points)
    if is_volume:
        scan = _of_volume(path, threshold)
    elif listed == path:
        scan = replace(FaceScan.from_points(name=path.name), space=space)
    elif path.suffix.lower()[1:] in MESH_TYPES:
        mesh = read_mesh(path)
        with blaming(path):
            scan, unit = scan_of_mesh(mesh, MILLIMETRES if in_mm else unit)
        scan = replace(scan, name=path.name, files=checksums(path))
    else:
        raise InputError(
            f"{path}: not a face that can be read; use {', '.join(MESH_TYPES).upper()}, "
            "NIfTI, NRRD or a folder of DICOM files"
        )
    notes = [f"Ignored, as no points of the face model: {', '.join(ignored)}."] * bool(ignored)
    if (unit := unit or MILLIMETRES) != MILLIMETRES:
        notes.append(f"It is in {unit}. It was scaled, as every result is, to millimetres.")
    places = moved(
        UNITS[unit] * np.reshape([*points.values()], (-1, 3)), space, scan.space or "LPS"
    )
    if points and is_volume and not space:  # a table does not say, and programs differ
        skin = KDTree(scan.skin.points)
        places = min(places, places * HALF_TURN, key=lambda rows: skin.query(rows)[0].sum())
    scan = replace(
        scan,
        points=dict(zip(points, places, strict=True)),
        files={**scan.files, **(checksums(listed) if listed else {})},
        notes=(*scan.notes, *notes),
    )
    return scan if hair is None else replace(scan, hair=hair)


def scan_of_mesh(mesh: trimesh.Trimesh, unit: str | None = None) -> tuple[FaceScan, str]:
    """In millimetres; and the mesh's own unit, which by default is told from its size."""
    vertices, triangles = np.asarray(mesh.vertices), np.asarray(mesh.faces)
    unit = unit or units_of_head(mesh)[0]
    scan = FaceScan.from_points(UNITS[unit] * vertices, triangles)
    return replace(scan, space=mesh.metadata.get("space")), unit


def units_of_head(mesh: trimesh.Trimesh) -> list[str]:
    """Those that its size allows, the likeliest first."""
    return likely_units(bounding_ball(np.asarray(mesh.vertices), np.asarray(mesh.faces))[1], "head")


def _of_volume(path: Path, threshold: float | None) -> FaceScan:
    name = absolute(path).name
    with blaming(path):
        volume, facts = read_volume(path, any_kind=True)
        vertices, triangles, note = skin_surface(volume, threshold)
        scan = FaceScan.from_points(vertices, triangles, name=name, hair=False)
    # Where the image ends, the surface is a cut through the head.
    beyond = scan.skin.points + _CLEAR_MM * scan.skin.normals
    around = vertices + _CLEAR_MM * np.vstack([np.eye(3), -np.eye(3)])[:, None]
    is_within = np.all([np.isfinite(volume.values(points)) for points in around], axis=0)
    skin = scan.skin.at(np.isfinite(volume.values(beyond)))
    scan = replace(scan, skin=skin, mesh=(vertices, triangles[is_within[triangles].all(axis=1)]))
    scan = replace(scan, files={name: facts.checksum}, notes=(*facts.notes, note), volume=volume)
    # NIfTI's own frame, so that meshes lie on the image and on the map of bone in any program.
    space: Space = "RAS" if ".nii" in path.name.lower() and path.is_file() else "LPS"
    return scan.turned(turning("LPS", space), space)


def _named_points(path: Path) -> tuple[dict[str, np.ndarray], Space | None, list[str]]:
    file, points, ignored = read_3d_points(path), {}, []
    for point in file.points:
        name = skin_point_named(point.name)
        if name in points:
            raise InputError(f"{path}: {name} is given twice, again at {point.place}")
        if name and point.position is not None:
            points[name] = point.position
        else:
            ignored.append(point.name)
    if not points:
        raise InputError(f"{path}: names none of these points of the skin: {', '.join(NAMED_SKIN)}")
    return points, file.space, ignored
