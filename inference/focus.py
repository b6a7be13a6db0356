"""A model's terms with quick ops in place of the exact ones, and where those are to look."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from pytensor.graph import Apply, graph_replace
from pytensor.graph.traversal import toposort
from pytensor.tensor import TensorVariable
from scipy.spatial.distance import cdist

from faceskull.geometry.envelope import Envelope
from faceskull.geometry.kernels import MISS_MM
from faceskull.geometry.meshes import spread_out
from faceskull.geometry.patches import patch_triangles, split_into_patches
from faceskull.geometry.shape_model import ShapeModel
from faceskull.geometry.walking import neighbours_of
from faceskull.inference.measurements import DrawnSkin, Skins
from faceskull.inference.space import Space
from faceskull.models.face import shared
from faceskull.models.ops import Intrusions, KernelOp, RayDepths, Sketch, WalkedDepths

_DRAWS = 100
_STARTS = 4  # for each ray
_OFTEN = 0.05  # if a ray misses more seldom, a walk that fails has more likely lost its way
_NEAR_MM = 1.0  # a vertex that comes this close to the bone in so few draws may enter it in more
_MAX_VERTICES = 1600
_USUAL_SLACK = 0.25  # of the sketch's worst error
_OF_PATCHES = ("rest", "to_modes", "modes", "vertex", "slack", "outer")


class Focus:
    """`terms` are those given, but right only for faces like the draws last passed to `on`."""

    def __init__(self, space: Space, terms: list[TensorVariable]) -> None:
        self._nodes = [node for node in toposort(terms) if type(node.op) in (RayDepths, Intrusions)]
        self._skins = Skins(space, self._nodes)
        quick = [_walked(n) if isinstance(n.op, RayDepths) else _among(n) for n in self._nodes]
        self._settings = [settings for _, settings in quick]
        swaps: Any = {n.outputs[0]: new for n, (new, _) in zip(self._nodes, quick, strict=True)}
        self.terms: Any = graph_replace(terms, swaps) if swaps else terms

    def on(self, q: np.ndarray) -> None:
        some = q[np.linspace(0, len(q) - 1, min(len(q), _DRAWS)).astype(int)]
        for skin, settings in zip(self._skins(some), self._settings, strict=True):
            if "starts" in settings:
                found = {
                    "starts": np.array([*_starts(skin, settings["skin"].get_value())]),
                    "may_miss": (skin.drawn["found"] == MISS_MM).mean(axis=0) >= _OFTEN,
                }
            else:
                found = _near_bone(skin)
            for name, value in found.items():
                settings[name].set_value(value, borrow=True)


def _walked(node: Apply) -> tuple[TensorVariable, dict[str, Any]]:
    given = KernelOp.arguments(node)
    names = "vertex", "first", "corners", "triangles"
    skin = patch_triangles(*(given[name].get_value(borrow=True) for name in names))
    arrays = {"skin": skin, "neighbours": neighbours_of(skin), "starts": np.zeros((0, 0), int)}
    arrays["may_miss"] = np.zeros(0, bool)
    settings = {name: shared(array) for name, array in arrays.items()}
    return WalkedDepths.outputs(**given, **settings)[0], settings


def _among(node: Apply) -> tuple[TensorVariable, dict[str, Any]]:
    """The same op, with patches of its own."""
    given = KernelOp.arguments(node)
    given |= KernelOp.arguments(given["rough"].owner)
    settings = {name: shared(given[name].get_value(borrow=True)) for name in _OF_PATCHES}
    (rough,) = Sketch.outputs(**given | settings)
    return Intrusions.outputs(**given | settings | {"rough": rough})[0], settings


def _starts(skin: DrawnSkin, triangles: np.ndarray) -> Iterator[np.ndarray]:
    """For each ray, the most central of the triangles that it hit, and then outlying ones."""
    number = {corners: at for at, corners in enumerate(map(tuple, triangles.tolist()))}
    for hits in skin.drawn["hit"].swapaxes(0, 1).tolist():
        hit = np.array([number[c] for c in map(tuple, hits) if c in number] or [0])
        centres = skin.fixed["mean"][triangles[hit]].mean(axis=1)
        order = np.argsort(cdist(centres, centres).sum(axis=1), kind="stable")
        yield np.resize(hit[order][spread_out(centres[order], _STARTS)], _STARTS)


def _near_bone(skin: DrawnSkin) -> dict[str, np.ndarray]:
    """Patches of those vertices alone that come near the bone."""
    fixed = skin.fixed
    outer = fixed["vertex"][fixed["outer"]]
    gaps = Envelope(fixed["distance"], fixed["to_grid"]).clearance(skin.vertices(outer)).min(axis=0)
    near = outer[gaps.argsort(kind="stable")[: np.clip((gaps < _NEAR_MM).sum(), 1, _MAX_VERTICES)]]
    dots = near[:, None].repeat(3, axis=1)  # as triangles, since patches are made of those
    shapes = ShapeModel(fixed["mean"], fixed["basis"], dots)
    patches = split_into_patches(shapes, dots, np.ones(len(shapes.mean), bool))
    patches = patches._replace(slack=patches.slack * np.float32(_USUAL_SLACK))
    return {name: getattr(patches, name) for name in _OF_PATCHES}
