"""The error for input that cannot be used."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike


class InputError(ValueError):
    """Something the user gave cannot be used. The message says why."""


@contextmanager
def blaming(path: str | PathLike[str]) -> Iterator[None]:
    """Turn bad input and refusals of the file system into an `InputError` that names `path`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error


class WorkersLost(RuntimeError):
    """The processes that did the work are gone, through no fault of the input."""
