"""The factors of equation 6 of Madsen et al. (2018), each added to the current `pm.Model`."""

import logging
from collections.abc import Sequence
from itertools import compress

import numpy as np
import pymc as pm
from pytensor.tensor import TensorVariable

from faceskull.geometry.errors import blaming
from faceskull.geometry.face_model import FaceModel
from faceskull.geometry.markers import Markers
from faceskull.geometry.orientation import require_enough_sites
from faceskull.geometry.pose import Pose
from faceskull.geometry.sites import ANCHORS, HEAD_CENTRE, SITES
from faceskull.geometry.skull import Skull
from faceskull.models.face import Face, shared
from faceskull.models.ops import PoseMatrix
from faceskull.models.record import record_case, record_prior, record_unreached
from faceskull.models.tissue import tissue_table

log = logging.getLogger("faceskull")
_USUAL_DEPTH_MM = 10.0  # near enough to tell which part of the skin lies over a site


def factor(name: str, dist: TensorVariable, value: TensorVariable, dim: str | None = None) -> None:
    """Multiply the posterior by the density of `dist` at `value`.

    Unlike a Potential, the term is seen by `pm.compute_log_likelihood`, LOO and sensitivity checks.
    With `dim`, it keeps one density for each element along that dimension of the model.
    """
    _observe(name, pm.logp(dist, value), dim)


def _observe(name: str, logp: TensorVariable, dim: str | None) -> None:
    if dim is None or logp.ndim == 0:  # a multivariate density is one number
        pm.CustomDist(name, logp.sum(), logp=_given_logp, observed=0.0)
    else:
        zeros = shared(np.zeros(len(pm.modelcontext(None).coords[dim])))
        pm.CustomDist(name, logp, logp=_given_logp, observed=zeros, dims=dim)


def _given_logp(_: TensorVariable, logp: TensorVariable) -> TensorVariable:
    return logp


def shape_and_pose(
    face_model: FaceModel, skull: Skull, rotation_sd: float = 0.15, translation_sd_mm: float = 10.0
) -> Face:
    """A face from the shape model (equation 2), loosely placed where the markers put the head."""
    record_case(skull, face_model)
    upright = face_model.anatomical_pose
    alpha = pm.Normal("alpha", 0, 1, dims="component", shape=face_model.n_components)
    rotation = pm.Normal("rotation", 0, rotation_sd, dims="axis", shape=3)
    translation = pm.Normal("translation", 0, translation_sd_mm, dims="axis", shape=3)
    centre = pm.Data("centre", upright.inverse.apply(HEAD_CENTRE), dims="axis")
    reference = pm.Data("reference_pose", (skull.frame @ upright).matrix, dims=("axis", "column"))
    return Face(face_model, alpha, PoseMatrix.of(rotation, translation, centre, reference))


def ray_depths(face: Face, sites: Markers) -> TensorVariable:
    """How far the skin lies above each site.

    Sites beyond the edge of the face model are left out, of this term and of those that use it.
    """
    sites = _within_reach(face.face_model, sites)
    pm.modelcontext(None).add_coord("site", sites.names)
    positions = pm.Data("site_position", sites.positions, dims=("site", "axis"))
    directions = pm.Data("site_direction", sites.directions, dims=("site", "axis"))
    return pm.Deterministic("depth", face.depths(positions, directions), dims="site")


def _within_reach(face_model: FaceModel, sites: Markers) -> Markers:
    placed = Pose.from_matrix(pm.modelcontext(None)["reference_pose"].get_value())
    covered = face_model.covers(
        placed.inverse.apply(sites.positions + _USUAL_DEPTH_MM * sites.directions)
    )
    reached = list(compress(sites.names, covered))
    if not covered.all():
        beyond = list(compress(sites.names, ~covered))
        message = f"{face_model.name} does not reach these sites: {', '.join(beyond)}"
        with blaming(f"{message}. Without them"):
            require_enough_sites([name for name in reached if name in SITES])
        log.warning("%s. They are left out.", message)
        record_unreached(beyond)
    return sites.among(reached)


def tissue_depths(
    depth: TensorVariable,
    markers: Markers,
    prior: TensorVariable | None = None,
    name: str = "tissue",
) -> None:
    """The skin lies a plausible distance above each marker (equation 7)."""
    dim = "marker" if name == "tissue" else f"{name}_marker"
    model = pm.modelcontext(None)
    names = markers.among(model.coords["site"]).names
    if not names:
        return
    model.add_coord(dim, names)
    if prior is None:
        table = tissue_table(names)
        mean = pm.Data(f"{name}_mean", table.mean, dims=dim)
        usual = pm.Normal.dist(mean, pm.Data(f"{name}_sd", table.sd, dims=dim))
        factor(name, usual, depth[_rows(names)], dim)
        return
    record_prior(name, prior, dim, markers.names)
    if names == markers.names:
        factor(name, prior, depth[_rows(names)], dim)
        return
    # The prior is over every marker, so those left out get a stand-in, whose density is dropped.
    kept = shared(np.flatnonzero(np.isin(markers.names, names)))
    logp = pm.logp(prior, shared(tissue_table(markers.names).mean)[kept].set(depth[_rows(names)]))
    if logp.ndim == 0:
        raise ValueError(
            f"the face model does not reach every marker. Give the joint {name} prior over the "
            f"others alone, with skull.keeping({list(names)})"
        )
    _observe(name, logp[kept], dim)


def symmetry(depth: TensorVariable, markers: Markers, sd_mm: float = 1.0) -> None:
    """Left and right have similar depths (equation 8)."""
    markers = markers.among(pm.modelcontext(None).coords["site"])
    if markers.pairs:
        pm.modelcontext(None).add_coord("pair", markers.pairs)
        left, right = (depth[_rows([f"{pair}_{side}" for pair in markers.pairs])] for side in "LR")
        factor("symmetry", pm.Normal.dist(0, sd_mm), left - right, "pair")


def penetration(face: Face, skull: Skull, cost: float = 1.0) -> None:
    """Each vertex of skin inside the skull makes a face less likely (equation 9)."""
    pm.Potential("penetration", -cost * face.count_inside(skull.envelope))


def correspondence(face: Face, depth: TensorVariable, sd_mm: float | None = None) -> None:
    """The ray from below the nasal spine meets the skin where nose and lip join (equation 10).

    The SD is the paper's 1 mm. Without `ss`, the other anchors stand in, with 3 mm each.
    """
    model = pm.modelcontext(None)
    marked = [site for site in ANCHORS if site in model.coords["site"]]
    sites, usual_sd = (["ss"], 1.0) if "ss" in marked else (marked, 3.0)
    model.add_coord("anchor", sites)
    rows = _rows(sites)
    hits = model["site_position"][rows] + depth[rows, None] * model["site_direction"][rows]
    offsets = hits - face.points([ANCHORS[site] for site in sites])
    prior = pm.Normal.dist(0, shared(np.array(sd_mm or usual_sd, float)))
    factor("correspondence", prior, pm.math.sqrt((offsets**2).sum(axis=1)), "anchor")


def _rows(names: Sequence[str]) -> TensorVariable:
    sites = pm.modelcontext(None).coords["site"]
    return shared(np.array([sites.index(name) for name in names]))
