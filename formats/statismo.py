"""Shape models as Statismo and Scalismo save them, and as the Basel Face Model is laid out."""

import io
import math
import re
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
from scipy.spatial import KDTree

from faceskull.formats.atomic import writing
from faceskull.formats.hdf5 import Datasets, open_datasets, text_of
from faceskull.formats.points.json_files import read_json
from faceskull.geometry.errors import InputError, blaming
from faceskull.geometry.shape_model import ShapeModel

MAX_BASIS_NUMBERS = 250_000_000
_MAX_GAP = 0.05  # between a landmark and its vertex, as a share of the model's span


class StoredModel(NamedTuple):
    shapes: ShapeModel
    reference: np.ndarray  # the mesh on which landmarks are placed; it need not be the mean
    points: dict[str, np.ndarray]

    def nearest_vertices(
        self, points: Mapping[str, np.ndarray]
    ) -> tuple[dict[str, int], list[str]]:
        """The vertices at `points`, and the points that have none."""
        places = np.reshape(list(points.values()), (-1, 3))
        # Scalismo places landmarks on the reference; a person with a viewer, on the mean.
        found = [KDTree(mesh).query(places) for mesh in (self.reference, self.shapes.mean)]
        gaps, vertices = min(found, key=lambda pair: pair[0].sum())
        near = gaps < _MAX_GAP * np.ptp(self.shapes.mean, axis=0).max()
        named = {name: int(at) for name, at, ok in zip(points, vertices, near, strict=True) if ok}
        return named, [name for name in points if name not in named]

    def marked_vertices(self, points: Mapping[str, np.ndarray], name: str) -> dict[str, int]:
        """The same for a user's points, which must all lie on the model."""
        named, far = self.nearest_vertices(points)
        if far:
            raise InputError(
                f"not on the surface of {name}: {', '.join(far)}. They need its frame and unit"
            )
        return named


def load_shape_model(path: str | PathLike[str]) -> ShapeModel:
    """Read a Statismo or Scalismo model of any surface: `.h5` (version 0.8 on) or `.h5.json`.

    Components keep their stored order. Of a Basel file, the shape is read, not the expression.
    """
    return read_statismo(Path(path).expanduser()).shapes


def read_statismo(path: Path) -> StoredModel:
    with blaming(path), open_datasets(path) as everything:
        root = _model_root(everything)
        data = {
            at.removeprefix(root): item for at, item in everything.items() if at.startswith(root)
        }
        if (numbers := math.prod(data["model/pcaBasis"].shape)) > MAX_BASIS_NUMBERS:
            raise InputError(
                f"its basis has {numbers:,} numbers; the limit is {MAX_BASIS_NUMBERS:,}"
            )
        reference, triangles = _reference_mesh(data)
        mean = np.asarray(data["model/mean"][()], float).ravel()
        basis = np.asarray(data["model/pcaBasis"][()], np.float32)
        variance = np.asarray(data["model/pcaVariance"][()], np.float32).ravel()
        if len(mean) % 3 or basis.shape != (len(mean), len(variance)) or not basis.size:
            raise InputError(
                f"damaged: {len(mean)} mean values and {len(variance)} variances do not fit "
                f"a basis of shape {basis.shape}"
            )
        if not all(np.isfinite(values).all() for values in (mean, basis, variance)):
            raise InputError("damaged: the model holds a value that is not a finite number")
        if variance.min() < -1e-6 * variance.max():
            raise InputError("damaged: a variance is negative")
        if not triangles.size or triangles.min() < 0 or triangles.max() >= len(mean) // 3:
            raise InputError(
                "damaged: it has no triangles, or one names a vertex that is not there"
            )
        if _version({**everything, **data}) >= (0, 9):  # before, the columns were already scaled
            basis *= np.sqrt(variance.clip(0))

        shapes = ShapeModel(mean.reshape(-1, 3), basis.reshape(-1, 3, len(variance)), triangles)
        if reference is None or reference.shape != shapes.mean.shape:
            reference = shapes.mean
        return StoredModel(shapes, reference, _landmarks(everything))


