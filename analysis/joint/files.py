"""A joint model as a NetCDF file."""

from os import PathLike
from typing import Any

import pandas as pd
import xarray as xr

from faceskull.analysis.joint.face_space import POSE, FaceSpace, Placing
from faceskull.analysis.joint.model import JointModel
from faceskull.formats.provenance import described, identity
from faceskull.formats.record import Record, discrepancy_record, recorded_discrepancy
from faceskull.formats.results import recorded_face_model
from faceskull.formats.skull_models import load_skull_model
from faceskull.formats.stored import FileKind
from faceskull.geometry.builtin.skull import CHECKSUM
from faceskull.geometry.errors import InputError
from faceskull.geometry.face_model import FaceModel
from faceskull.geometry.skull_model import SkullModel

JOINT_FILE = FileKind(
    "faceskull_joint_model", 1, "not a joint model. Make one with faceskull joint build"
)
_MOMENTS = {
    "mean": ("face",),
    "slopes": ("face", "skull_component"),
    "within": ("face", "other_face"),
    "between": ("face", "other_face"),
}
_SKULL_ARRAYS = {
    "mean": ("skull_vertex", "axis"),
    "basis": ("skull_vertex", "axis", "skull_component"),
    "triangles": ("skull_triangle", "corner"),
    "outer_vertices": ("skull_outer_index",),
}
_SKULL_FACTS = ("name", "checksum", "landmarks", "error_of")


def save_joint(joint: JointModel, path: str | PathLike[str]) -> None:
    """The file names its face model, and holds its skull model unless that is the built-in one."""
    space, bones = joint.space, joint.skull_model
    record: Record = {name: (dims, getattr(joint, name)) for name, dims in _MOMENTS.items()}
    record["centre"] = ("axis",), space.placing.centre
    record["reference_pose"] = ("axis", "column"), space.placing.reference
    if space.discrepancy:
        record |= discrepancy_record(space.discrepancy)
    if bones.checksum != CHECKSUM:
        record |= {f"skull_{k}": (dims, getattr(bones, k)) for k, dims in _SKULL_ARRAYS.items()}
    facts = {
        "face_model": identity(space.face_model),
        "face_landmarks": space.face_model.landmarks,
        "skull_model": {key: getattr(bones, key) for key in _SKULL_FACTS},
        "training": joint.training.reset_index().to_dict("list"),
        "made": joint.facts,
    }
    JOINT_FILE.save(path, record, facts)


def load_joint(
    path: str | PathLike[str], face_model: FaceModel | str | PathLike[str] | None = None
) -> JointModel:
    """The face model is the one that the file records. Give `face_model` if that has moved."""
    with JOINT_FILE.opened(path) as (data, facts):
        return _model(data, facts, face_model)


def _model(data: xr.Dataset, facts: dict[str, Any], face_model: Any) -> JointModel:
    if "skull_basis" in data:
        arrays = {key: data[f"skull_{key}"].values for key in _SKULL_ARRAYS}
        bones = SkullModel(**(facts["skull_model"] | arrays))
    elif (bones := load_skull_model()).checksum != facts["skull_model"]["checksum"]:
        raise InputError(
            f"made with one skull model ({described(facts['skull_model'])}), "
            f"and this faceskull has another ({described(vars(bones))})"
        )
    n_components = data.sizes["face"] - POSE - data.sizes.get("bump", 0)
    faces = recorded_face_model(facts, n_components, face_model, "joint model")
    placing = Placing(data["centre"].values, data["reference_pose"].values)
    space = FaceSpace(faces, n_components, recorded_discrepancy(data), placing)
    training = pd.DataFrame(facts["training"]).set_index("skull")
    mean, slopes, within, between = (data[name].values for name in _MOMENTS)
    return JointModel(space, bones, mean, slopes, within, between, training, facts["made"])
