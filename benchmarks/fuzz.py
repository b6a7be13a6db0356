"""Cut and corrupt every kind of file, under caps on time and memory: `fuzz.py [ROUNDS [SEED]]`.

Each must be read, or get an `InputError` that names it. It needs Linux, and no data.
The tests run it too.
"""

import gzip
import json
import logging
import re
import sys
import traceback
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import nibabel
import nrrd
import numpy as np
import trimesh
from PIL import ExifTags, Image
from vtkmodules.vtkFiltersSources import vtkSphereSource
from vtkmodules.vtkIOLegacy import vtkPolyDataWriter
from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter

import faceskull as fs
from faceskull.formats import ict
from faceskull.formats.candidates.coefficients import read_coefficients
from faceskull.formats.candidates.detector import opened
from faceskull.formats.ct import read_volume
from faceskull.formats.hdf5 import open_datasets
from faceskull.formats.landmarks import landmarks_csv, landmarks_json, read_landmarks
from faceskull.formats.meshes import read_mesh
from faceskull.geometry.errands import isolated
from faceskull.geometry.errors import blaming
from faceskull.geometry.fitting.landmarks import USUAL
from faceskull.geometry.sites import SITES

from scans import dicom_slice, write_series

MAX_SECONDS, MAX_BYTES = 30, 4 * 10**9  # for one file; and beyond what the libraries have taken
_ENDLESS = (".obj", ".csv", ".fcsv", ".tps")  # nothing marks their end, so a cut may pass
SAVED = Path(__file__).parents[1] / "tests" / "saved"
_ODD = (b"", b"-1", b"0", b"nan", b"inf", b"1e999", b"99999999999", b"9" * 30, b"null", b"[]", b"x")

type Kind = tuple[Path, Callable[[Path], object]]


def spoilt(content: bytes, rng: np.random.Generator) -> bytes:
    """Headers get half of the damage."""
    data, how = bytearray(content), rng.integers(6)
    at = int(rng.integers(len(data) if rng.random() < 0.5 else min(len(data), 600)))
    span = slice(at, at + int(rng.choice([1, 4, 64])))
    numbers = list(re.finditer(rb"-?\d[\d.e-]*", content[at : at + 200]))
    if how == 0:
        del data[at:]
    elif how == 1:
        data[at] ^= 1 << rng.integers(8)
    elif how == 2:
        del data[span]
    elif how == 3 and numbers:
        data[at + numbers[0].start() : at + numbers[0].end()] = _ODD[rng.integers(len(_ODD))]
    elif how == 4:
        data[span] = bytes([rng.choice([0, 127, 255])]) * len(data[span])
    else:
        data[span] = rng.bytes(len(data[span]))
    return bytes(data)


def meshes(folder: Path) -> Iterator[Kind]:
    ball = trimesh.creation.icosphere(1, 80)
    for kind in ("ply", "stl", "obj", "off", "glb"):
        ball.export(folder / f"mesh.{kind}")
    ball.export(folder / "mesh-text.ply", encoding="ascii")
    ball.export(folder / "mesh-text.stl", "stl_ascii")
    sphere = vtkSphereSource()
    sphere.GenerateNormalsOff()
    for name, writer in (("mesh.vtk", vtkPolyDataWriter()), ("mesh.vtp", vtkXMLPolyDataWriter())):
        writer.SetFileName(str(folder / name))
        writer.SetInputConnection(sphere.GetOutputPort())
        writer.Write()
    yield from ((path, read_mesh) for path in sorted(folder.glob("mesh*")))


def volumes(folder: Path) -> Iterator[Kind]:
    def volume(path: Path) -> None:
        with blaming(path):
            read_volume(path)

    values = np.random.default_rng(0).integers(-1000, 1000, (12, 12, 12)).astype(np.int16)
    nibabel.Nifti1Image(values, np.eye(4)).to_filename(folder / "ct.nii")
    (folder / "ct.nii.gz").write_bytes(gzip.compress((folder / "ct.nii").read_bytes(), mtime=0))
    nrrd.write(str(folder / "ct.nrrd"), values, {"space": "LPS", "space directions": np.eye(3)})
    for path in sorted(folder.glob("ct.*")):
        yield path, volume
    axes = np.eye(3)
    slices = [dicom_slice(one, at * axes[2], *axes[:2]) for at, one in enumerate(values)]
    one = min((write_series(slices, folder / "series") / "images").iterdir())
    yield one, lambda _: volume(folder / "series")


