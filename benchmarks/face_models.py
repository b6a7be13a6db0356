"""Face models from files, and the speed of making and loading them: `face_models.py [DATA]`."""

import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

import faceskull as fs
from faceskull.formats.cache import cache_folder
from faceskull.geometry.adoption import adopt

from harness import Bench, bench, header, row, seconds
from likeness import ICT_FACE, part_of


def stock_build(folder: Path) -> np.ndarray:
    """One pass of trimesh's Procrustes fit, and NumPy's SVD."""
    shapes = [trimesh.load_mesh(path, process=False).vertices for path in folder.iterdir()]
    fit = partial(trimesh.registration.procrustes, b=shapes[0], reflection=False, scale=False)
    aligned = np.array([fit(shape)[1].ravel() for shape in shapes])
    return np.linalg.svd(aligned - aligned.mean(axis=0), full_matrices=False)[2]


def stock_read(path: Path) -> np.ndarray:
    with h5py.File(path) as file:
        return file["model/pcaBasis"][()] * np.sqrt(file["model/pcaVariance"][()])


def command(*arguments: object) -> None:
    subprocess.check_output([sys.executable, "-m", "faceskull", *map(str, arguments)])


def accuracy(b: Bench, ict: fs.FaceModel) -> None:
    rng, head = np.random.default_rng(0), fs.load_face_model("builtin")
    case, out, errors = b.data / "data" / "heads" / "vh-additional", b.scratch / "out", []
    header("Part of ICT-FaceKit", "Sites left out", "R-hat", "Mean error, mm")
    for name, count in (("whole", len(ict.mean)), ("face and ears", ICT_FACE), ("face", 6706)):
        part, path = part_of(ict, np.arange(len(ict.mean)) < count), b.scratch / f"{name}.h5"
        fs.save_shape_model(part, path)
        b.reconstruct(case, out, "--seed", "1", "--face-model", str(path))
        result = fs.load_result(out / "posterior.nc")
        left_out = result["constant_data"].sizes.get("unreached_site", 0)
        rhat = fs.verdict(result).convergence.rhat
        row(name, left_out, f"{rhat:.4f}", f"{b.error_mm(case, out):.2f}")
        for alpha in rng.standard_normal((10, 100)):
            mean = Rotation.random(rng=rng).apply(part.vertices(alpha))
            found = adopt(fs.ShapeModel(mean, part.basis, part.triangles), {}, head, name).landmarks
            errors.append([mean[found[key]] - mean[at] for key, at in ict.landmarks.items()])
    errors = np.linalg.norm(errors, axis=2)
    subnasale = errors[:, list(ict.landmarks).index("subnasale")]
    for name, values in (("Subnasale", subnasale), ("All named points", errors)):
        print(f"{name}: {values.mean():.1f} mm, at worst {values.max():.1f}")


def speed(b: Bench, ict: fs.FaceModel) -> None:
    baseline, rng = b.baseline(), np.random.default_rng(1)
    jobs = {}
    for count, splits in ((30, 0), (200, 1)):
        folder, path = b.scratch / f"{count} meshes", b.scratch / f"{count}.h5"
        folder.mkdir()
        for number, alpha in enumerate(rng.standard_normal((count, 100))):
            mesh = trimesh.Trimesh(ict.vertices(alpha), ict.triangles, process=False)
            mesh = mesh.subdivide() if splits else mesh
            mesh.export(folder / f"{number}.ply")
        size = f"{count} meshes of {len(mesh.vertices):,} vertices"
        jobs[f"`build-model`, {size}"] = [partial(command, "build-model", folder, "--out", path)]
        jobs[f"`build_shape_model`, {size}"] = [
            partial(build, folder) for build in (fs.build_shape_model, stock_build)
        ]
        jobs[f"`load_shape_model`, from {count}"] = [
            partial(read, path) for read in (fs.load_shape_model, stock_read)
        ]
        for when in ("first", "again"):
            jobs[f"`load_face_model`, from {count}, {when}"] = [partial(fs.load_face_model, path)]
    demo = partial(command, "demo", "--out", b.scratch / "demo")
    demo()  # to compile
    jobs["`demo`"] = [demo]
    jobs["`demo`, making both built-in models"] = [lambda: (shutil.rmtree(cache_folder()), demo())]

    header("Job", "Baseline evaluations", "Times faster than stock libraries")
    for name, calls in jobs.items():
        ours, *stock = map(seconds, calls)
        row(name, f"{ours / baseline:.0f} ({ours:.2f} s)", *(f"{t / ours:.1f}" for t in stock))


if __name__ == "__main__":
    with bench() as b:
        for part in (accuracy, speed):
            part(b, fs.load_face_model(b.ict))
