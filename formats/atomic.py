"""Writing files so that an interruption never leaves half of a result."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from faceskull.geometry.errors import InputError, blaming


def require_writable(folder: Path) -> None:
    """The folder need not be there yet, and is not made."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir():
        raise InputError(f"{existing} is a file, where a folder is needed")
    tempfile.TemporaryFile(dir=existing).close()


def require_file(
    path: Path, ending: str, is_ours: Callable[[Path], bool] = lambda path: True
) -> None:
    """Refuse now, before long work, a file that could not be written, or must not be replaced."""
    with blaming(path):
        if path.suffix.lower() != ending or path.is_dir():
            raise InputError(f"must be a file whose name ends in {ending}")
        require_writable(path.parent)
        if path.exists() and path.stat().st_size and not is_ours(path):
            raise InputError("holds something else, which would be lost; choose another name")


@contextmanager
def staging_folder(folder: Path) -> Iterator[Path]:
    """A scratch folder inside `folder`, and so on its file system, that is removed afterwards."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".partial-") as scratch:
        yield Path(scratch)


def move_all(
    staged: Path,
    folder: Path,
    replacing: Iterable[Path] = (),
    check: Callable[[], object] = lambda: None,
) -> None:
    """Move every staged file to the same place in `folder`, if `check` raises nothing.

    The files of `replacing` go first, and those that take their place come last, so that even a
    kill leaves no files of two results side by side. One process at a time does this in a folder.
    """
    drafts = sorted(path.relative_to(staged) for path in staged.rglob("*") if path.is_file())
    for name in drafts:
        (folder / name).parent.mkdir(exist_ok=True)
        with (staged / name).open("rb+") as file:
            os.fsync(file.fileno())

    def swap() -> None:
        with _turn_in(folder), ExitStack() as undo:
            check()
            stale = [path for path in dict.fromkeys(replacing) if path.is_file()]
            for path in stale:
                aside = path.replace(staged / f"earlier {path.parent.name} {path.name}")
                undo.callback(aside.replace, path)
            for name in sorted(drafts, key=lambda name: not (folder / name).exists()):
                (staged / name).replace(folder / name)
                undo.pop_all()

    # Ctrl-C only reaches the main thread, which then waits here for the swap to finish.
    with ThreadPoolExecutor(1) as thread:
        thread.submit(swap).result()


@contextmanager
def _turn_in(folder: Path) -> Iterator[None]:
    """A lock on the folder itself, which leaves no file. Some file systems have none."""
    with ExitStack() as stack:
        with suppress(ImportError, OSError):
            import fcntl

            stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            stack.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)  # a fork may hold a copy
        yield


@contextmanager
def writing(path: Path, check: Callable[[], object] = lambda: None) -> Iterator[Path]:
    """A draft to write, which then takes the place of `path`."""
    with blaming(path), staging_folder(path.parent) as staged:
        yield staged / path.name
        move_all(staged, path.parent, check=check)
