import os
import subprocess
import sys

import pytest
from distributed import LocalCluster

from faceskull.geometry.errors import InputError, WorkersLost
from faceskull.inference.workers import answers
from faceskull.models.ops import KernelOp


def test_local_workers_answer_every_number():
    found = dict(answers(lambda number: (number**2, os.getpid()), range(9), 2, None))
    assert {number: square for number, (square, _) in found.items()} == {n: n * n for n in range(9)}
    assert os.getpid() not in {pid for _, pid in found.values()}


def test_a_cluster_answers_every_number_though_a_worker_dies(tmp_path):
    def job(number):
        if number == 3 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return number**2

    options = {"host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        found = dict(answers(job, range(9), None, cluster.scheduler_address))
    assert found == {n: n * n for n in range(9)}
    assert (tmp_path / "died").exists()


def test_a_cluster_that_cannot_load_the_job_is_left_as_it_was():
    class Job:
        def __reduce__(self):
            return __import__, ("not_installed",)

    options = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp://"}
    with LocalCluster(n_workers=1, processes=False, **options) as cluster:
        before = set(cluster.scheduler.worker_plugins)
        with pytest.raises(InputError, match=r"each machine needs faceskull.*not_installed"):
            list(answers(Job(), [1], None, cluster.scheduler_address))
        assert set(cluster.scheduler.worker_plugins) == before


def test_a_worker_that_dies_ends_the_run():
    with pytest.raises(WorkersLost):
        list(answers(os._exit, [1, 2], 2, None))


def test_workers_end_with_a_parent_that_is_killed():
    script = """if True:
        import os, time
        from faceskull.inference.workers import answers
        for _ in answers(lambda number: time.sleep(600 * number), [0, 1], 2, None):
            os.kill(os.getpid(), 9)
    """
    # The workers hold the pipe open for as long as they live.
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert done.returncode == -9


def test_an_address_that_is_none_is_named():
    with pytest.raises(InputError, match="nonsense://: no Dask scheduler"):
        list(answers(abs, [1], None, "nonsense://"))


def test_the_density_runs_each_kernel_once(model):
    nodes = model.compile_logp(mode="FAST_COMPILE").f.maker.fgraph.apply_nodes
    kinds = [type(node.op) for node in nodes if isinstance(node.op, KernelOp)]
    assert len(kinds) == len(set(kinds)) == 5
