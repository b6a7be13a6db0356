"""What is known of one person's coefficients."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from faceskull.geometry.errors import InputError

MAX_STRAIN = 2.5  # the root mean square of the coefficients, which is 1 in the population
UNLIKELY = "no likely face fits it"


@dataclass(frozen=True, eq=False)
class Fit:
    """A Gaussian over a face's coefficients, which were standard normal before it was seen."""

    mean: np.ndarray
    covariance: np.ndarray
    misfit_mm: float

    def __post_init__(self) -> None:
        if not np.sqrt(np.mean(self.mean**2)) < MAX_STRAIN:
            raise InputError(f"{UNLIKELY}. Is it an adult's, and at its true size?")

    @classmethod
    def pooled(cls, fits: Sequence[Fit], weights: Sequence[float]) -> Fit:
        """From separate records of one face, each of which counts by its weight."""
        precisions, pulls = _evidence(fits, weights)
        covariance = np.linalg.inv(precisions.sum(axis=0) + np.eye(pulls.shape[1]))
        return cls(covariance @ pulls.sum(axis=0), covariance, max(fit.misfit_mm for fit in fits))


def log_odds_of_one_face(fits: Sequence[Fit], weights: Sequence[float]) -> np.ndarray:
    """For each two records, the Bayes factor of one face behind both, against a face for each."""

    def marginals(precisions: np.ndarray, pulls: np.ndarray) -> np.ndarray:
        whole = precisions + np.eye(pulls.shape[1])
        means = np.linalg.solve(whole, pulls[..., None])[..., 0]
        return (np.vecdot(pulls, means) - np.linalg.slogdet(whole)[1]) / 2

    precisions, pulls = _evidence(fits, weights)
    alone = marginals(precisions, pulls)
    both = [marginals(precisions + precisions[at], pulls + pulls[at]) for at in range(len(fits))]
    return both - alone - alone[:, None]


def _evidence(fits: Sequence[Fit], weights: Sequence[float]) -> tuple[np.ndarray, np.ndarray]:
    """What each record adds to the population's precision, and to its product with the mean."""
    own, by = np.linalg.inv([fit.covariance for fit in fits]), np.reshape(weights, (-1, 1))
    pulls = np.matvec(own, [fit.mean for fit in fits])
    return by[..., None] * (own - np.eye(pulls.shape[1])), by * pulls
