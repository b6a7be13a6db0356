"""Reading a skull on one core, while the other imports PyMC and reads the face model."""

from collections.abc import Callable
from importlib import import_module

import faceskull as fs
from faceskull.geometry.errands import Errand

_NEEDED = ("inference.sampling", "models.face_given_skull", "report.page")


def start_on(skull: Callable[[], "fs.Skull"]) -> Errand["fs.Skull"]:
    def with_envelope() -> "fs.Skull":
        found = skull()
        _ = found.has_mesh and found.envelope
        return found

    return Errand(with_envelope)


def face_model_meanwhile(skull: Errand, load: Callable[[], "fs.FaceModel"]) -> "fs.FaceModel":
    import numpy as np

    for module in _NEEDED:
        if skull.is_away:
            import_module(f"faceskull.{module}")
    if not skull.is_away:
        _ = skull.answer  # a slip shows before any download
    shapes = load()
    # One ray loads Numba, and in a first run compiles its slowest kernels.
    alpha, pose = np.zeros((1, shapes.n_components)), np.eye(3, 4)[None]
    shapes.depths(alpha, pose, np.zeros((1, 1, 3)), np.ones((1, 3)))
    return shapes
