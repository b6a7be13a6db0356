"""One job, called with many numbers, on the local cores or on a Dask cluster."""

import os
import secrets
import signal
import threading
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Executor, as_completed
from contextlib import ExitStack, contextmanager, suppress
from importlib.metadata import version
from typing import Any

import loky

from faceskull.geometry.errands import end_with
from faceskull.geometry.errors import InputError, WorkersLost

type Job[Answer] = Callable[[int], Answer]

_CONNECTING_S = 10
_jobs: dict[str, Job] = {}
_turn = threading.Lock()  # a compiled model is not for two threads at once


def answers[Answer](
    job: Job[Answer], numbers: Sequence[int], cores: int | None, scheduler: str | None
) -> Generator[tuple[int, Answer]]:
    """Each number with its answer, as they finish. A worker is sent the job only once."""
    key, cores = secrets.token_hex(8), min(cores or loky.cpu_count(), len(numbers))
    if not numbers or (cores == 1 and not scheduler):
        yield from ((number, job(number)) for number in numbers)
        return
    with _cluster(key, job, scheduler) if scheduler else _local(key, job, cores) as executor:
        for future in as_completed(executor.submit(_call, key, number) for number in numbers):
            yield future.result()


def _install(key: str, job: Job, release: str) -> None:
    if release != (own := version("faceskull")):
        raise InputError(f"a worker has {own}")
    _jobs[key] = job


def _start(key: str, job: Job, parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which ends us
    end_with(parent)
    _jobs[key] = job


def _call(key: str, number: int) -> tuple[int, Any]:
    with _turn:
        return number, _jobs[key](number)


@contextmanager
def _local(key: str, job: Job, cores: int) -> Iterator[Executor]:
    # Unlike the standard library's pool, loky's needs no `__main__` guard in a user's script.
    executor = loky.ProcessPoolExecutor(cores, initializer=_start, initargs=(key, job, os.getpid()))
    try:
        # A worker grows as it loads its models, and loky then replaces it, which does no harm.
        warnings.filterwarnings("ignore", "A worker was restarted", UserWarning, "loky")
        yield executor
    except BrokenExecutor as error:
        raise WorkersLost("a worker died, perhaps for want of memory") from error
    finally:
        executor.shutdown(kill_workers=True)


@contextmanager
def _cluster(key: str, job: Job, scheduler: str) -> Iterator[Executor]:
    try:
        import distributed
    except ImportError:
        raise InputError("a scheduler needs Dask: install faceskull[dask]") from None
    release = version("faceskull")

    class Install(distributed.WorkerPlugin):
        """Also on workers that join later."""

        def setup(self, worker: Any) -> None:
            _install(key, job, release)

        def teardown(self, worker: Any) -> None:
            _jobs.pop(key, None)

    try:
        client = distributed.Client(scheduler, timeout=_CONNECTING_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"{scheduler}: no Dask scheduler answers there ({error})") from error
    with client, ExitStack() as leaving:
        leaving.callback(_uninstall, client, key)
        try:
            client.register_plugin(Install(), name=key)
        except Exception as error:  # of a failed import, the scheduler passes on only the text
            raise InputError(
                f"{scheduler}: each machine needs faceskull {release}: {error}"
            ) from error
        executor = client.get_executor(pure=False)
        try:
            yield executor
        except (distributed.KilledWorker, CancelledError) as error:
            raise WorkersLost(f"{scheduler}: the cluster gave up on a task") from error
        finally:
            if client.status == "running":
                executor.shutdown(wait=False)


def _uninstall(client: Any, key: str) -> None:
    """Or it would stop any worker that lacks faceskull from joining."""
    if client.status == "running":
        with suppress(KeyError):  # from a worker that never got it
            client.unregister_worker_plugin(key)
