"""Compiling each graph only once, whichever model it is of and whatever its data."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal, cast

import pymc as pm
from pytensor import config
from pytensor.compile.mode import Mode, get_default_mode
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph import Constant, Variable, clone_replace, rewrite_graph
from pytensor.graph.traversal import ancestors, toposort
from pytensor.tensor import TensorVariable
from pytensor.tensor.sharedvar import TensorSharedVariable

from faceskull.geometry.errands import Errand
from faceskull.models.internals import cell_of, compile, numba_function
from faceskull.models.ops import EachKernelOnce

# An unchecked function trusts its shapes. An interpreted one is made at once, and runs slowly.
type Care = Literal["exact", "unchecked", "interpreted"]

INTERPRETED = Mode("py", "None")


def merged(outputs: Sequence[TensorVariable]) -> list[TensorVariable]:
    """A copy of the graph with each kernel once, as compiling would leave it."""
    graph: Any = clone_replace(list(outputs))
    return cast(list, rewrite_graph(graph, include=(), custom_rewrite=EachKernelOnce()))


def compiled(
    model: pm.Model, inputs: Sequence[Variable], outputs: Any, care: Care = "exact"
) -> Callable[..., Any]:
    """A function that trusts its inputs, and sees the present values of the model's data."""
    outputs = merged(outputs) if care == "interpreted" else outputs  # nothing else rewrites those
    data = [var for var in ancestors(outputs, inputs) if isinstance(var, SharedVariable)]
    is_plain = all(isinstance(v, TensorSharedVariable) and v.default_update is None for v in data)
    with model:
        if is_plain and care != "interpreted":
            given = {var: var.type() for var in (*inputs, *data)}
            graph = [*given.values()], clone_replace(list(outputs), given, copy_inputs_over=True)
            settings = care, model.check_bounds, str(config.mode), config.linker, config.optimizer
            function = _remembered(_Graph((*settings, *_outline(*graph)), *graph), care)
            if numba_function(function):
                return _WithData(function, [cell_of(var) for var in data])
        return _compile(inputs, outputs, care)


@dataclass(frozen=True)
class _Graph:
    outline: tuple[Hashable, ...]
    inputs: Any = field(compare=False)
    outputs: Any = field(compare=False)


def _outline(inputs: Sequence[Variable], outputs: Sequence[Variable]) -> Iterator[Hashable]:
    """The same for two graphs only if they compute the same."""
    number: dict[Variable, int] = {var: at for at, var in enumerate(inputs)}

    def named(variables: Sequence[Variable]) -> tuple[Hashable, ...]:
        return tuple((v.signature(),) if isinstance(v, Constant) else number[v] for v in variables)

    yield tuple(var.type for var in inputs)
    for node in toposort(outputs):
        yield node.op, named(node.inputs), tuple(var.type for var in node.outputs)
        for var in node.outputs:
            number[var] = len(number)
    yield named(outputs)


@lru_cache(maxsize=32)
def _remembered(graph: _Graph, care: Care) -> Any:
    return _compile(graph.inputs, graph.outputs, care)


def _compile(inputs: Any, outputs: Any, care: Care) -> Any:
    mode = INTERPRETED if care == "interpreted" else get_default_mode()
    if care == "unchecked":
        mode = mode.including("local_remove_all_assert")
    options = {"mode": mode, "trust_input": True, "on_unused_input": "ignore"}
    return compile(list(inputs), list(outputs), **options)


class _WithData:
    def __init__(self, function: Any, cells: list[list]) -> None:
        self.function, self._cells = function, cells

    def __call__(self, *inputs: Any) -> Any:
        call: Any = numba_function(self.function)
        return call(*inputs, *[cell[0] for cell in self._cells])


@contextmanager
def compiling_meanwhile(function: Callable[..., Any], *arguments: Any) -> Iterator[None]:
    """Have another core make the first call of `function`, which fills Numba's disk cache."""
    call = isinstance(function, _WithData) and numba_function(function.function)
    is_new = not getattr(call, "overloads", True)
    errand = Errand(lambda: is_new and function(*arguments), fork=is_new)
    yield
    _ = errand.answer
