"""Recording draws together with each term's log density."""

import copy
from collections.abc import Callable
from typing import Any

import pymc as pm
import xarray as xr
from pymc.backends import NDArray
from pytensor.tensor import TensorVariable

from faceskull.inference.compiling import compiled
from faceskull.inference.space import Point

_TERM = "log density of "


type Traced = tuple[list[TensorVariable], Callable[..., Any]]


def traced(model: pm.Model) -> Traced:
    """What a draw records, and the function of the model's value variables that gives it."""
    terms = model.basic_RVs + model.potentials
    densities = model.logp(terms, jacobian=False, sum=False)
    named = [
        (density.sum() if term in model.free_RVs else density).copy(_TERM + term.name)
        for term, density in zip(terms, densities, strict=True)
    ]
    wanted = model.unobserved_value_vars + named
    return wanted, compiled(model, model.value_vars, wanted)


class TermTrace(NDArray):
    """A trace whose one compiled function serves every chain and every call of `pm.sample`."""

    @classmethod
    def of(cls, model: pm.Model, point: Point, what: Traced) -> TermTrace:
        variables, function = what
        values = function(*(point[var.name] for var in model.value_vars))
        shapes, dtypes = (
            {var.name: getattr(value, key) for var, value in zip(variables, values, strict=True)}
            for key in ("shape", "dtype")
        )
        return cls(None, model, variables, fn=function, var_shapes=shapes, var_dtypes=dtypes)

    def __copy__(self) -> TermTrace:
        shapes, dtypes = copy.copy(self.var_shapes), copy.copy(self.var_dtypes)
        return TermTrace(
            None, self.model, self.vars, fn=self.fn, var_shapes=shapes, var_dtypes=dtypes
        )

    @property
    def dims(self) -> dict[str, list[str]]:
        """The terms' dimensions, for `pm.to_inference_data`."""
        known = self.model.named_vars_to_dims
        terms = self.model.observed_RVs + self.model.potentials
        return {_TERM + term.name: list(known[term.name]) for term in terms if term.name in known}

    def sort_terms(self, result: xr.DataTree) -> None:
        """Move the terms from the posterior of `result` to groups of their own."""
        posterior = result["posterior"].to_dataset()
        groups = {
            "log_prior": self.model.free_RVs,
            "log_likelihood": self.model.observed_RVs,
            "log_potential": self.model.potentials,
        }
        for group, terms in groups.items():
            if terms:
                result[group] = xr.Dataset({t.name: posterior[_TERM + t.name] for t in terms})
        result["posterior"] = posterior[
            [name for name in posterior if not str(name).startswith(_TERM)]
        ]
        result["posterior"].attrs["deterministics"] = ",".join(
            d.name for d in self.model.deterministics
        )
