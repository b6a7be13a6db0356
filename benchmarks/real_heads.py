"""Convergence and pose invariance on real skulls: `real_heads.py [DATA_FOLDER]`."""

import arviz as az
import numpy as np
import xarray as xr

import faceskull as fs
from faceskull.geometry.pose import Pose

from harness import Bench, bench, fullness, header, row


def mean_skin(result: xr.DataTree, pose: Pose) -> tuple[np.ndarray, np.ndarray]:
    """The mean of every 50th skin vertex, and its Monte Carlo standard error."""
    draws = pose.apply(fs.faces(result).vertices(slice(0, 11248, 50)))
    draws = draws.reshape(result["posterior"].sizes["chain"], -1, *draws.shape[1:])
    return draws.mean(axis=(0, 1)), az.mcse(draws, chain_axis=0, draw_axis=1)


def main(b: Bench) -> None:
    header(
        "Skull",
        "Model",
        "R-hat",
        "Bulk ESS",
        "Poses differ by, mm",
        "In standard errors",
        "Fullness",
    )
    for seed, head in enumerate(b.heads):
        moved, pose = b.moved(head, seed)
        for model in ("default", "paper"):
            given_out, moved_out = b.scratch / "given", b.scratch / "moved"
            b.reconstruct(head, given_out, "--model", model, "--seed", "1")
            b.reconstruct(moved, moved_out, "--model", model, "--seed", "2")
            results = [fs.load_result(out / "posterior.nc") for out in (given_out, moved_out)]
            states = [fs.verdict(result).convergence for result in results]
            first, first_error = mean_skin(results[0], pose)
            second, second_error = mean_skin(results[1], Pose.from_matrix(np.eye(4)))
            z = (first - second) / np.hypot(first_error, second_error)
            row(
                head.name,
                model,
                ", ".join(f"{state.rhat:.4f}" for state in states),
                ", ".join(f"{state.ess:.0f}" for state in states),
                f"{np.linalg.norm(first - second, axis=1).mean():.2f}",
                f"{np.sqrt((z**2).mean()):.2f} (largest {np.abs(z).max():.1f})",
                fullness(results[0]),
            )


if __name__ == "__main__":
    with bench() as b:
        main(b)
