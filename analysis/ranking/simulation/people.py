"""Simulated people: a skull, depths from a measured person, and a face that lies at those depths.

No face here comes from a posterior, and the model that ranks them can express none exactly.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.special import softmax

from faceskull.formats.depth_tables import read_measurements
from faceskull.geometry.face_model import FaceModel
from faceskull.geometry.features import clear_of_the_nose
from faceskull.geometry.markers import Markers
from faceskull.geometry.matching import Matches, Overlay
from faceskull.geometry.meshes import vertex_normals
from faceskull.geometry.pose import STILL
from faceskull.geometry.shape_model import ShapeModel
from faceskull.geometry.sites import ANCHORS
from faceskull.geometry.skull import Skull
from faceskull.geometry.skull_model import SkullModel
from faceskull.geometry.vault import vault_markers
from faceskull.models.tissue.fitting import fit_tissue
from faceskull.models.tissue.person import Person
from faceskull.models.tissue.population import log_moments
from faceskull.models.tissue.table import TissueTable, tissue_table

MARKER_SLIP_MM = 2.4  # on each axis along the bone: 3 mm in all, as automatic markers are off
_BEYOND_MODEL_MM = 1.5
_BUMPS, _BUMP_WIDTHS_MM = 150, (10, 35)
_ANCHOR_SD_MM, _SWELLING_MM = 3.0, 20.0
_THINNEST_MM = 1.0  # over the bone's envelope
_STIFFNESS_MM = np.geomspace(5, 0.4, 10)


@dataclass(frozen=True, eq=False)
class Depths:
    """People's measured depths, and a table for the sites at which they were not measured."""

    people: list[dict[str, float]]
    table: TissueTable

    @classmethod
    def of(cls, paths: Sequence[Path]) -> Depths:
        people = [
            {site: depth for site, depth in zip(file, row, strict=True) if np.isfinite(depth)}
            for file in map(read_measurements, paths)
            for row in zip(*file.values(), strict=True)
        ]
        return cls(people or [{}], fit_tissue(*paths) if paths else tissue_table([]))

    def drawn(self, sites: Sequence[str], rng: np.random.Generator) -> np.ndarray:
        """One person's, with the gaps drawn to suit the rest."""
        table, correlation = self.table.at(sites).of_person(Person())
        mean, sd = log_moments(table.mean, table.sd)
        person = self.people[rng.integers(len(self.people))]
        scores = np.linalg.cholesky(correlation) @ rng.standard_normal(len(sites))
        known = np.isin(sites, list(person))
        measured = (np.log([person.get(site, 1.0) for site in sites]) - mean) / sd
        pull = np.linalg.solve(correlation[np.ix_(known, known)], (measured - scores)[known])
        return np.exp(mean + sd * (scores + correlation[:, known] @ pull))


@dataclass(frozen=True, eq=False)
class Head:
    """In the anatomical frame. The skin is `vertices + size * unforeseen`, for a size in mm."""

    skull: Skull  # with its markers misplaced
    sites: Markers  # where they truly are
    depths: np.ndarray
    vertices: np.ndarray
    unforeseen: np.ndarray  # half in bumps, and half a change of fullness

    @classmethod
    def drawn(
        cls,
        face_model: FaceModel,
        skull_model: SkullModel,
        depths: Depths,
        rng: np.random.Generator,
    ) -> Head:
        skull = skull_model.skull(rng.standard_normal(skull_model.n_components))
        sites = clear_of_the_nose(skull) + vault_markers(skull)
        sites = sites.among(face_model.reached(sites, face_model.anatomical_pose))
        tissue = depths.drawn(sites.names, rng)
        vertices = _skin_over(skull, sites, tissue, face_model, rng)
        bumps = _field(face_model, rng) @ rng.standard_normal(_BUMPS, np.float32)
        unforeseen = (bumps + rng.standard_normal() * _fuller(vertices, sites, tissue)) / 2**0.5
        return cls(_marked_by_eye(skull, rng), sites, tissue, vertices, unforeseen)


