"""The level and power of the two-sample tests, in simulation: `projective.py [DATA]`."""

from collections import Counter
from collections.abc import Callable
from functools import partial

import numpy as np
from loky import get_reusable_executor

import faceskull as fs
from faceskull.analysis.projective.methods import METHODS, TwoSamples
from faceskull.formats.skin_points import skin_points

from harness import Bench, bench, header, row
from studio import TEN, photographed, template

RUNS, RESAMPLES = 1000, 999
SIZES = (5, 6, 11, 30, 100)
Faces = Callable[[np.random.Generator], np.ndarray]


def about(mean: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return mean + rng.normal(0, 2, mean.shape)


def one_of(faces: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return faces[rng.integers(len(faces))]


def rejections(
    faces: Faces,
    methods: list[str],
    sizes: tuple[int, int],
    is_null: bool,
    runs: int = RUNS,
    noises: tuple[float, float] = (1, 1),
    frame: str = "best",
    is_population: bool = False,
) -> list[float]:
    """The percentage of runs in which each method says that they differ."""
    counts: Counter[str] = Counter()
    for run in range(runs):
        rng = np.random.default_rng([2027, run, *sizes, is_null])
        two = [first := faces(rng), first if is_null else faces(rng)]
        two = [np.array([faces(rng) for _ in range(n)]) for n in sizes] if is_population else two
        samples = map(partial(_photographed, rng), two, sizes, noises, strict=True)
        found = fs.projective.compare(*samples, frame=frame, resamples=RESAMPLES, seed=rng)
        counts["default"] += bool(found.reject)
        shapes = np.concatenate(found.shapes.groups)
        for method in methods[1:] * (not found.shapes.doubts):
            test = TwoSamples(shapes, sizes[0], 0.05, RESAMPLES, rng)
            counts[method] += METHODS[method](test).p_value <= 0.05
    return [100 * counts[method] / runs for method in methods]


def _photographed(rng: np.random.Generator, face: np.ndarray, n: int, noise: float) -> object:
    return fs.projective.Observations.of(photographed(face, n, rng, noise), TEN)


def main(b: Bench) -> None:
    faces, pool = (
        partial(about, template(b.data)),
        get_reusable_executor(env={"OMP_NUM_THREADS": "1"}),
    )
    methods = ["default", "max-t", "permutation", "bonferroni"]

    def cells(faces: Faces, methods: list[str], sizes: tuple[int, ...], **more: object) -> list:
        """Level and power, for each method and size."""
        jobs = [
            [pool.submit(rejections, faces, methods, (n, n), is_null, **more) for is_null in (1, 0)]
            for n in sizes
        ]
        found = np.array([[job.result() for job in both] for both in jobs]).transpose(2, 0, 1)
        return [[f"{level:.1f} / {power:.1f}" for level, power in own] for own in found]

    header("Level / power, %", *(f"n = {n}" for n in SIZES))
    for method, own in zip(methods, cells(faces, methods, SIZES), strict=True):
        row(method, *own)
    row("default, paper's frame", *cells(faces, methods[:1], SIZES, frame="paper")[0])

    header("Level, %", *methods)
    hard = {
        "5 and 6": ((5, 6), {}),
        "5 and 5, the second at 3 pixels": ((5, 5), {"noises": (1, 3)}),
        "30 and 5, the second at 3 pixels": ((30, 5), {"noises": (1, 3)}),
        "5 and 30": ((5, 30), {}),
        "6 and 6, each a new face": ((6, 6), {"is_population": True}),
        "30 and 30, each a new face": ((30, 30), {"is_population": True}),
    }
    jobs = [pool.submit(rejections, faces, methods, n, True, **more) for n, more in hard.values()]
    for name, job in zip(hard, jobs, strict=True):
        row(name, *(f"{level:.1f}" for level in job.result()))

    ict = fs.load_face_model(b.ict)
    vertices, offsets = zip(*skin_points(TEN, ict).values(), strict=True)
    people = ict.vertices(np.random.default_rng(0).standard_normal((5000, 100)), list(vertices))
    people = ict.anatomical_pose.apply(people) + offsets - (0, -20, 85)
    header("ICT-FaceKit's faces", "n = 6", "n = 11")
    for name, noise in (("1 pixel", 1), ("1/3 pixel", 1 / 3)):
        options = {"noises": (noise, noise)}
        row(name, *cells(partial(one_of, people), methods[:1], (6, 11), **options)[0])


if __name__ == "__main__":
    with bench() as b:
        main(b)
