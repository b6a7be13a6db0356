"""The posterior over faces, given a skull. Copy it and edit it."""

from typing import Literal

import pymc as pm
from pytensor.tensor import TensorVariable

from faceskull.geometry.face_model import FaceModel
from faceskull.geometry.skull import Skull
from faceskull.geometry.vault import vault_markers
from faceskull.models import terms


def face_given_skull(
    skull: Skull,
    face_model: FaceModel,
    tissue: TensorVariable | None = None,
    model: Literal["default", "paper"] = "default",
) -> pm.Model:
    """Equation 6 of Madsen et al. (2018), as a plain `pm.Model`.

    `tissue` is the prior on depth: any PyMC distribution, made with `.dist()`, over the sites in
    `skull.markers.names`. Without it, depths are normal, as in the 2023 T-Table.
    `model="paper"` is the equation as printed; "default" adds sites on the forehead and vault.
    The result's `face` attribute is the handle that further terms need.
    """
    if model not in ("default", "paper"):
        raise ValueError(f"model must be 'default' or 'paper', not {model!r}")
    markers = skull.markers
    vault = vault_markers(skull) if model == "default" else None

    with pm.Model() as posterior:
        face = terms.shape_and_pose(face_model, skull)
        depth = terms.ray_depths(face, markers + vault if vault else markers)
        terms.tissue_depths(depth, markers, tissue)
        if vault:
            terms.tissue_depths(depth, vault, name="vault")
        terms.symmetry(depth, markers)
        terms.penetration(face, skull)
        terms.correspondence(face, depth)

    posterior.face = face
    return posterior
