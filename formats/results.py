"""Faces and the skull back out of a result, and results to and from files."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
import xarray as xr

from faceskull.formats.atomic import move_all, require_writable, staging_folder
from faceskull.formats.face_models import NAMED_MODELS, load_face_shapes
from faceskull.formats.meshes import write_mesh
from faceskull.formats.netcdf import read_netcdf, write_netcdf
from faceskull.formats.provenance import described, provenance
from faceskull.formats.record import recorded_discrepancy
from faceskull.formats.spaces import Space
from faceskull.geometry.errors import InputError, blaming
from faceskull.geometry.face_model import FaceModel
from faceskull.geometry.faces import Faces
from faceskull.geometry.pose import Pose, pose_matrices
from faceskull.geometry.shape_model import ShapeModel

REPORT, PREDICTION = "report.html", "prediction.json"


def faces(result: xr.DataTree, face_model: FaceModel | str | PathLike[str] | None = None) -> Faces:
    """Every posterior face of a result, in the skull's frame, chain after chain.

    The face model is the one that the result records. Give `face_model` if that has moved.
    """
    recorded = provenance(result)["face_model"]
    alpha, data = draws(result, "alpha"), result["constant_data"].to_dataset()
    model = recorded_shapes(recorded, alpha.shape[1], face_model)
    shapes = ShapeModel(model.mean, model.basis[..., : alpha.shape[1]], model.triangles)
    if field := recorded_discrepancy(data):
        shapes, alpha = field.added_to(shapes), np.hstack([alpha, draws(result, "discrepancy")])
    return Faces(shapes, alpha, poses(result), Pose.from_matrix(data["anatomical_frame"].values))


def draws(result: xr.DataTree, name: str) -> np.ndarray:
    """A variable's draws, chain after chain."""
    return np.concatenate(result["posterior"][name].transpose("chain", "draw", ...).values)


def poses(result: xr.DataTree) -> np.ndarray:
    """Each draw's 3 x 4 motion from the face model's frame to the skull's."""
    placing = [np.asarray(result[f"constant_data/{name}"]) for name in ("centre", "reference_pose")]
    return pose_matrices(draws(result, "rotation"), draws(result, "translation"), *placing)


def recorded_shapes(
    recorded: dict[str, str],
    n_components: int,
    face_model: FaceModel | str | PathLike[str] | None,
    made: str = "result",
) -> ShapeModel:
    """The face model that is `recorded`, from its own source unless `face_model` is given."""
    if isinstance(face_model, FaceModel):
        model: ShapeModel = face_model
        source, checksum = face_model.source or face_model.name, face_model.checksum
    else:
        source = str(face_model or still_there(recorded))
        model, checksum = load_face_shapes(source)
    if checksum != recorded["checksum"] or model.n_components < n_components:
        raise InputError(
            f"{source}: not the face model that made this {made} ({described(recorded)}, "
            f"{n_components} components). This has checksum {checksum[:12]}, "
            f"and {model.n_components} components"
        )
    return model


def recorded_face_model(
    facts: dict[str, Any], n_components: int, face_model: Any, made: str
) -> FaceModel:
    """The same, ready to be fitted, for `facts` that have `face_model` and `face_landmarks`."""
    model = recorded_shapes(facts["face_model"], n_components, face_model, made)
    if isinstance(model, FaceModel):
        return model
    # A file, whose points may have been named apart.
    model = replace(
        FaceModel.of_shapes(model, facts["face_landmarks"], name=""), **facts["face_model"]
    )
    return replace(model, source=str(Path(face_model or model.source).expanduser().resolve()))


def still_there(recorded: dict[str, str]) -> str:
    source = recorded["source"]
    if source in NAMED_MODELS or (source and Path(source).exists()):
        return source
    where = f"is no longer at {source}" if source else "was not loaded from a file"
    raise InputError(f"{recorded['name']} {where}; pass it as face_model, or --face-model")


def skull_mesh(result: xr.DataTree) -> trimesh.Trimesh:
    """The light copy of the skull that a result carries. It is empty for markers alone."""
    provenance(result)
    return trimesh.Trimesh(*recorded_mesh(result["constant_data"].to_dataset()), process=False)


def recorded_mesh(data: xr.Dataset, name: str = "skull") -> tuple[np.ndarray, np.ndarray]:
    """The vertices and triangles of the `skull`, or of its `missing` bone. Either may be empty."""
    if f"{name}_vertices" not in data:
        return np.empty((0, 3)), np.empty((0, 3), int)
    return data[f"{name}_vertices"].values.astype(float), data[f"{name}_triangles"].values


def load_result(path: str | PathLike[str]) -> xr.DataTree:
    """Read a `posterior.nc` into memory, and check that this release understands it."""
    with blaming(path):
        result = read_netcdf(Path(path).expanduser())
        provenance(result)
        needed = [f"posterior/{name}" for name in ("alpha", "rotation", "translation")]
        needed += [f"constant_data/{name}" for name in ("centre", "reference_pose")]
        held = {f"{group}/{name}" for group, node in result.children.items() for name in node}
        if lacking := [name for name in needed if name not in held]:
            raise InputError(f"damaged: it has no {lacking[0]}")
    return result


def check_writable(folder: Path) -> None:
    """Refuse now, before a long run, a folder that a reconstruction could not be written to."""
    require_room(folder, "faces", ("posterior.nc", "mean.ply", REPORT))
    if (folder / PREDICTION).exists():
        raise InputError(f"{folder}: holds predicted skulls, whose mean.ply would be lost")


def require_room(folder: Path, subfolder: str, files: Iterable[str]) -> None:
    with blaming(folder):
        for path in (folder, folder / subfolder):
            require_writable(path)
        for name in files:
            if (folder / name).is_dir():
                raise InputError(f"{name} is a folder, where a file is to be written")


def write_numbered(
    meshes: Iterable[trimesh.Trimesh], folder: Path, kind: str, space: Space | None
) -> None:
    """As `faces/face_0001.ply` onwards, if `kind` is face."""
    (folder / f"{kind}s").mkdir()
    for number, mesh in enumerate(meshes, start=1):
        write_mesh(mesh, folder / f"{kind}s" / f"{kind}_{number:04d}.ply", space)


def numbered(folder: Path, kind: str) -> Iterator[Path]:
    """The folder is read only when these are asked for."""
    for path in folder.glob(f"{kind}s/*"):
        if re.fullmatch(rf"{kind}_\d{{4,}}\.ply", path.name):
            yield path


@contextmanager
def writing_reconstruction(
    result: xr.DataTree, folder: Path, n_faces: int = 20, face_model: FaceModel | None = None
) -> Iterator[Path]:
    """Write `posterior.nc`, `mean.ply`, `faces/`, and any file put in the folder that this gives.

    Earlier files stay until all are ready. An earlier report goes: it tells of another result.
    """
    drawn, space = faces(result, face_model), provenance(result).get("space")
    check_writable(folder)
    with blaming(folder), staging_folder(folder) as staged:
        write_netcdf(result, staged / "posterior.nc", packed=["skull_envelope"])
        write_mesh(drawn.mean_mesh(), staged / "mean.ply", space)
        write_numbered(drawn.thinned(n_faces), staged, "face", space)
        yield staged
        derived = chain([folder / REPORT, folder / "mean.ply"], numbered(folder, "face"))
        move_all(staged, folder, replacing=derived)
