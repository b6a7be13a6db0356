"""The finished skulls of a build, kept so that it can go on after a stop."""

import json
import shutil
import zipfile
from contextlib import suppress
from math import inf
from pathlib import Path
from typing import Any

from faceskull.analysis.joint.pairs import Pair
from faceskull.formats.atomic import require_writable, writing
from faceskull.geometry.errors import InputError, blaming

RECIPE = "build.json"


class Kept:
    """A folder of finished skulls, which are all from one recipe."""

    def __init__(self, folder: Path, recipe: dict[str, Any]) -> None:
        self.folder, self._recipe = folder, recipe
        with blaming(folder):
            require_writable(folder)
        if not (folder / RECIPE).exists():
            return
        with blaming(folder / RECIPE):
            try:
                earlier = dict(json.loads((folder / RECIPE).read_bytes()))
            except (TypeError, ValueError) as error:
                raise InputError("damaged; delete its folder to start again") from error
        for key, value in recipe.items():
            if earlier.get(key) != value:
                raise InputError(
                    f"{folder}: holds skulls of a build with another {key} ({earlier.get(key)}), "
                    f"where this one has {value}. Repeat that build, or delete the folder"
                )

    def path(self, number: int) -> Path:
        return self.folder / f"skull_{number + 1:06d}.npz"

    def has(self, number: int) -> bool:
        with suppress(OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile):
            return (self.folder / RECIPE).exists() and not Pair.load(self.path(number)).problem
        return False

    def add(self, number: int, pair: Pair) -> None:
        if not (self.folder / RECIPE).exists():
            discard(self.folder)  # skulls with no recipe could be of any build
            with writing(self.folder / RECIPE) as draft:
                draft.write_text(json.dumps(self._recipe, indent=1))
        pair.save(self.path(number))


def discard(folder: Path, unless_over: float = inf) -> None:
    """Delete what a build kept, and its folder if that is then empty, but no larger build's."""
    paths = sorted(folder.glob("skull_" + 6 * "[0-9]" + ".npz"))
    if len(paths) > unless_over:
        return
    with suppress(OSError):
        for path in (*paths, folder / RECIPE):
            path.unlink(missing_ok=True)
        for stale in folder.glob(".partial-*"):
            shutil.rmtree(stale)
        folder.rmdir()
