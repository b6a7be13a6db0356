"""The command line as a process of its own, which may set what a library may not."""

import atexit
import gc
import os
import shutil
import tempfile
from pathlib import Path

from faceskull.cli import app
from faceskull.formats.atomic import require_writable
from faceskull.geometry import errands
from faceskull.geometry.errors import InputError


def main() -> None:
    gc.set_threshold(200_000)  # imports and graph rewrites make many objects, and little garbage
    atexit.register(gc.freeze)  # or Python takes a second to end
    errands.may_fork = (os.process_cpu_count() or 1) > 1
    _find_room_for_compiling()
    app(prog_name="faceskull")


def _find_room_for_compiling() -> None:
    """PyTensor and Numba fail on import in a home that is read-only, as a container's can be."""
    try:
        require_writable(Path("~/.pytensor").expanduser())
    except InputError, OSError, RuntimeError:
        atexit.register(shutil.rmtree, scratch := tempfile.mkdtemp(), ignore_errors=True)
        own_flags = os.environ.get("PYTENSOR_FLAGS", "")  # later ones win
        os.environ["PYTENSOR_FLAGS"] = f"base_compiledir={scratch},{own_flags}"
        os.environ.setdefault("NUMBA_CACHE_DIR", scratch)


if __name__ == "__main__":
    main()
