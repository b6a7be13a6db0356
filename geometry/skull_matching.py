"""A skull model, registered to a skull that has markers and perhaps a mesh."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.interpolate import RBFInterpolator
from scipy.spatial import KDTree

from faceskull.geometry.errors import InputError, blaming
from faceskull.geometry.marking.outside import Outside
from faceskull.geometry.matching import Matches, Overlay
from faceskull.geometry.meshes import cell_means, cell_numbers
from faceskull.geometry.orientation import KNOWN_POINTS, MIN_SITES
from faceskull.geometry.pose import Pose, unit
from faceskull.geometry.sites import HEAD_CENTRE
from faceskull.geometry.skull import Skull
from faceskull.geometry.skull_model import SkullModel

BONE_SD_MM = 1.5  # the mean error of markers placed by a template, in Wilke et al. (2024)
MARKER_SD_MM = 2.0  # between a marker and the vertex of its site
REACH_MM = 160.0  # from the centre of the head
SLIDING = ("op", "v")  # sites on evenly curved bone, which may lie anywhere along the midline
_SLIDING_MM = 15.0
_MISSING_MM = 10.0  # farther than a skull is from its own mirror image
_MIDLINE_MM, _MIDLINE_TURN = 1.0, np.radians(1)  # how well markers tell the midline
_WARP_MM = 12.0  # the width of the finest bump that a registered skull adds to the model's


@dataclass(frozen=True, eq=False)
class SkullMatch:
    overlay: Overlay
    bone: Outside  # in the skull's frame, with the mirror image of what has none
    on_bone: Matches
    at_markers: Matches
    sites: tuple[str, ...]  # of those

    @classmethod
    def of(
        cls,
        model: SkullModel,
        mesh: tuple[np.ndarray, np.ndarray],
        frame: Pose,
        points: Mapping[str, np.ndarray],
        errors: Mapping[str, float],
        bone_sd_mm: float = BONE_SD_MM,
        marker_sd_mm: float = MARKER_SD_MM,
    ) -> SkullMatch:
        """`frame` is the skull's anatomical one, and `errors` are of automatic markers."""
        pins, bone = _pins(model, points, errors, marker_sd_mm), Outside.empty()
        if len(mesh[1]):
            upright = frame.inverse.apply(mesh[0]), mesh[1]
            bone = Outside.of_mesh(*upright, np.array(HEAD_CENTRE), REACH_MM).moved(frame)
        marked = Overlay.of_mean(model, model.outer_vertices, frame).fitted(pins).fitted(pins)
        both = bone + (mirrored := _mirrored(bone, marked.pose))
        overlay = marked.settled_on(both, pins)
        on_bone = overlay.matches(both, bone_sd_mm)
        if len(mirrored):
            is_mirrored = KDTree(mirrored.points).query(on_bone.positions)[0] < 1e-3
            on_bone = replace(on_bone, is_mirrored=is_mirrored)
        names = tuple(name for name in points if name in model.landmarks)
        return cls(overlay.fitted(on_bone + pins), both, on_bone, pins, names)

    @classmethod
    def of_skull(cls, model: SkullModel, skull: Skull, *sds: float) -> SkullMatch:
        markers, mesh = skull.markers, (skull.vertices, skull.triangles)
        points = dict(zip(markers.names, markers.positions, strict=True))
        with blaming(skull.name):
            return cls.of(model, mesh, skull.frame, points, markers.error_of, *sds)

    @property
    def misfit_mm(self) -> float:
        """The mean distance from the model's skull to the bone, or without any to the markers."""
        gaps = self.overlay.gaps(self.on_bone) if self.on_bone else list(self.marker_gaps.values())
        return float(np.abs(gaps).mean())

    @property
    def marker_gaps(self) -> dict[str, float]:
        """How far each marker lies from its vertex, but for those that slide."""
        gaps = zip(self.sites, self.overlay.distances(self.at_markers), strict=True)
        return {site: float(gap) for site, gap in gaps if site not in SLIDING}

    def vertices(self) -> np.ndarray:
        """The model's mesh in its own frame, warped smoothly onto whatever bone there is."""
        overlay = self.overlay
        for _ in range(2):
            vertices = overlay.shapes.vertices(overlay.alpha, single=True)
            seen = overlay.matches(self.bone, 1.0)
            moves = overlay.gaps(seen)[:, None] * unit(seen.metric)
            cells = cell_numbers(vertices[seen.vertices], _WARP_MM * 2 / 3)
            places, moves = (cell_means(cells, rows) for rows in (vertices[seen.vertices], moves))
            # A Gaussian process, which dies away where no bone is.
            warp = RBFInterpolator(places, moves, None, 0.3, "gaussian", 1 / _WARP_MM, -1)
            warped = replace(overlay.shapes, mean=vertices + warp(vertices))
            overlay = replace(overlay, shapes=warped, alpha=0 * overlay.alpha)
        return overlay.shapes.mean


def _mirrored(bone: Outside, pose: Pose) -> Outside:
    """The mirror image of the bone that has none, across the midline of `pose`.

    Fitted to one side alone, a model slides its own midline over that side, and comes out narrow.
    """
    upright = bone.moved(pose.inverse).thinned(3.0)
    image = Outside(upright.points * (-1, 1, 1), upright.normals * (-1, 1, 1))
    gaps = KDTree(upright.points).query(image.points, distance_upper_bound=_MISSING_MM)[0]
    return image.at(gaps == np.inf).moved(pose)


def mirror_errors(points: np.ndarray) -> np.ndarray:
    """How upright mirror images move, (point, 3, 3), with one SD of error in the midline."""
    heights = np.column_stack(
        [np.full(len(points), _MIDLINE_MM), (points - HEAD_CENTRE)[:, 1:] * _MIDLINE_TURN]
    )
    return 2 * np.eye(3)[0][:, None] * heights[:, None]


def _pins(
    model: SkullModel, points: Mapping[str, np.ndarray], errors: Mapping[str, float], sd_mm: float
) -> Matches:
    names = [name for name in points if name in model.landmarks]
    if len(names) < MIN_SITES // 2:
        raise InputError(
            f"of its markers, {model.name} has only these: {', '.join(names) or 'none'}"
        )
    sd = np.hypot.reduce([[sd_mm, errors.get(k, 0), model.error_of.get(k, 0)] for k in names], 1)
    pins = Matches.of_points([model.landmarks[k] for k in names], [points[k] for k in names], sd)
    slides = [(k in SLIDING) * (np.abs(KNOWN_POINTS[k].direction) == 0) * (0, 1, 1) for k in names]
    return pins.scaled(np.where(slides, _SLIDING_MM / sd[:, None], 1).clip(1))
