"""A skull model from a user's own skulls, which need not be in correspondence."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from faceskull.geometry.errors import InputError
from faceskull.geometry.pose import fit_pose
from faceskull.geometry.shape_model import ShapeModel
from faceskull.geometry.skull import Skull
from faceskull.geometry.skull_matching import SkullMatch
from faceskull.geometry.skull_model import SkullModel

MAX_EXAMPLES = 1000
LENT_SKULLS = 10  # how many skulls the template's own variation counts as


def learned(skulls: Iterable[Skull], template: SkullModel, limit: int, name: str) -> SkullModel:
    """On the mesh of `template`, with at most `limit` components.

    A few skulls span few shapes, and a model of those alone would be sure of every other skull. So
    their covariance is averaged with the template's, as under an inverse Wishart prior.
    """
    outer = template.outer_vertices
    examples: list[np.ndarray] = []
    for skull in skulls:
        if not skull.has_mesh:
            raise InputError(f"{skull.name}: has markers, and a skull model needs its mesh")
        if len(examples) == MAX_EXAMPLES:
            raise InputError(f"a model takes at most {MAX_EXAMPLES} skulls")
        vertices = SkullMatch.of_skull(template, skull).vertices()
        upright = fit_pose(vertices[outer], template.mean[outer]).apply(vertices)
        examples.append(upright.astype(np.float32))
    if len(examples) < 2:
        raise InputError(f"a model needs at least 2 skulls, and has {len(examples)}")

    mean = np.mean(examples, axis=0)
    both = np.dstack([*(one - mean for one in examples), LENT_SKULLS**0.5 * template.basis])
    both /= (len(examples) - 1 + LENT_SKULLS) ** 0.5
    rows = both[outer].reshape(-1, both.shape[2]).astype(float)
    axes = np.linalg.eigh(rows.T @ rows).eigenvectors[:, :0:-1][:, :limit]  # the mean took one
    shapes = ShapeModel(mean, np.tensordot(both, axes.astype(np.float32), 1), template.triangles)
    return replace(template, **vars(shapes), name=name, checksum=shapes.digest())
