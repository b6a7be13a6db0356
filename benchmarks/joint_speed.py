"""The joint model's time and memory: `joint_speed.py [DATA_FOLDER [SKULLS]]`.

The largest build goes on from the skulls that `joint.py` kept in SKULLS, if that is given.
"""

import shutil

import numpy as np

import faceskull as fs

from harness import Bench, bench, header, row, seconds
from joint import kept_folder


def build(b: Bench, skulls: int, cores: int) -> tuple[float, float]:
    options = "--face-model", b.ict, "--posture", "supine", "--out", b.scratch / "joint.nc"
    return b.run("joint", "build", *options, "--skulls", str(skulls), "--cores", str(cores))


def main(b: Bench) -> None:
    build(b, 2, 1)  # fills the caches
    baseline = b.baseline()
    (two, peak), (one, _) = (build(b, 100, cores) for cores in (2, 1))
    header("Job", "Baseline evaluations", "Peak GB")
    row(
        "joint build, 100 skulls on 2 cores, for each", f"{two / 100 / baseline:.0f}", f"{peak:.2f}"
    )
    row("The same on 1 core", f"{one / 100 / baseline:.0f}", "")

    head, path = b.data / "data" / "heads" / "vh-male", b.scratch / "joint.nc"
    commands = {
        "joint face": ("face", head / "skull.ply", "--landmarks", head / "landmarks.csv"),
        "joint skull, a mesh": ("skull", head / "skin.ply"),
        "joint skull, an MRI": ("skull", *(b.data / "data" / "mri").glob("*.nii.gz")),
    }
    for name, words in commands.items():
        time, peak = min(
            b.run("joint", *words, "--joint", path, "--out", b.scratch / name) for _ in "12"
        )
        row(name, f"{time / baseline:.0f}", f"{peak:.2f}")
    joint, skull = fs.load_joint(path), fs.load_skull(head / "skull.ply", head / "landmarks.csv")
    scan = fs.load_face_scan(head / "skin.ply")
    bone, skin = joint.register(skull), joint.register(face=scan)
    calls = {
        "register, a skull": lambda: joint.register(skull),
        "register, a face": lambda: joint.register(face=scan),
        "condition, on a skull": lambda: joint.condition(bone),
        "condition, on a face": lambda: joint.condition(skin),
        "condition, and build the mean face": lambda: joint.condition(bone).mean_face(),
        "condition, and draw a result": lambda: joint.condition(bone).result(),
    }
    for name, call in calls.items():
        row(name, f"{np.median([seconds(call) for _ in range(5)]) / baseline:.1f}", "")

    if kept_folder(b).exists():
        shutil.copytree(kept_folder(b), b.scratch / "joint.nc.skulls")
    row("joint build, 1,000 skulls", "", f"{build(b, 1000, 2)[1]:.2f}")
    print(fs.load_joint(path))


if __name__ == "__main__":
    with bench() as b:
        main(b)
