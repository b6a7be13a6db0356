"""A face model, registered to a scan of the skin."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from faceskull.geometry.errors import InputError
from faceskull.geometry.face_model import FaceModel
from faceskull.geometry.face_scan import FaceScan
from faceskull.geometry.face_search import face_poses, middle_of_face, part_poses, relief_found
from faceskull.geometry.marking.outside import Outside
from faceskull.geometry.matching import NOTHING, PATCH_MM, Matches, Overlay
from faceskull.geometry.meshes import cell_numbers
from faceskull.geometry.orientation import MIN_SPREAD_MM, spread_from_line
from faceskull.geometry.pose import STILL, Pose, fit_pose
from faceskull.geometry.regions import region_of
from faceskull.geometry.shape_model import ShapeModel

SKIN_SD_MM = 1.0  # the scanner's error, and detail that is too fine for a face model
POINT_SD_MM = 2.0
_SCALP, _NOT_USED = ("vault", "temples"), ("ears", "neck")
_THICKEST_HAIR_MM = 30.0
_MIN_POINTS = 2000  # of a surface that could hold a face
_TRIES, _SLIDES, _STILL_MM = 3, 5, 1.0
_LEAST_LIKENESS, _SURE_LIKENESS = 0.1, 0.14  # the back of a head comes to 0.08
_PLAIN_LIKENESS = 0.25  # even with holes for eyes, as scanners leave; a skull comes to 0.15
# Of the middle of a face, this share must lie on the scan and face the same way.
_MIN_SHARE, _CLOSE_MM, _ALIKE = 0.54, 4.5, 0.9
_MAX_STRAIN = 2.0  # the root mean square of the coefficients
_POINT_GAP_MM = 8.0  # a quarter of the points may lie farther off, but none twice as far
_MAX_SDS, _IN_FRONT_MM = 5.0, 20.0
_FRAMES = "The two must share one frame: is one in RAS and the other in LPS, or has one moved?"
_MIN_SCALP = 0.4  # of it; a scan of the face alone has some of the temples
_NO_FACE = (
    "no adult's face was found in it. Is it a skull, defaced, or at another scale? "
    "If it is a part of a face, name three or more of its points, as --landmarks"
)


@dataclass(frozen=True, eq=False)
class FaceMatch:
    overlay: Overlay
    on_skin: Matches
    at_points: Matches
    uses_scalp: bool

    @classmethod
    def of(
        cls,
        shapes: ShapeModel,
        face_model: FaceModel,
        scan: FaceScan,
        pose: Pose | None = None,
        skin_sd_mm: float = SKIN_SD_MM,
        point_sd_mm: float = POINT_SD_MM,
    ) -> FaceMatch:
        """`shapes` are upright faces on the mesh of `face_model`. A `pose` that is given stays."""
        named, regions = face_model.landmarks, region_of(shapes.mean)
        if unknown := [point for point in scan.points if point not in named]:
            raise InputError(f"{', '.join(unknown)}: not among the points {', '.join(named)}")
        pinned, places = [named[point] for point in scan.points], list(scan.points.values())
        pins = Matches.of_points(pinned, places, point_sd_mm)
        outer = face_model.outer_vertices.astype(int)
        is_scalp, is_used = np.isin(regions[outer], _SCALP), ~np.isin(regions[outer], _NOT_USED)
        weights = is_used & ~is_scalp if scan.hair is not False else is_used
        mean = replace(Overlay.of_mean(shapes, outer, STILL), weights=1.0 * weights)

        if pose:
            overlay = replace(mean, pose=pose, is_fixed=True).settled_on(scan.skin, pins)
            middle = middle_of_face(shapes.mean, outer)
            reach = KDTree(scan.skin.points).query(pose.apply(shapes.mean[middle]))[0]
            if np.mean(reach < _IN_FRONT_MM) > 0.8 and not _is_a_face(overlay, middle, scan):
                raise InputError(f"what lies over this skull's face is no face. {_FRAMES}")
        elif len(pinned) >= 3 and spread_from_line(shapes.mean[pinned]) > MIN_SPREAD_MM:
            start = fit_pose(shapes.mean[pinned], np.array(places))
            overlay = replace(mean, pose=start).settled_on(scan.skin, pins)
        else:
            overlay = _found(mean, scan, pins)
        is_bare = scan.hair is False
        if scan.hair is None and len(scan.skin):
            whole = replace(overlay, weights=1.0 * is_used).settled_on(scan.skin, pins)
            if is_bare := _is_bare(replace(whole, weights=1.0 * is_scalp), scan):
                overlay = whole
        on_skin = overlay.matches(scan.skin, skin_sd_mm)
        _require_a_fit(overlay, scan, on_skin, pins)
        return cls(overlay, on_skin, pins, is_bare)

    @property
    def misfit_mm(self) -> float:
        gaps = (
            self.overlay.gaps(self.on_skin)
            if self.on_skin
            else self.overlay.distances(self.at_points)
        )
        return float(np.abs(gaps).mean())


def _found(mean: Overlay, scan: FaceScan, pins: Matches) -> Overlay:
    if not len(scan.skin) and len(pins):
        raise InputError("with no surface and no skull, it needs three points that lie far apart")
    if len(scan.skin) > _MIN_POINTS:
        middle = middle_of_face(mean.shapes.mean, mean.usable)
        usual = _at(mean, middle)
        skin, tip = scan.skin.thinned(3.0), mean.surface.points[mean.surface.points[:, 2].argmax()]
        best, most = None, _LEAST_LIKENESS
        for overlay in _tries(mean, _poses(usual, tip, skin), scan):
            likeness = _likeness(mean, overlay, scan)
            is_plain = likeness > _PLAIN_LIKENESS and _strain(overlay) < _MAX_STRAIN
            if likeness > most and (is_plain or _is_a_face(overlay, middle, scan)):
                best, most = overlay, likeness
            if most > _SURE_LIKENESS:
                break
        if best:
            return best
    raise InputError(" ".join([f"{_NO_FACE}.", *scan.notes]))


def _tries(mean: Overlay, poses: Iterator[Pose], scan: FaceScan) -> Iterator[Overlay]:
    """A fit that starts too high or low slides only part of the way, so it may start again."""
    middle = middle_of_face(mean.shapes.mean, mean.usable)
    for pose in poses:
        for _ in range(_SLIDES):
            yield (overlay := replace(mean, pose=pose).settled_on(scan.skin, NOTHING))
            before, after = (at.apply(mean.shapes.mean[middle]) for at in (pose, overlay.pose))
            is_still = np.linalg.norm(after - before, axis=1).mean() < _STILL_MM
            if is_still or not _is_a_face(overlay, middle, scan):
                break
            pose = overlay.pose


def _poses(usual: Outside, tip: np.ndarray, skin: Outside) -> Iterator[Pose]:
    yield from face_poses(usual.points, tip, skin.points, _TRIES)[:1]
    yield from part_poses(usual, tip, skin, _TRIES)


def _likeness(mean: Overlay, overlay: Overlay, scan: FaceScan) -> float:
    """The fewer of a face's features it shows, the likelier the face that fits it must be."""
    middle = middle_of_face(mean.shapes.mean, mean.usable, 300)
    skin = scan.skin.moved(overlay.pose.inverse)
    return (
        relief_found(_at(mean, middle), _at(overlay, middle), skin) / max(_strain(overlay), 1) ** 2
    )


