"""Whether one person's photographs suit a skull: a posterior predictive check."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
from threadpoolctl import threadpool_limits

from faceskull.analysis.projective.answers import Answer, table_of, without_folders
from faceskull.analysis.projective.posterior import Drawn, homogeneous, simultaneous
from faceskull.analysis.projective.space import copies_in, noise_in, require_noise, without_depth
from faceskull.formats.observations import Observations, Sample, as_observations
from faceskull.geometry.errors import InputError, blaming
from faceskull.geometry.projective.album import Album, View
from faceskull.geometry.projective.frames import coordinates
from faceskull.geometry.projective.means import change
from faceskull.geometry.projective.reconstruction import NOISE, reconstruct
from faceskull.geometry.projective.two_views import MIN_MATCHES

if TYPE_CHECKING:
    from faceskull.analysis.results import Model, Result
    from faceskull.diagnostics.pictures import Picture

# How far from the model's point a landmark is put in every photograph: an SD on each axis.
NAMED_MM, NUMBERED_MM = 0.5, 1.0
MIN_DRAWS, MAX_REPLICATES = 100, 20_000
_STATED = 3  # the stated noise counts as so many measured errors
_MAX_NOISE_MM = 1.75
_CAUTION = (
    "This is a lead, never an identification. Many strangers suit a skull's posterior too, and "
    "the posterior can be too narrow for its own person, so neither answer rules anyone in or out."
)


@dataclass(frozen=True, eq=False, repr=False)
class Check(Answer):
    """Its `intervals` hold the photographs' `difference` from the usual replicate, and the band
    in which whole replicates lie.
    """

    distance: float  # the photographs' Mahalanobis distance from the replicates
    replicated: np.ndarray  # that of other replicates
    landmarks: Sequence[str]
    observations: int
    noise: float  # in pixels, as it was simulated

    def facts(self) -> dict[str, Any]:
        keys = "landmarks", "observations", "noise"
        statistic = self.distance if np.isfinite(self.distance) else None
        return (
            super().facts() | {key: getattr(self, key) for key in keys} | {"statistic": statistic}
        )

    def plot_distances(self) -> "Picture":
        from faceskull.analysis.projective import plots

        return plots.distances(self.distance, self.replicated, self.alpha, self.verdict)

    def __repr__(self) -> str:
        return self._told(
            f"Observations: {self.observations}. Landmarks: {len(self.landmarks)}. "
            f"Noise: {self.noise:.2g} pixels",
            f"Frame: {', '.join(self.frame)}",
        )


def check(
    result: "Result",
    photographs: Sample,
    *,
    face_model: "Model" = None,
    alpha: float = 0.05,
    replicates: int = 2000,
    noise: float = NOISE,
    lasting_mm: float | None = None,
    seed: int | None = 0,
) -> Check:
    """Photograph the result's faces as these were taken, and see where their shape falls.

    `photographs` are of one person, at landmarks that are named or numbered as iBUG's. `noise` is
    a first guess, in pixels. `lasting_mm` is the SD of a landmark's error that all of them share.
    """
    sample = as_observations(photographs, "the photographs")
    if any(one.ndim != 3 for one in sample.points):
        raise InputError(f"{sample.source}: the check needs photographs, with a column view")
    drawn = Drawn.of(result, sample.landmarks, face_model, sample.source)
    options = alpha, replicates, noise, lasting_mm, np.random.default_rng(seed)
    return check_drawn(drawn, sample, *options)


@threadpool_limits.wrap(1)
def check_drawn(
    drawn: Drawn,
    sample: Observations,
    alpha: float,
    replicates: int,
    noise: float,
    lasting_mm: float | None,
    rng: np.random.Generator,
) -> Check:
    if not (0 < alpha < 1 and 2 / alpha <= replicates <= MAX_REPLICATES):
        raise InputError(f"alpha must be in (0, 1), and replicates 2 / alpha to {MAX_REPLICATES:,}")
    if len(drawn.points) < MIN_DRAWS or not np.isfinite(drawn.points).all():
        raise InputError(f"the result needs at least {MIN_DRAWS} draws, all of them finite")
    if len(drawn.landmarks) < MIN_MATCHES:
        raise InputError(
            f"{sample.source}: {len(drawn.landmarks)} of its landmarks are fixed points of the "
            f"face model, and {MIN_MATCHES} are needed. Name them as pronasale or ex_L"
        )
    if lasting_mm is None:
        lasting_mm = NUMBERED_MM if drawn.landmarks[0][-1].isdigit() else NAMED_MM
    sample, rows = sample.only(drawn.landmarks), drawn.frame("best")
    doubts = _doubts(sample, noise)
    notes = [f"Not used, as no fixed points of the face: {', '.join(drawn.unknown)}."]
    notes *= bool(drawn.unknown)
    landmarks = np.delete(drawn.landmarks, rows).tolist()
    found, low, high = np.full((3, len(landmarks), 3), np.nan)
    distance, others, p_value = np.nan, np.empty(0), None
    if not doubts:
        album, strays = _album(sample, drawn.points.mean(axis=0))
        notes += strays
        faces = drawn.points[np.arange(replicates) * len(drawn.points) // replicates]
        faces = faces + lasting_mm * rng.standard_normal(faces.shape)
        points, noise = _photographed(album, faces, noise, rng)
        shapes = coordinates(homogeneous(points), rows)
        changes = _bounded(change(shapes, coordinates(homogeneous(album.face), rows)))
        found, replicated = changes[0], changes[1:]
        distance, others = _distances(found.ravel(), replicated.reshape(replicates, -1))
        p_value = (1 + int(np.sum(others >= distance))) / (1 + len(others))
        centre, _, high = simultaneous(replicated, 1 - alpha)
        found, low = found - centre, -high
        noise_mm = noise / np.median([view.camera.scale for view in album.views])
        if noise_mm > _MAX_NOISE_MM and p_value > alpha:
            p_value = None
            doubts.append(
                f"{sample.source}: its views disagree by {noise_mm:.1f} mm on the face, which "
                "would hide a difference. Is a landmark wrong, or are they of two people?"
            )
    return Check(
        p_value,
        None if p_value is None else p_value <= alpha,
        alpha,
        [drawn.landmarks[at] for at in rows],
        table_of(landmarks, difference=found, low=low, high=high),
        without_folders([*doubts, *notes], [sample.source]),
        _CAUTION,
        float(distance),
        others,
        drawn.landmarks,
        len(sample),
        float(noise),
    )


def _doubts(sample: Observations, noise: float) -> list[str]:
    """An observation of several views must show depth itself, and single views must together."""
    require_noise(noise)
    is_seen = np.isfinite(np.concatenate(sample.points)).all(axis=2)
    if lost := [*compress(sample.landmarks, is_seen.sum(axis=0) < 2)]:
        raise InputError(f"{sample.source}: landmark {lost[0]} is not in two of its views")
    named = zip(sample.names, sample.points, strict=True)
    several = {name: views for name, views in named if len(views) > 1}
    found = {}
    for name, views in (several or {"1 and the rest": np.concatenate(sample.points)}).items():
        is_shared = np.isfinite(views).all(axis=2).sum(axis=0) > 1
        with blaming(f"{sample.source}: observation {name}"):
            landmarks = [*compress(sample.landmarks, is_shared)]
            found[name] = reconstruct(views[:, is_shared], landmarks=landmarks)
    measured = np.median([noise_in([one]) for one in found.values()])
    return [*without_depth(sample.source, found, max(noise, measured)), *copies_in(sample)]


def _album(sample: Observations, face: np.ndarray) -> tuple[Album, list[str]]:
    """With a note of each view that counts for less."""
    views = {}
    for name, own in zip(sample.names, sample.points, strict=True):
        for number, pixels in enumerate(own, start=1):
            with blaming(where := f"{sample.source}: observation {name}, view {number}"):
                views[where] = View.of(face, pixels)
    album = Album(face, [*views.values()]).weighed()
    return album, [
        f"{where}: has {view.spread:.0f} times the others' noise, and counts for less. "
        "Is a landmark wrong?"
        for where, view in zip(views, album.views, strict=True)
        if view.spread > 1
    ]


def _photographed(
    album: Album, faces: np.ndarray, stated: float, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    """The points that the real photographs give, then those of each face; and the noise.

    That is told by how far the real ones disagree, and each face gets its own draw of it.
    """
    real, squares = album.points(view.pixels for view in album.views)
    squares, freedom = squares + _STATED * stated**2, album.freedom + _STATED
    noises = np.sqrt(squares / rng.chisquare(freedom, (len(faces), 1, 1)))
    pictures = (
        view.picture(faces)
        + view.spread * noises * rng.standard_normal((len(faces), *view.pixels.shape))
        for view in album.views
    )
    return np.vstack([real[None], album.points(pictures)[0]]), float(np.sqrt(squares / freedom))


def _bounded(changes: np.ndarray) -> np.ndarray:
    """As the chart near the identity, but one wild replicate cannot swamp the covariance."""
    return changes[..., :3] * np.copysign(1, changes[..., 3:])


def _distances(real: np.ndarray, replicated: np.ndarray) -> tuple[float, np.ndarray]:
    """From the first half of the replicates: of the real one, and of each in the second half.

    Neighbouring draws are alike, so replicates that set the scale would lie too near.
    """
    first, second = np.array_split(replicated, 2)
    covariance = np.cov(first.T)
    covariance += np.diag(np.diag(covariance)) / len(first)
    offsets = np.vstack([real, second]) - first.mean(axis=0)
    distances = np.sqrt(np.vecdot(offsets, np.linalg.solve(covariance, offsets.T).T))
    return distances[0], distances[1:]
