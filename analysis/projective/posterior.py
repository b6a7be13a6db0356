"""The projective shapes of a result's faces, and the change between two results."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from faceskull.analysis.projective.answers import as_in_the_paper, excludes_zero, table_of
from faceskull.analysis.projective.shapes import AXES, Frame, framed
from faceskull.geometry.errors import InputError, blaming
from faceskull.geometry.projective.frames import coordinates
from faceskull.geometry.projective.means import change, chart, vw_mean

if TYPE_CHECKING:
    from faceskull.analysis.results import Model, Result
    from faceskull.diagnostics.pictures import Picture

GROUP = "projective_shape"


class Drawn(NamedTuple):
    """A result's faces at some landmarks. Pose is left out, since no shape depends on it."""

    result: xr.DataTree
    landmarks: list[str]
    points: np.ndarray  # (draw, landmark, 3), in the anatomical frame, chain after chain
    unknown: list[str]  # the names that stand for no fixed point of the face model

    @classmethod
    def of(
        cls,
        given: "Result",
        landmarks: Iterable[object] | None,
        face_model: "Model",
        source: str = "landmarks",
    ) -> "Drawn":
        # Comparing photographs needs none of these, which are slow to import.
        from faceskull.analysis.results import as_result, face_model_of, own_face_model
        from faceskull.formats.results import faces
        from faceskull.formats.skin_points import skin_points

        result = as_result(given)
        model = face_model_of(result, face_model or own_face_model(given))
        names = [*map(str, model.landmarks if landmarks is None else landmarks)]
        with blaming(source):
            known = skin_points(names, model)
        drawn = faces(result, model)
        points = drawn.shapes.vertices(drawn.alpha, [at for at, _ in known.values()])
        offsets = np.reshape([offset for _, offset in known.values()], (-1, 3))
        unknown = [name for name in names if name not in known]
        return cls(result, list(known), model.anatomical_pose.apply(points) + offsets, unknown)

    def frame(self, frame: Frame) -> list[int]:
        """Chosen on the mean face."""
        mean = homogeneous(self.points.mean(axis=0, keepdims=True))
        return framed(mean, self.landmarks, frame, ["the mean face"])[1]

    def require_all(self) -> "Drawn":
        if self.unknown:
            raise InputError(f"the face model has no fixed point {', '.join(self.unknown)}")
        return self


def homogeneous(points: np.ndarray) -> np.ndarray:
    return np.insert(points - points.mean(axis=-2, keepdims=True), 3, 50.0, axis=-1)


def with_shapes(
    result: "Result",
    landmarks: Iterable[object] | None = None,
    *,
    frame: Frame = "best",
    face_model: "Model" = None,
) -> xr.DataTree:
    """A copy of the result with the group `projective_shape`, by default at all named points.

    It holds the unit vectors `y`, which are signed to lie near their mean, and names its `frame`.
    """
    drawn = Drawn.of(result, landmarks, face_model).require_all()
    rows, posterior = drawn.frame(frame), drawn.result["posterior"]
    shapes = coordinates(homogeneous(drawn.points), rows)
    mean = vw_mean(shapes).axis
    shapes *= np.where(np.vecdot(shapes, mean * np.copysign(1, mean[:, 3:])) < 0, -1, 1)[..., None]
    coords = {name: np.asarray(posterior[name]) for name in ("chain", "draw")}
    coords |= {"landmark": np.delete(drawn.landmarks, rows), "coordinate": np.array(AXES)}
    y = xr.DataArray(shapes.reshape([len(labels) for labels in coords.values()]), coords)
    copy = drawn.result.copy()
    copy[GROUP] = xr.Dataset({"y": y}, attrs={"frame": [drawn.landmarks[at] for at in rows]})
    return copy


@dataclass(frozen=True, eq=False, repr=False)
class Band:
    """Where the change from one result's face to another's lies. It is no test, and has no p."""

    intervals: pd.DataFrame  # by `landmark` and `axis`: `difference`, `sd`, `low` and `high`
    frame: Sequence[str]
    probability: float

    @property
    def excludes_zero(self) -> bool:
        return bool(excludes_zero(self.intervals).any())

    def plot_intervals(self) -> "Picture":
        from faceskull.analysis.projective import plots

        return plots.intervals(self.intervals, self._title)

    @property
    def _title(self) -> str:
        return f"Simultaneous {self.probability:g} credible band for the change in shape"

    def __repr__(self) -> str:
        table = as_in_the_paper(self.intervals)
        return f"{self._title} (* excludes 0)\n\n{table}\nFrame: {', '.join(self.frame)}"


def credible_band(
    first: "Result",
    second: "Result",
    landmarks: Iterable[object] | None = None,
    *,
    frame: Frame = "best",
    probability: float = 0.95,
    seed: int | None = 0,
    face_model: "Model" = None,
) -> Band:
    """From draws paired at random. More draws make it more exact, and no narrower."""
    if not 0 < probability < 1:
        raise InputError("the probability must lie between 0 and 1")
    one = Drawn.of(first, landmarks, face_model).require_all()
    two = Drawn.of(second, one.landmarks, face_model).require_all()
    rows = one._replace(points=np.concatenate([one.points, two.points])).frame(frame)
    rng, count = np.random.default_rng(seed), min(len(one.points), len(two.points))
    shapes = (
        coordinates(homogeneous(rng.permutation(own.points)[:count]), rows) for own in (one, two)
    )
    mean, sd, reach = simultaneous(chart(change(*shapes)), probability)
    columns = {"difference": mean, "sd": sd, "low": mean - reach, "high": mean + reach}
    table = table_of(np.delete(one.landmarks, rows).tolist(), **columns)
    return Band(table, [one.landmarks[at] for at in rows], probability)


def simultaneous(draws: np.ndarray, probability: float) -> tuple[np.ndarray, ...]:
    """The mean and SD, and the half-width that holds so many of the draws whole."""
    mean, sd = draws.mean(axis=0), draws.std(axis=0)
    extremes = (np.abs(draws - mean) / sd.clip(1e-300)).max(axis=(1, 2))
    return mean, sd, np.quantile(extremes, probability) * sd
