"""Moves between the modes of a tissue prior, which no glide would cross."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from faceskull.inference.quadratic import Gaussian
from faceskull.inference.slopes import Slopes
from faceskull.inference.space import Space
from faceskull.models.hints import hints

_MAX_COST = 15.0  # in log density; a poorer mode holds no draws
_SLACK_MM = 0.1


def leaps(
    space: Space, slopes: Slopes, around: Gaussian, start: np.ndarray
) -> Iterator[np.ndarray]:
    """From the peak near `start` to each other peak that the model's hints lead to."""
    shifts = hints(space.model).leaps
    if not shifts:
        return
    depth = space.function(
        space.model.replace_rvs_by_values([space.model["depth"]]), care="interpreted"
    )

    peak = partial(slopes.peak, Gaussian(start, around.scale))

    def depths(z: np.ndarray) -> np.ndarray:
        return depth(start + around.scale @ z)[0]

    here, height = peak(np.zeros(len(start)))
    rates = np.array([depths(here + step) - depths(here - step) for step in np.eye(len(here)) / 2])
    # The least change that shifts some depths and holds the rest.
    to_z = np.linalg.solve(rates.T @ rates + _SLACK_MM**2 * np.eye(rates.shape[1]), rates.T)
    for shift in [sign * shift for shift in shifts for sign in (1, -1)]:
        there, other = peak(here + shift @ to_z)
        arrived = shift @ (depths(there) - depths(here)) / (shift @ shift)
        if abs(arrived - 1) < 0.3 and other > height - _MAX_COST:
            yield around.scale @ (there - here)
