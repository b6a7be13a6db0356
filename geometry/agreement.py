"""Whether a mesh and its markers belong together, and in which units they are."""

from collections.abc import Mapping

import numpy as np
from scipy.spatial.distance import pdist

from faceskull.geometry.errors import InputError
from faceskull.geometry.meshes import areas, distances_to
from faceskull.geometry.orientation import KNOWN_POINTS, MIN_SITES, MM_PER_UNIT, relative_size
from faceskull.geometry.sites import NAMED_SKIN

MAX_MARKER_GAP_MM = 15.0
ON_BONE_MM = 2.5  # for two markers in three; bone has so many surfaces that one is often near
MILLIMETRES = "millimetres"
UNITS = {MILLIMETRES: 1.0} | MM_PER_UNIT
_RADIUS_RANGE_MM = (40, 700)  # from a piece of a face, to a skull on a table
_USUAL_RADIUS_MM = 120.0
_MISTAKES = {
    (-1, -1, 1): "One is in RAS and the other in LPS: the markers fit once x and y are negated. "
    "Export both in one system, or, for a mesh in RAS that does not say so, pass --space RAS",
    **dict.fromkeys(
        ((-1, 1, 1), (1, -1, 1), (1, 1, -1)),
        "The markers fit a mirror image of it: one axis is negated in one of them",
    ),
}


def bounding_ball(vertices: np.ndarray, triangles: np.ndarray) -> tuple[np.ndarray, float]:
    """A centre and a radius that hold all of a mesh but stray specks."""
    some = triangles[:: len(triangles) // 30_000 + 1]
    points, weighed = vertices[some.ravel()], {"weights": areas(vertices, some).repeat(3) + 1e-300}
    centre = np.quantile(points, [0.002, 0.998], 0, method="inverted_cdf", **weighed).mean(axis=0)
    apart = np.linalg.norm(points - centre, axis=1)
    return centre, 1.1 * float(np.quantile(apart, 0.998, method="inverted_cdf", **weighed))


def likely_units(radius: float, of: str = "skull") -> list[str]:
    """The units in which a mesh of that size could hold a skull, the likeliest first."""
    low, high = _RADIUS_RANGE_MM
    units = [unit for unit, mm in UNITS.items() if low <= radius * mm <= high]
    if not units:
        across = float(f"{2 * radius:.3g}")
        raise InputError(
            f"it is about {across:g} across, which is no {of} in {', '.join(UNITS)}. "
            f"Check its unit, and remove whatever lies far from the {of}"
        )
    return sorted(units, key=lambda unit: abs(np.log(radius * UNITS[unit] / _USUAL_RADIUS_MM)))


def unit_of(points: Mapping[str, np.ndarray]) -> str | None:
    """The unit in which named points span about an adult skull. A few close ones do not tell."""
    usual = np.reshape([KNOWN_POINTS[name].position for name in points], (-1, 3))
    if len(points) < 2 or np.ptp(usual, axis=0).max() < 30:
        return None
    return unit_for(relative_size(points))


def unit_of_skin(points: Mapping[str, np.ndarray]) -> str | None:
    """The same for named points of the skin."""
    usual = [NAMED_SKIN[name] for name in points]
    return unit_for(np.median(pdist([*points.values()]) / pdist(usual))) if len(usual) > 2 else None


def unit_for(size: float) -> str | None:
    """The unit of a shape that is `size` times as large as its like in millimetres."""
    return next((unit for unit, mm in UNITS.items() if 0.63 < size * mm < 1.58), None)


def require_on_bone(
    points: Mapping[str, np.ndarray], vertices: np.ndarray, triangles: np.ndarray, mesh_name: str
) -> None:
    if not points:
        return
    positions = np.array(list(points.values()))
    gaps = distances_to(positions, vertices, triangles)
    is_off = gaps > (ON_BONE_MM if len(points) >= MIN_SITES else MAX_MARKER_GAP_MM)
    if is_off.mean() > 1 / 3:
        causes = (
            cause
            for signs, cause in _MISTAKES.items()
            if np.mean(distances_to(positions * signs, vertices, triangles) > ON_BONE_MM) < 1 / 3
        )
        usual = "Mesh and markers must share one frame and unit"
        if np.median(gaps) < MAX_MARKER_GAP_MM:
            usual += ", and be of one skull. Is this mesh the skin, or has it been moved?"
        raise InputError(
            f"{is_off.sum()} of {len(points)} markers lie off {mesh_name}, by up to "
            f"{gaps.max():.0f} mm. {next(causes, usual)}"
        )
    if far := [
        f"{k} ({gap:.0f} mm)"
        for k, gap in zip(points, gaps, strict=True)
        if gap > MAX_MARKER_GAP_MM
    ]:
        raise InputError(
            f"over {MAX_MARKER_GAP_MM:g} mm from the bone of {mesh_name}: {', '.join(far)}. "
            "Move each such marker onto the bone, or leave it out"
        )
