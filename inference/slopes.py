"""A model's log density with its gradient, as far as it has one."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.gradient import NullTypeGradError
from pytensor.tensor import TensorVariable
from scipy.optimize import minimize

from faceskull.inference.compiling import merged
from faceskull.inference.quadratic import Gaussian, Parts, Quadratic
from faceskull.models.hints import hints

DIGITS = 3  # the last bits of a gradient differ between processes, and chains must not
WILD = 1e12
_OUT_OF_BOUNDS = -15.0  # in place of a term's -inf, so that a fit can see which way to go


def guiding_terms(model: pm.Model) -> list[TensorVariable]:
    """Each term's log density, or the smoother one that it offers the guide."""
    terms = dict(zip(model.basic_RVs + model.potentials, model.logp(sum=False), strict=True))
    for name, smooth in hints(model).smooth.items():
        (terms[model[name]],) = model.replace_rvs_by_values([smooth])
    return merged(list(terms.values()))


def parts(terms: list[TensorVariable], inputs: list[TensorVariable]) -> list[Any]:
    """The sum of the smooth terms, that of the rest and of any bounds, and the first's gradient."""

    def gradient(total: TensorVariable) -> Any:
        try:
            slopes: Any = pt.grad(total, inputs, disconnected_inputs="ignore")
        except NotImplementedError, NullTypeGradError:
            return None
        return pt.concatenate([slope.ravel() for slope in slopes])

    smooth = [pt.where(pt.gt(term, -np.inf), term, 0.0).sum() for term in terms]
    rough = [pt.where(pt.gt(term, -np.inf), 0.0, _OUT_OF_BOUNDS).sum() for term in terms]
    if (slope := gradient(pt.add(0.0, *smooth))) is None:
        rough += [term for term in smooth if gradient(term) is None]
        smooth = [term for term in smooth if term not in rough]
        slope = gradient(pt.add(0.0, *smooth))
    return [pt.add(0.0, *smooth), pt.add(0.0, *rough), slope]


@dataclass(frozen=True, eq=False)
class Slopes:
    """The smooth part of a density, and a quadratic that stands for any other part."""

    parts: Parts
    rough: Quadratic | None

    def __call__(self, q: np.ndarray) -> tuple[float, np.ndarray]:
        """The log density and its gradient."""
        logp, _, gradient = self.parts(q)
        if not abs(gradient).max() < WILD:  # a glide has diverged, and will be rejected
            return -np.inf, np.zeros(len(q))
        if self.rough:
            value, slope = self.rough(q)
            return logp + value, gradient + slope
        return logp, gradient

    def gradient(self, q: np.ndarray) -> np.ndarray:
        """The same, unchecked."""
        return self.parts(q)[2] + self.rough(q)[1] if self.rough else self.parts(q)[2]

    def peak(self, around: Gaussian, z: np.ndarray) -> tuple[np.ndarray, float]:
        """Near `around.mean + around.scale @ z`, the `z` of a peak, roughly, and its height."""

        def descent(z: np.ndarray) -> tuple[float, np.ndarray]:
            logp, gradient = self(around.mean + around.scale @ z)
            return -np.round(logp, DIGITS), -(gradient @ around.scale).round(DIGITS)

        found = minimize(descent, z, jac=True, method="L-BFGS-B", options={"maxfun": 25})
        return found.x, -found.fun

    def gaussian(self, draws: np.ndarray, last: Gaussian) -> Gaussian:
        """The Gaussian whose scale suits both the spread of `draws` and the gradients there.

        That is their geometric mean, as in nutpie. For a Gaussian it is exact from few draws.
        """
        gradients = np.array([self(draw)[1] for draw in draws])
        white = np.linalg.solve(last.scale, draws.T), (gradients @ last.scale).T.round(DIGITS)
        # A little of the last fit stays in, in case the draws have hardly moved.
        spread, stiffness = (np.cov(rows) + 0.02 * np.eye(len(rows)) for rows in white)
        root = np.linalg.cholesky(spread)
        ratios, axes = np.linalg.eigh(root.T @ stiffness @ root)
        return Gaussian(draws.mean(axis=0), last.scale @ root @ axes * ratios.clip(0.01) ** -0.25)
