"""All photographs of one face together: one step of a bundle adjustment, from a like face.

The step is linear in the pixels, so thousands of simulated albums cost little more than one.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag

from faceskull.geometry.errors import InputError
from faceskull.geometry.fitting.camera import Camera
from faceskull.geometry.projective.many_views import (
    CAMERA_FREEDOM,
    MAP_FREEDOM,
    MIN_KNOWN,
    projected,
)

_MAX_MISFIT_MM = 8.0  # at the median landmark
_STRAY = 3.0  # times the median view's noise


@dataclass(frozen=True, eq=False)
class View:
    camera: Camera
    is_seen: np.ndarray
    pixels: np.ndarray  # of those that are, with y up
    across: np.ndarray  # the changes of the picture that no change of a projective camera makes
    slopes: np.ndarray  # of those, in the face's points
    spread: float = 1.0  # its noise, over the other views'; it counts that much less

    @classmethod
    def of(cls, face: np.ndarray, pixels: np.ndarray) -> View:
        """`face` is in the anatomical frame. A landmark that the picture lacks is NaN."""
        is_seen = np.isfinite(pixels).all(axis=1)
        if is_seen.sum() < MIN_KNOWN:
            raise InputError(f"it shows {is_seen.sum()} landmarks, and needs {MIN_KNOWN}")
        face_seen, pixels = face[is_seen], pixels[is_seen]
        # Pixels that count downwards would show the face from behind.
        pixels = pixels * (1, np.copysign(1, Camera.roughly(face_seen, pixels).rotation[2, 2]))
        camera, misfit = Camera.fitted(face_seen, pixels)
        if not misfit < _MAX_MISFIT_MM:
            raise InputError("no camera shows a face's landmarks so. Check their names and places")
        points = np.insert(face, 3, 1, axis=1)[None]
        _, by_point, by_camera = (
            part[0, 0] for part in projected(points, camera.matrix[None, None])
        )
        by_camera = by_camera[is_seen].reshape(pixels.size, -1)
        across = np.linalg.svd(by_camera / np.linalg.norm(by_camera, axis=0)).U[:, CAMERA_FREEDOM:]
        slopes = across.T @ block_diag(*by_point[..., :3])[is_seen.repeat(2)]
        return cls(camera, is_seen, pixels, across, slopes)

    def loosened(self, by: float) -> View:
        parts = {"across": self.across / by, "slopes": self.slopes / by}
        return replace(self, spread=self.spread * by, **parts)

    def gaps(self, pixels: np.ndarray, face: np.ndarray) -> np.ndarray:
        return (pixels - self.picture(face)).reshape(*pixels.shape[:-2], -1) @ self.across

    def picture(self, faces: np.ndarray) -> np.ndarray:
        return self.camera.project(faces[..., self.is_seen, :])


@dataclass(frozen=True, eq=False)
class Album:
    face: np.ndarray
    views: list[View]

    @property
    def freedom(self) -> int:
        """Of the squared errors."""
        return sum(len(view.slopes) for view in self.views) - self.face.size + MAP_FREEDOM

    def weighed(self) -> Album:
        """A view that is far worse than the others must not set the noise of them all."""
        views = list(self.views)
        for _ in range(len(views) // 2 * (len(views) > 3)):
            step = (Album(self.face, views).points(v.pixels for v in views)[0] - self.face).ravel()
            left = [view.gaps(view.pixels, self.face) - view.slopes @ step for view in views]
            noises = np.sqrt([np.mean(own**2) for own in left])
            worst, usual = noises.argmax(), np.median(noises) + 1e-9
            if noises[worst] < _STRAY * usual or len(left[worst]) < 3:
                break
            views[worst] = views[worst].loosened(noises[worst] / usual)
        return Album(self.face, views)

    def points(self, pictures: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """From pixels for each view, (..., landmark, 2): points, and the squared errors left."""
        pull, squares = np.zeros(self.face.size), np.zeros(())
        for view, pixels in zip(self.views, pictures, strict=True):
            gaps = view.gaps(pixels, self.face)
            pull, squares = pull + gaps @ view.slopes, squares + np.vecdot(gaps, gaps)
        values, axes = np.linalg.eigh(sum(view.slopes.T @ view.slopes for view in self.views))
        values, axes = values[MAP_FREEDOM:], axes[:, MAP_FREEDOM:]  # no picture shows a map
        step = (pull @ axes / values) @ axes.T
        return self.face + step.reshape(*step.shape[:-1], -1, 3), squares - np.vecdot(step, pull)
