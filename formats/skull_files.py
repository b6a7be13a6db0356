"""A skull and its markers, written for review."""

from os import PathLike
from pathlib import Path

import trimesh

from faceskull.formats.atomic import writing
from faceskull.formats.landmarks import landmarks_csv, landmarks_json
from faceskull.formats.meshes import require_written_type, write_mesh
from faceskull.geometry.errors import InputError
from faceskull.geometry.sites import SITES
from faceskull.geometry.skull import Skull


def save_skull(skull: Skull, path: str | PathLike[str]) -> None:
    """Write the mesh as it is used, in millimetres, as PLY, STL or OBJ, with its frame if known."""
    require_written_type(path := Path(path).expanduser())
    if not skull.has_mesh:
        raise InputError(f"{skull.name} has markers, and no mesh")
    mesh = trimesh.Trimesh(skull.vertices, skull.triangles, process=False)
    with writing(path) as draft:
        write_mesh(mesh, draft, skull.space, skull.simulated)


def require_landmarks_type(path: Path) -> None:
    if not path.name.lower().endswith((".csv", ".mrk.json")):
        raise InputError(f"{path}: the markers' name must end in .csv, or .mrk.json for Slicer")


def save_landmarks(skull: Skull, path: str | PathLike[str]) -> None:
    """Write the markers as `name,x,y,z` (.csv), or for Slicer (.mrk.json)."""
    path, markers = Path(path).expanduser(), skull.markers
    require_landmarks_type(path)
    if path.suffix.lower() == ".csv":
        aims = {site: markers.directions[markers.names.index(site)] for site in markers.aimed}
        text = landmarks_csv(skull.points, aims)
    else:
        notes = {site: f"automatic, SD {error:.1f} mm" for site, error in markers.error_of.items()}
        text = landmarks_json(dict.fromkeys(SITES) | dict(skull.points), notes, skull.space)
    with writing(path) as draft:
        draft.write_text(text, "utf-8")
