"""The projective shapes of one or more samples, in one frame."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import compress
from pathlib import PurePath
from typing import Literal

import numpy as np
import xarray as xr

from faceskull.analysis.projective.space import in_space
from faceskull.formats.observations import (
    Observations,
    Sample,
    as_observations,
    natural_order,
    not_among,
    rows_of,
)
from faceskull.geometry.errors import InputError, blaming
from faceskull.geometry.projective import frames
from faceskull.geometry.projective.means import SINGULAR, vw_mean
from faceskull.geometry.projective.reconstruction import NOISE

type Frame = Literal["best", "paper"] | Iterable[object]

AXES = ["x", "y", "z", "t"]
MAX_LANDMARKS = 300
_WEAK_SCORE = 0.05
_THIN = 0.05  # a set of points that is this much thinner than long
_LEAST_AGREEMENT = 0.85  # the squared cosine between a landmark's coordinates and their mean
_LEAST_FROM_VIEWS = 0.6


@dataclass(frozen=True, eq=False, repr=False)
class Shapes:
    """Make them with `shapes_of`."""

    samples: Sequence[Observations]  # with their landmarks in one order
    points: np.ndarray  # (observation, landmark, 4), of all the samples
    rows: list[int]  # of the frame's landmarks
    score: float
    doubts: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def frame(self) -> list[str]:
        return [self.samples[0].landmarks[at] for at in self.rows]

    @property
    def landmarks(self) -> list[str]:
        """Those outside the frame, which have coordinates."""
        return np.delete(self.samples[0].landmarks, self.rows).tolist()

    @property
    def names(self) -> list[str]:
        """Of the samples, without their folders."""
        return [PurePath(sample.source).name for sample in self.samples]

    @property
    def groups(self) -> list[np.ndarray]:
        """Each sample's unit vectors, (observation, landmark, 4). Their signs mean nothing."""
        ends = np.cumsum([len(sample) for sample in self.samples])
        return np.split(frames.coordinates(self.points, self.rows), ends[:-1])

    def labelled(self) -> xr.DataArray:
        names = [name for sample in self.samples for name in sample.names]
        groups = [at for at, sample in enumerate(self.samples, 1) for _ in sample.names]
        coords = {"observation": names, "landmark": self.landmarks, "coordinate": AXES}
        shapes = xr.DataArray(np.concatenate(self.groups), coords, attrs={"frame": self.frame})
        return shapes.assign_coords(group=("observation", groups))


def shapes_of(
    *samples: Sample, frame: Frame = "best", noise: float = NOISE, robust: bool = False
) -> Shapes:
    """`frame` is `best`, `paper` for the first five landmarks, or five names.

    `noise` is a landmark's SD in pixels. With `robust`, one that is matched wrongly in any
    observation is left out of all.
    """
    given = _aligned([as_observations(one, f"sample {at}") for at, one in enumerate(samples, 1)])
    found = [in_space(sample, noise, robust) for sample in given]
    doubts = [doubt for one in found for doubt in one.doubts]
    notes = [note for one in found for note in one.notes]
    points = np.concatenate([one.points for one in found])
    if not (is_kept := np.isfinite(points).all(axis=(0, 2))).all():
        names = given[0].landmarks
        notes.append(f"Left out, as matched wrongly: {', '.join(compress(names, ~is_kept))}.")
        if is_kept.sum() <= frames.SIZE:
            raise InputError(f"{given[0].source}: {notes[-1]} Too few are left; is --noise right?")
        given, points = [one.only(compress(names, is_kept)) for one in given], points[:, is_kept]
    where = [f"{one.source}: observation {name}" for one in given for name in one.names]
    even, rows, score = framed(points, given[0].landmarks, frame, where)
    shapes = Shapes(given, even, rows, score, doubts, notes)
    if score < _WEAK_SCORE:
        notes.append(f"The frame is nearly flat, with a score of {score:.3f}: that costs power.")
    for sample, own in zip(given, shapes.groups, strict=True):
        mean, values = vw_mean(own)
        if (is_focal := values[:, 3] - values[:, 2] < SINGULAR).any():
            name = shapes.landmarks[is_focal.argmax()]
            raise InputError(f"{sample.source}: the mean of landmark {name} is not unique")
        doubts += _only_noise(sample, np.median(np.vecdot(own, mean) ** 2, axis=1), frame)
    return shapes


def framed(
    points: np.ndarray, landmarks: Sequence[str], frame: Frame, where: Sequence[str]
) -> tuple[np.ndarray, list[int], float]:
    """Isotropic points, the frame's rows, and its score. `where` names each observation."""
    if not frames.SIZE < len(landmarks) <= MAX_LANDMARKS:
        raise InputError(
            f"{where[0]} has {len(landmarks)} landmarks; {frames.SIZE + 1} to {MAX_LANDMARKS} "
            "are needed"
        )
    if (is_flat := frames.is_flat(points)).any():
        raise InputError(
            f"{where[int(is_flat.argmax())]} has coplanar landmarks, so we cannot decide"
        )
    even = frames.isotropic(points)
    if is_best(frame):
        # Its order changes the coordinates, and so must not depend on that of a file's rows.
        rows = sorted(frames.best_frame(even), key=lambda row: natural_order(landmarks[row]))
    elif isinstance(frame, str):
        if frame != "paper":
            raise InputError(f"a frame is best, paper, or five landmarks, and not {frame!r}")
        rows = list(range(frames.SIZE))
    else:
        with blaming(where[0]):
            rows = rows_of(frame, landmarks)
        if len(rows) != frames.SIZE:
            raise InputError(f"a frame has {frames.SIZE} landmarks, and not {len(rows)}")
    volumes = frames.volumes(even, rows)
    if not volumes.min() >= frames.COPLANAR:
        at, without = divmod(int(volumes.argmin()), frames.SIZE)
        four = ", ".join(landmarks[row] for row in np.delete(rows, without))
        advice = "No other frame is better" if is_best(frame) else "Choose another frame"
        raise InputError(f"{where[at]}: the frame's landmarks {four} are coplanar. {advice}")
    return even, rows, float(volumes.min())


def _only_noise(sample: Observations, agreement: np.ndarray, frame: Frame) -> list[str]:
    """A projective map may thin good points too, but those still have the others' shape."""
    for name, points, own in zip(sample.names, sample.points, agreement, strict=True):
        if points.shape[-1] == 3 and own < _LEAST_AGREEMENT:
            spans = np.linalg.svdvals(points - points.mean(axis=0))
            if spans[2] < _THIN * spans[0]:
                return [f"{sample.source}: observation {name} lies on a plane, but for noise."]
    # In a frame that was given, scatter may be the frame's fault; and photographs have more.
    least = _LEAST_AGREEMENT if sample.points[0].ndim == 2 else _LEAST_FROM_VIEWS
    if is_best(frame) and np.median(agreement) < least:
        return [f"{sample.source}: its observations share no shape. Are their labels mixed?"]
    return []


def is_best(frame: Frame) -> bool:
    return isinstance(frame, str) and frame == "best"


def _aligned(samples: list[Observations]) -> list[Observations]:
    first = samples[0]
    if len(first.landmarks) > MAX_LANDMARKS:
        raise InputError(f"{first.source}: over the limit of {MAX_LANDMARKS} landmarks")
    for other in samples[1:]:
        for one, two in ((first, other), (other, first)):
            if odd := not_among(one.landmarks, two.landmarks):
                raise InputError(f"{one.source} has landmark {odd[0]}, which {two.source} lacks")
    return [sample.only(first.landmarks) for sample in samples]
