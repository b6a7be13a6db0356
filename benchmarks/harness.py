"""What the benchmarks share: the data, moved copies of it, and timed runs of the command."""

import json
import os
import subprocess
import sys
import tarfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import xarray as xr

_MEASURING = """
import os, subprocess, sys
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(os.waitstatus_to_exitcode(status), usage.ru_maxrss)
"""


@dataclass(frozen=True)
class Bench:
    data: Path  # holds data/heads, data/ict-facekit.tar.xz and tools/
    scratch: Path

    @property
    def ict(self) -> Path:
        return self.scratch / "ict-facekit"

    @property
    def heads(self) -> list[Path]:
        return sorted((self.data / "data" / "heads").iterdir())

    def tool(self, name: str, *arguments: Path) -> str:
        command = [sys.executable, self.data / "tools" / name, *arguments]
        return subprocess.check_output(command, text=True)

    def baseline(self, runs: int = 3) -> float:
        """The seconds that one evaluation takes with stock libraries."""
        milliseconds = np.median([float(self.tool("baseline.py", self.ict)) for _ in range(runs)])
        print(f"One baseline evaluation: {milliseconds:.1f} ms", file=sys.stderr)
        return milliseconds / 1000

    def error_mm(self, head: Path, out: Path) -> float:
        return json.loads(self.tool("score.py", head, out / "mean.ply"))["mean_mm"]

    def reconstruct(self, head: Path, out: Path, *options: str, **env: str) -> tuple[float, float]:
        inputs = head / "skull.ply", "--landmarks", head / "landmarks.csv", "--face-model", self.ict
        return self.run("reconstruct", *inputs, "--out", out, *options, **env)

    def run(self, *arguments: str | Path, **env: str) -> tuple[float, float]:
        """The seconds that a command takes, and the peak memory of its largest process in GB."""
        # A child's peak would count this process's memory, so a small one stands between.
        command = [sys.executable, "-c", _MEASURING, sys.executable, "-m", "faceskull", *arguments]
        start = time.perf_counter()
        output = subprocess.check_output(command, env=os.environ | env)
        code, peak = map(int, output.split())
        if code:
            print(f"{arguments[:2]}: exit status {code}", file=sys.stderr)
        return time.perf_counter() - start, peak / (1e9 if sys.platform == "darwin" else 1e6)


@contextmanager
def bench() -> Iterator[Bench]:
    """The data in the folder named on the command line, with a cache of its own."""
    data = Path(sys.argv[1] if len(sys.argv) > 1 else "../shared")
    with TemporaryDirectory() as scratch, tarfile.open(data / "data" / "ict-facekit.tar.xz") as ict:
        ict.extractall(scratch, filter="data")
        os.environ["FACESKULL_CACHE"] = str(Path(scratch, "cache"))
        yield Bench(data, Path(scratch))


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def fullness(result: xr.DataTree) -> str:
    values = result["posterior"].get("fullness")
    return "" if values is None else f"{values.mean():+.2f} ± {values.std():.2f}"


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))
