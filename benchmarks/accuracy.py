"""Error and coverage against the true skin of real heads: `accuracy.py [DATA_FOLDER]`."""

import json
from pathlib import Path

import numpy as np
import pymc as pm
import trimesh

import faceskull as fs
from faceskull.geometry.pose import Pose

from harness import Bench, bench, header, row

BUILDS = {"vh-male": "27-35", "unc-cthead": "16-20"}  # judged from the true skin
SUPINE = ("--posture", "supine")


def posed_mean_face(b: Bench, head: Path, out: Path) -> None:
    """The face model's mean, with only its pose fitted, to the depths and to subnasale."""
    skull, ict = (
        fs.load_skull(head / "skull.ply", head / "landmarks.csv"),
        fs.load_face_model(b.ict),
    )
    with pm.Model() as model:
        rigid = ict.with_basis(0 * ict.basis[..., :1])
        face = fs.terms.shape_and_pose(rigid, skull, rotation_unit=0.01)
        depth = fs.terms.ray_depths(face, skull.markers)
        fs.terms.tissue_depths(depth, skull.markers)
        fs.terms.correspondence(face, depth)
        mode = pm.find_MAP(progressbar=False, jitter=False)
    pose = face.pose.eval({model[name]: mode[name] for name in ("rotation", "translation")})
    out.mkdir()
    trimesh.Trimesh(Pose.from_matrix(pose).apply(ict.mean), ict.triangles).export(out / "mean.ply")


def main(b: Bench) -> None:
    heads = [head for head in b.heads if (head / "face_points.csv").exists()]
    runs = {
        "Default": lambda head: SUPINE,
        "Paper": lambda head: ("--model", "paper"),
        "Posed mean face": None,
        "Build given (a bound)": lambda head: (
            (*SUPINE, "--bmi", BUILDS[head.name]) if head.name in BUILDS else SUPINE
        ),
        "Default, built-in head": lambda head: (*SUPINE, "--face-model", "builtin"),
    }
    header("Model", *(head.name for head in heads), "Mean")
    for name, options in runs.items():
        scores = []
        for head in heads:
            out = b.scratch / "-".join([head.name, *(options(head) if options else ())])
            if not options:
                posed_mean_face(b, head, out)
            elif not out.exists():
                b.reconstruct(head, out, *options(head), "--seed", "1", "--faces", "100")
            meshes = out / "mean.ply", *out.glob("faces/*.ply")
            score = json.loads(b.tool("score.py", head, *meshes))
            scores.append([score.get(key, np.nan) for key in ("mean_mm", "coverage_90", "band_mm")])
        row(name, *map(_cell, [*scores, np.mean(scores, axis=0)]))


def _cell(score: list[float]) -> str:
    error, coverage, band = score
    return f"{error:.2f}" + (f" ({coverage:.0%}, {band:.1f})" if np.isfinite(band) else "")


if __name__ == "__main__":
    with bench() as b:
        main(b)
