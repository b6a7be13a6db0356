"""The built-in head and skull against real shapes: `builtin.py [DATA_FOLDER]`."""

import numpy as np

import faceskull as fs

import likeness
from harness import Bench, bench, header, row


def main(b: Bench) -> None:
    head, ict = fs.load_face_model("builtin"), fs.load_face_model(b.ict)
    skulls = fs.load_skull_model()
    for shapes, table in (
        (head, likeness.HEAD_MEASUREMENTS),
        (skulls, likeness.SKULL_MEASUREMENTS),
    ):
        header("Measurement, mm", "Source", "Built-in")
        for name, (ends, *source) in table.items():
            both = source, likeness.measurement(shapes, ends)
            row(name, *(f"{mean:.0f} ± {sd:.1f}" for mean, sd in both))

    fits = [likeness.face_fit(head, ict, seed) for seed in range(20)]
    print(f"\nMean to mean: {likeness.mean_face_gap(head, ict):.2f} mm")
    print(f"Fit to 20 ICT faces: {np.mean(fits):.2f} mm, at worst {max(fits):.2f}")

    header("Shapes that fold", "One component at ±3 (200)", "Random (1,000)", "Twice", "3 times")
    draws = np.random.default_rng(0).standard_normal((1000, 100))
    sets = np.vstack([3 * np.eye(100), -3 * np.eye(100)]), draws, 2 * draws, 3 * draws
    ict_skin = fs.ShapeModel(ict.mean, ict.basis, ict.skin)
    for name, shapes in (("head", head), ("skull", skulls), ("ICT-FaceKit's skin", ict_skin)):
        row(name, *(sum(likeness.folds(shapes, alpha) for alpha in alphas) for alphas in sets))

    header("Skull", "Skull model's fit, mm")
    for folder in b.heads:
        skull = fs.load_skull(folder / "skull.ply", folder / "landmarks.csv")
        row(folder.name, f"{likeness.skull_fit(skulls, skull):.2f}")


if __name__ == "__main__":
    with bench() as b:
        main(b)
