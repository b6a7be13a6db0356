"""A model split in two: what its ops measure on a face, and its density given those measurements.

Both halves are cut from the model's own graph, so they follow whatever an analyst has edited.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph import Apply, clone_replace, graph_replace, rewrite_graph
from pytensor.graph.rewriting.basic import MergeOptimizer
from pytensor.graph.traversal import ancestors

from faceskull.geometry.shape_model import posed_vertices
from faceskull.inference.space import Space
from faceskull.models.ops import CountInside, KernelOp, RayDepths, SkinPoints

_DRAWN = ("alpha", "pose", "origins", "directions")  # the kernels' arguments that can vary
_OUT_OF_BOUNDS = -15.0  # in place of a term's -inf, so that a fit can see which way to go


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


class Measurements:
    """The two halves of the model behind `space`."""

    def __init__(self, space: Space) -> None:
        self.space = space
        # Each term comes with a copy of the ops of its own.
        terms: Any = clone_replace(space.model.logp(sum=False))
        terms = rewrite_graph(terms, include=(), custom_rewrite=MergeOptimizer())
        nodes = list(dict.fromkeys(var.owner for var in ancestors(terms) if var.owner))
        self._rays, points, self._counts = (
            [node for node in nodes if isinstance(node.op, kind)]
            for kind in (RayDepths, SkinPoints, CountInside)
        )
        measured = [node.outputs[0] for node in self._rays + points]
        self._varying = [
            (node, name, var)
            for node in self._rays + self._counts
            for name, var in KernelOp.arguments(node).items()
            if name in _DRAWN
        ]
        outputs = measured + [var for _, _, var in self._varying]
        self._measure = space.function(outputs) if outputs else lambda q: []
        self._shapes = [value.shape for value in self._measure(space.initial)[: len(measured)]]

        stand_ins = [var.type() for var in measured] + [pt.dscalar() for _ in self._counts]
        replaced = measured + [node.outputs[0] for node in self._counts]
        terms = graph_replace(terms, dict(zip(replaced, stand_ins, strict=True)))
        total = pt.add(0.0, *(pt.where(pt.gt(t, -np.inf), t, _OUT_OF_BOUNDS).sum() for t in terms))
        self._density = space.function([total], *stand_ins)
        ends = np.cumsum([len(space.initial)] + [np.prod(shape) for shape in self._shapes])
        self._n_parameters = len(space.initial)
        self._parts = list(zip(ends[:-1], ends[1:], self._shapes, strict=True))
        self._none_inside = [np.array(0.0) for _ in self._counts]

    def __bool__(self) -> bool:
        return bool(self._shapes or self._counts)

    def measure(self, q: np.ndarray) -> Measured:
        """Run the ops on each row of `q`."""
        columns = [np.array(column) for column in zip(*map(self._measure, q), strict=True)]
        values = [column.reshape(len(q), -1) for column in columns[: len(self._shapes)]]
        varying = list(zip(self._varying, columns[len(self._shapes) :], strict=True))

        def skin(node: Apply) -> DrawnSkin:
            fixed = {
                name: var.get_value(borrow=True)
                for name, var in KernelOp.arguments(node).items()
                if isinstance(var, SharedVariable)
            }
            return DrawnSkin(fixed, {name: rows for (of, name, _), rows in varying if of is node})

        ray_skins = zip(map(skin, self._rays), self._shapes, strict=False)
        rays = [(drawn, row) for drawn, (count,) in ray_skins for row in range(count)]
        return Measured(
            q, np.hstack([q[:, :0], *values]), rays, [skin(node) for node in self._counts]
        )

    def logp(self, joined: np.ndarray, counts: np.ndarray | None = None) -> float:
        """The density at parameters followed by measurements, by default with no penetration."""
        values = [joined[start:end].reshape(shape) for start, end, shape in self._parts]
        inside = self._none_inside if counts is None else map(np.array, counts)
        return float(self._density(joined[: self._n_parameters], *values, *inside)[0])
