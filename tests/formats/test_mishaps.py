"""A kill, a full disk, a cache that cannot be written, and two runs in one place."""

import multiprocessing
import os
import resource
import signal
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

import faceskull as fs
from faceskull.formats.atomic import move_all, staging_folder
from faceskull.formats.cache import cached
from faceskull.report import page

from cases import SAVED

FORK = multiprocessing.get_context("fork")
NAMES = ("posterior.nc", "mean.ply", "faces/1.ply", "faces/2.ply")
KERNEL = """
from faceskull.geometry.jit import njit

@njit
def doubled(x):
    return 2 * x
"""

pytestmark = pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")


def write(folder, text):
    with staging_folder(folder) as staged:
        (staged / "faces").mkdir()
        for name in NAMES:
            (staged / name).write_text(text)
        move_all(staged, folder, [folder / name for name in NAMES[1:]])


def held(folder):
    return {name: (folder / name).read_text() for name in NAMES if (folder / name).exists()}


def test_a_kill_at_any_step_leaves_chains_and_no_file_of_another_result(tmp_path):
    def killed_at(step):
        steps, replace = count(), Path.replace

        def dying(*paths):
            if next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)
            return replace(*paths)

        Path.replace = dying
        write(tmp_path, "new")

    seen = set()
    for step in range(7):
        write(tmp_path, "old")
        process = FORK.Process(target=killed_at, args=(step,))
        process.start()
        process.join()
        assert process.exitcode == -signal.SIGKILL
        assert set(held(tmp_path).values()) == {held(tmp_path)["posterior.nc"]}
        seen.add(held(tmp_path)["posterior.nc"])
    assert seen == {"old", "new"}


def test_two_runs_in_one_folder_leave_one_whole_result(tmp_path):
    for _ in range(10):
        runs = [FORK.Process(target=write, args=(tmp_path, text)) for text in "abc"]
        for step in ("start", "join"):
            for run in runs:
                getattr(run, step)()
        assert [run.exitcode for run in runs] == [0, 0, 0]
        assert list(held(tmp_path).values()) == [held(tmp_path)["posterior.nc"]] * len(NAMES)


def test_a_report_is_never_put_beside_another_runs_chains(tmp_path, monkeypatch):
    def overtaken(*_):
        (tmp_path / "posterior.nc").write_text("another run's")
        return "a report"

    monkeypatch.setattr(page, "_page", overtaken)
    with pytest.raises(fs.InputError, match="another run"):
        fs.save_reconstruction(fs.load_result(SAVED / "posterior-format-1.nc"), tmp_path, 1)
    assert not (tmp_path / "report.html").exists()


@pytest.fixture
def disk_is_full():
    """A write past 1,000 bytes then fails, as it would."""
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    yield lambda is_full=True: resource.setrlimit(
        resource.RLIMIT_FSIZE, (1000, usual[1]) if is_full else usual
    )
    resource.setrlimit(resource.RLIMIT_FSIZE, usual)


def test_a_full_disk_keeps_every_earlier_file(tmp_path, head, skull, disk_is_full):
    result = fs.load_result(SAVED / "posterior-format-3.nc")
    joint = fs.load_joint(SAVED / "joint-format-1.nc")
    candidates = fs.load_candidates(SAVED / "candidates-format-1.nc")
    savers = {
        "joint.nc": lambda path: fs.save_joint(joint, path),
        "candidates.nc": lambda path: fs.save_candidates(candidates, path),
        "head.h5": lambda path: fs.save_shape_model(head.truncated(1), path),
        "skull.stl": lambda path: fs.save_skull(skull, path),
        "skull.csv": lambda path: fs.save_landmarks(skull, path),
        "case": lambda path: fs.save_reconstruction(result, path, 1),
    }
    for name, save in savers.items():
        save(tmp_path / name)
        before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
        disk_is_full()
        with pytest.raises(fs.InputError, match=f"{name}: File too large"):
            save(tmp_path / name)
        disk_is_full(False)
        assert {p: p.is_file() and p.read_bytes() for p in tmp_path.rglob("*")} == before


def test_a_cache_that_cannot_be_written_costs_only_time(tmp_path, monkeypatch, face_model):
    (tmp_path / "file").touch()
    monkeypatch.setenv("FACESKULL_CACHE", str(tmp_path / "file" / "cache"))
    assert cached(fs.FaceModel, [], lambda: face_model) is face_model


def test_numbas_cache_survives_a_full_disk_and_two_processes(tmp_path):
    def start(code):
        command = [sys.executable, "-c", f"from kernel import doubled; {code}"]
        return subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True)

    (tmp_path / "kernel.py").write_text(KERNEL)
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)); "
    assert start(full + "print(doubled(2))").communicate()[0] == "4\n"
    both = [start(f"print(doubled({x}))") for x in (2, 0.25)]
    assert [run.communicate()[0] for run in both] == ["4\n", "0.5\n"]
    again = start("print(doubled(0.25), doubled(2), len(doubled.stats.cache_hits))")
    assert again.communicate()[0] == "0.5 4 2\n"


def test_the_command_line_finds_room_to_compile_in_a_home_that_has_none(tmp_path):
    (tmp_path / "home").touch()
    code = "import faceskull.__main__ as m; m._find_room_for_compiling(); import pytensor.tensor"
    env = os.environ | {"HOME": str(tmp_path / "home"), "PYTENSOR_FLAGS": ""}
    subprocess.run([sys.executable, "-c", code], env=env, check=True)


KILLED_WHILE_SAMPLING = """
import multiprocessing, os, pymc as pm, faceskull as fs

def die(**_):
    print(*(child.pid for child in multiprocessing.active_children()), flush=True)
    os.kill(os.getpid(), 9)

with pm.Model():
    pm.Normal("x")
    pm.sample(step=fs.PaperMetropolis(), cores=2, mp_ctx="fork", callback=die, progressbar=False)
"""


def test_chains_end_with_a_parent_that_is_killed():
    command = [sys.executable, "-c", KILLED_WHILE_SAMPLING]
    run = subprocess.run(command, stdout=subprocess.PIPE, timeout=120)  # they hold the pipe open
    assert (run.returncode, len(run.stdout.split())) == (-signal.SIGKILL, 2)
