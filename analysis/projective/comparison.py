"""Whether two samples differ in mean projective shape."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from faceskull.analysis.projective.answers import (
    Answer,
    as_in_the_paper,
    table_of,
    without_folders,
)
from faceskull.analysis.projective.methods import METHODS, Outcome, TwoSamples
from faceskull.analysis.projective.shapes import Frame, Shapes, is_best, shapes_of
from faceskull.formats.observations import Sample, as_observations, rows_of
from faceskull.geometry.errors import InputError, blaming
from faceskull.geometry.pose import unit
from faceskull.geometry.projective.means import SINGULAR, product
from faceskull.geometry.projective.reconstruction import NOISE

if TYPE_CHECKING:
    from faceskull.diagnostics.pictures import Picture

type Change = Mapping[str, ArrayLike] | ArrayLike | None

MAX_RESAMPLES = 100_000
_MEASURED_FROM = 5  # observations in a group
_CAUTION = (
    "No evidence of a difference does not show that two faces are one. Repeated photographs "
    "compare two people, not two populations, and both need like viewpoints."
)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Answer):
    """Print it for the paper's table. Its `intervals` also have each standard error, `se`."""

    method: str
    statistic: float  # the greatest |D| / se, or the chi-square
    shapes: Shapes
    resampled: np.ndarray | None  # the bootstrap's D, (resample, coordinate)
    failed_resamples: int
    covariance: np.ndarray  # of D
    delta: dict[str, list[float]] | None  # the change that was tested for, as quaternions

    def facts(self) -> dict[str, Any]:
        return super().facts() | {
            "samples": self.shapes.names,
            "delta": self.delta,
            "method": self.method,
            "statistic": self.statistic,
            "frame_score": self.shapes.score,
            "observations": [len(sample) for sample in self.shapes.samples],
            "failed_resamples": self.failed_resamples,
        }

    def plot_intervals(self) -> "Picture":
        from faceskull.analysis.projective import plots

        return plots.intervals(self.intervals, f"{self._title}: {self.verdict}")

    def plot_marginals(self) -> "Picture":
        """The bootstrap's differences, for the six landmarks that differ most."""
        from faceskull.analysis.projective import plots

        if self.resampled is None:
            raise InputError(f"the method {self.method} has no bootstrap")
        return plots.marginals(self.intervals, self.resampled, self.verdict)

    def plot_points(self) -> "Picture":
        """Every observation's points, under the projective map that lays them on the others'."""
        from faceskull.analysis.projective import plots

        return plots.points(self.shapes)

    @property
    def _title(self) -> str:
        change = "the change in mean shape" + ", beyond delta" * bool(self.delta)
        return f"Simultaneous {1 - self.alpha:.4g} intervals for {change}"

    def __repr__(self) -> str:
        named = zip(self.shapes.names, self.shapes.samples, strict=True)
        sizes = " and ".join(f"{len(sample)} of {name}" for name, sample in named)
        table = f"{self._title} (* excludes 0)\n\n{as_in_the_paper(self.intervals)}"
        return self._told(
            table * (self.reject is not None),
            f"Observations: {sizes}\nMethod: {self.method}. Statistic: {self.statistic:.4g}",
            f"Frame: {', '.join(self.frame)} (score {self.shapes.score:.3g})",
        )


