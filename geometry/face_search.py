"""Where a face is among some points, in any pose."""

import numpy as np
from scipy.spatial import ConvexHull, KDTree
from scipy.spatial.distance import cdist

from faceskull.geometry.meshes import spread_out
from faceskull.geometry.pose import Pose, fit_poses, unit


def middle_of_face(upright: np.ndarray, outer: np.ndarray) -> np.ndarray:
    """Vertices that every face model has: from the brows to the chin, and between the cheeks."""
    x, y, z = upright[outer].T
    inside = outer[(np.hypot(x / 52, (y + 20) / 68) < 1) & (z > 50)]
    return inside[spread_out(upright[inside], 150)]


def face_poses(face: np.ndarray, tip: np.ndarray, points: np.ndarray, count: int = 1) -> list[Pose]:
    """The best poses of an upright `face`: its nose's `tip` is tried on all that sticks out.

    The points of `face` must be in the order of `spread_out`, so that the first few span it.
    """
    hull = points[ConvexHull(points, qhull_options="QJ").vertices]
    noses, tree = hull[spread_out(hull, 120)], KDTree(points)
    around = (cdist(noses, points) < 60).astype(float)
    forward = unit(noses - around @ points / around.sum(axis=1)[:, None])
    roll = np.radians(range(0, 360, 30))
    up = np.c_[np.cos(roll), np.sin(roll)] @ np.linalg.svd(forward[:, None])[2][:, 1:]
    ahead = np.broadcast_to(forward[:, None], up.shape)
    turns = np.stack([np.cross(up, ahead), up, ahead], axis=-1)
    poses = np.concatenate([turns, (noses[:, None] - turns @ tip)[..., None]], -1).reshape(-1, 3, 4)

    for keep, rounds, used in ((60 * count, 0, 60), (6 * count, 6, 60), (count, 25, len(face))):
        some = np.c_[face, np.ones(len(face))][:used]
        for _ in range(rounds):
            poses = fit_poses(some[:, :3], points[tree.query(some @ poses.mT, eps=0.1)[1]])
        gaps = tree.query(some @ poses.mT, eps=0 if rounds else 0.5, distance_upper_bound=20)[0]
        poses = poses[gaps.clip(max=20).mean(axis=1).argsort()[:keep]]
    return [Pose.from_matrix(pose) for pose in poses]
