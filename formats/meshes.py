"""Triangle meshes from files, and back, with the frame that their headers state."""

import io
import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from trimesh.exchange.obj import export_obj
from trimesh.exchange.ply import export_ply
from trimesh.exchange.stl import export_stl

from faceskull.formats.spaces import Space, space_named
from faceskull.geometry.errors import InputError, blaming

MESH_TYPES = ("ply", "stl", "obj", "off", "glb", "vtk", "vtp")
WRITTEN_TYPES = ("ply", "stl", "obj")
MAX_MESH_BYTES = 1_000_000_000
MAX_TRIANGLES = 20_000_000

_SIMULATED = "simulated with the built-in skull model of faceskull"
_HEADER_BYTES = 16_000
_SPACE = re.compile(rb"SPACE=(RAS|LPS)")
_DECLARED = re.compile(rb'(?:element face |\nPOLYGONS |NumberOfPolys=")(\d+)')
_LISTED = re.compile(rb"(?:ply\s.*?\nelement face|OFF\s+\d+)\s+(\d+)", re.DOTALL)
_DECIMAL_COMMA = re.compile(rb",(?<=\d,)(?=\d)")
# Given an OBJ's materials, texture coordinates or normals, trimesh splits and reorders vertices.
_OBJ_LOOKS = re.compile(rb"\n(?:usemtl|vt|vn)[ \t][^\n]*|/\S*")
_AS_SAVED: dict[str, Any] = {
    "process": False,
    "skip_materials": True,
    "maintain_order": True,
    "fix_texture": False,
}
_SHORT_VERTEX = re.compile(rb"\n[ \t]*v(?:ertex)?[ \t](?![ \t]*\S+[ \t]+\S+[ \t]+\S)")


def read_mesh(path: Path) -> trimesh.Trimesh:
    """The mesh as it was saved, with no vertex merged, dropped or reordered.

    Its `metadata` has `space`, which is LPS, RAS or None, and `simulated`.
    """
    kind = path.suffix.lower().lstrip(".")
    with blaming(path), path.open("rb") as file:
        if kind not in MESH_TYPES:
            raise InputError(f"not a mesh that can be read; use {', '.join(MESH_TYPES).upper()}")
        header = file.read(_HEADER_BYTES)
        if path.stat().st_size > MAX_MESH_BYTES:
            raise InputError(f"over the limit of {MAX_MESH_BYTES / 1e9:g} GB; decimate the mesh")
        if (declared := _DECLARED.search(header)) and int(declared[1]) > MAX_TRIANGLES + 1:
            raise InputError(f"over the limit of {MAX_TRIANGLES:,} triangles; decimate the mesh")
        if kind in ("vtk", "vtp"):
            from faceskull.formats.vtk_meshes import read_vtk  # slow to import

            mesh = read_vtk(path)
        else:
            mesh = _parsed(path.read_bytes(), kind)
        _require_sound(mesh)
        if (listed := _LISTED.match(header)) and len(mesh.faces) < int(listed[1]):
            raise InputError(f"cut short: it has {len(mesh.faces)} of its {int(listed[1])} faces")
        stated = _SPACE.search(header)
        space = stated[1].decode() if stated else mesh.metadata.get("space")
        mesh.metadata["space"] = space and space_named(space)
        mesh.metadata["simulated"] = _SIMULATED.encode() in header
    return mesh


def _parsed(content: bytes, kind: str) -> trimesh.Trimesh:
    if _is_text(content, kind):
        if b"," in content:  # as written under a German locale, for one
            content = _DECIMAL_COMMA.sub(b".", content)
        if short := _SHORT_VERTEX.search(content):
            line = content.count(b"\n", 0, short.end()) + 1
            raise InputError(f"damaged: the vertex at line {line} does not have three coordinates")
        content = content.decode("utf-8-sig", "replace").encode()
        content = _plain_obj(content) if kind == "obj" else content
    try:
        if kind == "glb" and _is_sparse(content):
            raise ValueError("sparse vertices are not read; export it without sparse accessors")
        loaded = trimesh.load(io.BytesIO(content), kind, **_AS_SAVED)
        # Not `load_mesh`, which copies and hashes even a single mesh twice.
        return loaded if isinstance(loaded, trimesh.Trimesh) else trimesh.Scene(loaded).to_mesh()
    except Exception as error:  # each of trimesh's parsers fails in its own way
        if "PLY is unexpected length" in str(error):
            raise InputError("damaged, or a binary PLY that mixes triangles and quads") from error
        raise InputError(f"damaged, or not a {kind.upper()} file ({error})") from error


def _is_sparse(glb: bytes) -> bool:
    """trimesh would pass over the values that a sparse accessor replaces."""
    scene = json.loads(glb[20 : 20 + int.from_bytes(glb[12:16], "little")])
    parts = [part for mesh in scene.get("meshes", ()) for part in mesh["primitives"]]
    return any("sparse" in scene["accessors"][part["attributes"]["POSITION"]] for part in parts)


def _plain_obj(content: bytes) -> bytes:
    """trimesh drops an indented vertex, and counts a negative index back from the file's end."""
    content = _OBJ_LOOKS.sub(b"", re.sub(rb"\n +", b"\n", b"\n" + content.replace(b"\t", b" ")))
    if not re.search(rb"\nf [^\n-]*-", content):
        return content
    lines, count = content.split(b"\n"), 0
    for at, line in enumerate(lines):
        count += line.startswith(b"v ")
        if line.startswith(b"f "):
            lines[at] = b" ".join(
                b"%d" % (count + 1 + int(word)) if re.fullmatch(rb"-\d{1,9}", word) else word
                for word in line.split()
            )
    return b"\n".join(lines)


def _is_text(content: bytes, kind: str) -> bool:
    if kind == "stl":  # a binary one may start with "solid" too
        return len(content) != 84 + 50 * int.from_bytes(content[80:84], "little")
    return kind in ("obj", "off") or (kind == "ply" and b"format ascii" in content[:200])


def _require_sound(mesh: trimesh.Trimesh) -> None:
    if len(mesh.faces) == 0:
        raise InputError("has no triangles; it is empty, damaged or a point cloud")
    if mesh.faces.min() < 0 or mesh.faces.max() >= len(mesh.vertices):
        raise InputError("damaged: a triangle names a vertex that is not there")
    if mesh.vertices.shape[1] != 3 or not (np.abs(mesh.vertices) < 1e12).all():
        raise InputError("damaged: a vertex is not a finite number")
    if (mesh.vertices == mesh.vertices[0]).all():
        raise InputError("all its vertices lie at one point")


def require_written_type(path: Path) -> None:
    if path.suffix.lower()[1:] not in WRITTEN_TYPES:
        raise InputError(f"{path}: the mesh's name must end in .{', .'.join(WRITTEN_TYPES)}")


def write_mesh(
    mesh: trimesh.Trimesh, path: Path, space: Space | None, simulated: bool = False
) -> None:
    """With its frame where Slicer looks for it, and with a word if it is nobody's skull."""
    require_written_type(path)
    facts = " ".join([f"SPACE={space}"] * bool(space) + [_SIMULATED] * simulated).encode()
    if path.suffix.lower() == ".stl":
        content = facts.ljust(80) + export_stl(mesh)[80:]
    elif path.suffix.lower() == ".obj":
        content = b"# " + facts + b"\n" + export_obj(mesh, header=None).encode()
    else:
        comment = b"\ncomment " + facts if facts else b""
        content = export_ply(mesh).replace(b"\nelement ", comment + b"\nelement ", 1)
    path.write_bytes(content)
