"""Work for a fork: to use a second core, or to outlive a library that crashes."""

import os
import signal
import sys
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from multiprocessing import Pipe
from pathlib import Path

from faceskull.geometry.errors import InputError

# The command line sets this. In a program of someone else's, a fork could catch a thread's lock.
may_fork = False


class Errand[Answer]:
    """`job` runs at once in a fork, if it may; or else here, when its answer is asked for.

    It must change nothing that this process needs, since that would be lost with the fork.
    """

    def __init__(self, job: Callable[[], Answer], fork: bool | None = None) -> None:
        self._job, self._pipe = job, None
        if sys.platform != "linux" or not (may_fork if fork is None else fork):
            return
        pipe, end = Pipe(duplex=False)
        with end, suppress(OSError):  # there may be no memory for a fork
            if child := os.fork():
                self._pipe, self._end = pipe, weakref.finalize(self, _end, child, os.getpid())
                return
            try:
                signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent
                pipe.close()  # or, were the parent killed, this would wait for ever to answer
                end.send(job())
            except InputError as error:
                end.send(error)
            finally:
                os._exit(0)

    @property
    def is_away(self) -> bool:
        """Whether asking for the answer would mean waiting for another process."""
        return self._pipe is not None and not self._pipe.closed and not self._pipe.poll()

    @cached_property
    def answer(self) -> Answer:
        if self._pipe:
            # After any other failure it runs here, where a traceback is of use.
            with suppress(EOFError, OSError), self._pipe:
                answer = self._pipe.recv()
                self._end()
                if isinstance(answer, InputError):
                    raise answer
                return answer
        return self._job()


def _end(child: int, parent: int) -> None:
    if os.getpid() == parent:  # later forks inherit the errand, but not its process
        with suppress(OSError):
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)


def end_with(parent: int) -> None:
    """Or a worker would outlive a parent that is killed, and wait for ever to answer it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    if os.name == "posix":  # elsewhere a process is not told of its parent's end
        threading.Thread(target=watch, daemon=True).start()


def isolated[Answer](job: Callable[[], Answer], seconds: int, memory: int) -> Answer | None:
    """None, if `job` crashes, or needs more time or more bytes than these. That takes Linux."""
    if sys.platform != "linux":
        return job()
    import resource

    def capped() -> Answer | None:
        if os.getpid() == parent:
            return None
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(seconds)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        taken = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        with suppress(ValueError):  # under a tighter limit already
            resource.setrlimit(resource.RLIMIT_AS, (taken + memory, taken + memory))
        return job()

    parent = os.getpid()
    return Errand(capped, fork=True).answer
