"""How full a face is, and keeping that as uncertain as the tissue prior says.

The face model and the tissue prior both describe the whole population, so both hold an opinion on
fullness. Their product counts it twice, as if the skull had told of the person's build.
"""

from functools import reduce

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable
from threadpoolctl import threadpool_limits

from faceskull.geometry.envelope import Penalty
from faceskull.geometry.errands import Errand
from faceskull.geometry.pose import pose_matrices
from faceskull.geometry.regression import near_bone, tamed
from faceskull.geometry.shape_model import posed_vertices
from faceskull.models.face import Face, shared
from faceskull.models.hints import hints
from faceskull.models.terms.fit import SOFTNESS_MM
from faceskull.models.tissue.double_counting import (
    POSE,
    REACH,
    TILT_DEGREE,
    Correction,
    Geometry,
    correction,
)
from faceskull.models.tissue.scores import Scores

_VARIABLES = ("rotation", "translation", "alpha", "discrepancy")


def fullness(
    face: Face,
    scores: Scores,
    penalty: Penalty | None,
    offsets: TensorVariable,
    borrowed: Correction | None = None,
) -> Correction | None:
    """Add `fullness`, the markers' mean score in prior SDs, and `build`, which keeps its prior.

    `build` divides out what the face model says of build. The arguments are what
    `related_depths`, `penetration` and `correspondence` give. The correction that this gives can
    be `borrowed` for a like skull. That saves seconds, but keeps the prior only roughly.
    On the command line it gives none: another core finds it while the sampler compiles.
    """
    value = pm.Deterministic("fullness", shared(scores.weights) @ scores.values)
    relief, tilt = (
        shared(np.zeros((face.face_model.n_components, 1))),
        [shared(0.0) for _ in range(TILT_DEGREE + 1)],
    )
    held, told = pt.clip(value, -REACH, REACH), hints()
    tilted = reduce(lambda total, c: total * held + c, tilt[::-1])
    pm.Potential("build", ((face.alpha @ relief) ** 2).sum() / 2 + tilted)
    model = pm.modelcontext(None)

    def measure() -> tuple[Correction, np.ndarray, np.ndarray]:
        with threadpool_limits(1):  # the same result on any number of cores
            return correction(_geometry(model, face, penalty, offsets), scores)

    def take(found: Correction) -> Correction:
        relief.set_value(found.relief[POSE:].copy())
        for variable, coefficient in zip(tilt, found.tilt.coef, strict=True):
            variable.set_value(coefficient)
        model.correction = found
        return found

    def finish() -> Correction:
        found, *points = measuring.answer
        for x, hint in zip(points, (told.draws, told.ridge), strict=True):
            x[:, :POSE] *= np.repeat(face.pose_sds, 3)
            blocks = np.hsplit(x, [3, POSE, POSE + len(model.coords["component"])])
            hint.update(zip(_VARIABLES, blocks, strict=True))
        return take(found)

    if borrowed:
        return take(borrowed)
    measuring = Errand(measure)
    if not measuring.is_away:
        return finish()
    told.unfinished.append(finish)
    return None


def _geometry(
    model: pm.Model, face: Face, penalty: Penalty | None, offsets: TensorVariable
) -> Geometry:
    shapes = face.face_model
    # A soft penalty is much like a count.
    soft = penalty and penalty._replace(softness_mm=penalty.softness_mm or SOFTNESS_MM)
    placing = [model[name].get_value() for name in ("centre", "reference_pose")]
    outputs = pt.concatenate([model["depth"], offsets.ravel()])
    function = pytensor.function([face.alpha, face.pose], outputs, mode="FAST_COMPILE")

    def poses(x: np.ndarray) -> np.ndarray:
        return pose_matrices(
            *np.split(x[:, :POSE] * np.repeat(face.pose_sds, 3), 2, axis=1), *placing
        )

    def measure(x: np.ndarray) -> np.ndarray:
        return tamed(np.array([*map(function, x[:, POSE:].copy(), poses(x), strict=True)]))

    def skin(x: np.ndarray) -> np.ndarray:
        assert soft
        faces = x[:, POSE:], poses(x)
        near, _ = near_bone(shapes.mean, shapes.basis, *faces, shapes.outer_vertices, soft.envelope)
        return posed_vertices(shapes.mean[near], shapes.basis[near], *faces)

    return Geometry(POSE + shapes.n_components, measure, skin, soft)
