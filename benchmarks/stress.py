"""Random cases, each to its verdict: `stress.py [DATA_FOLDER [CASES [FIRST]]]`."""

import logging
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm

import faceskull as fs
from faceskull.geometry.orientation import shortfall
from faceskull.geometry.sites import SITES

from damage import random_pose
from harness import Bench, bench, header, row

PRIORS = ("default", "a person", "normal", "mixture", "log-normal", "Student-t", "correlated")
COMPONENTS, EVERY = 20, 10  # every tenth case has all components, and the default prior


@cache
def loaded(head: Path) -> fs.Skull:
    return fs.load_skull(head / "skull.ply", head / "landmarks.csv")


@cache
def face_model(source: Path, components: int) -> fs.FaceModel:
    return fs.load_face_model(source).truncated(components)


def random_skull(heads: list[Path], number: int, rng: np.random.Generator) -> fs.Skull:
    """A real or a simulated one, in any pose, with up to half of its markers missing."""
    if heads and rng.random() < 0.5:
        whole = loaded(heads[rng.integers(len(heads))])
    else:
        whole = fs.load_skull_model().skull(rng.standard_normal(100))
    marked, pose = whole.markers.names, random_pose(number)
    while shortfall(kept := [site for site in marked if rng.random() > rng.uniform(0, 0.5)]):
        pass
    points = {k: pose.apply(at) for k, at in whole.points.items() if k in kept or k not in SITES}
    return fs.Skull.from_points(pose.apply(whole.vertices), whole.triangles, points, whole.name)


def random_prior(kind: str, sites: tuple[str, ...], rng: np.random.Generator) -> dict:
    table = fs.tissue_table(sites)
    jaw = pm.NormalMixture.dist([0.7, 0.3], rng.uniform((8, 15), (12, 20)), sigma=[2.5, 4.0])
    person = {"sex": str(rng.choice(["female", "male"])), "age": rng.uniform(20, 80)}
    return {
        "default": lambda: {},
        "a person": lambda: person | {"bmi": rng.uniform(17, 36)},
        "normal": lambda: {"tissue": table.normal()},
        "mixture": lambda: {"tissue": {"go": jaw, "mmb": jaw}},
        "log-normal": lambda: {"tissue": table.lognormal()},
        "Student-t": lambda: {"tissue": table.student_t(4)},
        "correlated": lambda: {"tissue": table.correlated(0.4)},
    }[kind]()


def run_case(heads: list[Path], ict: Path, number: int) -> dict:
    logging.disable()
    rng, start = np.random.default_rng(number), time.perf_counter()
    skull, is_full = random_skull(heads, number, rng), number % EVERY == 0
    kind = "default" if is_full else PRIORS[rng.integers(len(PRIORS))]
    found = {"case": number, "prior": kind, "skull": skull.name, "markers": len(skull.markers)}
    try:
        shapes = face_model(ict, 100 if is_full else COMPONENTS)
        model = fs.face_given_skull(skull, shapes, **random_prior(kind, skull.markers.names, rng))
        result = fs.sample(model, cores=1, random_seed=number, progressbar=False)
        verdict, draws = fs.verdict(result), result["posterior"].sizes["draw"]
        found |= {"end": verdict.headline.split(",")[0].strip("."), "draws": draws}
    except Exception as error:
        found |= {"end": f"crash: {error!r}"}
    return found | {"seconds": round(time.perf_counter() - start)}


def main(b: Bench, cases: int = 200, first: int = 0) -> None:
    fs.load_face_model(b.ict), [*map(loaded, b.heads)]  # fills the caches
    rows, numbers = [], range(first, first + cases)
    with ProcessPoolExecutor() as pool:
        for found in pool.map(partial(run_case, b.heads, b.ict), numbers):
            print(*found.values(), flush=True)
            rows.append(found)
    header("Prior", "Cases", "Converged", "Crashed", "Median draws a chain", "Most")
    table = pd.DataFrame(rows)
    for name, own in [*table.groupby("prior"), ("All", table)]:
        ends = (own["end"].str.startswith(word).sum() for word in ("Converged", "crash"))
        row(name, len(own), *ends, f"{own['draws'].median():.0f}", f"{own['draws'].max():.0f}")


if __name__ == "__main__":
    with bench() as b:
        main(b, *map(int, sys.argv[2:]))
