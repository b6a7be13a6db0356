"""The command line as a process of its own, which may set what a library may not."""

import atexit
import gc
import os

from faceskull.cli import app
from faceskull.geometry import errands


def main() -> None:
    gc.set_threshold(200_000)  # imports and graph rewrites make many objects, and little garbage
    atexit.register(gc.freeze)  # or Python takes a second to end
    errands.may_fork = (os.process_cpu_count() or 1) > 1
    app(prog_name="faceskull")


if __name__ == "__main__":
    main()
