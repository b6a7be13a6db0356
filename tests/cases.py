"""Files as users bring them."""

import json
from pathlib import Path

import h5py
import numpy as np

from faceskull.formats.landmarks import landmarks_csv

SAVED = Path(__file__).with_name("saved")  # by earlier releases, of simulated skulls


def write_landmarks(points, path, directions=None):
    path.write_text(landmarks_csv(points, directions or {}))
    return path


def write_fcsv(points, path, space="RAS"):
    rows = [
        f"{at},{x},{y},{z},0,0,0,1,1,1,0,{k},,,2,0"
        for at, (k, (x, y, z)) in enumerate(points.items())
    ]
    path.write_text(
        "\n".join(["# Markups fiducial file version = 5.6", f"# CoordinateSystem = {space}", *rows])
    )
    return path


def write_markups(points, path, **more):
    listed = [{"label": name, "position": list(map(float, at))} for name, at in points.items()]
    path.write_text(json.dumps({"markups": [{"type": "Fiducial", "controlPoints": listed} | more]}))
    return path


def write_case(folder, mesh, points):
    folder.mkdir(parents=True, exist_ok=True)
    skull, markers = folder / "skull.ply", folder / "landmarks.csv"
    mesh.export(skull)
    write_landmarks(points, markers)
    return [skull, markers]


def statismo(shapes, root="", version=(0, 9)):
    """The datasets of a model, as the format's makers describe them. Version 0.8 has no number."""
    basis = shapes.basis.reshape(-1, shapes.n_components)
    sd = np.linalg.norm(basis, axis=0)
    data = {
        "model/mean": shapes.mean.ravel().astype("f4"),
        "model/pcaBasis": basis / sd if version else basis,
        "model/pcaVariance": sd**2,
        "representer/points": shapes.mean.T.astype("f4"),
        "representer/cells": shapes.triangles.T,
    }
    numbers = dict(zip(("version/majorVersion", "version/minorVersion"), version, strict=False))
    return {root + path: value for path, value in data.items()} | numbers


def write_hdf5(path, datasets):
    with h5py.File(path, "w") as file:
        file.update(datasets)
    return path


def scalismo_json(points):
    return json.dumps([{"id": name, "coordinates": list(p)} for name, p in points.items()])


def with_provenance(result, facts):
    copy = result.copy()
    data = copy["constant_data"].to_dataset().drop_dims("provenance_byte")
    text = np.frombuffer(json.dumps(facts).encode(), np.uint8)
    copy["constant_data"] = data.assign(provenance=("provenance_byte", text))
    return copy
