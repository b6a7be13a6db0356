"""The points in space of each observation of a sample, and any reason to doubt them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from faceskull.formats.observations import Observations
from faceskull.geometry.errors import InputError, blaming
from faceskull.geometry.projective.reconstruction import FLAT, Reconstruction, reconstruct

_NOISY = 3.0  # times the noise that was stated


class InSpace(NamedTuple):
    points: np.ndarray  # (observation, landmark, 4); NaN where one was matched wrongly
    doubts: list[str]  # with any of these, no test can decide
    notes: list[str]


def in_space(sample: Observations, noise: float, robust: bool = False) -> InSpace:
    if not 0 < noise < np.inf:
        raise InputError("the noise must be above 0 pixels")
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
    squares = sum(float(one.squares) for one in found.values())
    freedom = sum(one.freedom for one in found.values())
    measured, notes = np.sqrt(squares / freedom) if freedom else 0.0, []
    if measured > _NOISY * noise:
        worst = max(found, key=lambda name: float(found[name].squares))
        notes.append(
            f"{sample.source}: its views disagree by {measured:.1f} pixels, most in observation "
            f"{worst}. Are some landmarks wrong, or did the face move?"
        )
    if len({one.tobytes() for one in sample.points}) < len(sample):
        notes.append(f"{sample.source}: some observations are copies, and count as independent.")
    doubts = _without_depth(sample.source, found, max(noise, measured))
    return InSpace(np.array(points), doubts, notes)


def _without_depth(source: str, found: dict[str, Reconstruction], noise: float) -> list[str]:
    flat = [name for name, one in found.items() if not one.shows_depth(noise)]
    if not flat:
        return []
    more = f", and {len(flat) - 1} more," * (len(flat) > 1)
    return [
        f"{source}: observation {flat[0]}{more} shows no depth above the noise of {noise:.2g} "
        f"pixels. Perhaps {FLAT}."
    ]


def _homogeneous(points: np.ndarray, landmarks: Sequence[str]) -> np.ndarray:
    if (is_lost := ~np.isfinite(points).all(axis=1)).any():
        raise InputError(f"has no position for landmark {landmarks[int(is_lost.argmax())]}")
    if points.shape[1] == 3:  # far from the origin, all would point one way
        points = points - np.median(points, axis=0)
        return np.c_[points, np.full(len(points), np.median(np.linalg.norm(points, axis=1)))]
    if not (is_there := points.any(axis=1)).all():
        raise InputError(f"landmark {landmarks[int(is_there.argmin())]} is the zero vector")
    return points
