"""Recording draws together with each term's log density."""

from collections.abc import Callable, Sequence
from typing import Any

import pymc as pm
import xarray as xr
from pymc.backends import NDArray
from pytensor.tensor import TensorVariable

from faceskull.inference.space import Point

TRACED = "traced"  # among a step's statistics: the draw's values, if it has them already
_TERM = "log density of "


def traced(model: pm.Model) -> list[TensorVariable]:
    """What a draw records."""
    terms = model.basic_RVs + model.potentials
    densities = model.logp(terms, jacobian=False, sum=False)
    named = [
        (density.sum() if term in model.free_RVs else density).copy(_TERM + term.name)
        for term, density in zip(terms, densities, strict=True)
    ]
    return model.unobserved_value_vars + named


def _as_given(*values: Any) -> tuple[Any, ...]:
    return values


class TermTrace(NDArray):
    """A trace that compiles nothing. `values_at` gives the `variables` at a point."""

    values_at: Callable[[Point], Sequence[Any]]

    @classmethod
    def of(
        cls,
        model: pm.Model,
        point: Point,
        variables: Sequence[TensorVariable],
        values_at: Callable[[Point], Sequence[Any]],
    ) -> TermTrace:
        pairs = [*zip(variables, values_at(point), strict=True)]
        shapes, dtypes = (
            {var.name: getattr(value, key) for var, value in pairs} for key in ("shape", "dtype")
        )
        trace = cls(None, model, variables, fn=_as_given, var_shapes=shapes, var_dtypes=dtypes)
        trace.values_at = values_at
        return trace

    def record(self, point: Point, sampler_stats: Any = None, *, in_warmup: bool) -> None:
        values = (sampler_stats and sampler_stats[0].pop(TRACED, None)) or self.values_at(point)
        named = dict(zip(self.varnames, values, strict=True))
        super().record(named, sampler_stats, in_warmup=in_warmup)

    def __copy__(self) -> TermTrace:
        """For another chain, with none of these draws."""
        known = {"var_shapes": self.var_shapes, "var_dtypes": self.var_dtypes}
        trace = TermTrace(None, self.model, self.vars, fn=_as_given, **known)
        trace.values_at = self.values_at
        return trace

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
