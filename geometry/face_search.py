"""Where a face is among some points, in any pose."""

import numpy as np
from scipy.spatial import ConvexHull, KDTree
from scipy.spatial.distance import cdist

from faceskull.geometry.marking.outside import NORMAL_MM, Outside
from faceskull.geometry.meshes import spread_out
from faceskull.geometry.pose import Pose, fit_poses, unit

_RELIEF_MM = 12.0  # a nose, a lip or the hollow of an eye stands out from what lies this near
_ON_MM, _NOSE_MM = 5.0, 30.0


def middle_of_face(upright: np.ndarray, outer: np.ndarray, count: int = 150) -> np.ndarray:
    """Vertices that every face model has: from the brows to the chin, and between the cheeks."""
    x, y, z = upright[outer].T
    inside = outer[(np.hypot(x / 52, (y + 20) / 68) < 1) & (z > 50)]
    return inside[spread_out(upright[inside], count)]


def face_poses(face: np.ndarray, tip: np.ndarray, points: np.ndarray, count: int = 1) -> list[Pose]:
    """The best poses of an upright `face`: its nose's `tip` is tried on all that sticks out.

    The points of `face` must be in the order of `spread_out`, so that the first few span it.
    """
    poses, tree = _starts(tip, points, 120), KDTree(points)
    for keep, rounds, used in ((60 * count, 0, 60), (6 * count, 6, 60), (count, 25, len(face))):
        some = np.c_[face, np.ones(len(face))][:used]
        for _ in range(rounds):
            poses = fit_poses(some[:, :3], points[tree.query(some @ poses.mT, eps=0.1)[1]])
        gaps = tree.query(some @ poses.mT, eps=0 if rounds else 0.5, distance_upper_bound=20)[0]
        poses = poses[gaps.clip(max=20).mean(axis=1).argsort()[:keep]]
    return [Pose.from_matrix(pose) for pose in poses]


def part_poses(face: Outside, tip: np.ndarray, skin: Outside, count: int) -> list[Pose]:
    """The same for a part of a face, and slower. What is missing neither pulls nor counts against.

    It gives `count` poses that go by the nose, and as many that do without it.
    """
    # Cheeks and a forehead would lie on any egg, so the features count most.
    worth = np.linalg.norm(_relief(face.points, face.normals), axis=1)
    brow, chin = (face.points[(face.points @ (0, up, 1)).argmax()] for up in (0.8, -0.8))
    noseless = worth * (np.linalg.norm(face.points - tip - (0, 8, 0), axis=1) > _NOSE_MM)
    by_the_rest = np.vstack([_starts(at, skin.points, 200) for at in (brow, chin)])
    return [
        *_best(_starts(tip, skin.points, 300), face, worth**2, skin)[:count],
        *_best(by_the_rest, face, noseless, skin)[:count],
    ]


def _best(poses: np.ndarray, face: Outside, worth: np.ndarray, skin: Outside) -> list[Pose]:
    """Settled, in order, and each once."""

    def matched(used: int, reach: float) -> tuple[np.ndarray, np.ndarray]:
        points = face.points[:used] @ poses[..., :3].mT + poses[:, None, :, 3]
        normals = face.normals[:used] @ poses[..., :3].mT
        seen = Outside(points.reshape(-1, 3), normals.reshape(-1, 3))
        apart, rows = skin.nearest(seen, 2 * reach + NORMAL_MM)
        weights = worth[:used] / (1 + (apart.reshape(-1, used) / reach) ** 2) ** 2
        return skin.points[rows].reshape(points.shape), weights + 1e-9

    for keep, reaches, used in ((400, (), 60), (60, (12, 9, 7, 5), 60), (20, (5,) * 10, 150)):
        for reach in reaches:
            poses = fit_poses(face.points[:used], *matched(used, reach))
        poses = poses[(-matched(used, _ON_MM if reaches else 9)[1].sum(axis=1)).argsort()[:keep]]
    places = face.points[:3] @ poses[..., :3].mT + poses[:, None, :, 3]
    is_alike = cdist(*[places.reshape(-1, 9)] * 2) < 25
    return [Pose.from_matrix(pose) for pose in poses[~np.tril(is_alike, -1).any(axis=1)]]


def relief_found(usual: Outside, fitted: Outside, skin: Outside) -> float:
    """The share of a `usual` face's features that the skin has, where `fitted` puts them.

    A face model bends to the back of a head within a millimetre, but that has no nose or lips.
    """
    apart, rows = KDTree(skin.points).query(fitted.points, distance_upper_bound=_ON_MM)
    seen, rows = usual.at(apart < np.inf), rows[apart < np.inf]
    found = _relief(seen.points, seen.normals) * _relief(seen.points, skin.normals[rows])
    return float(found.sum() / np.sum(_relief(usual.points, usual.normals) ** 2))


def _relief(points: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """How each normal departs from the even curve that its neighbours' follow."""
    offsets = (points - points[:, None]) / _RELIEF_MM
    terms = np.dstack([np.ones(offsets.shape[:2]), offsets[..., :2]])
    weighed = (terms * np.exp(-np.vecdot(offsets, offsets) / 2)[..., None]).mT
    return normals - np.linalg.solve(weighed @ terms + 1e-3 * np.eye(3), weighed @ normals)[:, 0]


def _starts(tip: np.ndarray, points: np.ndarray, count: int) -> np.ndarray:
    """Poses that put `tip` on each of `count` points that stick out, at every roll."""
    hull = points[ConvexHull(points, qhull_options="QJ").vertices]
    noses = hull[spread_out(hull, count)]
    around = (cdist(noses, points) < 60).astype(float)
    forward = unit(noses - around @ points / around.sum(axis=1)[:, None])
    roll = np.radians(range(0, 360, 30))
    up = np.c_[np.cos(roll), np.sin(roll)] @ np.linalg.svd(forward[:, None])[2][:, 1:]
    ahead = np.broadcast_to(forward[:, None], up.shape)
    turns = np.stack([np.cross(up, ahead), up, ahead], axis=-1)
    return np.concatenate([turns, (noses[:, None] - turns @ tip)[..., None]], -1).reshape(-1, 3, 4)