def _skin_over(
    skull: Skull,
    sites: Markers,
    depths: np.ndarray,
    face_model: FaceModel,
    rng: np.random.Generator,
) -> np.ndarray:
    """A random face, changed as little as will put it at those depths and clear of the bone."""
    upright, outer = face_model.moved(face_model.anatomical_pose), face_model.outer_vertices
    basis = np.dstack([upright.basis, _BEYOND_MODEL_MM * _field(face_model, rng)])
    vertices = upright.mean + basis @ rng.standard_normal(basis.shape[2], np.float32)
    face = Overlay.of_mean(ShapeModel(vertices, basis, upright.triangles), outer, STILL)
    targets = sites.positions + depths[:, None] * sites.directions
    marked = [site for site in ANCHORS if site in sites.names]
    places = targets[[sites.names.index(site) for site in marked]]
    anchors = Matches.of_points(
        [face_model.landmarks[ANCHORS[site]] for site in marked],
        rng.normal(places, _ANCHOR_SD_MM),
        _ANCHOR_SD_MM,
    )
    is_held = np.zeros(len(outer), bool)
    for sd in _STIFFNESS_MM:
        skin = face.surface.moved(face.pose).points
        rows = KDTree(skin).query(targets)[1]
        seen = anchors + Matches.seen(outer[rows], targets, face.normals[rows] / sd)
        if sd < 2:  # once the face is in place, the bone pushes out whatever is too near it
            lack = _THINNEST_MM - skull.envelope.clearance(skin)
            is_held |= lack > 0
            lifted = skin + lack[:, None] * face.normals
            seen += Matches.seen(outer[is_held], lifted[is_held], face.normals[is_held] / 2)
        face = face.fitted(seen)
    return face.pose.apply(face.shapes.vertices(face.alpha, single=True))


def _field(face_model: FaceModel, rng: np.random.Generator) -> np.ndarray:
    """Bumps at random places, whose two sides differ, and that move the skin by 1 mm in all."""
    upright, outer = face_model.anatomical_pose.apply(face_model.mean), face_model.outer_vertices
    normals = vertex_normals(upright, face_model.triangles)
    # As many on the scalp as on the face, where the mesh is far finer.
    room = KDTree(upright[outer]).query(upright[outer], [8])[0].ravel() ** 2
    at = rng.choice(outer, _BUMPS, p=room / room.sum())
    widths, likeness = rng.uniform(*_BUMP_WIDTHS_MM, _BUMPS), rng.uniform(0.5, 1, _BUMPS)
    field = np.zeros((len(upright), 3, _BUMPS), np.float32)
    squares = np.full(len(upright), 0.05)
    for mirror, share in (((1, 1, 1), 1), ((-1, 1, 1), likeness)):
        bumps = share * np.exp(-((cdist(upright, upright[at] * mirror) / widths) ** 2) / 2)
        field += bumps[:, None] * (normals[at] * mirror).T
        squares += (bumps**2).sum(axis=1)
    return field / np.sqrt(squares, dtype=np.float32)[:, None, None]


def _fuller(vertices: np.ndarray, sites: Markers, depths: np.ndarray) -> np.ndarray:
    """A swelling in proportion to the tissue, of about 1 mm."""
    nearness = softmax(-((cdist(vertices, sites.positions) / _SWELLING_MM) ** 2) / 2, axis=1)
    return nearness @ (depths[:, None] * sites.directions) / depths.mean()


def _marked_by_eye(skull: Skull, rng: np.random.Generator) -> Skull:
    """Each marker slips along the bone, and the model is not told."""
    points, markers = dict(skull.points), skull.markers
    slips = rng.normal(0, MARKER_SLIP_MM, (len(markers), 3))
    slips -= np.vecdot(slips, markers.directions)[:, None] * markers.directions
    rows = KDTree(skull.surface.points).query(skull.frame.inverse.apply(markers.positions + slips))
    points.update(zip(markers.names, skull.frame.apply(skull.surface.points[rows[1]]), strict=True))
    return Skull.from_points(skull.vertices, skull.triangles, points, "simulated skull")