def _model_root(data: Datasets) -> str:
    roots = [at.removesuffix("model/pcaBasis") for at in data if at.endswith("model/pcaBasis")]
    if not roots:
        raise InputError("not a Statismo or Scalismo shape model: it has no model/pcaBasis")
    usual = [root for root in ("shape/", "") if root in roots] or roots
    if usual is roots and len(roots) > 1:
        raise InputError(f"holds several models ({', '.join(roots)}), and none is called shape")
    return usual[0]


def _version(data: Datasets) -> tuple[int, ...]:
    parts = [data.get(f"version/{part}Version") for part in ("major", "minor")]
    if parts[0] is None or parts[1] is None:
        return (0, 8)
    major, minor = (int(text_of(part)) for part in parts if part is not None)
    if not (0, 8) <= (major, minor) < (2, 0):
        raise InputError(f"has format version {major}.{minor}; 0.8, 0.9 and 1.x can be read")
    return major, minor


def _reference_mesh(data: Datasets) -> tuple[np.ndarray | None, np.ndarray]:
    if "representer/cells" in data:
        points, cells = (data[f"representer/{name}"][()].T for name in ("points", "cells"))
    elif "representer/reference-mesh/triangle-list" in data:
        names = ("vertex-coordinates", "triangle-list")
        points, cells = (data[f"representer/reference-mesh/{name}"][()] for name in names)
    elif "representer/reference" in data:
        points, cells = None, _vtk_polygons(data["representer/reference"][()].tobytes())
    else:
        raise InputError("not a model of a surface: it has no triangles (a point set or an image?)")
    if cells.shape[1] != 3:
        kind = " (tetrahedra?)" if cells.shape[1] == 4 else ""
        raise InputError(f"not a model of a surface: its cells have {cells.shape[1]} corners{kind}")
    return points, cells


def _vtk_polygons(file: bytes) -> np.ndarray:
    """The cells of the legacy VTK file that Statismo 0.8 embeds."""
    found = re.search(rb"POLYGONS (\d+) (\d+) *\r?\n", file)
    if found is None:
        raise InputError("not a model of a surface: its reference has no polygons")
    count, size, rest = int(found[1]), int(found[2]), file[found.end() :]
    if file.split(b"\n", 3)[2].startswith(b"BINARY"):
        numbers = np.frombuffer(rest, ">i4", size)
    else:
        numbers = np.array(rest.split()[:size], int)
    return numbers.reshape(count, -1)[:, 1:]


def _landmarks(data: Datasets) -> dict[str, np.ndarray]:
    if "metadata/landmarks/json" in data:
        points = read_json(text_of(data["metadata/landmarks/json"])).points
        return {point.name: point.position for point in points if point.position is not None}
    lines = text_of(data.get("metadata/landmarks/text", np.array(""))).splitlines()
    rows = [line.split() for line in lines]
    return {row[0]: np.array(row[2:], float) for row in rows if len(row) == 5 and row[1] != "0"}


def save_shape_model(shapes: ShapeModel, path: str | PathLike[str]) -> None:
    """Write a Statismo 0.9 file, which `load_shape_model` and `load_face_model` read."""
    path, basis = Path(path).expanduser(), shapes.basis.reshape(-1, shapes.n_components)
    if path.suffix.lower() != ".h5":
        raise InputError(f"{path}: the model's file must end in .h5")
    sd = np.linalg.norm(basis.astype(float), axis=0)
    content = io.BytesIO()  # HDF5 does not fail cleanly when the disk is full
    with h5py.File(content, "w") as file:
        file["version/majorVersion"], file["version/minorVersion"] = np.int32(0), np.int32(9)
        file["model/mean"] = shapes.mean.ravel().astype(np.float32)
        file["model/pcaBasis"] = (basis / np.where(sd > 0, sd, 1)).astype(np.float32)
        file["model/pcaVariance"] = (sd**2).astype(np.float32)
        file["model/noiseVariance"] = np.float32(0)
        file["representer/points"] = shapes.mean.T.astype(np.float32)
        file["representer/cells"] = shapes.triangles.T
        file["representer"].attrs["name"] = np.bytes_("vtkStandardMeshRepresenter")
        file["representer"].attrs["datasetType"] = np.bytes_("POLYGON_MESH")
        file["representer"].attrs["version"] = np.bytes_("1.0")
        file.create_group("modelinfo")
    with writing(path) as draft:
        draft.write_bytes(content.getvalue())
