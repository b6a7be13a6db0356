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
    def pooled(cls, fits: Sequence["Fit"], weights: Sequence[float]) -> "Fit":
        """From separate records of one face, each of which counts by its weight."""
        prior = np.eye(len(fits[0].mean))
        precision, pull = prior.copy(), np.zeros(len(prior))
        for fit, weight in zip(fits, weights, strict=True):
            own = np.linalg.inv(fit.covariance)
            precision += weight * (own - prior)
            pull += weight * own @ fit.mean
        covariance = np.linalg.inv(precision)
        return cls(covariance @ pull, covariance, max(fit.misfit_mm for fit in fits))
