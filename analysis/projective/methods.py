"""The two-sample tests (section 3), on arrays."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from math import ceil, comb
from typing import NamedTuple

import numpy as np
from scipy import special

from faceskull.geometry.errors import InputError
from faceskull.geometry.projective.means import covariances, differences

NO_SPREAD = 1e-11  # a standard error that is only rounding
_BLOCK = 20_000  # landmarks times resamples, at a time


class Outcome(NamedTuple):
    statistic: float
    p_value: float
    low: np.ndarray  # of simultaneous intervals
    high: np.ndarray
    resampled: np.ndarray | None = None  # the bootstrap's D, (resample, coordinate)
    failed: int = 0  # resamples with no mean, no chart or no spread, which count as extreme
    least_p: float = 0.0  # that any difference could have given


@dataclass(frozen=True, eq=False)
class TwoSamples:
    """Every vector has the 3q coordinates of the chart."""

    shapes: np.ndarray  # (observation, landmark, 4)
    first: int  # how many are of the first group
    alpha: float
    resamples: int
    rng: np.random.Generator

    @cached_property
    def estimate(self) -> tuple[np.ndarray, np.ndarray]:
        """D, and its standard errors."""
        found, errors = differences(self.shapes, np.arange(len(self.shapes))[None], self.first)
        return found.ravel(), errors.ravel()

    @cached_property
    def varies(self) -> np.ndarray:
        return self.estimate[1] > NO_SPREAD

    @cached_property
    def scores(self) -> np.ndarray:
        """|D| over its standard error; 0 for a coordinate that does not vary."""
        found, errors = self.estimate
        return np.abs(found) / np.where(self.varies, errors, np.inf)

    def bootstrap(self) -> Outcome:
        """Max-T, with the standard errors computed anew in each resample."""
        resampled, extremes = self._extremes(self._with_replacement(), self.estimate[0])
        return self._of_extremes(extremes)._replace(resampled=resampled)

    def bounded(self) -> Outcome:
        """The bootstrap, never stricter than Welch's t with Bonferroni's correction.

        A small sample's resamples often hold two or three distinct observations. Their standard
        errors are then far too small, and their tail far too long.
        """
        plain, (found, errors), count = self.bootstrap(), self.estimate, self.varies.sum()
        parts = np.diagonal(self.covariances, axis1=1, axis2=2)[:, self.varies]
        shares = parts / parts.sum(axis=0)
        # A group whose variance is low by chance would lend its coordinate too much freedom.
        both = shares, shares.mean(axis=1, keepdims=True)
        freedom = np.minimum(*(1 / (1 / (self.sizes - 1) @ own**2) for own in both))
        p_value = 2 * count * special.stdtr(freedom, -self.scores[self.varies]).min()
        reach = np.zeros(len(found))
        reach[self.varies] = -special.stdtrit(freedom, self.alpha / (2 * count))
        return plain._replace(
            p_value=min(plain.p_value, max(p_value, 1 / (self.resamples + 1))),
            low=np.maximum(plain.low, found - reach * errors),
            high=np.minimum(plain.high, found + reach * errors),
            least_p=0.0,
        )

    def percentile(self) -> Outcome:
        """The paper's intervals, made simultaneous by Bonferroni's correction."""
        plain = self.bootstrap()
        assert plain.resampled is not None
        varying, tails = plain.resampled[:, self.varies], 2 * self.varies.sum()
        # A resample with no value counts on both sides.
        below, above = (np.where(np.isnan(varying), end, varying) for end in (-np.inf, np.inf))
        low, high = np.zeros((2, len(self.varies)))
        at = int(self.alpha / tails * self.resamples)
        low[self.varies] = np.partition(below, at, axis=0)[at]
        high[self.varies] = -np.partition(-above, at, axis=0)[at]
        beyond = min((below <= 0).sum(axis=0).min(), (above >= 0).sum(axis=0).min())
        p_value = min(max(tails * beyond, 1) / self.resamples, 1)
        least = tails * np.isnan(varying).mean(axis=0).min()
        return plain._replace(p_value=p_value, low=low, high=high, least_p=least)

    def chi_square(self) -> Outcome:
        """Theorem 3.1, with Scheffé's intervals."""
        (found, errors), count = self.estimate, self.varies.sum()
        if len(self.shapes) - 2 < count:
            raise InputError(
                f"the chi-square needs {count + 2} observations in all for {count} coordinates, "
                f"and has {len(self.shapes)}: its covariance is singular. Use the default"
            )
        scaled = self.covariances.sum(axis=0) / np.outer(errors, errors).clip(NO_SPREAD**2)
        values, axes = np.linalg.eigh(scaled[self.varies][:, self.varies])
        if values[0] < 1e-12 * values[-1]:
            raise InputError("the chi-square's covariance is singular. Use the default")
        statistic = np.sum(((np.sign(found) * self.scores)[self.varies] @ axes) ** 2 / values)
        reach = np.sqrt(special.chdtri(count, self.alpha)) * errors
        return Outcome(statistic, special.chdtrc(count, statistic), found - reach, found + reach)

    def permutation(self) -> Outcome:
        """Over every split, if there are no more of those than of resamples."""
        every = np.arange(len(self.shapes))
        splits = comb(len(every), self.first)
        if splits <= self.resamples + 1:
            firsts = list(combinations(every, self.first))[1:]  # the first is the data's own
            rows = np.array([[*some, *(at for at in every if at not in some)] for some in firsts])
            blocks = iter(np.array_split(rows, ceil(len(rows) / self._block)))
        else:
            tiles = (np.tile(every, (size, 1)) for size in self._blocks)
            blocks = (self.rng.permuted(tile, axis=1) for tile in tiles)
        outcome = self._of_extremes(self._extremes(blocks, 0.0)[1])
        mirrored = 2 if 2 * self.first == len(every) else 1
        return outcome._replace(least_p=max(outcome.least_p, mirrored / splits))

    def _of_extremes(self, extremes: np.ndarray) -> Outcome:
        (found, errors), statistic, total = self.estimate, self.scores.max(), len(extremes) + 1
        p_value = (1 + np.sum(extremes >= statistic * (1 - 1e-9))) / total
        limit = np.sort(np.r_[extremes, np.inf])[ceil((1 - self.alpha) * total - 1e-9) - 1]
        reach, failed = np.where(self.varies, limit, 0) * errors, int(np.isinf(extremes).sum())
        ends = found - reach, found + reach
        return Outcome(statistic, p_value, *ends, None, failed, (1 + failed) / total)

    def _extremes(
        self, blocks: Iterator[np.ndarray], about: np.ndarray | float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each resample's D, and its greatest score."""
        varies = self.varies

        def of_block(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            found, errors = (
                part.reshape(len(rows), -1) for part in differences(self.shapes, rows, self.first)
            )
            scores = np.full(found.shape, np.inf)
            np.divide(np.abs(found - about), errors, out=scores, where=errors > NO_SPREAD)
            return found.astype(np.float32), scores.max(axis=1, where=varies, initial=0)

        with ThreadPoolExecutor(4) as threads:
            resampled, extremes = zip(*threads.map(of_block, blocks), strict=True)
        return np.concatenate(resampled), np.concatenate(extremes)

    def _with_replacement(self) -> Iterator[np.ndarray]:
        ends = (0, self.first), (self.first, len(self.shapes))
        for size in self._blocks:
            yield np.hstack([self.rng.integers(a, b, (size, b - a), np.int32) for a, b in ends])

    @property
    def _block(self) -> int:
        return _BLOCK // self.shapes.shape[1]

    @property
    def _blocks(self) -> list[int]:
        return np.diff([*range(0, self.resamples, self._block), self.resamples]).tolist()

    @property
    def sizes(self) -> np.ndarray:
        return np.array([self.first, len(self.shapes) - self.first])

    @cached_property
    def covariances(self) -> np.ndarray:
        return covariances(self.shapes, self.first)


METHODS: dict[str, Callable[[TwoSamples], Outcome]] = {
    "default": TwoSamples.bounded,
    "max-t": TwoSamples.bootstrap,
    "bonferroni": TwoSamples.percentile,
    "chi-square": TwoSamples.chi_square,
    "permutation": TwoSamples.permutation,
}
