"""Triangle meshes from files."""

import io
import re
from pathlib import Path

import numpy as np
import trimesh

from faceskull.geometry.errors import InputError, blaming

MESH_TYPES = ("ply", "stl", "obj", "off", "glb")
MAX_MESH_BYTES = 1_000_000_000

# Given an OBJ's materials, texture coordinates or normals, trimesh splits and reorders vertices.
_OBJ_LOOKS = re.compile(rb"\n(?:usemtl|vt|vn)[ \t][^\n]*|/\S*")


def read_mesh(path: Path) -> trimesh.Trimesh:
    """The mesh as it was saved, with no vertex merged, dropped or reordered."""
    kind = path.suffix.lower().lstrip(".")
    with blaming(path), path.open("rb") as file:
        if kind not in MESH_TYPES:
            raise InputError(f"not a mesh that can be read; use {', '.join(MESH_TYPES).upper()}")
        if path.stat().st_size > MAX_MESH_BYTES:
            raise InputError(f"over the limit of {MAX_MESH_BYTES / 1e9:g} GB; decimate the mesh")
        try:
            source = io.BytesIO(_OBJ_LOOKS.sub(b"", file.read())) if kind == "obj" else file
            loaded = trimesh.load(
                source, file_type=kind, process=False, skip_materials=True, maintain_order=True
            )
            # Not `load_mesh`, which copies and hashes even a single mesh twice.
            mesh = (
                loaded if isinstance(loaded, trimesh.Trimesh) else trimesh.Scene(loaded).to_mesh()
            )
        except Exception as error:  # each of trimesh's parsers fails in its own way
            raise InputError(f"damaged, or not a {kind.upper()} file ({error})") from error
        if len(mesh.faces) == 0:
            raise InputError("has no triangles; it is empty, damaged or a point cloud")
        if mesh.faces.min() < 0 or mesh.faces.max() >= len(mesh.vertices):
            raise InputError("damaged: a triangle names a vertex that is not there")
        if not np.isfinite(mesh.vertices).all():
            raise InputError("damaged: a vertex is not a finite number")
        if (mesh.vertices == mesh.vertices[0]).all():
            raise InputError("all its vertices lie at one point")
    return mesh
