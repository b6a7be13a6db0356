"""Work for a second core, while this process goes on with something else."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from multiprocessing.connection import Connection

from faceskull.geometry.errors import InputError

# The command line sets this. In a program of someone else's, a fork could catch a thread's lock.
may_fork = False


class Errand[Answer]:
    """`job` runs at once in a fork, if it may; or else here, when its answer is asked for.

    It must change nothing that this process needs, since that would be lost with the fork.
    """

    def __init__(self, job: Callable[[], Answer], fork: bool | None = None) -> None:
        self._job, self._pipe = job, None
        is_possible = sys.platform == "linux" and not multiprocessing.current_process().daemon
        if is_possible and (may_fork if fork is None else fork):
            context = multiprocessing.get_context("fork")
            self._pipe, end = context.Pipe(duplex=False)
            self._process = context.Process(target=self._run, args=(self._pipe, end), daemon=True)
            self._process.start()
            end.close()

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
                if isinstance(answer, InputError):
                    raise answer
                return answer
        return self._job()

    def cancel(self) -> None:
        if self._pipe:
            self._process.kill()

    def _run(self, parents_end: Connection, end: Connection) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which ends us
        parents_end.close()  # or, were the parent killed, this would wait for ever to answer
        try:
            end.send(self._job())
        except InputError as error:
            end.send(error)
        finally:
            os._exit(0)
