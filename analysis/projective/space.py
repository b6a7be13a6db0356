"""The points in space of each observation of a sample, and any reason to doubt them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from faceskull.formats.observations import Observations
from faceskull.geometry.errors import InputError, blaming
from faceskull.geometry.projective.reconstruction import FLAT, Reconstruction, reconstruct

_NOISY = 3.0  # times the noise that was stated
_STRAY = 6.0  # times the median observation's


class InSpace(NamedTuple):
    points: np.ndarray  # (observation, landmark, 4); NaN where one was matched wrongly
    doubts: list[str]  # with any of these, no test can decide
    notes: list[str]


def in_space(sample: Observations, noise: float, robust: bool = False) -> InSpace:
    require_noise(noise)
    points, found = [], {}
    for name, given in zip(sample.names, sample.points, strict=True):
        with blaming(f"{sample.source}: observation {name}"):
            if given.ndim == 2:
                points.append(_homogeneous(given, sample.landmarks))
            else:
                found[name] = reconstruct(
                    given, robust=robust, noise=noise, landmarks=sample.landmarks
                )
                points.append(found[name].points)
    doubts, notes = _of_views(sample.source, found, noise) if found else ([], [])
    return InSpace(np.array(points), [*doubts, *copies_in(sample)], notes)


def require_noise(noise: float) -> None:
    if not 0 < noise < np.inf:
        raise InputError("the noise must be above 0 pixels")


def copies_in(sample: Observations) -> list[str]:
    """They would pass for agreement, and make any difference significant."""
    first: dict[bytes, str] = {}
    for name, points in zip(sample.names, sample.points, strict=True):
        if (original := first.setdefault(points.tobytes(), name)) != name:
            return [f"{sample.source}: observation {name} is a copy of {original}. Remove it."]
    return []


def without_depth(source: str, found: dict[str, Reconstruction], noise: float) -> list[str]:
    flat = [name for name, one in found.items() if not one.shows_depth(noise)]
    if not flat:
        return []
    more = f", and {len(flat) - 1} more," * (len(flat) > 1)
    return [
        f"{source}: observation {flat[0]}{more} shows no depth above the noise of {noise:.2g} "
        f"pixels. Perhaps {FLAT}. If the unit is not the pixel, give --noise in that unit."
    ]


def noise_in(found: Iterable[Reconstruction]) -> float:
    """As far as the views' disagreement shows it."""
    squares, freedom = np.sum([(one.squares, one.freedom) for one in found], axis=0)
    return float(np.sqrt(squares / freedom)) if freedom else 0.0


def _of_views(
    source: str, found: dict[str, Reconstruction], noise: float
) -> tuple[list[str], list[str]]:
    each = {name: noise_in([one]) for name, one in found.items()}
    limit = max(_NOISY * noise, _STRAY * float(np.median([*each.values()])))
    sound = {name: one for name, one in found.items() if each[name] <= limit}
    measured = noise_in(sound.values())
    doubts = [
        f"{source}: the views of observation {name} disagree by {each[name]:.2g} pixels, far more "
        "than the others'. Mend its landmarks, or try --robust."
        for name in found
        if name not in sound
    ]
    notes = {
        f"{source}: its views disagree by {measured:.2g} pixels. Did the face move?": (
            measured > _NOISY * noise
        ),
        f"{source}: eight landmarks in two views cannot show the noise, so --noise is trusted.": (
            not any(one.freedom for one in found.values())
        ),
    }
    doubts += without_depth(source, sound, max(noise, measured))
    return doubts, [note for note, is_due in notes.items() if is_due]


def _homogeneous(points: np.ndarray, landmarks: Sequence[str]) -> np.ndarray:
    if (is_lost := ~np.isfinite(points).all(axis=1)).any():
        raise InputError(f"has no position for landmark {landmarks[int(is_lost.argmax())]}")
    if points.shape[1] == 3:  # far from the origin, all would point one way
        points = points - np.median(points, axis=0)
        return np.c_[points, np.full(len(points), np.median(np.linalg.norm(points, axis=1)))]
    if not (is_there := points.any(axis=1)).all():
        raise InputError(f"landmark {landmarks[int(is_there.argmin())]} is the zero vector")
    return points
