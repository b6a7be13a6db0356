"""Reading a skull on one core while the other imports PyMC and reads the face model."""

import gc
import os
import sys
from collections.abc import Callable
from importlib import import_module

import faceskull as fs
from faceskull.console import RARE_COLLECTIONS

_NEEDED = ("inference.sampling", "models.face_given_skull", "report.page")


def load_both(
    skull: Callable[[], "fs.Skull"], face_model: Callable[[], "fs.FaceModel"], cores: int | None
) -> tuple["fs.Skull", "fs.FaceModel"]:
    if "pymc" in sys.modules or (cores or os.process_cpu_count()) == 1:
        return skull(), face_model()
    from faceskull.inference.workers import meanwhile

    def with_envelope() -> "fs.Skull":
        gc.set_threshold(RARE_COLLECTIONS)
        found = skull()
        _ = found.has_mesh and found.envelope
        return found

    with meanwhile(with_envelope) as reading:
        for module in _NEEDED:
            import_module(f"faceskull.{module}")
        if reading.done():
            reading.result()  # a slip shows before any download
        shapes = face_model()
        _cast_a_ray(shapes)
        return reading.result(), shapes


def _cast_a_ray(shapes: "fs.FaceModel") -> None:
    """That loads Numba, and in a first run compiles its slowest kernels."""
    import numpy as np

    alpha, pose = np.zeros((1, shapes.n_components)), np.eye(3, 4)[None]
    shapes.depths(alpha, pose, np.zeros((1, 1, 3)), np.ones((1, 3)))
