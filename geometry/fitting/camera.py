"""A perspective camera that looks at a face."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from faceskull.geometry.pose import nearest_rotation, unit

AIM = np.array([0.0, -20.0, 85.0])  # in the anatomical frame
USUAL_DISTANCE_MM = 1500.0
_DISTANCE_SD = 0.7  # of its logarithm: from an arm's length to across a room
_STRETCH_SD = 0.015  # off the middle of a wide lens, or in a copy of a print
_STRETCHES = np.array([[[1, 0], [0, -1]], [[0, 1], [1, 0]]]) * _STRETCH_SD
_STEPS, _FIT_MM = 6, 2.0  # one face differs from another by about so much
# Of a step: a turn, a zoom and a shift, which are free; the distance and two stretches, in SDs.
PRECISION = np.repeat([1e-6, 1.0], [6, 3])


@dataclass(frozen=True, eq=False)
class Camera:
    """The focal length is `scale` times the distance. Its zoom is free, so it tells no size."""

    rotation: np.ndarray
    scale: float  # the picture's units to a millimetre, at `AIM`
    shift: np.ndarray
    lens: np.ndarray  # the distance and the stretches, in SDs from the usual

    @classmethod
    def roughly(cls, points: np.ndarray, seen: np.ndarray) -> Camera:
        """From the affine map that best takes `points` to where they are `seen`."""
        affine = np.linalg.lstsq(np.c_[points - AIM, np.ones(len(points))], seen)[0]
        rows, shift = affine[:3].T, affine[3]
        rotation = nearest_rotation(np.vstack([unit(rows), np.cross(*unit(rows))]))
        return cls(rotation, float(np.vecdot(rows, rotation[:2]).mean()), shift, np.zeros(3))

    @classmethod
    def fitted(cls, points: np.ndarray, seen: np.ndarray) -> tuple[Camera, float]:
        """The same by least squares, and how many millimetres the median point is then off."""
        camera = cls.roughly(points, seen)
        for _ in range(_STEPS):
            gaps = (seen - camera.project(points)) / camera.scale
            slopes = camera.slopes(points)[1].reshape(gaps.size, -1) / camera.scale
            precision = _FIT_MM**2 * PRECISION * (PRECISION == 1) + 1e-12
            pull = slopes.T @ gaps.ravel() - precision * camera.from_usual
            camera = camera.stepped(np.linalg.solve(slopes.T @ slopes + np.diag(precision), pull))
        return camera, float(np.median(np.linalg.norm(gaps, axis=1)))

    @property
    def distance_mm(self) -> float:
        return USUAL_DISTANCE_MM * float(np.exp(_DISTANCE_SD * self.lens[0]))

    @property
    def matrix(self) -> np.ndarray:
        """The 3 x 4 projection."""
        turned = np.c_[self.rotation, -self.rotation @ AIM]
        depth = np.eye(4)[3] - turned[2] / self.distance_mm
        return np.vstack([self._film @ turned[:2] + np.outer(self.shift, depth), depth])

    @property
    def from_usual(self) -> np.ndarray:
        return np.r_[np.zeros(6), self.lens]

    def project(self, points: np.ndarray) -> np.ndarray:
        turned, nearness = self._turned(points)
        return (nearness * turned[..., :2]) @ self._film + self.shift

    def slopes(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How the picture moves with each point, (point, 2, 3), and with a step, (point, 2, 9)."""
        turned, nearness = self._turned(points)
        flat = nearness * turned[:, :2]
        by_depth = (nearness * flat / self.distance_mm)[..., None]
        by_point = self._film @ np.dstack([nearness[..., None] * np.eye(2), by_depth])
        by_step = [
            by_point @ np.cross(np.eye(3), turned[:, None]).mT,
            flat @ self._film,
            np.broadcast_to(np.eye(2), (len(points), 2, 2)),
            -_DISTANCE_SD * turned[:, 2:] * by_point[..., 2],
            self.scale * (flat @ _STRETCHES).transpose(1, 2, 0),
        ]
        return by_point @ self.rotation, np.dstack(by_step)

    def stepped(self, step: np.ndarray) -> Camera:
        rotation = Rotation.from_rotvec(step[:3]).as_matrix() @ self.rotation
        lens = (self.lens + step[6:]).clip(-3, 3)  # or the camera could end up inside the head
        return Camera(rotation, self.scale * np.exp(step[3]), self.shift + step[4:6], lens)

    def _turned(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        turned = (points - AIM) @ self.rotation.T
        return turned, 1 / (1 - turned[..., 2:] / self.distance_mm)

    @property
    def _film(self) -> np.ndarray:
        return self.scale * (np.eye(2) + np.tensordot(self.lens[1:], _STRETCHES, 1))
