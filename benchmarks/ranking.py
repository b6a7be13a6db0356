"""The real heads' ranks, and what changes a score: `ranking.py [DATA]`."""

from pathlib import Path

import numpy as np
import trimesh
from scipy.spatial import KDTree

import faceskull as fs
from faceskull.analysis.ranking.forms import Forms
from faceskull.geometry.meshes import feet_on

from damage import random_pose
from harness import Bench, bench, header, row

STRANGERS = 305


def registration_error(forms: Forms, skin: Path, truth: np.ndarray) -> float:
    """The mean distance from points of true skin to the fitted model."""
    fit = forms.skin.of_scan(fs.load_face_scan(skin))
    corners = fit.pose.apply(forms.shapes.vertices(fit.mean))[forms.shapes.triangles]
    feet = feet_on(truth, corners, KDTree(corners.mean(axis=1)), 24)
    return float(np.linalg.norm(feet - truth, axis=1).mean())


def copies(b: Bench, skin: Path) -> Path:
    """A folder of one skin in other poses, units and formats."""
    (folder := b.scratch / f"copies of {skin.parent.name}").mkdir()
    mesh = trimesh.load_mesh(skin, process=False)
    for seed, (kind, unit) in enumerate({"ply": 1, "stl": 1, "obj": 0.1, "glb": 0.001}.items()):
        moved = trimesh.Trimesh(unit * random_pose(seed).apply(mesh.vertices), mesh.faces)
        moved.export(folder / f"skin.{kind}")
    return folder


def main(b: Bench) -> None:
    ict, heads = fs.load_face_model(b.ict), [h for h in b.heads if (h / "skin.ply").exists()]
    skins = fs.fit_candidates({head.name: head / "skin.ply" for head in heads}, ict)
    alpha = np.random.default_rng(0).standard_normal((STRANGERS, ict.n_components))
    ways = {"Default": {}, "Untempered": {"tempering": 1}, "Density": {"score": "density"}}
    runs = {"default": (), "supine": ("--posture", "supine"), "paper": ("--model", "paper")}
    header("Skull", "Model", *ways, "Of the three skins")
    for head in heads:
        listed = fs.fit_candidates([{head.name: head / "skin.ply"}, alpha], ict)
        for name, options in runs.items():
            b.reconstruct(head, out := b.scratch / head.name / name, "--seed", "1", *options)
            result, cells = fs.load_result(out / "posterior.nc"), []
            for way in ways.values():
                own = fs.rank(result, listed, **way).set_index("candidate").loc[head.name]
                cells.append(f"{own['rank']} ({own['rank_low']}-{own['rank_high']})")
            among = fs.rank(result, skins).set_index("candidate").loc[head.name]
            row(head.name, name, *cells, f"{among['rank']} ({among['score']:+.1f})")

    header("Skin", "Registration, mm", "Range of its score", "SD among strangers")
    for head in heads:
        truth = np.loadtxt(head / "face_points.csv", delimiter=",", skiprows=1)
        result = fs.load_result(b.scratch / head.name / "default" / "posterior.nc")
        scores = fs.rank(result, [head / "skin.ply", copies(b, head / "skin.ply")], ict)["score"]
        error = registration_error(skins.forms, head / "skin.ply", truth)
        spread = fs.rank(result, alpha, ict)["score"].std()
        row(head.name, f"{error:.2f}", f"{np.ptp(scores.to_numpy()):.3f}", f"{spread:.0f}")


if __name__ == "__main__":
    with bench() as b:
        main(b)
