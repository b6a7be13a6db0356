"""The inputs that `speed.py` times, at the usual size or at `times` that. All are drawn afresh."""

from pathlib import Path

import numpy as np
import pandas as pd
import trimesh

import faceskull as fs
from faceskull.formats.landmarks import landmarks_csv
from faceskull.formats.points import read_named_points
from faceskull.geometry.fitting.landmarks import USUAL

from damage import random_pose
from harness import Bench
from studio import TEN, as_table, photographed, template


def write_inputs(b: Bench, times: int) -> Path:
    folder, rng = b.scratch / f"inputs {times}", np.random.default_rng(times)
    (folder / "meshes").mkdir(parents=True)
    head, pose = b.data / "data" / "heads" / "vh-additional", random_pose(times)
    for name in ("skull.ply", "skin.ply"):
        mesh = trimesh.load_mesh(head / name, process=False)
        wanted = times * len(mesh.faces)
        while (lacking := wanted - len(mesh.faces)) >= 3:
            mesh = mesh.subdivide(np.arange(min(lacking // 3, len(mesh.faces))))
        trimesh.Trimesh(pose.apply(mesh.vertices), mesh.faces, process=False).export(folder / name)
    points = {k: pose.apply(at) for k, at in read_named_points(head / "landmarks.csv").items()}
    (folder / "landmarks.csv").write_text(landmarks_csv(points, {}))

    ict = fs.load_face_model(b.ict)
    for number in range(10 * times):
        ict.mesh(rng.standard_normal(100)).export(folder / "meshes" / f"{number}.ply")
    np.save(folder / "alpha.npy", rng.standard_normal((1000 * times, 100)))
    for name in "ab":
        views = photographed(template(b.data) + rng.normal(0, 2, (10, 3)), 11 * times, rng)
        as_table(views, TEN).to_csv(folder / f"{name}.csv", index=False)
    views = USUAL[:, :2] * (4, -4) + rng.normal(500, 1, (times, 68, 2))
    numbered = {"view": np.arange(times).repeat(68), "landmark": np.tile(range(68), times)}
    table = pd.DataFrame(views.reshape(-1, 2), columns=[*"xy"]).assign(**numbered)
    table.to_csv(folder / "photographs.csv", index=False)
    depths = pd.read_csv(b.data / "data" / "tissue" / "raw_bulut_2014.csv")
    depths.sample(50 * times, replace=True, random_state=times).to_csv(
        folder / "depths.csv", index=False
    )
    return folder


def lengthen(posterior: Path, times: int, out: Path) -> None:
    """A result with `times` the draws, for the jobs that only read one."""
    result, rng = fs.load_result(posterior), np.random.default_rng(0)
    count = result["posterior"].sizes["draw"]
    order = np.concatenate([rng.permutation(count) for _ in range(times)])
    result.isel(draw=order).to_netcdf(out)
