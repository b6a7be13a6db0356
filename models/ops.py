"""PyTensor ops on the Numba kernels, with their gradients."""

import inspect
import zlib
from collections.abc import Callable, Hashable
from typing import Any, ClassVar

import pytensor.tensor as pt
from pytensor.compile import optdb
from pytensor.gradient import DisconnectedType
from pytensor.graph import Apply, Constant, FunctionGraph, Op
from pytensor.graph.rewriting.basic import GraphRewriter
from pytensor.graph.traversal import toposort
from pytensor.tensor import TensorType, TensorVariable

from faceskull.geometry import kernels, pullbacks, walking
from faceskull.models.internals import register_funcify_default_op_cache_key

# PyTensor's disk cache doesn't look at a kernel's source, so this goes into its key.
_KERNEL_VERSION = zlib.crc32(
    "".join(map(inspect.getsource, (kernels, walking, pullbacks))).encode()
)
_VECTOR, _POINTS, _POSE = (TensorType("float64", shape) for shape in ((None,), (None, 3), (3, 4)))


class KernelOp(Op):
    """An op whose inputs are its kernel's arguments, in order.

    Its first output has a gradient with respect to the arguments in `varying`, which `back` gives.
    """

    __props__ = ()
    kernel: ClassVar[Callable[..., Any]]
    output_types: ClassVar[tuple[TensorType, ...]]
    varying: ClassVar[tuple[str, ...]] = ()

    def make_node(self, *inputs: Any) -> Apply:
        outputs = [kind() for kind in self.output_types]
        return Apply(self, [pt.as_tensor(value) for value in inputs], outputs)

    @classmethod
    def of(cls, *inputs: Any) -> TensorVariable:
        return pt.as_tensor(cls().make_node(*inputs).outputs[0])

    @classmethod
    def outputs(cls, **given: Any) -> list[Any]:
        """On those of the `given` that the kernel has a name for."""
        names = inspect.signature(cls.kernel).parameters
        return cls().make_node(*(given[name] for name in names)).outputs

    @staticmethod
    def arguments(node: Apply) -> dict[str, Any]:
        """The inputs of `node`, by the kernel's names for them."""
        return dict(zip(inspect.signature(node.op.kernel).parameters, node.inputs, strict=True))

    def perform(self, node: Apply, inputs: Any, output_storage: Any) -> None:
        results = self.kernel(*inputs)
        for at, cell in enumerate(output_storage):
            cell[0] = results[at] if len(output_storage) > 1 else results

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        rest = [False] * (len(node.outputs) - 1)
        return [[not self.varying or name in self.varying, *rest] for name in self.arguments(node)]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        given = dict(zip(inspect.signature(self.kernel).parameters, inputs, strict=True))
        back = dict(zip(self.varying, self.back(cotangents[0], *outputs, **given), strict=True))
        return [back[name] if name in back else DisconnectedType()() for name in given]

    def back(self, cotangent: Any, *outputs: Any, **given: Any) -> list[Any]:
        raise NotImplementedError(f"{self} has no gradient")


@register_funcify_default_op_cache_key(KernelOp)
def _funcify(op: KernelOp, node: Apply, **kwargs: Any) -> tuple[Callable[..., Any], int]:
    return op.kernel, _KERNEL_VERSION


class EachKernelOnce(GraphRewriter):
    """PyMC gives each term a copy of the ops, and PyTensor's one pass of merging leaves several."""

    def apply(self, fgraph: FunctionGraph) -> None:
        ours = [node.outputs[0] for node in fgraph.apply_nodes if isinstance(node.op, KernelOp)]
        first: dict[Hashable, Apply] = {}
        for node in list(toposort(ours, fgraph.inputs)):
            inputs = (var.signature() if isinstance(var, Constant) else var for var in node.inputs)
            twin = first.setdefault((node.op, *inputs), node)
            if twin is not node:
                fgraph.replace_all(
                    list(zip(node.outputs, twin.outputs, strict=True)), reason="twin"
                )


if "each_kernel_once" not in optdb:  # it is there, if a notebook reloads this file
    optdb.register("each_kernel_once", EachKernelOnce(), "fast_run", "fast_compile", position=-0.5)


class PoseMatrix(KernelOp):
    """The 3 x 4 motion from the face model's frame to the skull's."""

    kernel = staticmethod(kernels.pose_matrix)
    output_types = (_POSE,)
    varying = ("rotation", "translation")

    def back(self, cotangent: Any, *outputs: Any, **given: Any) -> list[Any]:
        return [
            _RotationPullback.of(given["rotation"], given["centre"], *outputs, cotangent),
            (cotangent[:, 3:] * given["reference"][:, :3]).sum(axis=0),
        ]


class Sketch(KernelOp):
    """Rough vertices with a known error, from which the other ops pick those to build exactly."""

    kernel = staticmethod(kernels.sketch)
    output_types = (TensorType("float32", (None, None)),)


class SkinPoints(KernelOp):
    """Chosen vertices of the posed face."""

    kernel = staticmethod(kernels.skin_points)
    output_types = (_POINTS,)
    varying = ("alpha", "pose")

    def back(self, cotangent: Any, *outputs: Any, **given: Any) -> list[Any]:
        return _PointsPullback.outputs(**given, cotangent=cotangent)


class RayDepths(KernelOp):
    """Signed distances from the markers to the skin, and the corners of the triangles hit."""

    kernel = staticmethod(kernels.ray_depths)
    output_types = (_VECTOR, TensorType("int64", (None, 3)))
    varying = ("alpha", "pose", "origins", "directions")

    def back(self, cotangent: Any, *outputs: Any, **given: Any) -> list[Any]:
        return _DepthsPullback.outputs(**given, hit=outputs[1], cotangent=cotangent)


class WalkedDepths(RayDepths):
    """A quick stand-in for those, to steer proposals."""

    kernel = staticmethod(walking.walked_depths)


class Intrusions(KernelOp):
    """How deep each vertex that is inside the skull's envelope lies, and which these are."""

    kernel = staticmethod(kernels.intrusions)
    output_types = (_VECTOR, TensorType("int64", (None,)))
    varying = ("alpha", "pose")

    def back(self, cotangent: Any, *outputs: Any, **given: Any) -> list[Any]:
        return _IntrusionsPullback.outputs(**given, inside=outputs[1], cotangent=cotangent)


class _RotationPullback(KernelOp):
    kernel = staticmethod(pullbacks.rotation_pullback)
    output_types = (TensorType("float64", (3,)),)


class _PointsPullback(KernelOp):
    kernel = staticmethod(pullbacks.points_pullback)
    output_types = (_VECTOR, _POSE)


class _DepthsPullback(KernelOp):
    kernel = staticmethod(pullbacks.depths_pullback)
    output_types = (_VECTOR, _POSE, _POINTS, _POINTS)


class _IntrusionsPullback(KernelOp):
    kernel = staticmethod(pullbacks.intrusions_pullback)
    output_types = (_VECTOR, _POSE)
