"""A skull's faces as a Gaussian over forms, from draws that are few for so many dimensions."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression

from faceskull.analysis.ranking.forms import Forms
from faceskull.geometry.errors import InputError
from faceskull.geometry.faces import Faces

BLOCKS = 20
MIN_DRAWS = 2 * BLOCKS
_VARIANCES = (1e-5, 0.99)  # a skull can only narrow the population, whose variance is 1


@dataclass(frozen=True, eq=False)
class Posterior:
    """The first row of each array is the estimate. Each other row leaves out a block of draws."""

    mean: np.ndarray  # (estimate, component)
    axes: np.ndarray  # (estimate, component, axis)
    variances: np.ndarray  # (estimate, axis)

    @classmethod
    def of_faces(cls, faces: Faces, forms: Forms, components: int) -> Posterior:
        slopes = forms.slopes(faces.shapes)[:components]
        # A model with fewer components, or with no discrepancy, says nothing of those.
        unsaid, axes = np.linalg.eigh(np.eye(components) - slopes @ slopes.T)
        return cls.of_draws(faces.alpha @ slopes.T, (axes * unsaid.clip(0)) @ axes.T)

    @classmethod
    def of_draws(cls, draws: np.ndarray, unsaid: np.ndarray) -> Posterior:
        """From rows in the chains' order. `unsaid` is a covariance that they leave out.

        By chance, a sample's narrowest axes are too narrow, and would pass for knowledge. So each
        axis takes the variance that it has in draws that did not choose it (Bartz 2016).
        """
        if len(draws) < MIN_DRAWS or not np.isfinite(draws).all():
            raise InputError(f"ranking needs at least {MIN_DRAWS} draws, all of them finite")
        blocks = np.array_split(draws, BLOCKS)
        counts, sums, squares = (
            np.array([np.sum(parts, axis=0), *(np.sum(parts, axis=0) - parts)])
            for parts in zip(*((len(b), b.sum(axis=0), b.T @ b) for b in blocks), strict=True)
        )
        mean = sums / counts[:, None]
        covariance = squares / counts[:, None, None] - mean[:, :, None] * mean[:, None] + unsaid
        found, axes = np.linalg.eigh(covariance)
        more = (axes * (unsaid @ axes)).sum(axis=1)
        held_out = [((b - mean[at]) @ axes[at]) ** 2 + more[at] for at, b in enumerate(blocks, 1)]
        variances = isotonic_regression(np.vstack(held_out).mean(axis=0)).x
        variances = np.maximum(variances + found - found[0], variances / 2)
        return cls(mean, axes, variances.clip(*_VARIANCES))

    def alone(self) -> Posterior:
        """Without the rows that give the Monte Carlo error."""
        return Posterior(self.mean[:1], self.axes[:1], self.variances[:1])


def repeats(estimates: np.ndarray) -> np.ndarray:
    """What other runs might have given, from a quantity's value for each row: a jackknife."""
    others = estimates[1:]
    return estimates[0] + (BLOCKS - 1) ** 0.5 * (others - others.mean(axis=0))
