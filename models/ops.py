"""PyTensor ops on the Numba kernels, with their gradients."""

import inspect
import zlib
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import register_funcify_default_op_cache_key
from pytensor.tensor import TensorType, TensorVariable

from faceskull.geometry import kernels, pullbacks

# PyTensor's disk cache doesn't look at a kernel's source, so this goes into its key.
_KERNEL_VERSION = zlib.crc32("".join(map(inspect.getsource, (kernels, pullbacks))).encode())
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
        return _PointsPullback().make_node(*given.values(), cotangent).outputs


class RayDepths(KernelOp):
    """Signed distances from the markers to the skin, and the corners of the triangles hit."""

    kernel = staticmethod(kernels.ray_depths)
    output_types = (_VECTOR, TensorType("int64", (None, 3)))
    varying = ("alpha", "pose", "origins", "directions")

    def back(self, cotangent: Any, *outputs: Any, **given: Any) -> list[Any]:
        depths, hit = outputs
        corners = _face_arguments(given, hit.ravel())
        lengths = pt.sqrt((given["directions"] ** 2).sum(axis=1, keepdims=True))
        along = given["directions"] / lengths
        to_corners = _DepthsPullback.of(SkinPoints.of(*corners), given["origins"], along, cotangent)
        to_origins = -to_corners.reshape((-1, 3, 3)).sum(axis=1)
        across = to_origins - along * (along * to_origins).sum(axis=1, keepdims=True)
        to_face = _PointsPullback().make_node(*corners, to_corners).outputs
        return [*to_face, to_origins, depths[:, None] * across / lengths]


class Intrusions(KernelOp):
    """How deep each vertex that is inside the skull's envelope lies, and which these are."""

    kernel = staticmethod(kernels.intrusions)
    output_types = (_VECTOR, TensorType("int64", (None,)))
    varying = ("alpha", "pose")

    def back(self, cotangent: Any, *outputs: Any, **given: Any) -> list[Any]:
        inside, step_mm = _face_arguments(given, outputs[1]), 1e-5
        # Within a voxel the field is linear along each axis, so a difference is its slope.
        moved = SkinPoints.of(*inside)[:, None] + step_mm * np.vstack([np.eye(3), -np.eye(3)])
        voxels = _Clearances.of(moved.reshape((-1, 3)), given["distance"], given["to_grid"])
        ahead, behind = (voxels.reshape((-1, 2, 3))[:, side] for side in (0, 1))
        step_voxels = step_mm * pt.sqrt((given["to_grid"][0, :3] ** 2).sum())
        to_points = cotangent[:, None] * (behind - ahead) / (2 * step_voxels)
        return _PointsPullback().make_node(*inside, to_points).outputs


def _face_arguments(given: dict[str, Any], vertices: TensorVariable) -> list[Any]:
    return [*(given[name] for name in ("alpha", "pose", "mean", "basis")), vertices]


class _RotationPullback(KernelOp):
    kernel = staticmethod(pullbacks.rotation_pullback)
    output_types = (TensorType("float64", (3,)),)


class _PointsPullback(KernelOp):
    kernel = staticmethod(pullbacks.points_pullback)
    output_types = (_VECTOR, _POSE)


class _DepthsPullback(KernelOp):
    kernel = staticmethod(pullbacks.depths_pullback)
    output_types = (_POINTS,)


class _Clearances(KernelOp):
    kernel = staticmethod(kernels.clearances)
    output_types = (_VECTOR,)
