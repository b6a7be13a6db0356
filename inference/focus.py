"""A model's terms with quick ops in place of the exact ones, and where those are to look."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from pytensor.graph import Apply, graph_replace
from pytensor.graph.traversal import toposort
from pytensor.tensor import TensorVariable
from scipy.spatial.distance import cdist

from faceskull.geometry.envelope import Envelope
from faceskull.geometry.meshes import spread_out
from faceskull.geometry.nearby import neighbours_of
from faceskull.geometry.patches import patch_triangles
from faceskull.inference.measurements import DrawnSkin, Skins
from faceskull.inference.space import Space
from faceskull.models.face import shared
from faceskull.models.ops import Intrusions, IntrusionsAmong, KernelOp, RayDepths, WalkedDepths

_DRAWS = 100
_STARTS = 4  # for each ray
_NEAR_MM = 1.0  # a vertex that comes this close to the bone in so few draws may enter it in more
_MAX_VERTICES = 250


class Focus:
    """`terms` are those given, but right only for faces like the draws last passed to `on`."""

    def __init__(self, space: Space, terms: list[TensorVariable]) -> None:
        self._nodes = [node for node in toposort(terms) if type(node.op) in (RayDepths, Intrusions)]
        self._skins = Skins(space, self._nodes)
        self._quick = [_quick_arguments(node) for node in self._nodes]
        swaps: dict[Any, Any] = {}
        for node, extra in zip(self._nodes, self._quick, strict=True):
            kind = WalkedDepths if isinstance(node.op, RayDepths) else IntrusionsAmong
            swaps[node.outputs[0]] = kind.outputs(**KernelOp.arguments(node), **extra)[0]
        self.terms: Any = graph_replace(terms, swaps) if swaps else terms

    def on(self, q: np.ndarray) -> None:
        some = q[np.linspace(0, len(q) - 1, min(len(q), _DRAWS)).astype(int)]
        for skin, extra in zip(self._skins(some), self._quick, strict=True):
            if "starts" in extra:
                extra["starts"].set_value(np.array([*_starts(skin, extra["skin"].get_value())]))
            else:
                extra["vertices"].set_value(_near_bone(skin))


def _quick_arguments(node: Apply) -> dict[str, Any]:
    if isinstance(node.op, Intrusions):
        return {"vertices": shared(np.zeros(0, int))}
    given = KernelOp.arguments(node)
    names = "vertex", "first", "corners", "triangles"
    skin = patch_triangles(*(given[name].get_value(borrow=True) for name in names))
    arrays = {"skin": skin, "neighbours": neighbours_of(skin), "starts": np.zeros((0, 0), int)}
    return {name: shared(array) for name, array in arrays.items()}


def _starts(skin: DrawnSkin, triangles: np.ndarray) -> Iterator[np.ndarray]:
    """For each ray, the most central of the triangles that it hit, and then outlying ones."""
    number = {corners: at for at, corners in enumerate(map(tuple, triangles.tolist()))}
    for hits in skin.drawn["hit"].swapaxes(0, 1).tolist():
        hit = np.array([number[c] for c in map(tuple, hits) if c in number] or [0])
        centres = skin.fixed["mean"][triangles[hit]].mean(axis=1)
        order = np.argsort(cdist(centres, centres).sum(axis=1), kind="stable")
        yield np.resize(hit[order][spread_out(centres[order], _STARTS)], _STARTS)


def _near_bone(skin: DrawnSkin) -> np.ndarray:
    outer = skin.fixed["vertex"][skin.fixed["outer"]].astype(int)
    gaps = Envelope(skin.fixed["distance"], skin.fixed["to_grid"]).clearance(skin.vertices(outer))
    least = gaps.min(axis=0)
    nearest = np.argsort(least, kind="stable")[:_MAX_VERTICES]
    return np.sort(outer[nearest[least[nearest] < _NEAR_MM]])
