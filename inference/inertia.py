"""Momentum that lasts from one glide to the next (Horowitz 1991), along some axes only.

Where the posterior is wider than the guide's Gaussian, a glide crosses only part of it. With fresh
momentum each time, a chain would wander there as a random walk does.
"""

from typing import NamedTuple

import numpy as np

_MOST_KEPT = 0.95  # or the energy along an axis would hardly ever change


class Inertia(NamedTuple):
    axes: np.ndarray  # (parameter, axis), orthonormal
    kept: np.ndarray  # the share of the momentum along each

    @classmethod
    def of(cls, white: np.ndarray) -> Inertia:
        """From draws, (parameter, draw), in the Gaussian's standard deviations."""
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(white)))
        wide = variances > 1
        return cls(axes[:, wide], np.sqrt(1 - 1 / variances[wide]).clip(max=_MOST_KEPT))

    def renewed(self, momentum: np.ndarray, fresh: np.ndarray) -> np.ndarray:
        """Standard normal, if `momentum` and `fresh` are."""
        lost = 1 - np.sqrt(1 - self.kept**2)
        return fresh + self.axes @ (self.kept * (momentum @ self.axes) - lost * (fresh @ self.axes))
