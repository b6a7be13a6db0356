"""What a model carries as data, so that the result of any `pm.sample` stands on its own."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from faceskull.formats.provenance import encode_provenance
from faceskull.geometry.face_model import FaceModel
from faceskull.geometry.skull import Skull


def record_case(skull: Skull, face_model: FaceModel) -> None:
    """Keep a light copy of the skull and the identity of the face model."""
    components = range(face_model.n_components)
    pm.modelcontext(None).add_coords({"component": components, "axis": list("xyz")})
    vertices, triangles = skull.light_mesh()
    _keep("skull_vertices", vertices.astype(np.float32), "skull_vertex", "axis")
    _keep("skull_triangles", triangles.astype(np.int32), "skull_triangle", "corner")
    _keep("anatomical_frame", skull.frame.matrix, "axis", "column")
    _keep("provenance", encode_provenance(skull, face_model), "provenance_byte")


def record_unreached(sites: Sequence[str]) -> None:
    """Keep the names of the sites that lie beyond the edge of the face model."""
    pm.modelcontext(None).add_coord("unreached_site", sites)
    _keep("unreached", np.ones(len(sites), np.int8), "unreached_site")


def record_prior(name: str, prior: TensorVariable, dim: str, sites: Sequence[str]) -> None:
    """Keep the mean and SD of a user's prior over `sites`, where it can be drawn from."""
    used = np.isin(sites, pm.modelcontext(None).coords[dim])
    if not isinstance(prior, TensorVariable) or prior.owner is None:
        raise TypeError(
            f"the {name} prior must be a PyMC distribution, such as pm.Normal.dist(...)"
        )
    shape = tuple(prior.shape.eval(mode="FAST_COMPILE").tolist())
    if shape not in ((), (1,), (len(sites),)):
        raise ValueError(
            f"the {name} prior has the shape {shape}, but the skull has {len(sites)} markers. "
            f"Give one value for each, in this order: {', '.join(sites)}"
        )
    with suppress(NotImplementedError):
        draws = pm.draw(prior, 2000, random_seed=0, mode="FAST_COMPILE")
        for statistic, values in (("mean", draws.mean(axis=0)), ("sd", draws.std(axis=0))):
            _keep(f"{name}_{statistic}", np.broadcast_to(values, len(sites))[used], dim)


def _keep(name: str, value: np.ndarray, *dims: str) -> None:
    """Like `pm.Data`, but it cannot be set: the density doesn't depend on it."""
    model = pm.modelcontext(None)
    for dim, length in zip(dims, value.shape, strict=True):
        if dim not in model.dim_lengths:
            model.add_coord(dim, length=length)
    model.register_data_var(pt.constant(value, name=name), dims=dims)
