"""The skull template, fitted to the outside of a mesh."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from faceskull.geometry.marking.outside import Outside
from faceskull.geometry.marking.search import likely_poses
from faceskull.geometry.marking.template import JAW_MODES, JAW_OPENING_DEGREES, Template
from faceskull.geometry.matching import ROUGH_MM, Matches, Overlay
from faceskull.geometry.meshes import cell_numbers
from faceskull.geometry.pose import STILL, Pose
from faceskull.geometry.sites import HEAD_CENTRE
from faceskull.geometry.skull_matching import MARKER_SD_MM, REACH_MM, SLIDING

MATCH_MM = 4.0  # bone this near to the fitted template, and facing like it, is the same bone
_CANDIDATES = 4
_FINE_MM = (7, 6, 5, 4, 4, 3, 3, 2.5, 2.5, 2.5)
_OPENINGS_DEGREES = (0, 8, 16)
_MIN_POINTS = 1000


class Opening(NamedTuple):
    rim: float  # the share of it that is found
    covered: float  # the share of its middle that is closed over


@dataclass(frozen=True, eq=False)
class SkullFit:
    template: Template
    outside: Outside  # in the mesh's frame
    alpha: np.ndarray
    pose: Pose  # from the anatomical frame to the mesh's
    uses_jaw: bool = True

    @classmethod
    def anywhere(cls, outside: Outside, template: Template) -> SkullFit | None:
        if len(outside) < _MIN_POINTS:
            return None
        return cls._from(outside, template, likely_poses(outside, template, _CANDIDATES), {})

    @classmethod
    def at_markers(
        cls,
        vertices: np.ndarray,
        triangles: np.ndarray,
        template: Template,
        frame: Pose,
        marked: Mapping[str, np.ndarray],
    ) -> SkullFit | None:
        """It is made in the markers' anatomical `frame`, so the mesh's own pose changes nothing."""
        upright = frame.inverse.apply
        outside = Outside.of_mesh(upright(vertices), triangles, np.array(HEAD_CENTRE), REACH_MM)
        if len(outside) < _MIN_POINTS:
            return None
        points = {name: upright(point) for name, point in marked.items()}
        fit = cls._from(outside, template, [STILL], points)
        return replace(fit, outside=outside.moved(frame), pose=frame @ fit.pose)

    @classmethod
    def _from(
        cls,
        outside: Outside,
        template: Template,
        starts: list[Pose],
        marked: Mapping[str, np.ndarray],
    ) -> SkullFit:
        few, mean = outside.thinned(8.0), np.zeros(template.n_components)
        fits = [cls(template, outside, mean, pose) for pose in starts]
        fit = _best(fit._settled(few, ROUGH_MM, marked) for fit in fits)
        if "pg" not in marked:
            opened = map(fit._opened, _OPENINGS_DEGREES)
            fit = _best(fit._settled(few, ROUGH_MM[1:], marked) for fit in opened)
        return fit.drawn_to(marked)

    def drawn_to(self, marked: Mapping[str, np.ndarray]) -> SkullFit:
        return self._settled(self.outside.thinned(4.5), _FINE_MM, marked)

    def without_jaw(self, marked: Mapping[str, np.ndarray]) -> SkullFit:
        """Fitted again to the cranium alone, so that the jaw is only the model's guess."""
        afresh = replace(self, alpha=0 * self.alpha, uses_jaw=False)
        return afresh._settled(self.outside.thinned(8.0), ROUGH_MM, marked).drawn_to(marked)

    @property
    def jaw_degrees(self) -> float:
        return float(JAW_OPENING_DEGREES * self.alpha[-1])

    @cached_property
    def model(self) -> Outside:
        """The fitted template, in the anatomical frame."""
        return Outside(self.template.vertices(self.alpha), self.template.normals)

    @cached_property
    def is_found(self) -> np.ndarray:
        """Whether the mesh has the bone at each vertex of the template."""
        return (self._gaps < np.inf) & self.is_used

    @property
    def is_used(self) -> np.ndarray:
        return ~self.template.is_jaw | self.uses_jaw

    @cached_property
    def score(self) -> float:
        """The share of a skull that is there and fits closely, the face counting most."""
        closeness = 1 - (self._gaps / (1.5 * MATCH_MM)).clip(max=1) ** 2
        covered = np.mean([opening.covered for opening in self.openings])
        return float(np.average(closeness, weights=self.template.importance) * (1 - covered / 2))

    @cached_property
    def openings(self) -> list[Opening]:
        """The orbits and the nose. The template bends to any ovoid, but these it cannot fake."""
        at, bone = self.landmarks(), self.outside.moved(self.pose.inverse)
        front = bone.points[bone.normals[:, 2] > 0.3]
        is_front = (self.template.normals[:, 2] > 0.5) & self.template.is_trusted
        nose = np.r_[(at["rhi"] + 2 * at["ss"])[:2] / 3, (at["ac_L"][2] + at["ac_R"][2]) / 2]
        orbits = [((at[f"mso_{side}"] + at[f"mio_{side}"]) / 2, 11.0) for side in "LR"]
        openings = []
        for centre, radius in (*orbits, (nose, 7.0)):
            offsets = self.model.points - centre
            aside = np.hypot(*offsets.T[:2]) / radius
            rim = is_front & (aside > 1.3) & (aside < 2.5) & (offsets[:, 2] > -14)
            offsets = front - centre
            over = offsets[(np.hypot(*offsets.T[:2]) < radius) & (offsets[:, 2] > -10)] * (1, 1, 0)
            area = len(np.unique(cell_numbers(over, 2.0))) * 2.0**2 / (np.pi * radius**2)
            openings.append(Opening(self.is_found[rim].sum() / max(rim.sum(), 1), min(area, 1.0)))
        return openings

    @cached_property
    def _gaps(self) -> np.ndarray:
        return self.outside.nearest(self.model.moved(self.pose), 1.25 * MATCH_MM)[0]

    def landmarks(self) -> dict[str, np.ndarray]:
        """In the anatomical frame."""
        return {name: self.model.points[at] for name, at in self.template.landmarks.items()}

    def _opened(self, degrees: float) -> SkullFit:
        jaw = np.r_[np.zeros(JAW_MODES - 1), degrees / JAW_OPENING_DEGREES]
        return replace(self, alpha=np.r_[self.alpha[:-JAW_MODES], jaw])

    def _settled(
        self, targets: Outside, reaches: Iterable[float], marked: Mapping[str, np.ndarray]
    ) -> SkullFit:
        template, centre = self.template, self.pose.apply(HEAD_CENTRE)
        usable = np.flatnonzero(template.is_trusted & self.is_used)
        targets = targets.at(np.linalg.norm(targets.points - centre, axis=1) < REACH_MM)
        names = [name for name in marked if name in template.landmarks and name not in SLIDING]
        pins = Matches.of_points(
            [template.landmarks[k] for k in names], [marked[k] for k in names], MARKER_SD_MM
        )
        normals, weights = template.normals[usable], np.sqrt(template.importance[usable])
        start = Overlay(template, usable, normals, self.alpha, self.pose, weights)
        found = start.settled(targets, reaches, pins)
        return replace(self, alpha=found.alpha, pose=found.pose)


def _best(fits: Iterable[SkullFit]) -> SkullFit:
    first, *rest = fits
    return max([first, *rest], key=lambda fit: fit.score) if rest else first
