"""How often a skull's posterior rejects photographs: `projective_check.py [DATA]`."""

from pathlib import Path

import numpy as np
from loky import get_reusable_executor

import faceskull as fs
from faceskull.analysis.projective.posterior import Drawn
from faceskull.analysis.projective.predictive import NAMED_MM, NUMBERED_MM, check_drawn
from faceskull.formats.points import read_named_points
from faceskull.formats.skin_points import skin_points
from faceskull.geometry.pose import fit_pose

from harness import Bench, bench, header, row
from studio import TEN, photographed

RUNS, REPLICATES = 1000, 400
IBUG = [*map(str, range(68))]


def rejections(
    draws: np.ndarray | None,
    people: np.ndarray,
    landmarks: list[str],
    n: int = 11,
    noise: float = 1.0,
    lasting_mm: float = 0.0,
    views: int = 2,
    shift: int = 0,
    runs: int = RUNS,
    replicates: int = REPLICATES,
) -> float:
    """A percentage. With no `draws`, each run's lie within 0.01 mm of one of the people.

    The person who is photographed comes `shift` after that one.
    """
    count = 0
    for run in range(runs):
        rng = np.random.default_rng([2027, run, n, shift])
        own = people[run % len(people)] + rng.normal(0, 0.01, (replicates, len(landmarks), 3))
        face = people[(run + shift) % len(people)]
        face = face - face.mean(axis=0) + rng.normal(0, lasting_mm, face.shape)
        sample = fs.projective.Observations.of(photographed(face, n, rng, noise, views), landmarks)
        drawn = Drawn(None, landmarks, own if draws is None else draws, [])
        count += bool(check_drawn(drawn, sample, 0.05, replicates, 1.0, None, rng).reject)
    return 100 * count / runs


def real_faces(heads: list[Path], results: list, ict: fs.FaceModel) -> None:
    """Model-labelled landmarks of real skins, in simulated photographs."""
    albums, usual = {}, ict.anatomical_pose.apply(ict.mean) - (0, -20, 85)
    for head in heads:
        points = read_named_points(head / "skin_landmarks.csv")
        if len(known := skin_points(list(points), ict)) >= 8:
            face = np.array([points[name] for name in known])
            face = fit_pose(face, usual[[at for at, _ in known.values()]]).apply(face)
            views = photographed(face, 11, np.random.default_rng(0))
            albums[head.name] = fs.projective.Observations.of(views, known)
    header("p, for the skin of", *albums)
    for head, result in zip(heads, results, strict=True):
        found = (fs.projective.check(result, album).p_value for album in albums.values())
        row(f"The skull of {head.name}", *(f"{p:.3f}" for p in found))


def main(b: Bench) -> None:
    ict, pool = fs.load_face_model(b.ict), get_reusable_executor(env={"OMP_NUM_THREADS": "1"})
    alpha = np.random.default_rng(0).standard_normal((RUNS + 1, 100))
    heads, results = [head for head in b.heads if (head / "skin.ply").exists()], []
    for head, seed in [*((head, 1) for head in heads), (heads[0], 2)]:
        b.reconstruct(head, b.scratch / "case", "--seed", str(seed))
        results.append(fs.load_result(b.scratch / "case" / "posterior.nc"))

    header("Rejected, %", "Own person", "Strangers")
    for title, names, lasting, more in (
        ("10 landmarks", TEN, NAMED_MM, {}),
        ("14 landmarks", list(ict.landmarks), NAMED_MM, {"runs": 500}),
        ("iBUG's", IBUG, NUMBERED_MM, {"runs": 200, "replicates": 800}),
        ("10 landmarks, n = 1", TEN, NAMED_MM, {"n": 1}),
        ("10 landmarks, n = 5, 3 pixels", TEN, NAMED_MM, {"n": 5, "noise": 3}),
        ("10 landmarks, n = 2, 3 views", TEN, NAMED_MM, {"n": 2, "views": 3, "runs": 300}),
    ):
        drawn, rerun = (Drawn.of(result, names, ict) for result in (results[0], results[-1]))
        vertices, offsets = zip(*skin_points(names, ict).values(), strict=True)
        people = ict.anatomical_pose.apply(ict.vertices(alpha, list(vertices))) + offsets
        # The true person of a posterior is a draw from it: here, one of another run.
        truths = np.random.default_rng(0).permutation(rerun.points)
        more |= {"landmarks": drawn.landmarks, "lasting_mm": lasting}
        jobs = {
            "no spread": [pool.submit(rejections, None, people, shift=s, **more) for s in (0, 1)],
            "a real skull": [
                pool.submit(rejections, drawn.points, of, **more) for of in (truths, people)
            ],
        }
        for name, both in jobs.items():
            row(f"{title}; {name}", *(f"{job.result():.1f}" for job in both))

    real_faces(heads, results[:-1], ict)


if __name__ == "__main__":
    with bench() as b:
        main(b)
