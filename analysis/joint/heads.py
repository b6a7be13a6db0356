"""A Gaussian over heads: a joint model, conditioned on what is seen."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import trimesh
import xarray as xr

from faceskull.analysis.joint.evidence import Evidence
from faceskull.analysis.joint.linear import Linear, Part
from faceskull.analysis.joint.results import as_result
from faceskull.geometry.discrepancy import BUMPS
from faceskull.geometry.portraits import BONE, CLAY, portrait, right_half, strip
from faceskull.geometry.pose import STILL, Pose
from faceskull.geometry.shape_model import ShapeModel

if TYPE_CHECKING:  # they are slow to import, and only an image needs them
    import nibabel

    from faceskull.diagnostics.pictures import Picture


@dataclass(frozen=True, eq=False)
class Heads:
    """Heads with the coefficients `mean + root @ z`, for `z` standard normal.

    `faces` and `skulls` are shape models in the frame of what was seen. They share their principal
    components, so the same coefficients give a face and its skull. The last 40 move only the bone,
    in ways that the skull model cannot express.
    """

    linear: Linear = field(repr=False)
    mean: np.ndarray = field(repr=False)
    root: np.ndarray = field(repr=False)
    evidence: Evidence
    about: dict[str, Any] = field(repr=False)  # the joint model

    @cached_property
    def faces(self) -> ShapeModel:
        return self._model(self.linear.skin, self.evidence.pose)

    @cached_property
    def skulls(self) -> ShapeModel:
        skulls = self._model(self.linear.bone, self.evidence.pose)
        skulls.basis[..., -BUMPS:] = self.evidence.pose.rotation @ self.linear.unexpressed
        return skulls

    @property
    def upright_faces(self) -> ShapeModel:
        return self._model(self.linear.skin, STILL)

    def mean_face(self) -> trimesh.Trimesh:
        return self._mean_mesh(self.linear.skin)

    def mean_skull(self) -> trimesh.Trimesh:
        return self._mean_mesh(self.linear.bone)

    def draws(self, count: int, random_seed: int | None = None) -> np.ndarray:
        """Rows of coefficients, for the `vertices` or the `mesh` of `faces` and `skulls`."""
        return np.random.default_rng(random_seed).standard_normal((count, len(self.mean) + BUMPS))

    def result(self, draws: int = 500, random_seed: int | None = None) -> xr.DataTree:
        """Four chains of independent `draws`, laid out as a sampled result is."""
        return as_result(
            self.linear, self.mean, self.root, self.evidence, self.about, draws, random_seed
        )

    def bone_probability(self, random_seed: int | None = None) -> "nibabel.Nifti1Image":
        """On the grid of the image that was seen: the share of 200 skulls with bone at a voxel."""
        from faceskull.analysis.joint.segmentation import bone_probability

        return bone_probability(self, random_seed)

    def plot_slices(self) -> "Picture":
        """That image, with the mean skull and 3 SD either way along the first two components."""
        from faceskull.analysis.joint.segmentation import slices

        return slices(self)

    @cached_property
    def _components(self) -> np.ndarray:
        axes = np.linalg.eigh(self.root.T @ self.linear.metric @ self.root).eigenvectors[:, ::-1]
        components = self.root @ axes
        return components * np.where(components.sum(axis=0) < 0, -1, 1)  # one sign on every BLAS

    def _model(self, part: Part, pose: Pose) -> ShapeModel:
        return part.model(self.mean, np.pad(self._components, ((0, 0), (0, BUMPS))), pose)

    def _mean_mesh(self, part: Part) -> trimesh.Trimesh:
        vertices = part.vertices(self.mean, self.evidence.pose)
        return trimesh.Trimesh(vertices, part.shapes.triangles.copy(), process=False)

    def _repr_png_(self) -> bytes:
        """The mean head, and three drawn ones, each with half of its skin."""
        z, upright = self.draws(4, 0) * np.c_[[0, 1, 1, 1]], self.evidence.pose.inverse
        bones, skins = (
            upright.apply(m.vertices(z, single=True)) for m in (self.skulls, self.faces)
        )
        heads = [
            [(bone, self.skulls.triangles, BONE), right_half((skin, self.faces.triangles, CLAY))]
            for bone, skin in zip(bones, skins, strict=True)
        ]
        return strip([portrait(parts, None, 0) for parts in heads])
