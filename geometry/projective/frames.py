"""Projective frames, and the coordinates that they give (section 2)."""

from collections.abc import Sequence

import numpy as np

from faceskull.geometry.jit import njit
from faceskull.geometry.pose import unit

SIZE = 5
COPLANAR = 1e-8  # a score below this
_ROUNDS = 1000


def coordinates(points: np.ndarray, frame: Sequence[int]) -> np.ndarray:
    """Unit vectors, (..., other landmark, 4), of homogeneous `points`. Their signs mean nothing."""
    solved = np.linalg.solve(points[..., frame[:4], :].mT, points.mT).mT
    return unit(np.delete(solved, frame, axis=-2) / solved[..., frame[4], None, :])


def is_flat(points: np.ndarray) -> np.ndarray:
    values = np.linalg.svdvals(unit(points))
    return ~(values[..., 3] > 1e-12 * values[..., 0])


def isotropic(points: np.ndarray) -> np.ndarray:
    """Unit vectors that point evenly in all directions, after Kent and Mardia (2012).

    Of the points' projective ambiguity, only a rotation is left.
    """
    even = unit(points)
    for _ in range(_ROUNDS):
        even = unit(np.linalg.qr(even).Q)
        if np.abs(4 / even.shape[-2] * even.mT @ even - np.eye(4)).max() < 1e-8:
            break
    return even


def volumes(even: np.ndarray, frame: Sequence[int]) -> np.ndarray:
    """|det| of the frame without each of its points, (observation, 5). The least is its score."""
    return np.abs(np.linalg.det(even[:, [np.delete(frame, at) for at in range(SIZE)]]))


def best_frame(even: np.ndarray) -> list[int]:
    """The frame of the highest score over all observations, from isotropic points. It is exact."""
    return _best_frame(np.ascontiguousarray(even.transpose(1, 0, 2))).tolist()


@njit
def _best_frame(points: np.ndarray) -> np.ndarray:
    """Four points that score below the best frame so far can be in no better one."""
    count = len(points)
    frame, best, scores = np.arange(SIZE), np.full(SIZE, COPLANAR), np.empty(SIZE)
    for a in range(count):
        for b in range(a + 1, count):
            for c in range(b + 1, count):
                for d in range(c + 1, count - 1):
                    first = _least_volume(points, (a, b, c, d), best[0])
                    for e in range(d + 1, count):
                        if first < best[0]:
                            break
                        others = (a, b, c, e), (a, b, d, e), (a, c, d, e), (b, c, d, e)
                        for at in range(4):
                            scores[at] = _least_volume(points, others[at], best[0])
                            if scores[at] < best[0]:
                                break
                        else:
                            scores[4] = first
                            if _is_higher(scores, best):
                                best[:] = scores
                                frame[0], frame[1], frame[2], frame[3], frame[4] = a, b, c, d, e
    return frame


@njit
def _is_higher(scores: np.ndarray, best: np.ndarray) -> bool:
    """By the least, then by the second least, and so on. It sorts `scores`."""
    for at in range(SIZE):
        for later in range(at + 1, SIZE):
            if scores[later] < scores[at]:
                scores[at], scores[later] = scores[later], scores[at]
    for at in range(SIZE):
        if scores[at] != best[at]:
            return scores[at] > best[at]
    return False


@njit(inline="always")
def _least_volume(points: np.ndarray, four: tuple[int, int, int, int], floor: float) -> float:
    a, b, c, d = four
    least = np.inf
    for n in range(points.shape[1]):
        volume = 0.0
        for i, j, k, m in ((0, 1, 2, 3), (2, 0, 1, 3), (0, 3, 1, 2)):  # Laplace's expansion
            volume += _minor(points, n, a, b, i, j) * _minor(points, n, c, d, k, m)
            volume += _minor(points, n, a, b, k, m) * _minor(points, n, c, d, i, j)
        least = min(least, abs(volume))
        if least < floor:
            break
    return least


@njit(inline="always")
def _minor(points: np.ndarray, n: int, a: int, b: int, i: int, j: int) -> float:
    return points[a, n, i] * points[b, n, j] - points[a, n, j] * points[b, n, i]
