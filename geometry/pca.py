"""A shape model from examples in correspondence (section 3.1 of Madsen et al. 2018)."""

import numpy as np

from faceskull.geometry.errors import InputError
from faceskull.geometry.pose import nearest_rotation
from faceskull.geometry.shape_model import ShapeModel

_SETTLED = 1e-6  # relative to the shapes' size


def procrustes(examples: np.ndarray) -> np.ndarray:
    """Shapes, (example, vertex, 3), moved rigidly onto their mean, near the first. Size is kept."""
    centres = np.full(examples.shape[1], 1 / examples.shape[1]) @ examples
    centred = np.subtract(examples.mT, centres[..., None], order="C")  # (example, 3, vertex)
    rows, mean = centred.reshape(-1, centred.shape[2]), centred[0]
    for _ in range(20):
        rotations = nearest_rotation((rows @ mean.T).reshape(-1, 3, 3).mT)
        last, mean = mean, rotations.swapaxes(0, 1).reshape(3, -1) @ rows / len(examples)
        if np.abs(mean - last).max() < _SETTLED * np.ptp(mean):
            break
    for shape, rotation in zip(centred, rotations, strict=True):
        shape[:] = rotation @ shape + centres[0][:, None]
    return centred.mT


def principal_components(aligned: np.ndarray, triangles: np.ndarray, limit: int) -> ShapeModel:
    """The mean of aligned shapes, and at most `limit` components of their sample covariance."""
    mean = aligned.mean(axis=0)
    offsets = (aligned - mean).mT.reshape(len(aligned), -1)
    variance, weights = np.linalg.eigh(offsets @ offsets.T / (len(aligned) - 1))
    rounding = mean.size * (_SETTLED * np.ptp(mean, axis=0).max()) ** 2
    kept = np.flatnonzero(variance > rounding)[::-1][:limit]
    if len(kept) == 0:
        raise InputError("all the meshes have the same shape, so there is no variation to model")
    basis = offsets.T @ (weights[:, kept] / np.sqrt(len(aligned) - 1))
    return ShapeModel(mean, basis.reshape(3, -1, len(kept)).swapaxes(0, 1), triangles)
