"""Time and memory of every command and Python entry: `speed.py [DATA_FOLDER [PART...]]`.

The parts are commands, python, skulls and samplers. All four take about 90 minutes on two cores.
A command is left out by its name after a minus, such as -demo.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import mkdtemp

import faceskull as fs

import samplers
from harness import Bench, bench, header, row
from workloads import lengthen, write_inputs

LARGE = 10


def commands_on(b: Bench, at: Path, times: int) -> dict[str, list]:
    """Each command, with what grows. An `--out` is added, with the ending that comes first."""
    ict, joint = ("--face-model", b.ict), ("--joint", at / "joint.nc")
    marked = at / "skull.ply", "--landmarks", at / "landmarks.csv"
    posterior, many = at / "posterior.nc", at / "alpha.npy"
    return {
        "reconstruct: 200,000 triangles": ["", *marked, *ict, "--seed", 1],
        "landmarks: 200,000 triangles": [".csv", at / "skull.ply"],
        "demo": [""],
        "report: 2,000 draws": [".html", posterior],
        "build-model: 10 meshes": [".h5", at / "meshes"],
        "joint build: 3 skulls": [".nc", *ict, "--skulls", 3 * times],
        "joint face: 200,000 triangles": ["", *marked, *joint],
        "joint skull: 80,000 triangles": ["", at / "skin.ply", *joint],
        "rank: 1,000 candidates, and draws": [".csv", posterior, many],
        "fit-candidates: 10 meshes": [".nc", at / "meshes", *ict],
        "score-matrix: 1,000 candidates, and draws": [".csv", posterior, "--candidates", many],
        "simulate-ranking: 2 skulls, 9 people": [
            "",
            *ict,
            "--skulls",
            2 * times,
            "--people",
            9 * times,
        ],
        "projective compare: 11 pairs": [".json", at / "a.csv", at / "b.csv"],
        "projective check: 11 pairs, and draws": [".json", posterior, at / "a.csv"],
    }


def empty_caches(b: Bench) -> dict[str, str]:
    empty = mkdtemp(dir=b.scratch)
    flags = {"PYTENSOR_FLAGS": f"base_compiledir={empty}"}
    return dict.fromkeys(("NUMBA_CACHE_DIR", "FACESKULL_CACHE"), empty) | flags


def commands(b: Bench, usual: Path, large: Path) -> None:
    def run(name: str, words: list, env: dict[str, str]) -> tuple[float, float]:
        ending, *rest = map(str, words)
        out = Path(mkdtemp(dir=b.scratch), f"out{ending}")
        return b.run(*name.partition(":")[0].split(), *rest, "--out", out, **env)

    header("Command", "Cold", "Warm", "Peak GB", "Ten times", "Peak GB", "Baseline, ms")
    unit = b.baseline(1)
    (cold, _), (warm, peak) = (b.run("--help", **empty_caches(b)) for _ in "12")
    row(
        "`--help`",
        f"{cold / unit:.0f}",
        f"{warm / unit:.0f} ({warm:.2f} s)",
        f"{peak:.1f}",
        "",
        "",
        "",
    )
    larger = commands_on(b, large, LARGE)
    for name, words in commands_on(b, usual, 1).items():
        if f"-{name.partition(':')[0]}" in sys.argv:
            continue
        caches, before = empty_caches(b), unit
        (cold, _), warm = (run(name, words, caches) for _ in "12")
        runs = [warm, run(name, larger[name], caches)] if ":" in name else [warm]
        mean = (before + (unit := b.baseline(1))) / 2
        cells = [cell for time, peak in runs for cell in (f"{time / mean:.0f}", f"{peak:.1f}")]
        row(name, f"{cold / mean:.0f}", *[*cells, "", ""][:4], f"{1000 * mean:.0f}")


def python(b: Bench, usual: Path, large: Path) -> None:
    def run(folder: Path, times: int) -> list:
        command = [
            sys.executable,
            Path(__file__).with_name("entries.py"),
            folder,
            b.ict,
            str(times),
        ]
        before, done = b.baseline(1), subprocess.run(command, stdout=subprocess.PIPE, text=True)
        unit, rows = (before + b.baseline(1)) / 2, map(json.loads, done.stdout.splitlines())
        return [
            [name, *(f"{time / unit:.{int(time < 10 * unit)}f}" for time in times), f"{peak:.1f}"]
            for name, times, peak in rows
        ]

    header("In Python", "First call", "Again", "Peak GB", "Ten times", "Peak GB")
    for small, (_, *big) in zip(run(usual, 1), run(large, LARGE), strict=False):
        row(*small, *big)


def skulls(b: Bench) -> None:
    header("Skull", "`reconstruct`", "Peak GB", "R-hat", "Bulk ESS", "Draws", "Baseline, ms")
    unit = b.baseline(1)
    for seed, head in enumerate(b.heads):
        out, before = b.scratch / head.name, unit
        time, peak = b.reconstruct(head, out, "--seed", str(seed))
        mean, result = (before + (unit := b.baseline(1))) / 2, fs.load_result(out / "posterior.nc")
        state, draws = fs.verdict(result).convergence, result["posterior"].sizes["draw"]
        mixing = f"{state.rhat:.4f}", f"{state.ess:.0f}", draws
        row(head.name, f"{time / mean:.0f}", f"{peak:.1f}", *mixing, f"{1000 * mean:.0f}")


def main(b: Bench, parts: list[str]) -> None:
    usual, large = (write_inputs(b, times) for times in (1, LARGE))
    b.reconstruct(usual, usual, "--seed", "1")
    lengthen(usual / "posterior.nc", LARGE, large / "posterior.nc")
    if {"commands", "python"} & set(parts):
        b.run("joint", "build", "--face-model", b.ict, "--skulls", "3", "--out", usual / "joint.nc")
        shutil.copy(usual / "joint.nc", large)
    for part in parts:
        {
            "skulls": lambda: skulls(b),
            "samplers": lambda: samplers.main(b),
            "commands": lambda: commands(b, usual, large),
            "python": lambda: python(b, usual, large),
        }[part]()


if __name__ == "__main__":
    with bench() as b:
        main(
            b,
            [part for part in sys.argv[2:] if part[0] != "-"]
            or ["skulls", "samplers", "commands", "python"],
        )
