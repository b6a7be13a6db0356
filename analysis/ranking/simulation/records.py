"""What a simulated person leaves behind: a scan, a volume and a photograph, each as a file."""

from pathlib import Path

import nibabel
import numpy as np
import trimesh
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from faceskull.geometry.fitting.camera import Camera
from faceskull.geometry.fitting.landmarks import (
    COUNT,
    JAW,
    Landmarks,
    jaw_directions,
    on_the_outline,
)
from faceskull.geometry.fitting.photographs import EXPRESSIONS
from faceskull.geometry.meshes import vertex_normals
from faceskull.geometry.rendering import depth_map

_SCANNER_MM, _HOLES, _HOLE_MM, _HAIR_MM = 0.3, 8, 8.0, 10.0
_VOXEL_MM, _VOXELS, _NOISE = 1.5, 200, 0.03
_TURN_DEGREES = (10, 6, 5)  # SDs, about the upright, across and forward
# On each axis. MediaPipe errs by about this much on rendered faces.
_LANDMARK_MM, _JAW_MM, _ALONG_JAW_MM = 1.2, 2.5, 4.0


def scan(vertices: np.ndarray, triangles: np.ndarray, rng: np.random.Generator) -> trimesh.Trimesh:
    """In any pose, with noise, holes, hair and shoulders, and its vertices in no order."""
    _, y, z = vertices.T
    hair = ((y - 15 - 0.65 * z.clip(0)) / 10).clip(0, 1) * (
        1 + np.sin(vertices / 6).prod(axis=1) / 2
    )
    heights = _HAIR_MM * hair + rng.normal(0, _SCANNER_MM, len(vertices))
    skin = vertices + heights[:, None] * vertex_normals(vertices, triangles)
    holes = KDTree(vertices[rng.choice(len(vertices), _HOLES)])
    kept = triangles[(holes.query(vertices)[0] > _HOLE_MM)[triangles].all(axis=1)]
    order = rng.permutation(len(skin))
    posed = Rotation.random(rng=rng).apply(skin[order]) + rng.normal(0, 300, 3)
    return trimesh.Trimesh(posed, np.argsort(order)[kept], process=False)


def volume(
    vertices: np.ndarray, triangles: np.ndarray, rng: np.random.Generator
) -> nibabel.Nifti1Image:
    """An MRI of an even head, with blur and noise. Nothing is inside it but tissue."""
    turned = Rotation.from_rotvec(rng.normal(0, 0.05, 3)).apply(vertices - (0, 0, 15))
    front, back = (
        depth_map(turned * (1, 1, side), triangles, _VOXELS * _VOXEL_MM, _VOXELS)[..., None]
        for side in (1, -1)
    )
    z = _VOXEL_MM * (np.arange(_VOXELS) - (_VOXELS - 1) / 2)
    filled = (np.minimum(front - z, back + z) / _VOXEL_MM + 0.5).clip(0, 1).astype(np.float32)
    noise = _NOISE * rng.standard_normal(filled.shape, np.float32)
    voxels = 1000 * np.abs(ndimage.gaussian_filter(filled, 0.5) + noise)
    # From rows (up), columns (left) and depths (forward), to RAS.
    affine = np.array([[0, -1, 0, 0], [0, 0, 1, 0], [1, 0, 0, 0], [0, 0, 0, 1 / _VOXEL_MM]])
    return nibabel.Nifti1Image(voxels.astype(np.int16), _VOXEL_MM * affine)


def photograph(vertices: np.ndarray, landmarks: Landmarks, rng: np.random.Generator) -> np.ndarray:
    """The landmarks in pixels, from an unknown distance, with a slight expression and errors."""
    turn = Rotation.from_euler("yxz", rng.normal(0, _TURN_DEGREES), degrees=True).as_matrix()
    camera = Camera(turn, 1.0, np.zeros(2), rng.uniform(-1.5, 1.5, 3))
    expression = EXPRESSIONS @ rng.uniform(0, 0.7, EXPRESSIONS.shape[2])
    projected = camera.project(
        vertices[landmarks.vertices] + landmarks.offsets + expression[:, None]
    )
    along, outwards = jaw_directions(projected[:, 0])
    points = projected[np.arange(COUNT), on_the_outline(projected, outwards)]
    points[JAW:] += rng.normal(0, _LANDMARK_MM, (COUNT - JAW, 2))
    # A line is misjudged in stretches, and not point by point.
    drifts = np.cos(np.arange(JAW)[:, None] * rng.uniform(0, 0.8, 16) + rng.uniform(0, 7, 16))
    across, slip = drifts.reshape(JAW, 2, -1).sum(axis=2).T[..., None] / 2
    points[:JAW] += _JAW_MM * across * outwards + _ALONG_JAW_MM * slip * along
    return rng.uniform(1.5, 6) * points * (1, -1) + 600


def write_pts(points: np.ndarray, path: Path) -> None:
    np.savetxt(path, points, "%.2f", header="version: 1\nn_points: 68\n{", footer="}", comments="")
