"""Making Ctrl-C stop `pm.sample`, which otherwise returns the part it has as if it were whole."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class _Interrupted(BaseException):
    """Not a KeyboardInterrupt, so that it passes PyMC's handlers."""


@contextmanager
def interruptible() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield  # other threads get no signals
        return
    parent = os.getpid()

    def stop(*_: object) -> None:
        raise _Interrupted if os.getpid() == parent else KeyboardInterrupt

    previous = signal.signal(signal.SIGINT, stop)
    try:
        yield
    except _Interrupted:
        raise KeyboardInterrupt from None
    finally:
        signal.signal(signal.SIGINT, previous)
