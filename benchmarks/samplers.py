"""The density and the samplers on each real skull. `speed.py` runs it. It needs nutpie."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pymc as pm
import xarray as xr

import faceskull as fs
from faceskull.diagnostics.convergence import convergence

from harness import Bench, header, row, seconds

QUIET = {"progressbar": False, "random_seed": 2}


def points_of(model: pm.Model, result: xr.DataTree) -> list[dict[str, np.ndarray]]:
    """The draws of one chain, as the density takes them."""
    columns = {}
    for rv in model.free_RVs:
        values, transform = result["posterior"][rv.name].values[0], model.rvs_to_transforms[rv]
        columns[model.rvs_to_values[rv].name] = transform.forward(values) if transform else values
    return [dict(zip(columns, draw, strict=True)) for draw in zip(*columns.values(), strict=True)]


def seconds_for_each(function: Callable, points: list) -> float:
    return np.median([seconds(lambda: [*map(function, points)]) for _ in range(5)]) / len(points)


def ess_a_second(result: xr.DataTree) -> float:
    """Tuning counts, and compiling does not."""
    return convergence(result).ess / result["posterior"].attrs["sampling_time"]


def on_one_skull(b: Bench, head: Path, ict: fs.FaceModel) -> None:
    skull = fs.load_skull(head / "skull.ply", head / "landmarks.csv")
    model = fs.face_given_skull(skull, ict)
    fs.sample(model, max_draws=4, tune=0, cores=1, **QUIET)  # as a notebook has, by then
    unit, start = b.baseline(1), time.perf_counter()
    pm.set_data({"tissue_mean": 1.05 * model["tissue_mean"].get_value()}, model)
    ours = fs.sample(model, **QUIET)
    again, state = time.perf_counter() - start, convergence(ours)
    density = seconds_for_each(model.compile_logp(), points_of(model, ours))

    paper = fs.sample(model, proposal="paper", draws=800, max_draws=800, tune=100, **QUIET)
    nuts = pm.sample(300, tune=300, chains=4, model=model, nuts_sampler="nutpie", **QUIET)
    gains = (f"{state.ess / again / ess_a_second(other):.3g}" for other in (paper, nuts))
    others = (f"{convergence(other).ess:.0f}" for other in (paper, nuts))
    cells = f"{unit / density:.0f}", f"{again / unit:.0f}", f"{state.rhat:.4f}", f"{state.ess:.0f}"
    row(head.name, *cells, *(f"{gain} ({ess})" for gain, ess in zip(gains, others, strict=True)))


def new_values(b: Bench, ict: fs.FaceModel) -> None:
    skull = fs.load_skull(b.heads[-1] / "skull.ply", b.heads[-1] / "landmarks.csv")
    table = fs.tissue_table(skull.markers.names)

    def sample(gap: float, **options: int) -> None:
        means = np.column_stack([table.mean - 0.4 * table.sd, table.mean + gap * table.sd])
        prior = pm.NormalMixture.dist([0.7, 0.3], means, sigma=np.outer(table.sd, [0.6, 1]))
        fs.sample(fs.face_given_skull(skull, ict, prior), **options, **QUIET)

    sample(0.8, max_draws=4, cores=1)
    taken = seconds(lambda: sample(1.0)) / b.baseline(1)
    print(f"A mixture with other values, from making the model to convergence: {taken:.0f}")


def more_rays(ict: fs.FaceModel) -> None:
    """A skull has 51 sites at most, so further ones are rays in random directions."""
    rng, centre = np.random.default_rng(0), ict.anatomical_pose.inverse.apply([0, 20, 20])
    alpha, poses = rng.standard_normal((200, 100)), np.tile(np.eye(3, 4), (200, 1, 1))
    taken = []
    for count in (50, 50, 500):
        rays = np.tile(centre, (200, count, 1)), np.abs(rng.standard_normal((count, 3)))
        taken.append(seconds(lambda rays=rays: ict.depths(alpha, poses, *rays)))
    print(f"500 rays take {taken[2] / taken[1]:.1f} times as long as 50")


def more_components(b: Bench, ict: fs.FaceModel) -> None:
    skull = fs.load_skull(b.heads[-1] / "skull.ply", b.heads[-1] / "landmarks.csv")
    taken = [
        seconds(lambda n=n: fs.sample(fs.face_given_skull(skull, ict.truncated(n)), **QUIET))
        for n in (10, 10, 100)
    ]
    print(f"100 components take {taken[2] / taken[1]:.1f} times as long as 10")


def main(b: Bench) -> None:
    ict = fs.load_face_model(b.ict)
    header("Skull", "Density", "Sampling again", "R-hat", "Bulk ESS", "Over paper", "Over NUTS")
    for head in b.heads:
        on_one_skull(b, head, ict)
    new_values(b, ict)
    more_components(b, ict)
    more_rays(ict)
