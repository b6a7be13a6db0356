"""The files that the demo adds to a reconstruction: its simulated case, and a picture."""

from pathlib import Path

import numpy as np

from faceskull.console import LEAD
from faceskull.diagnostics.overview import overview
from faceskull.diagnostics.skin import Skin
from faceskull.formats.skull_files import save_landmarks, save_skull
from faceskull.formats.skull_models import load_skull_model
from faceskull.geometry.builtin.face import tint

_CAPTION = (
    "Simulated, with the built-in skull and head. The colouring of the faces means nothing. " + LEAD
)


class DemoCase:
    """One skull drawn from the built-in model."""

    def __init__(self, seed: int) -> None:
        model = load_skull_model()
        alpha = np.random.default_rng(seed).standard_normal(model.n_components)
        self.skull = model.skull(alpha)

    def write(self, folder: Path, skin: Skin) -> None:
        save_skull(self.skull, folder / "demo-skull.ply")
        save_landmarks(self.skull, folder / "demo-landmarks.csv")
        picture = overview(self.skull, skin, tint(skin.faces.shapes.mean), _CAPTION)
        picture.savefig(folder / "demo.png", dpi="figure", facecolor="auto")
