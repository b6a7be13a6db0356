"""A joint model from results that are already sampled."""

from collections.abc import Iterable, Iterator
from itertools import chain
from os import PathLike

import numpy as np
import xarray as xr

from faceskull.analysis.joint.face_space import Placing
from faceskull.analysis.joint.model import JointModel
from faceskull.analysis.joint.pairs import Pair
from faceskull.analysis.joint.pooling import MIN_SKULLS, pooled
from faceskull.diagnostics.convergence import pooled_convergence
from faceskull.formats.face_models import load_face_model
from faceskull.formats.provenance import described, provenance
from faceskull.formats.results import load_result, recorded_mesh, recorded_shapes, still_there
from faceskull.formats.skull_models import load_skull_model
from faceskull.geometry.errors import InputError, blaming
from faceskull.geometry.face_model import FaceModel
from faceskull.geometry.pose import STILL, Pose
from faceskull.geometry.skull_matching import SkullMatch
from faceskull.geometry.skull_model import SkullModel

type Result = xr.DataTree | str | PathLike[str]


def joint_from_results(
    results: Iterable[Result],
    skull_model: SkullModel | None = None,
    face_model: FaceModel | None = None,
) -> JointModel:
    """One Gaussian over the skulls and faces of `results`, or of the files with those names.

    They are read one at a time. A skull that was not drawn from `skull_model`, by default the
    built-in one, has that model registered to it. Results whose chains fall short are left out and
    listed. The face model is the one that they record; give `face_model` if that has moved.
    """
    named = _named([results] if isinstance(results, xr.DataTree | str | PathLike) else results)
    if (first := next(named, None)) is None:
        raise InputError(f"a joint model needs at least {MIN_SKULLS} results, and has none")
    with blaming(first[0]):
        faces = face_model or load_face_model(still_there(provenance(first[1])["face_model"]))
    skulls = skull_model or load_skull_model()
    pairs = (_pair(name, result, skulls, faces) for name, result in chain([first], named))
    return pooled(pairs, faces, skulls, {})


def _named(results: Iterable[Result]) -> Iterator[tuple[str, xr.DataTree]]:
    for number, one in enumerate(results, start=1):
        yield (
            (f"result {number}", one)
            if isinstance(one, xr.DataTree)
            else (str(one), load_result(one))
        )


def _pair(name: str, result: xr.DataTree, skull_model: SkullModel, face_model: FaceModel) -> Pair:
    with blaming(name):
        facts = provenance(result)
        if "joint" in facts:
            raise InputError("was drawn from a joint model, and only sampled results can be pooled")
        recorded_shapes(facts["face_model"], result["posterior"].sizes["component"], face_model)
        skull, pose = _skull(result["constant_data"].to_dataset(), facts, skull_model)
        state = pooled_convergence(result)
        return Pair.of(name, result, state, skull, pose, Placing.upright(face_model))


def _skull(data: xr.Dataset, facts: dict, model: SkullModel) -> tuple[np.ndarray, Pose]:
    """The coefficients of a result's skull, and the pose that lays them over it."""
    if drawn_from := facts.get("skull_model"):
        if drawn_from["checksum"] != model.checksum:
            raise InputError(
                f"its skull was drawn from one skull model ({described(drawn_from)}), "
                f"and this is another ({described(vars(model))})"
            )
        return data["skull_alpha"].values, STILL
    if "site_position" not in data:
        raise InputError("records no markers, so no skull model can be registered to it")
    sites = data["site"].values.tolist()
    points = dict(zip(sites, data["site_position"].values, strict=True))
    errors = dict(zip(sites, np.asarray(data.get("site_error", np.zeros(len(sites)))), strict=True))
    frame = Pose.from_matrix(data["anatomical_frame"].values)
    overlay = SkullMatch.of(model, recorded_mesh(data), frame, points, errors).overlay
    return overlay.alpha, overlay.pose
