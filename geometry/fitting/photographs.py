"""A face model and a camera for each photograph, fitted to the landmarks of one person."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from faceskull.geometry.errors import InputError
from faceskull.geometry.fitting.camera import PRECISION, Camera
from faceskull.geometry.fitting.fit import Fit
from faceskull.geometry.fitting.landmarks import (
    COUNT,
    JAW,
    USUAL,
    Landmarks,
    Photograph,
    jaw_directions,
    on_the_outline,
)
from faceskull.geometry.shape_model import ShapeModel

# A landmark's SD on each axis, in millimetres on the face: in one photograph, and in all of them.
# A brow is hair, which may lie anywhere on the bone's ridge.
_ERROR_MM = np.repeat([2.0, 1.5, 1.0], [JAW, 10, 41])
_LASTING_MM = np.repeat([1.5, 2.5, 1.0], [JAW, 10, 41])
_ALONG_JAW_MM = 7.0
_TAILS = 4  # a Student-t's degrees of freedom
_STEPS = 10
_MAX_MISFITS_MM = {0.5: 3.0, 0.88: 7.0}  # each share of the inner landmarks must lie that near
_MAX_JAW_MISFIT_MM = 20.0
_MAX_TURN_DEGREES = 60


def _expressions() -> np.ndarray:
    """How the landmarks move, (landmark, 3, expression), in a mild smile and the like."""
    x, y, z = USUAL.T

    def moving(rows: Sequence[int] | np.ndarray, by: np.ndarray | Sequence[float]) -> np.ndarray:
        return np.isin(np.arange(COUNT), rows)[:, None] * np.asarray(by)

    upper_lip, lower_lip = np.r_[49:54, 61:64], np.r_[55:60, 65:68]
    opening = np.radians(2.5) * np.c_[0 * x, 10 - z, y]
    fields = [
        moving(np.r_[3:14, lower_lip], opening) + moving([2, 14, 48, 54, 60, 64], opening / 2),
        moving(np.r_[48:COUNT], np.c_[x / 25 * 3.5, (x / 25) ** 2 * 3, (x / 25) ** 2 * -3]),
        moving(upper_lip, (0, 1.5, 0)),
        moving(lower_lip, (0, -2, 0)),
        moving(np.r_[JAW:27], (0, 2.5, 0)),
        moving([37, 38, 43, 44], (0, -2, 0)),
    ]
    return np.dstack(fields)


EXPRESSIONS = _expressions()


@dataclass(eq=False)
class _View:
    """One photograph, scaled to about millimetres, and what is fitted to it alone."""

    name: str
    seen: np.ndarray
    is_seen: np.ndarray
    camera: Camera
    expression: np.ndarray

    @classmethod
    def of(cls, photograph: Photograph, usual: np.ndarray, is_there: np.ndarray) -> _View:
        is_seen = np.isfinite(photograph.points[:, 0]) & is_there
        inner = is_seen & (np.arange(COUNT) >= JAW)
        rough = Camera.roughly(usual[inner], photograph.points[inner])
        seen = np.nan_to_num((photograph.points - rough.shift) / rough.scale)
        camera = Camera(rough.rotation, 1.0, np.zeros(2), np.zeros(3))
        return cls(photograph.name, seen, is_seen, camera, np.zeros(EXPRESSIONS.shape[2]))

    def linearised(self, places: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each landmark's stop; and the residuals, with their slopes in it and in this view."""
        places = places + (EXPRESSIONS @ self.expression)[:, None]
        projected, every = self.camera.project(places), np.arange(COUNT)
        along, outwards = jaw_directions(projected[:, 0])
        stops = on_the_outline(projected, outwards)
        metric = np.eye(2) / _ERROR_MM[:, None, None]
        metric[:JAW] = np.stack([outwards / _ERROR_MM[0], along / _ALONG_JAW_MM], axis=1)
        self.gaps = self.seen - projected[every, stops]
        squares = (np.matvec(metric, self.gaps) ** 2).sum(axis=1)
        metric *= (self.is_seen * np.sqrt(_TAILS / (_TAILS + squares)))[:, None, None]
        by_point, by_step = self.camera.slopes(places[every, stops])
        own = metric @ np.dstack([by_step, by_point @ EXPRESSIONS])
        residuals = np.matvec(metric, self.gaps).ravel()
        return stops, residuals, metric @ by_point, own.reshape(2 * COUNT, -1)

    def take(self, step: np.ndarray) -> None:
        self.camera = self.camera.stepped(step[: len(PRECISION)])
        self.expression = self.expression + step[len(PRECISION) :]

    def checked_misfit(self) -> float:
        jaw, gaps = (
            np.linalg.norm(self.gaps[rows][self.is_seen[rows]], axis=1)
            for rows in np.s_[:JAW, JAW:]
        )
        is_near = all(np.quantile(gaps, share) < mm for share, mm in _MAX_MISFITS_MM.items())
        if not is_near or np.sum(jaw > _MAX_JAW_MISFIT_MM) > len(jaw) / 2:
            raise InputError(f"no face fits the points of {self.name}. Are they in iBUG's order?")
        if self.camera.rotation[2, 2] < np.cos(np.radians(_MAX_TURN_DEGREES)):
            raise InputError(
                f"in {self.name}, the face is turned over {_MAX_TURN_DEGREES}° away, "
                "or some points are wrong"
            )
        return float(gaps.mean())


@dataclass(frozen=True, eq=False)
class PhotographFitter:
    shapes: ShapeModel  # upright
    landmarks: Landmarks

    def fit(self, photographs: Sequence[Photograph]) -> Fit:
        """Gauss-Newton steps. Cameras, expressions and lasting errors are integrated out."""
        mean, basis = self._at_stops
        views = [_View.of(each, mean[:, 0], self.landmarks.is_there) for each in photographs]
        count, every = self.shapes.n_components, np.arange(COUNT)
        lasting = np.diag(_LASTING_MM.repeat(3)).reshape(COUNT, 3, -1)
        own_prior = np.r_[PRECISION, np.ones(EXPRESSIONS.shape[2])]
        person = np.zeros(count + 3 * COUNT)
        for _ in range(_STEPS):
            places = mean + basis @ person[:count] + (lasting @ person[count:])[:, None]
            precision, pull, follows = np.eye(len(person)), -person, []
            for view in views:
                stops, residuals, by_point, own = view.linearised(places)
                shared = (by_point @ np.dstack([basis[every, stops], lasting])).reshape(
                    len(own), -1
                )
                own_pull = own.T @ residuals - np.r_[view.camera.from_usual, view.expression]
                coupling = own.T @ shared
                follow = np.linalg.solve(
                    own.T @ own + np.diag(own_prior), np.c_[own_pull, coupling]
                )
                precision += shared.T @ shared - coupling.T @ follow[:, 1:]
                pull = pull + shared.T @ residuals - coupling.T @ follow[:, 0]
                follows.append(follow)
            factor = cho_factor(precision, check_finite=False)
            step = cho_solve(factor, pull, check_finite=False)
            person += step
            for view, follow in zip(views, follows, strict=True):
                view.take(follow @ np.r_[1, -step])
        misfit = float(np.mean([view.checked_misfit() for view in views]))
        return Fit(person[:count], cho_solve(factor, np.eye(len(person), count))[:count], misfit)

    @cached_property
    def _at_stops(self) -> tuple[np.ndarray, np.ndarray]:
        at = self.landmarks.vertices
        return self.shapes.mean[at] + self.landmarks.offsets, self.shapes.basis[at].astype(float)
