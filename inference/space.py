"""Some of a model's variables as one flat vector, and functions of it."""

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise, starmap
from typing import Any

import numpy as np
import pymc as pm
from pymc.blocking import DictToArrayBijection
from pytensor.tensor import TensorVariable

from faceskull.inference.compiling import Care, compiled
from faceskull.models.internals import RaveledVars, join_nonshared_inputs, make_shared_replacements

Point = dict[str, np.ndarray]


class Space:
    """The value variables `vars`, joined in PyMC's transformed space. The rest stay at `point`."""

    def __init__(self, model: pm.Model, vars: Sequence[TensorVariable], point: Point) -> None:
        self.model, self.vars, self.point = model, list(vars), point
        self._names = [str(var.name) for var in vars]
        self.others = make_shared_replacements(point, vars, model)
        self._raveled = self._ravel(point)

    @property
    def initial(self) -> np.ndarray:
        return self._raveled.data

    @property
    def blocks(self) -> dict[str, slice]:
        """Where each variable lies in the vector."""
        ends = accumulate((self.point[name].size for name in self._names), initial=0)
        return dict(zip(self._names, starmap(slice, pairwise(ends)), strict=True))

    def as_vector(self, point: Point) -> np.ndarray:
        return self._ravel(point).data

    def as_point(self, vector: np.ndarray) -> Point:
        return DictToArrayBijection.rmap(
            RaveledVars(vector, self._raveled.point_map_info), self.point
        )

    def hold_others_at(self, point: Point) -> None:
        for var, value in self.others.items():
            value.set_value(point[var.name])

    def function(
        self, outputs: Sequence[TensorVariable], *inputs: TensorVariable, care: Care = "exact"
    ) -> Callable[..., Any]:
        """Compile `outputs` as a function of the vector and of any further `inputs`."""
        outputs, vector = join_nonshared_inputs(self.point, list(outputs), self.vars, self.others)
        return compiled(self.model, [vector, *inputs], outputs, care)

    def _ravel(self, point: Point) -> RaveledVars:
        return DictToArrayBijection.map({name: point[name] for name in self._names})
