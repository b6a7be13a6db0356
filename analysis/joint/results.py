"""Draws from a conditioned joint model, laid out as a sampled result is."""

import secrets
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr
from threadpoolctl import threadpool_limits

from faceskull.analysis.joint.evidence import Evidence
from faceskull.analysis.joint.face_space import POSE, Placing
from faceskull.analysis.joint.linear import Linear
from faceskull.formats.provenance import as_bytes
from faceskull.formats.record import Record, case_record, discrepancy_record
from faceskull.geometry.errors import InputError
from faceskull.geometry.features import clear_of_the_nose
from faceskull.geometry.markers import Markers
from faceskull.geometry.pose import Pose
from faceskull.geometry.shape_model import posed_vertices
from faceskull.geometry.skull import Skull
from faceskull.geometry.vault import vault_markers

CHAINS = 4


@threadpool_limits.wrap(1)
def as_result(
    linear: Linear,
    mean: np.ndarray,
    root: np.ndarray,
    evidence: Evidence,
    about: dict[str, Any],
    draws: int,
    random_seed: int | None,
) -> xr.DataTree:
    if draws < 1:
        raise InputError("a result needs at least one draw")
    seed = secrets.randbits(31) if random_seed is None else random_seed
    drawn = mean + np.random.default_rng(seed).standard_normal((CHAINS * draws, len(mean))) @ root.T
    space, faces = linear.space, linear.face + drawn[:, linear.skin.own]
    heads = Placing(np.zeros(3), evidence.pose.matrix).poses(drawn)
    over_heads = zip(map(Pose.from_matrix, heads), space.placing.poses(faces), strict=True)
    poses = np.array([head.after(face) for head, face in over_heads])
    placing = replace(space.placing, reference=evidence.pose.after(space.placing.reference))

    skull = evidence.skull or _predicted(linear, mean, evidence)
    sites, bones = clear_of_the_nose(skull), linear.skull_model
    if evidence.skull:
        sites += vault_markers(skull)
    sites = sites.among(space.face_model.reached(sites, Pose.from_matrix(placing.reference)))
    origins = np.broadcast_to(sites.positions, (len(drawn), len(sites), 3))
    if not evidence.skull:  # each face lies over its own skull
        at = [bones.landmarks[name] for name in sites.names]
        origins = posed_vertices(bones.mean[at], bones.basis[at], drawn[:, linear.bone.own], heads)

    rotation, translation = np.hsplit(placing.rows(poses), 2)
    alpha, bumps = np.hsplit(faces[:, POSE:], [space.n_components])
    variables = {
        "alpha": ("component", alpha),
        "discrepancy": ("bump", bumps),
        "rotation": ("axis", rotation),
        "translation": ("axis", translation),
        "depth": ("site", space.for_rays.depths(faces[:, POSE:], poses, origins, sites.directions)),
        "skull_alpha": ("skull_component", drawn[:, linear.bone.own]),
    }
    posterior: Record = {
        name: (("chain", "draw", dim), rows.reshape(CHAINS, draws, -1))
        for name, (dim, rows) in variables.items()
        if rows.size
    }
    data = _record(linear, _as_seen(skull, evidence), sites, placing, about)
    names = {"site": list(sites.names), "axis": list("xyz")}
    markers = {"marker": list(skull.markers.among(sites.names).names)}
    groups = {
        "posterior": _dataset(posterior, names),
        "constant_data": _dataset(data, names | markers),
    }
    result = xr.DataTree.from_dict(groups)
    result.attrs["random_seed"] = str(seed)
    return result


def _record(
    linear: Linear, skull: Skull, sites: Markers, placing: Placing, about: dict[str, Any]
) -> Record:
    bones = {key: getattr(linear.skull_model, key) for key in ("name", "checksum")}
    joint = {"skulls": about["skulls"], "skull_model": bones}
    record = case_record(skull, linear.space.face_model, joint=joint) | {
        "centre": (("axis",), placing.centre),
        "reference_pose": (("axis", "column"), placing.reference),
        "site_position": (("site", "axis"), sites.positions),
        "site_direction": (("site", "axis"), sites.directions),
        "site_error": (("site",), sites.errors),
    }
    if about["assumptions"]:
        record["assumptions"] = ("assumptions_byte",), as_bytes(about["assumptions"])
    return record | (discrepancy_record(field) if (field := linear.space.discrepancy) else {})


def _as_seen(skull: Skull, evidence: Evidence) -> Skull:
    """With the notes and the files of all that was seen."""
    files = {**skull.files, **(evidence.scan.files if evidence.scan else {})}
    return replace(skull, notes=(*skull.notes, *evidence.notes), files=files)


def _predicted(linear: Linear, mean: np.ndarray, evidence: Evidence) -> Skull:
    """The mean skull, for heads of which no bone is seen."""
    bones, scan = linear.skull_model, evidence.scan
    vertices = linear.bone.vertices(mean, evidence.pose)
    points = {name: vertices[at] for name, at in bones.landmarks.items()}
    skull = Skull.from_points(vertices, bones.triangles, points, scan.name if scan else "any head")
    notes = ("No bone was seen: the skull is the mean of those that the joint model predicts.",)
    return replace(skull, notes=notes, space=scan.space if scan else None)


def _dataset(record: Record, names: dict[str, list[str]]) -> xr.Dataset:
    data = xr.Dataset(record, names)
    numbered = {dim: np.arange(size) for dim, size in data.sizes.items() if dim not in names}
    return data.assign_coords(numbered)
