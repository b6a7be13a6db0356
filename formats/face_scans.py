"""A person's skin from a mesh, an MRI or a CT, or from named points."""

import os
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
import trimesh

from faceskull.formats.ct import is_ct, read_volume
from faceskull.formats.meshes import MESH_TYPES, read_mesh
from faceskull.formats.points import is_point_file, read_3d_points
from faceskull.formats.provenance import checksums
from faceskull.formats.site_names import skin_point_named
from faceskull.formats.spaces import Space, moved, turning
from faceskull.geometry.agreement import MILLIMETRES, UNITS, bounding_ball, likely_units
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
    unit_mm: float | None = None,
) -> FaceScan:
    """Read a face from a mesh, from an MRI or a CT (NIfTI, NRRD, DICOM), or from named points.

    `landmarks` names points of the skin, which only a small part of a face needs. `hair` says
    whether hair covers the scalp; by default, the fit tells. `threshold` is a volume's value at the
    skin. A mesh's unit is told from its size; for a small patch, give it as `unit_mm`.
    """
    path, marked = Path(path).expanduser(), landmarks and Path(landmarks).expanduser()
    scale, is_volume = unit_mm or 1.0, is_ct(path)
    if threshold is not None and not is_volume:
        raise InputError(f"{path}: is no MRI or CT, which a threshold is for")
    if is_volume:
        scan = _of_volume(path, threshold)
    elif is_point_file(path) and not marked:
        scan = FaceScan.from_points(name=path.name)
        scan, marked = replace(scan, space=read_3d_points(path).space), path
    elif path.suffix.lower()[1:] in MESH_TYPES:
        scan, scale = _of_mesh(path, read_mesh(path), unit_mm)
    else:
        raise InputError(
            f"{path}: not a face that can be read; use {', '.join(MESH_TYPES).upper()}, "
            "NIfTI, NRRD or a folder of DICOM files"
        )
    if marked:
        points, ignored = _named_points(Path(marked), scan.space or "LPS")
        notes = [f"Ignored, as no points of the face model: {', '.join(ignored)}."] * bool(ignored)
        scan = replace(
            scan,
            points={name: scale * point for name, point in points.items()},
            files={**scan.files, **checksums(marked)},
            notes=(*scan.notes, *notes),
        )
    return scan if hair is None else replace(scan, hair=hair)


def _of_mesh(path: Path, mesh: trimesh.Trimesh, scale: float | None) -> tuple[FaceScan, float]:
    vertices, triangles, unit = np.asarray(mesh.vertices), np.asarray(mesh.faces), MILLIMETRES
    with blaming(path):
        if scale is None:
            unit = likely_units(bounding_ball(vertices, triangles)[1], "head")[0]
            scale = UNITS[unit]
        scan = FaceScan.from_points(scale * vertices, triangles, name=path.name)
    note = f"The mesh is in {unit}. It was scaled, as every result is, to millimetres."
    notes = (note,) * (unit != MILLIMETRES)
    return replace(scan, space=mesh.metadata["space"], files=checksums(path), notes=notes), scale


def _of_volume(path: Path, threshold: float | None) -> FaceScan:
    name = Path(os.path.normpath(path.absolute())).name
    with blaming(path):
        volume, facts = read_volume(path, any_kind=True)
        vertices, triangles, note = skin_surface(volume, threshold)
        scan = FaceScan.from_points(vertices, triangles, name=name, hair=False)
    # Where the image ends, the surface is a cut through the head.
    beyond = scan.skin.points + _CLEAR_MM * scan.skin.normals
    scan = replace(scan, skin=scan.skin.at(np.isfinite(volume.values(beyond))))
    scan = replace(scan, files={name: facts.checksum}, notes=(*facts.notes, note), volume=volume)
    # NIfTI's own frame, so that meshes lie on the image and on the map of bone in any program.
    space: Space = "RAS" if ".nii" in path.name.lower() and path.is_file() else "LPS"
    return scan.turned(turning("LPS", space), space)


def _named_points(path: Path, space: Space) -> tuple[dict[str, np.ndarray], list[str]]:
    file, points, ignored = read_3d_points(path), {}, []
    for point in file.points:
        name = skin_point_named(point.name)
        if name in points:
            raise InputError(f"{path}: {name} is given twice, again at {point.place}")
        if name and point.position is not None:
            points[name] = moved(point.position, file.space, space)
        else:
            ignored.append(point.name)
    if not points:
        raise InputError(f"{path}: names none of these points of the skin: {', '.join(NAMED_SKIN)}")
    return points, ignored
