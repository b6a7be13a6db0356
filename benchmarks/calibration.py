"""Simulation-based calibration of the default step on a real skull: `calibration.py [DATA]`."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

import faceskull as fs
from faceskull.inference.calibration import Calibration, uniformity

from harness import Bench, bench, header, row

WORKERS = 2


class Biased(fs.JointMetropolis):
    """It drops the ratio of the proposal's densities, as if a glide were symmetric."""

    def propose(self, q: np.ndarray, kind: int) -> tuple[np.ndarray, float]:
        return super().propose(q, kind)[0], 0.0


def ranks(head: Path, ict: Path, kind: type, seeds: range) -> list[np.ndarray]:
    skull = fs.load_skull(head / "skull.ply", head / "landmarks.csv")
    calibration = Calibration(skull, fs.load_face_model(ict).truncated(30), fs.terms.DISCREPANCY_MM)
    return list(calibration.ranks(seeds, kind=kind))


def main(b: Bench) -> None:
    header("Step", "Replications", "Quantities", "Truth within the central 90%", "p", "Least even")
    head = b.data / "data" / "heads" / "unc-cthead"
    for name, kind, count in (("Default", fs.JointMetropolis, 200), ("Biased", Biased, 16)):
        with ProcessPoolExecutor(WORKERS) as pool:
            shares = [range(first, count, WORKERS) for first in range(WORKERS)]
            found = np.vstack([*pool.map(partial(ranks, head, b.ict, kind), shares)])
        inside = (np.abs(found - 0.5) < 0.45).mean()
        worst = np.argsort([uniformity(column[:, None]) for column in found.T])[:2]
        row(name, *found.shape, f"{inside:.1%}", f"{uniformity(found):.2g}", worst)


if __name__ == "__main__":
    with bench() as b:
        main(b)