def _at(overlay: Overlay, vertices: np.ndarray) -> Outside:
    return overlay.surface.at((overlay.usable == vertices[:, None]).argmax(axis=1))


def _is_a_face(overlay: Overlay, middle: np.ndarray, scan: FaceScan) -> bool:
    """A face model bends to an egg, but keeps its nose; and to a skull, but keeps its eyes."""
    surface, upright = overlay.surface.moved(overlay.pose), overlay.shapes.mean[overlay.usable]
    apart, rows = scan.skin.nearest(surface)
    is_on = (apart < _CLOSE_MM) & (np.vecdot(scan.skin.normals[rows], surface.normals) > _ALIKE)
    is_eye = (np.hypot(np.abs(upright[:, 0]) - 31, upright[:, 1] - 15) < 13) & (upright[:, 2] > 50)
    is_eye &= overlay.normals[:, 2] > 0.5
    return bool(
        is_on[np.isin(overlay.usable, middle)].mean() > _MIN_SHARE
        and np.mean(apart[is_eye] < _CLOSE_MM) > _MIN_SHARE
        and _strain(overlay) < _MAX_STRAIN
    )


def _is_bare(scalp: Overlay, scan: FaceScan) -> bool:
    """Whether the model can lie on the scalp as it does on skin. Hair is lumpy, and has an edge."""
    seen = scalp.matches(scan.skin, 1.0, _THICKEST_HAIR_MM)
    patches = cell_numbers(scalp.shapes.mean, PATCH_MM)
    every = np.unique(patches[scalp.usable[np.greater(scalp.weights, 0)]])
    if len(np.unique(patches[seen.vertices])) <= _MIN_SCALP * len(every):
        return False
    return bool(np.abs(scalp.gaps(seen)).mean() < SKIN_SD_MM and _strain(scalp) < _MAX_STRAIN)


def _strain(overlay: Overlay) -> float:
    return float(np.sqrt(np.mean(overlay.alpha**2)))


def _require_a_fit(overlay: Overlay, scan: FaceScan, on_skin: Matches, pins: Matches) -> None:
    hint = "Check its unit and its frame, and the names of any points; _L and _R are its own sides"
    gaps = overlay.distances(pins)
    if np.sum(gaps > _POINT_GAP_MM) > len(gaps) / 4 or gaps.max(initial=0) > 2 * _POINT_GAP_MM:
        worst = list(scan.points)[gaps.argmax()]
        raise InputError(f"{worst} is {gaps.max():.0f} mm from where the rest put it. {hint}")
    near = overlay.matches(scan.skin, 1.0, _THICKEST_HAIR_MM)
    if not (on_skin if len(scan.skin) else pins) or len(on_skin) < len(near) / 2:
        raise InputError(f"little or none of it lies where a face would. {hint}")
    # Over a skull, the first components are the face's place and fullness, which it limits.
    if overlay.is_fixed and np.abs(overlay.fitted(on_skin + pins).alpha[:10]).max() > _MAX_SDS:
        raise InputError(f"it is too near to this skull, or too far, to be its skin. {_FRAMES}")
    if _strain(overlay) > _MAX_STRAIN:
        raise InputError(f"no likely face passes through it. {hint}")
