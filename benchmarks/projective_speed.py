"""The time of each projective job, beside the stock way: `projective_speed.py [DATA]`."""

from functools import partial

import cv2
import numpy as np

import faceskull as fs
from faceskull.analysis.projective.methods import TwoSamples
from faceskull.geometry.fitting.landmarks import USUAL
from faceskull.geometry.projective.frames import best_frame, isotropic

import literal
from harness import Bench, bench, header, row, seconds
from studio import TEN, as_table, photographed, template


def best_of(call: partial, times: int = 3) -> float:
    return min(seconds(call) for _ in range(times + 1))


def by_opencv(pairs: np.ndarray, whole: bool) -> None:
    for a, b in pairs:
        fundamental = cv2.findFundamentalMat(a, b, cv2.FM_8POINT)[0]
        if whole:
            e = cv2.SVDecomp(fundamental)[1][:, 2]
            crossing = np.array([[0, -e[2], e[1]], [e[2], 0, -e[0]], [-e[1], e[0], 0]])
            second = np.hstack([crossing @ fundamental, e[:, None]])
            cv2.triangulatePoints(np.eye(3, 4), second, a.T, b.T)


def main(b: Bench) -> None:
    unit, rng = b.baseline(), np.random.default_rng(0)
    faces = {10: template(b.data), 68: USUAL - (0, -20, 85)}
    header("Times as fast", *(f"{count} landmarks" for count in faces))
    samples = [[photographed(face, 11, rng) for _ in range(2)] for face in faces.values()]
    groups = [fs.projective.shapes_of(*two).groups for two in samples]
    loops = [best_of(partial(literal.bootstrap, *two, 9999), 1) for two in groups]
    tests = [partial(TwoSamples, np.concatenate(two), 11, 0.05, 9999, rng) for two in groups]
    for name, calls in (
        ("The bootstrap", [partial(lambda test: test().bounded(), test) for test in tests]),
        ("All of compare", [partial(fs.projective.compare, *two) for two in samples]),
    ):
        ratios = (loop / best_of(call) for loop, call in zip(loops, calls, strict=True))
        row(f"{name}, against a NumPy loop of the bootstrap", *(f"{r:.0f}" for r in ratios))
    batches = [photographed(face, 10_000, rng) for face in faces.values()]
    ours = [best_of(partial(fs.projective.reconstruct, pairs)) for pairs in batches]
    for name, whole in (("matrix and points", True), ("matrix alone", False)):
        stock = (best_of(partial(by_opencv, pairs, whole), 1) for pairs in batches)
        row(
            f"10,000 pairs, against OpenCV's {name}",
            *(f"{s / o:.1f}" for s, o in zip(stock, ours, strict=True)),
        )

    header("Job", "Baseline evaluations")
    for count, n in ((68, 22), (68, 200), (300, 22)):
        face = faces.get(count, rng.normal(0, 40, (count, 3)))
        points = fs.projective.reconstruct(photographed(face, n, rng)).points
        took = best_of(partial(lambda points: best_frame(isotropic(points)), points), 1)
        row(f"The frame of {count} landmarks, {n} observations", f"{took / unit:.1f}")
    b.reconstruct(b.heads[-1], b.scratch / "case", "--seed", "1")
    result, out = (
        fs.load_result(posterior := b.scratch / "case" / "posterior.nc"),
        b.scratch / "a.json",
    )
    for count, views in ((10, 2), (68, 2), (10, 3)):
        paths = [b.scratch / f"{name}.csv" for name in "ab"]
        for path in paths:
            names = TEN if count == 10 else [*map(str, range(count))]
            as_table(photographed(faces[count], 11, rng, views=views), names).to_csv(path)
        size = f"{count} landmarks, 11 observations of {views} views"
        took = best_of(partial(fs.projective.check, result, paths[0]), 1)
        row(f"check, {size}", f"{took / unit:.0f}")
        for command, inputs in (("compare", paths), ("check", [posterior, paths[0]])):
            took = b.run("projective", command, *inputs, "--out", out)[0]
            row(f"faceskull projective {command}, the same", f"{took / unit:.0f}")


if __name__ == "__main__":
    with bench() as b:
        main(b)
