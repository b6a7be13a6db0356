"""Making a face model of someone else's shape model, by fitting a template head to its mean."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from faceskull.geometry.conventions import conventional
from faceskull.geometry.errors import InputError
from faceskull.geometry.face_model import FaceModel, outer_skin
from faceskull.geometry.face_search import face_poses, middle_of_face
from faceskull.geometry.meshes import spread_out, vertex_normals
from faceskull.geometry.orientation import MIN_SPREAD_MM, spread_from_line
from faceskull.geometry.pose import Pose, fit_pose
from faceskull.geometry.registration import fit_shape
from faceskull.geometry.shape_model import ShapeModel

_MIN_VERTICES = 200
_MAX_MISFIT_MM = 1.5
_MAX_STRAIN = 13.0  # |alpha| of the fit: about 10 for a person, and 17 for an egg
_MAX_GAP_MM = 15.0  # between a named point and its place
_MAX_SUBNASALE_GAP_MM = 6.0  # it alone holds the face to the skull from top to bottom
_FEW_COMPONENTS = 30
_LITTLE_VARIATION_MM = 2.0  # root mean square; ICT-FaceKit's face has 6


def adopt(
    stored: ShapeModel, given: Mapping[str, int], template: FaceModel, name: str
) -> FaceModel:
    """`stored` as a face model. The vertices named in `given` keep their names."""
    if len(stored.mean) < _MIN_VERTICES:
        raise InputError(f"not a model of a face: it has only {len(stored.mean)} vertices")
    shapes, unit_name = conventional(stored)
    mean = shapes.mean
    named = {key: mean[at] for key, at in given.items() if key in template.landmarks}
    at_named = [template.landmarks[key] for key in named]
    usual = template.mean[at_named]
    is_marked = len(named) >= 3 and spread_from_line(usual) > MIN_SPREAD_MM
    pose = fit_pose(usual, np.array([*named.values()])) if is_marked else _find_face(template, mean)
    _require_in_place(named, pose.apply(usual), _MAX_GAP_MM)

    local = pose.inverse.apply(mean)
    in_front = KDTree(template.mean).query(local, distance_upper_bound=15)[0] < np.inf
    in_front &= (local[:, 2] > 30) & (np.abs(local[:, 1] + 15) < 90)
    # Teeth, and the insides of lips and lids, would pull the template's lips out of place.
    skin = np.flatnonzero(in_front & outer_skin(local, shapes.triangles))
    fitted = _fitted(template, mean[skin], pose, leeway=1.5 if is_marked else 1)
    if fitted is None:
        raise InputError(
            f"not a model of an adult's whole face, on both sides from brows to chin: taken in "
            f"{unit_name}, no part of its mean has that size and shape. If it is one, check its "
            + ("unit and its landmarks" if is_marked else "unit, or give --face-landmarks")
        )
    _require_in_place(named, fitted[at_named], _MAX_SUBNASALE_GAP_MM)

    nearest = skin[KDTree(mean[skin]).query(fitted[list(template.landmarks.values())])[1]]
    found = dict(zip(template.landmarks, nearest.tolist(), strict=True))
    model = FaceModel.of_shapes(shapes, found | dict(given), name=name)
    notes = _notes(model, unit_name, [key for key in found if key not in given], template)
    return replace(model, notes=tuple(notes), checksum=stored.digest())


def _notes(
    model: FaceModel, unit_name: str, guessed: list[str], template: FaceModel
) -> Iterator[str]:
    if unit_name != "millimetres":
        yield f"its lengths were taken as {unit_name}"
    if guessed:
        which = "named points" if len(guessed) == len(template.landmarks) else ", ".join(guessed)
        yield f"its {which} came from a fit to the {template.name}"
    variation = np.linalg.norm(model.basis[model.outer_vertices]) / len(model.outer_vertices) ** 0.5
    if model.n_components < _FEW_COMPONENTS or variation < _LITTLE_VARIATION_MM:
        yield (
            f"with {model.n_components} components and {variation:.1f} mm of variation it is too "
            "stiff for real faces, so the posterior is far too narrow, and may not converge"
        )


def _require_in_place(
    named: Mapping[str, np.ndarray], places: np.ndarray, for_subnasale: float
) -> None:
    gaps = [(np.linalg.norm(named[key] - at), key) for key, at in zip(named, places, strict=True)]
    for gap, key in sorted(gaps, reverse=True):
        if gap > (for_subnasale if key == "subnasale" else _MAX_GAP_MM):
            raise InputError(
                f"the landmarks do not fit the face: {key} is {gap:.0f} mm from its place. "
                "Check their names; _L and _R are the subject's own sides"
            )


def _fitted(template: FaceModel, skin: np.ndarray, pose: Pose, leeway: float) -> np.ndarray | None:
    """The template's vertices, laid over the points `skin`, if those are a face."""
    if len(skin) < _MIN_VERTICES / 4:
        return None
    alpha, pose = fit_shape(template, template.outer_vertices, skin[spread_out(skin, 2000)], pose)
    fitted = pose.apply(template.vertices(alpha))
    face = middle_of_face(template.mean, template.outer_vertices)
    gaps, nearest = KDTree(skin).query(fitted[face])
    normals = vertex_normals(fitted, template.triangles)[face]
    misfit = np.abs(np.vecdot(skin[nearest] - fitted[face], normals)).mean()
    is_like = misfit < leeway * _MAX_MISFIT_MM and np.linalg.norm(alpha) < leeway * _MAX_STRAIN
    return fitted if is_like and np.quantile(gaps, 0.95) < _MAX_GAP_MM else None


def _find_face(template: FaceModel, mean: np.ndarray) -> Pose:
    face = template.mean[middle_of_face(template.mean, template.outer_vertices)]
    return face_poses(face, template.mean[template.landmarks["pronasale"]], mean)[0]
