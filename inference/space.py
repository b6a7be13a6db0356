"""Some of a model's variables as one flat vector, and functions of it."""

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise, starmap
from typing import Any

import numpy as np
import pymc as pm
from pymc.blocking import DictToArrayBijection, RaveledVars
from pymc.pytensorf import compile, join_nonshared_inputs, make_shared_replacements
from pytensor.compile.mode import Mode
from pytensor.graph import clone_replace, rewrite_graph
from pytensor.graph.rewriting.basic import MergeOptimizer
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable

Point = dict[str, np.ndarray]

INTERPRETED = Mode("py", None)  # such a function is made at once, and runs slowly


def merged(outputs: Sequence[TensorVariable]) -> list[TensorVariable]:
    """A copy of the graph with each op once. Each of PyMC's terms comes with its own copy."""
    graph: Any = clone_replace(list(outputs))
    before = None
    # One pass, which is all that compiling makes, can leave a copy of the rays for each term.
    while before != (before := len(list(ancestors(graph)))):
        graph = rewrite_graph(graph, include=(), custom_rewrite=MergeOptimizer())
    return graph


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

    def function(
        self, outputs: Sequence[TensorVariable], *inputs: TensorVariable, mode: Any = None
    ) -> Callable[..., Any]:
        """Compile `outputs` as a function of the vector and of any further `inputs`."""
        outputs, vector = join_nonshared_inputs(self.point, merged(outputs), self.vars, self.others)
        with self.model:
            options = {"mode": mode, "trust_input": True, "on_unused_input": "ignore"}
            return compile([vector, *inputs], outputs, **options)

    def _ravel(self, point: Point) -> RaveledVars:
        return DictToArrayBijection.map({name: point[name] for name in self._names})