def tables(folder: Path) -> Iterator[Kind]:
    points = {name: np.array(site.position, float) for name, site in SITES.items()}
    rows = [(name, *map(str, at)) for name, at in points.items()]
    picked = [f'<point name="{k}" x="{x}" y="{y}" z="{z}" active="1"/>' for k, x, y, z in rows]
    flat = [f"{x:.1f} {-y:.1f}" for x, y, _ in 4 * USUAL + 500]
    marks = [f"{who},{k},{x},{y},{z}" for who in "abcde" for k, x, y, z in rows[:8]]
    texts = {
        "markers.csv": landmarks_csv(points, {}),
        "markers.mrk.json": landmarks_json(points, {}, "LPS"),
        "markers.json": json.dumps([{"id": k, "coordinates": [*p]} for k, p in points.items()]),
        "markers.fcsv": "\n".join(
            ["# Markups fiducial file version = 5.6", "# CoordinateSystem = LPS"]
            + [f"1,{x},{y},{z},0,0,0,1,1,1,0,{k},,,2,0" for k, x, y, z in rows]
        ),
        "markers.pp": "\n".join(["<PickedPoints>", *picked, "</PickedPoints>"]),
        "markers.tps": "\n".join([f"LM3={len(rows)}", *(" ".join(r[1:]) for r in rows), "SCALE=1"]),
        "depths.csv": "site,mean,sd\n" + "".join(f"{k},9.5,2.5\n" for k in points if "_" not in k),
        "photo.pts": "\n".join(["version: 1", "n_points: 68", "{", *flat, "}"]),
        "photo.csv": "\n".join(["x y", *flat]),
        "sample.csv": "\n".join(["observation,landmark,x,y,z", *marks]),
        "alpha.csv": "candidate,alpha_0,alpha_1\nanna,0.5,-1\nbea,1.5,0.25\n",
        "alpha.json": json.dumps({"identity_coefficients": [0.5, -1, 2]}),
    }
    readers: dict[str, Callable[[Path], object]] = {
        "markers": lambda path: read_landmarks([path], [*points] if ".tps" in path.name else None),
        "depths": fs.load_tissue,
        "photo": fs.load_photographs,
        "sample": fs.projective.load_observations,
        "alpha": read_coefficients,
    }
    np.save(folder / "alpha.npy", np.ones((3, 5)))
    yield folder / "alpha.npy", read_coefficients
    for name, text in texts.items():
        (folder / name).write_text(text)
        yield folder / name, readers[name.partition(".")[0]]


def photographs(folder: Path) -> Iterator[Kind]:
    """As far as their pixels, since the detector's weights are a download."""

    def pixels(path: Path) -> None:
        with blaming(path):
            opened(path)

    picture, turned = Image.radial_gradient("L").convert("RGB"), Image.Exif()
    turned[ExifTags.Base.Orientation] = 6
    for name in ("photo.jpg", "photo.png"):
        picture.save(folder / name, exif=turned)
        yield folder / name, pixels


def models(folder: Path) -> Iterator[Kind]:
    (folder / ict.NEUTRAL).write_text(
        "".join(f"v {at % 7} {at % 11}.5 {at % 13}\n" for at in range(ict.N_VERTICES))
        + "".join(f"f {at}/1 {at + 1}/1 {at + 2}/1\n" for at in range(1, ict.N_VERTICES - 1))
    )
    yield folder / ict.NEUTRAL, lambda path: (ict.vertices_in(path), ict.triangles_in(path))

    ball = trimesh.creation.icosphere(1, 80)
    shapes = fs.ShapeModel(ball.vertices, ball.vertices[..., None] * [0.1, 0.2], ball.faces)
    fs.save_shape_model(shapes, folder / "model.h5")
    with open_datasets(folder / "model.h5") as stored:
        values = {at: {"value": np.asarray(item[()]).tolist()} for at, item in stored.items()}
    links = [{"collection": "datasets", "title": at, "id": at} for at in values]
    document = {"root": "/", "groups": {"/": {"links": links}}, "datasets": values}
    (folder / "model.h5.json").write_text(json.dumps(document, default=bytes.decode))
    yield from ((folder / name, fs.load_shape_model) for name in ("model.h5", "model.h5.json"))


def saved(folder: Path) -> Iterator[Kind]:
    head = fs.load_face_model("builtin")
    result = fs.load_result(SAVED / "posterior-format-3.nc")
    fs.save_reconstruction(result, folder, 0)
    yield folder / "posterior.nc", lambda path: fs.faces(fs.load_result(path), head).mean_mesh()
    fs.save_joint(fs.load_joint(SAVED / "joint-format-1.nc"), folder / "joint.nc")
    yield folder / "joint.nc", lambda path: fs.load_joint(path, head)
    kept = fs.load_candidates(SAVED / "candidates-format-1.nc")
    fs.save_candidates(kept, folder / "candidates.nc")
    yield folder / "candidates.nc", lambda path: fs.load_candidates(path, head)


def outcome(path: Path, read: Callable[[Path], object]) -> str:
    """In a fork, since a library of C can crash or hang."""

    def attempt() -> str:
        try:
            read(path)
        except fs.InputError as error:
            return "refused" if path.name in str(error) or "series" in str(error) else repr(error)
        except Exception as error:
            where = traceback.extract_tb(error.__traceback__)[-1]
            return f"{error!r:.200} at {where.filename}:{where.lineno}"
        return "read"

    return isolated(attempt, MAX_SECONDS, MAX_BYTES) or "crash or hang"


def faults(kind: Kind, rounds: int, rng: np.random.Generator) -> Iterator[str]:
    (path, read), seen = kind, Counter[str]()
    whole = path.read_bytes()
    read(path)
    for share in () if path.suffix in _ENDLESS else (0.3, 0.6, 0.9):
        path.write_bytes(whole[: int(share * len(whole))])
        if (found := outcome(path, read)) != "refused":
            yield f"{path.name}, cut to {share:.0%}: {found}"
    for number in range(rounds):
        path.write_bytes(spoilt(whole, rng))
        seen[found := outcome(path, read)] += 1
        if found not in ("read", "refused") and seen[found] == 1:
            yield f"{path.name}, round {number}: {found}"
    print(f"{path.name}: {seen['refused']} of {rounds} refused", flush=True)


def main(rounds: int = 300, seed: int = 0) -> None:
    logging.disable()
    warnings.simplefilter("ignore")
    with TemporaryDirectory() as scratch:
        makers = meshes, volumes, tables, photographs, models, saved
        kinds = [kind for make in makers for kind in make(Path(scratch))]
        found = []
        for number, kind in enumerate(kinds):
            count = rounds // 4 if kind[0].suffix == ".nc" else rounds  # these take longest
            found += faults(kind, count, np.random.default_rng([seed, number]))
    sys.exit("\n".join(found) or None)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
