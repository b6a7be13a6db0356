"""A skull: its mesh, its markers and its anatomical frame."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from faceskull.geometry.agreement import require_on_bone
from faceskull.geometry.envelope import Envelope
from faceskull.geometry.errors import InputError
from faceskull.geometry.markers import Markers
from faceskull.geometry.meshes import NO_MESH, cell_means, merge_cells
from faceskull.geometry.orientation import KNOWN_POINTS, anatomical_frame
from faceskull.geometry.portraits import BONE, MISSING, pegs, portrait, strip
from faceskull.geometry.pose import Pose, unit
from faceskull.geometry.sites import SITES, Site
from faceskull.geometry.surface import Surface

NORMAL_RADIUS_MM = 4.0
_MAX_AIM_DEGREES = 75  # between a direction that is given and the site's usual one


class Draw(NamedTuple):
    """Which skull of which skull model."""

    name: str
    checksum: str
    alpha: np.ndarray


@dataclass(frozen=True, eq=False)
class Skull:
    """A skull in the frame in which it was given. Lengths are millimetres."""

    vertices: np.ndarray = field(repr=False)
    triangles: np.ndarray = field(repr=False)
    markers: Markers = field(repr=False)
    frame: Pose = field(repr=False)  # from the anatomical frame to the skull's
    surface: Surface = field(repr=False)
    points: Mapping[str, np.ndarray] = field(repr=False)  # every given point that we know
    name: str = "skull"
    ignored: tuple[str, ...] = ()  # given points whose names mean nothing to us
    simulated: bool = False  # drawn from a skull model
    files: Mapping[str, str] = field(default_factory=dict, repr=False)  # names, and their SHA-256
    space: Literal["LPS", "RAS"] | None = None  # of its frame, where that is known
    notes: tuple[str, ...] = ()  # what was converted, placed or left out
    # The vertices and triangles of the skull model, where this skull has no bone.
    missing: tuple[np.ndarray, np.ndarray] = field(default=NO_MESH, repr=False)
    draw: Draw | None = field(default=None, repr=False)  # if it is in that model's own frame

    @classmethod
    def from_points(
        cls,
        vertices: ArrayLike,
        triangles: ArrayLike,
        points: Mapping[str, ArrayLike],
        name: str = "skull",
        directions: Mapping[str, ArrayLike] | None = None,
        errors: Mapping[str, float] | None = None,
    ) -> Skull:
        """Orient a mesh by its named points, and give each marker its measuring direction.

        The mesh may be empty. `directions` replace ours. `errors` are the SDs of automatic markers.
        """
        vertices = np.ascontiguousarray(vertices, float).reshape(-1, 3)
        triangles = np.ascontiguousarray(triangles, np.int64).reshape(-1, 3)
        known = {key: np.asarray(points[key], float) for key in KNOWN_POINTS if key in points}
        if len(triangles):
            require_on_bone(known, vertices, triangles, name)
        frame = anatomical_frame(known, vertices)
        surface = Surface.of_mesh(frame.inverse.apply(vertices), triangles)

        sites = tuple(key for key in SITES if key in known)
        aims = {key: frame.inverse.turn(aim) for key, aim in (directions or {}).items()}
        upright = [
            _outwards(key, aims[key])
            if key in aims
            else _measuring_direction(SITES[key], frame.inverse.apply(known[key]), surface)
            for key in sites
        ]
        positions, aimed = (
            np.array([known[key] for key in sites]),
            tuple(k for k in sites if k in aims),
        )
        markers = Markers(sites, positions, frame.turn(upright), errors or {}, aimed)
        ignored = tuple(key for key in points if key not in known)
        return cls(vertices, triangles, markers, frame, surface, known, name, ignored)

    @property
    def has_mesh(self) -> bool:
        return len(self.triangles) > 0

    def keeping(self, sites: Collection[str]) -> Skull:
        """The same skull, in the same frame, with only these markers."""
        if unknown := set(sites) - set(SITES):
            raise InputError(f"no such sites: {', '.join(sorted(unknown))}")
        return replace(self, markers=self.markers.among(sites))

    @cached_property
    def envelope(self) -> Envelope:
        return Envelope.around(self.surface, self.frame)

    def light_mesh(self, cell_mm: float = 2.0) -> tuple[np.ndarray, np.ndarray]:
        """Vertices and triangles of a coarse copy, with one vertex to a cell."""
        merged, triangles = merge_cells(
            self.frame.inverse.apply(self.vertices), self.triangles, cell_mm
        )
        return cell_means(merged, self.vertices), triangles

    def _repr_png_(self) -> bytes:
        parts = [
            (*self.light_mesh(1.0), BONE),
            (*self.missing, MISSING),
            *pegs(self.markers.positions),
        ]
        return strip([portrait(parts, self.frame, degrees) for degrees in (0, -40, -90)])


def _measuring_direction(site: Site, position: np.ndarray, surface: Surface) -> np.ndarray:
    usual = unit(site.direction)
    if not site.along_normal:
        return usual
    normal = surface.normal_near(position, usual, NORMAL_RADIUS_MM)
    if site.position[0] == 0:
        normal[0] = 0  # a midline site is measured in the midline
    return unit(normal) if normal.any() else usual


def _outwards(name: str, direction: np.ndarray) -> np.ndarray:
    cosine = unit(direction) @ unit(SITES[name].direction)
    if not cosine > np.cos(np.radians(_MAX_AIM_DEGREES)):
        raise InputError(
            f"the direction of {name} is over {_MAX_AIM_DEGREES} degrees from that site's usual "
            "one. It must point from the bone to the skin"
        )
    return unit(direction)
