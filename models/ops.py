"""PyTensor ops on the Numba kernels. They have no gradient: the model is sampled by Metropolis."""

import inspect
import zlib
from collections.abc import Callable
from typing import Any, ClassVar

import pytensor.tensor as pt
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import register_funcify_default_op_cache_key
from pytensor.tensor import TensorType, TensorVariable

from faceskull.geometry import kernels

# PyTensor's disk cache doesn't look at a kernel's source, so this goes into its key.
_KERNEL_VERSION = zlib.crc32(inspect.getsource(kernels).encode())


class KernelOp(Op):
    """An op whose inputs are its kernel's arguments, in order."""

    __props__ = ()
    kernel: ClassVar[Callable[..., Any]]
    output: ClassVar[TensorType]

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, [pt.as_tensor(value) for value in inputs], [self.output()])

    @classmethod
    def of(cls, *inputs: Any) -> TensorVariable:
        return pt.as_tensor(cls().make_node(*inputs).outputs[0])

    @staticmethod
    def arguments(node: Apply) -> dict[str, Any]:
        """The inputs of `node`, by the kernel's names for them."""
        return dict(zip(inspect.signature(node.op.kernel).parameters, node.inputs, strict=True))

    def perform(self, node: Apply, inputs: Any, output_storage: Any) -> None:
        output_storage[0][0] = self.kernel(*inputs)


@register_funcify_default_op_cache_key(KernelOp)
def _funcify(op: KernelOp, node: Apply, **kwargs: Any) -> tuple[Callable[..., Any], int]:
    return op.kernel, _KERNEL_VERSION


class PoseMatrix(KernelOp):
    """The 3 x 4 motion from the face model's frame to the skull's."""

    kernel = staticmethod(kernels.pose_matrix)
    output = TensorType("float64", (3, 4))


class Sketch(KernelOp):
    """Rough vertices with a known error, from which the other ops pick those to build exactly."""

    kernel = staticmethod(kernels.sketch)
    output = TensorType("float32", (None, None))


class SkinPoints(KernelOp):
    """Chosen vertices of the posed face."""

    kernel = staticmethod(kernels.skin_points)
    output = TensorType("float64", (None, 3))


class RayDepths(KernelOp):
    """Signed distances from the markers to the skin."""

    kernel = staticmethod(kernels.ray_depths)
    output = TensorType("float64", (None,))


class CountInside(KernelOp):
    """The number of skin vertices inside the skull's envelope."""

    kernel = staticmethod(kernels.count_inside)
    output = TensorType("float64", ())
