"""The time to fit and to score candidates: `ranking_speed.py [DATA]`."""

from dataclasses import replace
from functools import partial

import numpy as np
import trimesh
from scipy.stats import multivariate_normal

import faceskull as fs
from faceskull.analysis.ranking.fitting import fitted_rows

from harness import Bench, bench, header, row, seconds

MANY = 100_000


def with_own_doubts(one: fs.Candidates, many: fs.Candidates) -> fs.Candidates:
    """As if each were a scan or a photograph, which has a covariance of its own."""
    covariances = one.covariances[np.minimum(np.arange(len(many) + 1), 1)]
    return replace(many, covariances=covariances, which=1 + np.arange(len(many)))


def main(b: Bench) -> None:
    unit, ict = b.baseline(), fs.load_face_model(b.ict)
    data, rng = b.data / "data", np.random.default_rng(0)
    b.reconstruct(data / "heads" / "vh-male", b.scratch / "case", "--seed", "1")
    result = fs.load_result(posterior := b.scratch / "case" / "posterior.nc")

    def evaluations(call: partial) -> str:
        call()
        return f"{np.median([seconds(call) for _ in range(3)]) / unit:.1f}"

    ict.mesh(rng.standard_normal(100)).export(corresponding := b.scratch / "face.ply")
    skins = [head / "skin.ply" for head in b.heads if (head / "skin.ply").exists()]
    fine = trimesh.load_mesh(skins[0]).subdivide().subdivide()
    fine.export(b.scratch / "fine.ply")
    files = {f"Scan, {skin.parent.name}": skin for skin in skins} | {
        f"Scan, {len(fine.faces) / 1e6:.1f} million triangles": b.scratch / "fine.ply",
        "Mesh in correspondence": corresponding,
        "MRI": data / "mri" / "T1_head_ext2.nii.gz",
        "Landmarks": data / "formats" / "landmarks" / "ibug68_a.pts",
    }
    one = fs.fit_candidates(files["Landmarks"], ict)
    header("Fitting one file", "In a list", "Alone, by fs.fit_candidates")
    for name, path in files.items():
        calls = (
            partial(fitted_rows, one.forms, 50, name, [path]),
            partial(fs.fit_candidates, path, ict),
        )
        row(name, *map(evaluations, calls))

    np.save(b.scratch / "many.npy", alpha := rng.standard_normal((MANY, 100)))
    many = fs.fit_candidates(alpha, ict)
    header(f"{MANY:,} candidates", "fs.score_matrix", "fs.rank")
    for name, fitted in (("Coefficients", many), ("Own covariances", with_own_doubts(one, many))):
        row(name, *(evaluations(partial(f, result, fitted)) for f in (fs.score_matrix, fs.rank)))
    row("Coefficients, not yet fitted", "", evaluations(partial(fs.rank, result, alpha, ict)))
    draws = fs.faces(result).alpha[:, :100]
    stock = partial(multivariate_normal.logpdf, alpha, draws.mean(axis=0), np.cov(draws.T))
    row("One density by SciPy", evaluations(stock), "")

    header("faceskull rank", "Baseline evaluations", "Peak GB")
    (folder := b.scratch / "meshes").mkdir()
    for number in range(305):
        ict.mesh(alpha[number]).export(folder / f"{number}.ply")
    for name, given in (
        ("One photograph's landmarks", files["Landmarks"]),
        (f"{MANY:,} coefficients", b.scratch / "many.npy"),
        ("305 meshes in correspondence", folder),
    ):
        took, peak = b.run("rank", posterior, given, "--out", b.scratch / "ranks.csv")
        row(name, f"{took / unit:.0f}", f"{peak:.1f}")


if __name__ == "__main__":
    with bench() as b:
        main(b)
