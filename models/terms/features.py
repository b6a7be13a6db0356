"""Published rules for the eyes, nose and mouth. docs/model.md gives each one's source.

Each adds what the skull's points allow, and says whether that was anything. A rule with no
published error needs yours.
"""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from faceskull.geometry.errors import InputError
from faceskull.geometry.features import cornea, nose_wing
from faceskull.geometry.pose import unit
from faceskull.geometry.skull import Skull
from faceskull.models.face import Face, shared
from faceskull.models.terms.factors import factor

type Rule = tuple[TensorVariable, float, float]  # a length on the face, its prediction, and the SD

_ACROSS, _UP, _FORWARD = range(3)


def eyes(face: Face, skull: Skull, across_sd_mm: float | None = None) -> bool:
    """Each cornea has its place in the orbit (Guyomarc'h et al. 2012).

    Its height needs `sk` and `or`, and its projection `dlom`. Its place across the orbit needs `d`,
    `ec` and `across_sd_mm`.
    """
    rules: dict[str, Rule] = {}
    for side in "LR":
        top, bottom, rim, inner, outer = _bone(skull, side, "sk", "or", "dlom", "d", "ec")
        if (vertex := cornea(face.face_model, side)) is None:
            continue
        (apex,), height = _skin(face, skull, vertex), top[_UP] - bottom[_UP]
        rules[f"height_{side}"] = shared(top[_UP]) - apex[_UP], 0.441 * height, 1.6
        ahead = (0.513 * height, 1.9) if np.isfinite(height) else (16.2, 2.9)
        if np.isfinite(rim).all():
            rules[f"projection_{side}"] = apex[_FORWARD] - shared(rim[_FORWARD]), *ahead
        if across_sd_mm:
            beside = abs(apex[_ACROSS] - shared(inner[_ACROSS]))
            rules[f"across_{side}"] = beside, 0.576 * _length(outer - inner), across_sd_mm
    return _apply("eye_rule", rules)


def mouth_width(face: Face, skull: Skull, sd_mm: float = 3.0) -> bool:
    """The mouth's corners lie 57% of the way from the canines to the pupils (Stephan 2003)."""
    canines = _length(np.subtract(*(_bone(skull, side, "canine")[0] for side in "LR")))
    pupils = [vertex for side in "LR" if (vertex := cornea(face.face_model, side)) is not None]
    if len(pupils) < 2 or not {"cheilion_L", "cheilion_R"} <= set(face.face_model.landmarks):
        return False
    left, right, left_eye, right_eye = _skin(face, skull, "cheilion_L", "cheilion_R", *pupils)
    excess = _length(left - right) - 0.57 * _length(left_eye - right_eye)
    return _apply("mouth_rule", {"width": (excess, 0.43 * canines, sd_mm)})


def nose_profile(face: Face, skull: Skull, sd_mm: float) -> bool:
    """The nose's projection and length (Rynn et al. 2010). It needs `n`, `rhi`, `ss` and `pr`."""
    nasion, rhinion, spine, prosthion = _bone(skull, "", "n", "rhi", "ss", "pr")
    tip, root = _skin(face, skull, "pronasale", "sellion")
    rules: dict[str, Rule] = {}
    if np.isfinite([nasion, prosthion]).all():
        ahead = unit(np.cross(prosthion - nasion, (-1, 0, 0)))
        projection = (tip - shared(nasion)) @ shared(ahead * np.sign(ahead[_FORWARD]))
        rules["projection"] = projection, 0.83 * _length(rhinion - spine) - 3.5, sd_mm
    rules["length"] = _length(tip - root), 0.74 * _length(nasion - spine) + 3.5, sd_mm
    return _required(_apply("nose_profile_rule", rules), "n and ss")


def nose_width(face: Face, skull: Skull, sd_mm: float, excess_mm: float = 10.0) -> bool:
    """The nose is `excess_mm` wider than its opening, from `al_L` to `al_R`: a rule of thumb."""
    opening = _length(np.subtract(*(_bone(skull, side, "al")[0] for side in "LR")))
    left, right = _skin(face, skull, *(nose_wing(face.face_model, side) for side in "LR"))
    rules = {"width": (_length(left - right), opening + excess_mm, sd_mm)}
    return _required(_apply("nose_width_rule", rules), "al_L and al_R")


def _bone(skull: Skull, side: str, *names: str) -> np.ndarray:
    """Points of the skull in the anatomical frame, with NaN for those that are not marked."""
    keys = [f"{name}_{side}" if side else name for name in names]
    return skull.frame.inverse.apply([skull.points.get(key, np.full(3, np.nan)) for key in keys])


def _skin(face: Face, skull: Skull, *landmarks: str | int) -> list[TensorVariable]:
    offsets = face.points(landmarks) - shared(skull.frame.translation)
    upright = (offsets[:, :, None] * shared(skull.frame.rotation)).sum(axis=1)
    return [upright[row] for row in range(len(landmarks))]


def _length[Vector: (np.ndarray, TensorVariable)](vector: Vector) -> Vector:
    return (vector**2).sum() ** 0.5


def _apply(name: str, rules: dict[str, Rule]) -> bool:
    rules = {part: rule for part, rule in rules.items() if np.isfinite(rule[1])}
    if rules:
        lengths, predictions, sds = zip(*rules.values(), strict=True)
        pm.modelcontext(None).add_coord(f"{name}_part", list(rules))
        expected = pm.Normal.dist(shared(np.array(predictions)), shared(np.array(sds, float)))
        factor(name, expected, pt.stack(lengths), f"{name}_part")
    return bool(rules)


def _required(applied: bool, points: str) -> bool:
    if not applied:
        raise InputError(f"this rule needs the skull's points {points}")
    return applied
