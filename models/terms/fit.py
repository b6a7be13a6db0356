"""A face, and how it sits on the skull: equations 2, 9 and 10 of Madsen et al. (2018)."""

import logging
from functools import lru_cache
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import Transform
from pytensor.tensor import TensorVariable

from faceskull.geometry.discrepancy import Discrepancy
from faceskull.geometry.envelope import Penalty, intrusion_cost
from faceskull.geometry.errors import blaming
from faceskull.geometry.face_model import FaceModel
from faceskull.geometry.markers import Markers
from faceskull.geometry.orientation import require_enough_sites
from faceskull.geometry.pose import Pose
from faceskull.geometry.sites import ANCHORS, HEAD_CENTRE, SITES
from faceskull.geometry.skull import Skull
from faceskull.models.face import ROTATION_SD, TRANSLATION_SD_MM, Face, shared
from faceskull.models.ops import PoseMatrix
from faceskull.models.record import (
    keep,
    record_case,
    record_discrepancy,
    record_envelope,
    record_unreached,
)
from faceskull.models.terms.factors import measured_sites, observe, rows

log = logging.getLogger("faceskull")
SOFTNESS_MM = 0.3  # of the default model's penalty


def shape_and_pose(
    face_model: FaceModel,
    skull: Skull,
    rotation_sd: float = ROTATION_SD,
    translation_sd_mm: float = TRANSLATION_SD_MM,
    discrepancy_mm: float = 0.0,
    rotation_unit: float | None = None,
) -> Face:
    """A face from the shape model (equation 2), loosely placed where the markers put the head.

    `discrepancy_mm` is the size of a smooth field for what the shape model cannot express.
    Samplers see the rotation in `rotation_unit` radians. NUTS moves its start by up to one unit.
    """
    record_case(skull, face_model)
    upright = face_model.anatomical_pose
    alpha = pm.Normal("alpha", 0, 1, dims="component", shape=face_model.n_components)
    if discrepancy_mm:
        field, face_model = _with_discrepancy(face_model, discrepancy_mm)
        record_discrepancy(field)
        bumps = pm.Normal("discrepancy", 0, 1, dims="bump", shape=len(field.width))
        alpha = pt.concatenate([alpha, bumps])
    scaled = _Scaled(rotation_unit) if rotation_unit else None
    rotation = pm.Normal("rotation", 0, rotation_sd, dims="axis", shape=3, default_transform=scaled)
    translation = pm.Normal("translation", 0, translation_sd_mm, dims="axis", shape=3)
    centre = pm.Data("centre", upright.inverse.apply(HEAD_CENTRE), dims="axis")
    reference = pm.Data("reference_pose", (skull.frame @ upright).matrix, dims=("axis", "column"))
    pose, sds = (
        PoseMatrix.of(rotation, translation, centre, reference),
        (rotation_sd, translation_sd_mm),
    )
    is_fixed = all(np.isscalar(sd) for sd in sds)  # and not set by variables of the analyst's
    return Face(face_model, alpha, pose, sds) if is_fixed else Face(face_model, alpha, pose)


class _Scaled(Transform):
    name = "scaled"

    def __init__(self, unit: float) -> None:
        self.unit = unit

    def forward(self, value: Any, *inputs: Any) -> Any:
        return value / self.unit

    def backward(self, value: Any, *inputs: Any) -> Any:
        return value * self.unit

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return pt.full_like(value, np.log(self.unit))


@lru_cache(maxsize=1)
def _with_discrepancy(face_model: FaceModel, sd_mm: float) -> tuple[Discrepancy, FaceModel]:
    field = Discrepancy.on(face_model, sd_mm)
    return field, face_model.with_basis(field.added_to(face_model).basis)


def ray_depths(face: Face, sites: Markers) -> TensorVariable:
    """How far the skin lies above each site.

    Sites beyond the edge of the face model are left out, of this term and of those that use it.
    """
    sites = _within_reach(face.face_model, sites)
    pm.modelcontext(None).add_coord("site", sites.names)
    positions = pm.Data("site_position", sites.positions, dims=("site", "axis"))
    directions = pm.Data("site_direction", sites.directions, dims=("site", "axis"))
    keep("site_error", sites.errors, "site")
    return pm.Deterministic("depth", face.depths(positions, directions), dims="site")


def _within_reach(face_model: FaceModel, sites: Markers) -> Markers:
    placed = Pose.from_matrix(pm.modelcontext(None)["reference_pose"].get_value())
    reached = face_model.reached(sites, placed)
    if beyond := [site for site in sites.names if site not in reached]:
        message = f"{face_model.name} does not reach these sites: {', '.join(beyond)}"
        with blaming(f"{message}. Without them"):
            require_enough_sites([name for name in reached if name in SITES])
        log.warning("%s. They are left out.", message)
        record_unreached(beyond)
    return sites.among(reached)


def penetration(
    face: Face, skull: Skull, cost: float = 1.0, softness_mm: float = 0.0
) -> Penalty | None:
    """Each vertex of skin inside the skull makes a face less likely (equation 9).

    With `softness_mm`, a vertex costs nothing at the surface, and `cost` more for each such
    distance deeper in. That form has a gradient. For markers alone there is no such term.
    """
    if not skull.has_mesh:
        return None
    record_envelope(skull.envelope)
    if softness_mm:
        inside = intrusion_cost(face.intrusions(skull.envelope) / softness_mm).sum()
    else:
        inside = face.count_inside(skull.envelope)
    pm.Potential("penetration", -cost * inside)
    return Penalty(skull.envelope, cost, softness_mm)


def correspondence(
    face: Face, depth: TensorVariable, sd_mm: float | None = None, every_anchor: bool = False
) -> TensorVariable:
    """The ray from below the nasal spine meets the skin where nose and lip join (equation 10).

    The SD is the paper's 1 mm. Without `ss`, or with `every_anchor`, each marked anchor is tied
    to its point of the skin, with 3 mm. An automatic marker adds its own error.
    Gives the offsets, (anchor, 3), in SDs.
    """
    model = pm.modelcontext(None)
    marked = [site for site in ANCHORS if site in measured_sites()]
    sites, usual_sd = (["ss"], 1.0) if "ss" in marked and not every_anchor else (marked, 3.0)
    model.add_coord("anchor", sites)
    at = rows(sites)
    sd = shared(np.hypot(sd_mm or usual_sd, model["site_error"].data[at.get_value()]))
    hits = model["site_position"][at] + depth[at, None] * model["site_direction"][at]
    offsets = (hits - face.points([ANCHORS[site] for site in sites])) / sd[:, None]
    logp = -(offsets**2).sum(axis=1) / 2 - pt.log(sd * np.sqrt(2 * np.pi))
    observe("correspondence", logp, "anchor")
    return offsets
