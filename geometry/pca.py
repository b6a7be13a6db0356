"""A shape model from examples in correspondence (section 3.1 of Madsen et al. 2018)."""

import numpy as np

from faceskull.geometry.errors import InputError
from faceskull.geometry.pose import fit_pose
from faceskull.geometry.shape_model import ShapeModel

_SETTLED = 1e-6  # relative to the shapes' size


def procrustes(examples: np.ndarray) -> np.ndarray:
    """Shapes, (example, vertex, 3), moved rigidly onto their mean, near the first. Size is kept."""
    aligned, mean = examples.copy(), examples[0]
    for _ in range(20):
        for shape in aligned:
            shape[:] = fit_pose(shape, mean).apply(shape)
        last, mean = mean, aligned.mean(axis=0)
        if np.abs(mean - last).max() < _SETTLED * np.ptp(mean, axis=0).max():
            break
    return aligned


def principal_components(aligned: np.ndarray, triangles: np.ndarray, limit: int) -> ShapeModel:
    """The mean of aligned shapes, and at most `limit` components of their sample covariance."""
    mean = aligned.mean(axis=0)
    offsets = (aligned - mean).reshape(len(aligned), -1) / np.sqrt(len(aligned) - 1)
    variance, weights = np.linalg.eigh(offsets @ offsets.T)
    rounding = mean.size * (_SETTLED * np.ptp(mean, axis=0).max()) ** 2
    kept = np.flatnonzero(variance > rounding)[::-1][:limit]
    if len(kept) == 0:
        raise InputError("all the meshes have the same shape, so there is no variation to model")
    return ShapeModel(mean, (offsets.T @ weights[:, kept]).reshape(-1, 3, len(kept)), triangles)
