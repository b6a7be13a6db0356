"""Making a face model of someone else's shape model: its unit, its outside and its named points.

What the model does not say is learned by fitting a template head to its mean.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import trimesh
from scipy.spatial import ConvexHull, KDTree

from faceskull.geometry.errors import InputError
from faceskull.geometry.face_model import FaceModel, outer_skin
from faceskull.geometry.orientation import MIN_SPREAD_MM, MM_PER_UNIT, spread_from_line
from faceskull.geometry.pose import Pose, fit_pose, unit
from faceskull.geometry.registration import fit_shape
from faceskull.geometry.shape_model import ShapeModel, spread_out, vertex_normals

_UNITS = {"millimetres": 1.0} | {k: mm for k, mm in MM_PER_UNIT.items() if k != "inches"}
_SPAN_MM = (100, 700)  # from a mask to a bust
_MIN_VERTICES = 200
_MAX_MISFIT_MM = 1.5
_MAX_STRAIN = 13.0  # |alpha| of the fit: about 10 for a person, and 17 for an egg
_MAX_LANDMARK_GAP_MM = 15.0


def adopt(
    shapes: ShapeModel, given: Mapping[str, int], template: FaceModel, name: str
) -> FaceModel:
    """`shapes` as a face model. The vertices named in `given` keep their names."""
    if len(shapes.mean) < _MIN_VERTICES:
        raise InputError(f"not a model of a face: it has only {len(shapes.mean)} vertices")
    unit_name = _unit_of(shapes.mean)
    mm = _UNITS[unit_name]
    mean = mm * shapes.mean
    named = {key: mean[at] for key, at in given.items() if key in template.landmarks}
    pins = {template.landmarks[key]: point for key, point in named.items()}
    usual = template.mean[list(pins)]
    if len(pins) >= 3 and spread_from_line(usual) > MIN_SPREAD_MM:
        pose = fit_pose(usual, np.array(list(pins.values())))
    else:
        pose = _find_face(template, mean)
    _require_in_place(named, pose.apply(usual))

    local = pose.inverse.apply(mean)
    in_front = KDTree(template.mean).query(local, distance_upper_bound=15)[0] < np.inf
    in_front &= (local[:, 2] > 30) & (np.abs(local[:, 1] + 15) < 90)
    front = shapes.triangles[in_front[shapes.triangles].all(axis=1)]
    inside_out = trimesh.triangles.cross(local[front])[:, 2].sum() < 0
    triangles = shapes.triangles[:, ::-1] if inside_out else shapes.triangles
    # Teeth, and the insides of lips and lids, would pull the template's lips out of place.
    skin = np.flatnonzero(in_front & outer_skin(local, triangles))
    fitted = _fitted(template, mean[skin], pose, pins, unit_name)

    tree = KDTree(mean[skin])
    found = {key: int(skin[tree.query(fitted[at])[1]]) for key, at in template.landmarks.items()}
    notes = [f"its lengths were taken as {unit_name}"] if mm != 1 else []
    if guessed := [key for key in found if key not in given]:
        which = "named points" if len(guessed) == len(found) else ", ".join(guessed)
        notes.append(f"its {which} came from a fit to the {template.name}")
    upright = ShapeModel(mean, np.float32(mm) * shapes.basis, triangles)
    return replace(FaceModel.of_shapes(upright, found | dict(given), name=name), notes=tuple(notes))


def _unit_of(vertices: np.ndarray) -> str:
    span = np.ptp(vertices, axis=0).max()
    for name, mm in _UNITS.items():
        if _SPAN_MM[0] <= span * mm <= _SPAN_MM[1]:
            return name
    raise InputError(
        f"not a model of a face: it spans {span:.3g}, which is no head in {' or '.join(_UNITS)}"
    )


def _require_in_place(named: Mapping[str, np.ndarray], usual: np.ndarray) -> None:
    gaps = np.linalg.norm(np.reshape(list(named.values()), (-1, 3)) - usual, axis=1)
    if gaps.max(initial=0) > _MAX_LANDMARK_GAP_MM:
        raise InputError(
            f"the landmarks do not fit a face: {list(named)[gaps.argmax()]} is {gaps.max():.0f} mm "
            "from its place. Check their names; _L and _R are the subject's own sides"
        )


def _middle_of_face(template: FaceModel) -> np.ndarray:
    """Vertices that every face model has: from the brows to the chin, and between the cheeks."""
    outer = template.outer_vertices
    x, y, z = template.mean[outer].T
    inside = outer[(np.hypot(x / 52, (y + 20) / 68) < 1) & (z > 50)]
    return inside[spread_out(template.mean[inside], 150)]


def _fitted(
    template: FaceModel,
    skin: np.ndarray,
    pose: Pose,
    pins: Mapping[int, np.ndarray],
    unit_name: str,
) -> np.ndarray:
    """The template's vertices, laid over the points `skin`."""
    if len(skin) > _MIN_VERTICES / 4:
        targets = skin[spread_out(skin, 2000)]
        alpha, pose = fit_shape(template, template.outer_vertices, targets, pose, pins)
        fitted, face = pose.apply(template.vertices(alpha)), _middle_of_face(template)
        gaps = skin[KDTree(skin).query(fitted[face])[1]] - fitted[face]
        misfit = np.abs(np.vecdot(gaps, vertex_normals(fitted, template.triangles)[face])).mean()
        leeway = 1.5 if len(pins) >= 3 else 1  # someone has said that it is a face
        if misfit < leeway * _MAX_MISFIT_MM and np.linalg.norm(alpha) < leeway * _MAX_STRAIN:
            return fitted
    raise InputError(
        f"not a model of an adult's face: taken in {unit_name}, no part of its mean has that size "
        "and shape. If it is one, check its unit and landmarks, or give some with --face-landmarks"
    )


def _find_face(template: FaceModel, mean: np.ndarray) -> Pose:
    """Try the template's nose on every part of `mean` that sticks out, at every roll."""
    face, tree = template.mean[_middle_of_face(template)], KDTree(mean)
    tip = template.mean[template.landmarks["pronasale"]]
    hull = mean[ConvexHull(mean, qhull_options="QJ").vertices]
    even = mean[spread_out(mean, 1500)]
    poses = []
    for point in hull[spread_out(hull, 120)]:
        around = even[np.linalg.norm(even - point, axis=1) < 60]
        forward = unit(point - around.mean(axis=0))
        first, second = np.linalg.svd(forward[None])[2][1:]
        for roll in np.radians(range(0, 360, 30)):
            up = np.cos(roll) * first + np.sin(roll) * second
            rotation = np.column_stack([np.cross(up, forward), up, forward])
            poses.append(Pose(rotation, point - rotation @ tip))

    for keep, rounds in ((60, 0), (6, 6), (1, 25)):
        for _ in range(rounds):
            poses = [fit_pose(face, mean[tree.query(pose.apply(face))[1]]) for pose in poses]
        placed = np.array([pose.apply(face) for pose in poses])
        gaps = tree.query(placed, eps=0 if rounds else 0.5, distance_upper_bound=20)[0].clip(max=20)
        poses = [poses[best] for best in gaps.mean(axis=1).argsort()[:keep]]
    return poses[0]
