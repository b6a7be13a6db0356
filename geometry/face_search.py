"""Where a face is among some points, in any pose."""

import numpy as np
from scipy.spatial import ConvexHull, KDTree

from faceskull.geometry.meshes import spread_out
from faceskull.geometry.pose import Pose, fit_pose, unit


def middle_of_face(upright: np.ndarray, outer: np.ndarray) -> np.ndarray:
    """Vertices that every face model has: from the brows to the chin, and between the cheeks."""
    x, y, z = upright[outer].T
    inside = outer[(np.hypot(x / 52, (y + 20) / 68) < 1) & (z > 50)]
    return inside[spread_out(upright[inside], 150)]


def face_poses(face: np.ndarray, tip: np.ndarray, points: np.ndarray, count: int = 1) -> list[Pose]:
    """The best poses of an upright `face`: its nose's `tip` is tried on all that sticks out."""
    tree = KDTree(points)
    hull = points[ConvexHull(points, qhull_options="QJ").vertices]
    even = points[spread_out(points, 1500)]
    poses = []
    for point in hull[spread_out(hull, 120)]:
        around = even[np.linalg.norm(even - point, axis=1) < 60]
        forward = unit(point - around.mean(axis=0))
        first, second = np.linalg.svd(forward[None])[2][1:]
        for roll in np.radians(range(0, 360, 30)):
            up = np.cos(roll) * first + np.sin(roll) * second
            rotation = np.column_stack([np.cross(up, forward), up, forward])
            poses.append(Pose(rotation, point - rotation @ tip))

    for keep, rounds in ((60 * count, 0), (6 * count, 6), (count, 25)):
        for _ in range(rounds):
            poses = [fit_pose(face, points[tree.query(pose.apply(face))[1]]) for pose in poses]
        placed = np.array([pose.apply(face) for pose in poses])
        gaps = tree.query(placed, eps=0 if rounds else 0.5, distance_upper_bound=20)[0].clip(max=20)
        poses = [poses[best] for best in gaps.mean(axis=1).argsort()[:keep]]
    return poses
