"""Densities as terms of a model, in a form that ArviZ can see."""

from collections.abc import Sequence

import numpy as np
import pymc as pm
from pytensor.tensor import TensorVariable
from pytensor.tensor.sharedvar import TensorSharedVariable

from faceskull.models.face import shared


def factor(name: str, dist: TensorVariable, value: TensorVariable, dim: str | None = None) -> None:
    """Multiply the posterior by the density of `dist` at `value`.

    Unlike a Potential, the term is seen by `pm.compute_log_likelihood`, LOO and sensitivity checks.
    With `dim`, it keeps one density for each element along that dimension of the model.
    """
    observe(name, pm.logp(dist, value), dim)


def observe(name: str, logp: TensorVariable, dim: str | None = None) -> None:
    """The same, for a log density."""
    if dim is None or logp.ndim == 0:  # a multivariate density is one number
        pm.CustomDist(name, logp.sum(), logp=_given_logp, observed=0.0)
    else:
        zeros = shared(np.zeros(len(pm.modelcontext(None).coords[dim])))
        pm.CustomDist(name, logp, logp=_given_logp, observed=zeros, dims=dim)


def _given_logp(_: TensorVariable, logp: TensorVariable) -> TensorVariable:
    return logp


def measured_sites() -> tuple[str, ...]:
    """The sites of `depth`, in its order."""
    return pm.modelcontext(None).coords["site"]


def rows(names: Sequence[str], among: Sequence[str] | None = None) -> TensorSharedVariable:
    """Where `names` stand in `depth`, or in `among`."""
    among = measured_sites() if among is None else among
    return shared(np.array([among.index(name) for name in names], int))
