"""A model split in two: what its ops measure on a face, and its density given those measurements.

Both halves are cut from the model's own graph, so they follow whatever an analyst has edited.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph import Apply, graph_replace
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable
from pytensor.tensor.shape import Shape

from faceskull.geometry.shape_model import posed_vertices
from faceskull.inference.slopes import parts
from faceskull.inference.space import Space
from faceskull.models.ops import Intrusions, KernelOp, RayDepths, SkinPoints

_DRAWN = ("alpha", "pose", "origins", "directions", "found", "hit")  # these vary by draw


@dataclass(frozen=True, eq=False)
class DrawnSkin:
    """The arguments of one op's kernel, over many draws."""

    fixed: dict[str, np.ndarray]
    drawn: dict[str, np.ndarray]  # one row a draw

    def vertices(self, which: np.ndarray, draws: slice = slice(None)) -> np.ndarray:
        mean, basis = (self.fixed[name][which].astype(np.float32) for name in ("mean", "basis"))
        alpha, poses = (self.drawn[name][draws].astype(np.float32) for name in ("alpha", "pose"))
        return posed_vertices(mean, basis, alpha, poses)


@dataclass(frozen=True, eq=False)
class Measured:
    """Measurements of many draws."""

    q: np.ndarray  # (draw, parameter)
    values: np.ndarray  # (draw, measurement): every depth, then every coordinate of a skin point
    rays: list[tuple[DrawnSkin, int]]  # for each depth, its op and its row there
    counts: list[DrawnSkin]


class Skins:
    """What the kernels of `nodes` are given, and what they measure and hit, for rows of `q`."""

    def __init__(self, space: Space, nodes: list[Apply]) -> None:
        self._arguments: list[dict[str, Any]] = [
            KernelOp.arguments(node) | dict(zip(("found", "hit"), node.outputs, strict=False))
            if isinstance(node.op, RayDepths | SkinPoints)
            else KernelOp.arguments(node)
            for node in nodes
        ]
        drawn = [given[name] for given in self._arguments for name in _DRAWN if name in given]
        self._function = space.function(drawn, care="interpreted") if drawn else lambda _: ()

    def __call__(self, q: np.ndarray) -> list[DrawnSkin]:
        columns = map(np.array, zip(*map(self._function, q), strict=True))
        return [
            DrawnSkin(
                {
                    name: var.get_value(borrow=True)
                    for name, var in given.items()
                    if isinstance(var, SharedVariable)
                },
                {name: next(columns) for name in _DRAWN if name in given},
            )
            for given in self._arguments
        ]


def _found(skins: list[DrawnSkin]) -> list[np.ndarray]:
    return [skin.drawn["found"] for skin in skins if "found" in skin.drawn]


class Measurements:
    """The two halves of the model behind `space`."""

    def __init__(self, space: Space, terms: list[TensorVariable]) -> None:
        self.space = space
        nodes = list(dict.fromkeys(var.owner for var in ancestors(terms) if var.owner))
        self._rays, points, self._counts = (
            [node for node in nodes if isinstance(node.op, kind)]
            for kind in (RayDepths, SkinPoints, Intrusions)
        )
        measured = [node.outputs[0] for node in self._rays + points]
        self._skins = Skins(space, self._rays + points + self._counts)
        shapes = [found.shape[1:] for found in _found(self._skins(space.initial[None]))]

        sizes = [int(np.prod(shape)) for shape in shapes]
        values, inside = pt.dvector(), [pt.dvector() for _ in self._counts]
        spans = zip(pairwise(accumulate(sizes, initial=0)), shapes, strict=True)
        stand_ins = [values[start:end].reshape(shape) for (start, end), shape in spans] + inside
        replaced = measured + [node.outputs[0] for node in self._counts]
        given: Any = graph_replace(terms, dict(zip(replaced, stand_ins, strict=True)))
        self._density = space.function(parts(given, [*space.vars, values]), values, *inside)
        self._n_parameters = len(space.initial)

    def measure(self, q: np.ndarray) -> Measured:
        """Run the ops on each row of `q`."""
        skins = self._skins(q)
        values = np.hstack([q[:, :0], *(found.reshape(len(q), -1) for found in _found(skins))])
        cast = skins[: len(self._rays)]
        rays = [(skin, row) for skin in cast for row in range(skin.drawn["found"].shape[1])]
        return Measured(q, values, rays, [skin for skin in skins if "found" not in skin.drawn])

    @property
    def density(self) -> Density:
        return Density(self._density, self._n_parameters, [np.empty(0) for _ in self._counts])


@dataclass(frozen=True, eq=False)
class Density:
    """The log density at parameters followed by measurements, by default with no penetration."""

    function: Callable[..., Any]
    n_parameters: int
    inside: list[np.ndarray]  # the intrusions that each op finds

    def __call__(self, joined: np.ndarray) -> float:
        return float(sum(self.parts(joined)[:2]))

    def parts(self, joined: np.ndarray) -> tuple[float, float, np.ndarray]:
        """Its smooth part, the rest, and the smooth part's gradient."""
        return self.function(joined[: self.n_parameters], joined[self.n_parameters :], *self.inside)


def counts_vertices(terms: list[TensorVariable]) -> bool:
    """Whether a term asks how many vertices lie in the bone."""
    asked = [var.owner.inputs[0] for var in ancestors(terms) if isinstance(var.owner_op, Shape)]
    return any(isinstance(var.owner_op, Intrusions) for var in asked)


def measures_a_face(terms: list[TensorVariable]) -> bool:
    return any(isinstance(var.owner_op, RayDepths | SkinPoints) for var in ancestors(terms))