def compare(
    first: Sample,
    second: Sample,
    *,
    method: str = "default",
    frame: Frame = "best",
    delta: Change = None,
    alpha: float = 0.05,
    resamples: int = 9999,
    seed: int | np.random.Generator | None = 0,
    noise: float = NOISE,
    robust: bool = False,
) -> Comparison:
    """Test whether the first mean is the second times `delta`, which by default is no change.

    Each sample is a file, `Observations`, or an array for each observation. `method` is `default`,
    `max-t`, `bonferroni`, `chi-square` or `permutation`. `delta` has a quaternion, or the chart's
    three numbers, for each landmark outside the frame: as rows, or by name.
    """
    if method not in METHODS:
        raise InputError(f"the method must be one of {', '.join(METHODS)}")
    if not (0 < alpha < 1 and 1 / alpha - 1 <= resamples <= MAX_RESAMPLES):
        raise InputError(f"alpha must be in (0, 1), and resamples 1 / alpha to {MAX_RESAMPLES:,}")
    if delta is not None and is_best(frame):
        raise InputError("a delta belongs to one frame, so name the five landmarks of that too")
    samples = as_observations(first, "sample 1"), as_observations(second, "sample 2")
    for sample in samples:
        if len(sample) < 2:
            raise InputError(f"{sample.source}: has only observation {sample.names[0]}; it needs 2")
    shapes = shapes_of(*samples, frame=frame, noise=noise, robust=robust)
    one, two = shapes.groups
    changes = _as_quaternions(delta, shapes)
    both = np.concatenate([one, product(two, changes)])
    test = TwoSamples(both, len(one), alpha, int(resamples), np.random.default_rng(seed))
    sources = [sample.source for sample in samples]
    with blaming(" and ".join(sources)):
        _require_a_difference(test, shapes)
        outcome = METHODS[method](test)
    (found, errors), low, high = test.estimate, outcome.low, outcome.high
    reject = bool((low > 0)[test.varies].any() or (high < 0)[test.varies].any())
    reject = reject if method == "bonferroni" else bool(outcome.p_value <= alpha)
    doubts = [*shapes.doubts, *([] if reject else _too_few(test, outcome))]
    if doubts:  # or they would be read as an answer
        low = high = np.full(len(found), np.nan)
    return Comparison(
        None if doubts else float(outcome.p_value),
        None if doubts else reject,
        alpha,
        shapes.frame,
        table_of(shapes.landmarks, difference=found, se=errors, low=low, high=high),
        without_folders([*doubts, *shapes.notes, *_warnings(method, test, outcome)], sources),
        _CAUTION,
        method,
        float(outcome.statistic),
        shapes,
        outcome.resampled,
        outcome.failed,
        test.covariances.sum(axis=0),
        None if delta is None else dict(zip(shapes.landmarks, changes.tolist(), strict=True)),
    )


def cross_validate(sample: Sample, *, seed: int | None = 0, **options: Any) -> Comparison:
    """Compare two random halves of one sample (section 4). They should not differ."""
    whole, rng = as_observations(sample, "the sample"), np.random.default_rng(seed)
    if len(whole) < 4:
        raise InputError(f"{whole.source}: has {len(whole)} observations; a split needs 4")
    halves = np.split(rng.permutation(len(whole)), [len(whole) // 2])
    first, second = (
        replace(whole.at(np.sort(rows)), source=f"{whole.source} (half {at})")
        for at, rows in enumerate(halves, start=1)
    )
    return compare(first, second, seed=rng, **options)


def _as_quaternions(delta: Change, shapes: Shapes) -> np.ndarray:
    changes = np.tile([0.0, 0, 0, 1], (len(shapes.landmarks), 1))
    try:
        if isinstance(delta, Mapping):
            with blaming(f"delta: outside the frame {', '.join(shapes.frame)}, the sample"):
                rows = rows_of(delta, shapes.landmarks)
            given = np.array(list(delta.values()), float)
        else:
            rows, given = (
                [*range(len(changes))],
                np.array(changes if delta is None else delta, float),
            )
        changes[rows] = given if given.shape[-1] != 3 else np.insert(given, 3, 1, axis=-1)
    except InputError:
        raise
    except IndexError, ValueError:
        changes[:] = np.nan
    if not (np.isfinite(changes).all() and changes.any(axis=1).all()):
        raise InputError(f"delta needs 3 or 4 numbers for each of {', '.join(shapes.landmarks)}")
    return unit(changes)


def _require_a_difference(test: TwoSamples, shapes: Shapes) -> None:
    found = test.estimate[0]
    for is_bad, cause in (
        (np.isnan(found), "are half a turn apart, which is outside the chart"),
        (~test.varies & (np.abs(found) > SINGULAR), "differ, with no spread to judge that by"),
    ):
        if is_bad.any():
            raise InputError(
                f"the means of landmark {shapes.landmarks[is_bad.argmax() // 3]} {cause}"
            )
    if not test.varies.any():
        raise InputError("every observation has the same shape, so there is no spread to judge by")


def _too_few(test: TwoSamples, outcome: Outcome) -> list[str]:
    if outcome.least_p > test.alpha:
        return ["With these observations, this method could find no difference, however large."]
    return ["So few observations would miss most differences."] * int(
        test.sizes.min() < _MEASURED_FROM
    )


def _warnings(method: str, test: TwoSamples, outcome: Outcome) -> list[str]:
    fewest, skipped = test.sizes.min(), (~test.varies).sum()
    enough = {"bonferroni": 100, "chi-square": 20 * test.shapes.shape[1]}.get(method, 0)
    said = {
        f"The level is not measured for under {_MEASURED_FROM} observations a group.": (
            fewest < _MEASURED_FROM
        ),
        f"With under {enough} observations a group, this method rejects too often.": fewest
        < enough,
        "A permutation test needs groups of equal spread.": method == "permutation",
        f"{skipped} coordinates do not vary, and were skipped.": skipped,
        f"{outcome.failed} resamples were degenerate, and count as extreme.": outcome.failed,
    }
    return [warning for warning, is_due in said.items() if is_due]
