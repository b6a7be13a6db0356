"""Extra depth sites on the forehead and vault, where the T-Table has almost none."""

import numpy as np

from faceskull.geometry.markers import Markers
from faceskull.geometry.pose import unit
from faceskull.geometry.sites import SITES
from faceskull.geometry.skull import Skull

BRAINCASE_CENTRE = np.array([0.0, 35.0, 10.0])  # in the anatomical frame

# Degrees from straight ahead towards the left, and above the horizontal, seen from that centre.
_MIDLINE = {
    "sg": (0, 14),
    "m": (0, 30),
    "bregma": (0, 62),
    "obelion": (180, 52),
    "lambda": (180, 26),
}
_PAIRED = {
    "fe": (22, 26),
    "frontal": (45, 48),
    "parietal": (90, 58),
    "eminence": (120, 32),
    "occipital": (148, 4),
}
VAULT_SITES = _MIDLINE | {
    f"{name}_{side}": (sign * azimuth, elevation)
    for name, (azimuth, elevation) in _PAIRED.items()
    for side, sign in (("L", 1), ("R", -1))
}

_USUAL_RADIUS_MM = 85.0
_RADIUS_RANGE_MM = (60, 125)
_MIN_FACING = 0.75  # cosine between the bone's normal and the ray from the centre
_MIN_SAG_MM = 0.04  # within 12 mm; a sphere of 500 mm radius has this much
_MAX_RISE_MM = 3.5  # within 12 mm; more means the inner table, seen through a hole
_MIN_SPACING_MM = 12.0


def usual_position(site: str) -> np.ndarray:
    """Roughly where a marker's or a vault site lies, in the anatomical frame."""
    if site in SITES:
        return np.array(SITES[site].position, float)
    return BRAINCASE_CENTRE + _USUAL_RADIUS_MM * _ray(site)


def _ray(site: str) -> np.ndarray:
    azimuth, elevation = np.radians(VAULT_SITES[site])
    return unit([np.sin(azimuth), np.tan(elevation), np.cos(azimuth)])


def vault_markers(skull: Skull) -> Markers:
    """The vault sites whose bone is there. Holes, edges and flat cuts of a scan are left out."""
    given = skull.frame.inverse.apply(skull.markers.positions)
    names, positions, directions = [], [], []
    for name in VAULT_SITES:
        ray = _ray(name)
        point = skull.surface.outermost(BRAINCASE_CENTRE, ray)
        if point is None:
            continue
        normal = skull.surface.normal_near(point, ray, radius=4.0)
        low, high = _RADIUS_RANGE_MM
        if (
            low < np.linalg.norm(point - BRAINCASE_CENTRE) < high
            and normal @ ray > _MIN_FACING
            and skull.surface.sag(point, unit(normal), radius=12.0) > _MIN_SAG_MM
            and skull.surface.rise(point, unit(normal), radius=12.0) < _MAX_RISE_MM
            and np.linalg.norm(given - point, axis=1).min() > _MIN_SPACING_MM
        ):
            names.append(name)
            positions.append(point)
            directions.append(unit(normal))
    return Markers(
        tuple(names),
        skull.frame.apply(np.reshape(positions, (-1, 3))),
        skull.frame.turn(np.reshape(directions, (-1, 3))),
    )
