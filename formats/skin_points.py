"""Where on a face model lie the landmarks that people name or number."""

import re
from collections.abc import Sequence

import numpy as np

from faceskull.formats.site_names import face_point_named
from faceskull.geometry.errors import InputError
from faceskull.geometry.face_model import FaceModel
from faceskull.geometry.fitting.landmarks import COUNT, NAMED, Landmarks

_FIRST_FIXED = 27  # before it come the jaw line, which slides, and the brows, which are hair
_NUMBER = re.compile(r"(?:ibug|lm|p|pt|point|landmark)?[\s_-]*(\d+)(?:\.0)?", re.IGNORECASE)


def skin_points(names: Sequence[str], model: FaceModel) -> dict[str, tuple[int, np.ndarray]]:
    """Each one's vertex, and its offset in the anatomical frame. Those unknown are left out."""
    numbers, ibug, found = ibug_numbers(names), Landmarks.on(model), {}
    for name in names:
        ours = name if name in model.landmarks else face_point_named(name) or ""
        number = numbers.get(name, NAMED.get(ours, 0))
        if ours in model.landmarks:
            found[name] = model.landmarks[ours], np.zeros(3)
        elif number >= _FIRST_FIXED and ibug.is_there[number]:
            found[name] = int(ibug.vertices[number, 0]), ibug.offsets[number, 0]
    places = [(at, *offset) for at, offset in found.values()]
    if twice := [name for name, at in zip(found, places, strict=True) if places.count(at) > 1]:
        raise InputError(f"the landmarks {twice[0]} and {twice[-1]} are one point")
    return found


def ibug_numbers(names: Sequence[str]) -> dict[str, int]:
    """From 0, of the names that are numbers."""
    numbers = {name: int(found[1]) for name in names if (found := _NUMBER.fullmatch(name))}
    used = set(numbers.values())
    if used and (len({0, COUNT} & used) != 1 or max(used) > COUNT or len(used) < COUNT / 2):
        raise InputError(
            f"numbered landmarks must be iBUG's {COUNT}, with 0 or {COUNT} among them to show "
            "where the count starts. Or name them, as pronasale or ex_L"
        )
    return {name: number - (COUNT in used) for name, number in numbers.items()}
