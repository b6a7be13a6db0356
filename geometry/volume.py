"""A stack of CT or MRI slices, and the surface of the bone or the skin in it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import batched
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from skimage import filters, measure

from faceskull.geometry.errors import InputError
from faceskull.geometry.pose import Pose, unit

BONE_HU = 226.0  # a customary lower bound for bone
SKIN_HU = -500.0  # halfway from air to water
MAX_STEP_MM = 5.5
_THICK_MM = 2.6
_VOXEL_MM = 1.0  # finer voxels are averaged to about this
_HEAD_MM = 360.0  # of a longer scan, only this much is kept, from the top
_MAX_VALUE = 3e4  # voxels are kept in half precision
_SPECK_MM3 = 150.0
_MAX_KEPT_VOXELS = 200_000_000


class Grid(NamedTuple):
    """An image's own voxels, by column, row and slice. Its slices are taken as evenly spaced."""

    shape: tuple[int, int, int]
    affine: np.ndarray


@dataclass(frozen=True, eq=False)
class Volume:
    """Each slice has its own origin, so a tilted gantry and uneven steps need no resampling."""

    voxels: np.ndarray  # (slice, row, column)
    origins: np.ndarray  # (slice, 3), in LPS
    steps: np.ndarray  # (2, 3): to the next row, and to the next column
    grid: Grid

    @classmethod
    def of_slices(
        cls, slices: Iterable[np.ndarray], origins: np.ndarray, steps: np.ndarray
    ) -> Volume:
        """From slices in order, which are averaged as they come, to spare memory."""
        apart, pixel = _gaps(origins, steps), np.linalg.norm(steps, axis=1)
        sizes = np.r_[np.median(apart), pixel]
        if not (np.isfinite(origins).all() and (sizes > 0.005).all()):
            raise InputError("its header gives the voxels no size; lengths must be millimetres")
        if (widest := max(apart.max(), *pixel)) > MAX_STEP_MM:
            raise InputError(
                f"its slices lie up to {widest:.3g} mm apart, and the limit is {MAX_STEP_MM:g}. "
                "Are some missing?"
            )
        depth, down, across = (1.25 * _VOXEL_MM / sizes).astype(int).clip(1).tolist()
        voxels = None
        for at, group in enumerate(batched(slices, depth, strict=False)):
            mean = _binned(_binned(np.mean(group, axis=0, dtype=np.float32), down).T, across).T
            if voxels is None:
                rows, columns = np.shape(group[0])
                voxels = np.empty((-(-len(origins) // depth), *mean.shape), np.float16)
            voxels[at] = np.nan_to_num(mean, nan=-1000).clip(-_MAX_VALUE, _MAX_VALUE)
        middles = np.array(
            [np.mean(group, axis=0) for group in batched(origins, depth, strict=False)]
        )
        middles += (np.array([down, across]) - 1) / 2 @ steps
        axes = *steps[::-1], (origins[-1] - origins[0]) / (len(origins) - 1), origins[0]
        grid = Grid((columns, rows, len(origins)), np.vstack([np.transpose(axes), (0, 0, 0, 1)]))
        return cls(np.asarray(voxels), middles, steps * np.array([[down], [across]]), grid)

    def moved(self, pose: Pose) -> Volume:
        affine = np.vstack([pose.after(self.grid.affine[:3]), (0, 0, 0, 1)])
        grid = self.grid._replace(affine=affine)
        return Volume(self.voxels, pose.apply(self.origins), pose.turn(self.steps), grid)

    @cached_property
    def sample(self) -> np.ndarray:
        """Some of the values, with none below air's."""
        return self.voxels[::2, ::2, ::2].astype(np.float32).clip(-1000).ravel()

    def values(self, points: np.ndarray) -> np.ndarray:
        """Interpolated, and NaN beyond the image."""
        normal = np.cross(*self.steps)
        normal *= np.sign((self.origins[-1] - self.origins[0]) @ normal)
        at = np.interp(points @ normal, self.origins @ normal, range(len(self.origins)), -9, -9)
        in_plane = (points - self.positions(np.outer(at, (1, 0, 0)))) @ np.linalg.pinv(self.steps)
        voxels = self.voxels.astype(np.float32)
        return ndimage.map_coordinates(voxels, [at, *in_plane.T], order=1, cval=np.nan)

    def positions(self, indices: np.ndarray) -> np.ndarray:
        """Where voxels lie, from rows of (slice, row, column) that may be fractions."""
        below = np.floor(indices[:, 0]).astype(int).clip(0, len(self.origins) - 2)
        rise = (indices[:, :1] - below[:, None]) * np.diff(self.origins, axis=0)[below]
        return self.origins[below] + rise + indices[:, 1:] @ self.steps


def _gaps(origins: np.ndarray, steps: np.ndarray) -> np.ndarray:
    return np.abs(np.diff(origins, axis=0) @ unit(np.cross(*steps)))


def _binned(image: np.ndarray, factor: int) -> np.ndarray:
    rows = len(image) // factor * factor
    return np.mean([image[start:rows:factor] for start in range(factor)], axis=0)


def bone_surface(
    volume: Volume, threshold: float | None = None
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Vertices, triangles that face outwards, and what was assumed."""
    level, air, note = _levels(volume.voxels[::2, ::4, ::4].astype(np.float32), threshold)
    vertices, triangles = _surface(volume, level, air, "bone")
    notes, gap = [note], np.median(_gaps(volume.origins, volume.steps))
    if np.ptp(vertices[:, 2]) > _HEAD_MM - 10:
        notes.append(f"Only the top {_HEAD_MM / 10:g} cm of its bone were used.")
    if gap > _THICK_MM:
        notes.append(f"Its slices are {gap:.1f} mm apart, which blurs thin bone.")
    return vertices, triangles, notes


def skin_surface(
    volume: Volume, threshold: float | None = None
) -> tuple[np.ndarray, np.ndarray, str]:
    """The same for the skin, in an MRI or a CT."""
    sample = volume.sample
    if np.mean((sample > -999) & (sample < -200)) > 1e-3:  # only CT has these
        air, usual = -1000.0, SKIN_HU
    else:
        air, usual = _mri_levels(sample.clip(0))
    level = usual if threshold is None else threshold
    note = f"The skin was taken where the image rises above {level:.4g}; --threshold sets that."
    air = min(air, level - 1e-3 * abs(level) - 1e-6)
    volume = replace(volume, voxels=volume.voxels.clip(air))  # what was NaN is air
    return *_surface(volume, level, air, "head"), note


def _mri_levels(sample: np.ndarray) -> tuple[float, float]:
    """Of the air, and of the skin's surface."""
    air = float(np.median(sample[sample <= filters.threshold_otsu(sample)]))
    # Smith's (2002) rule for the head, doi:10.1002/hbm.10062, but clear of any noise.
    head = sample[sample >= max(0.1 * np.quantile(sample, 0.98), 3 * air)]
    dark = float(np.quantile(head, 0.25)) if len(head) else air
    if dark >= 0.99 * _MAX_VALUE:
        raise InputError(f"its values are over the limit of {_MAX_VALUE:g}; scale them down")
    return air, (air + dark) / 2  # a blurred edge lies halfway up, here to the darker tissues


def _surface(volume: Volume, level: float, air: float, of: str) -> tuple[np.ndarray, np.ndarray]:
    if min(volume.voxels.shape) < 4:
        raise InputError("too small to hold a skull; lengths must be millimetres")
    box = _around_the_head(volume, 2 * np.argwhere(volume.voxels[::2, ::2, ::2] > level), of)
    values = ndimage.gaussian_filter(np.pad(volume.voxels[box].astype("f4"), 1, "edge"), 0.5)
    values[[0, -1]] = values[:, [0, -1]] = values[:, :, [0, -1]] = air  # closed where it is cut

    gaps = _gaps(volume.origins, volume.steps)
    voxel_mm3 = np.median(gaps) * np.linalg.norm(np.cross(*volume.steps))
    parts = ndimage.label(values > level)[0]
    is_speck = np.bincount(parts.ravel()) * voxel_mm3 < _SPECK_MM3
    if is_speck[1:].all():
        raise InputError(f"holds no {of}: next to nothing in it is above {level:g}")
    values[is_speck[parts] & (parts > 0)] = air
    ndimage.label(values <= level, output=parts)
    values[(parts > 0) & (parts != parts[0, 0, 0])] = 2 * level - air  # marrow and closed sinuses
    del parts

    indices, triangles, *_ = measure.marching_cubes(values, level)
    vertices = volume.positions(indices + [part.start - 1 for part in box])
    is_right_handed = np.linalg.det([volume.origins[1] - volume.origins[0], *volume.steps]) > 0
    return vertices, triangles[:, :: -1 if is_right_handed else 1]


def _levels(sample: np.ndarray, threshold: float | None) -> tuple[float, float, str]:
    """The value at the bone's surface, that of air, and how they were found."""
    low, high = float(sample.min()), float(sample.max())
    if threshold is not None:
        return threshold, min(low, threshold - 1), f"Bone is what lies above {threshold:g}."
    # Scanners pad the corners, outside their circle, with some value far below that of air.
    if (sample > -1100).any():
        low = float(np.quantile(sample[sample > -1100], 0.03))
    if low < -400:
        return BONE_HU, -1000, f"Bone was taken from the CT at {BONE_HU:g} HU."
    inside = sample[sample > 0]
    if low == 0 and len(inside) and (inside == high).mean() > 0.3:
        return high / 2, 0, "The volume was taken for a mask of the bone."
    # Soft tissue is a narrow peak just above water.
    if low > -100 and (np.abs(sample - 1050) < 130).sum() > 0.4 * (sample > 500).sum() > 0:
        note = f"Bone was taken from the CT at {BONE_HU:g} HU, whose values start at 0 for air."
        return 1024 + BONE_HU, 0, note
    raise InputError(
        f"its values run from {low:g} to {high:g}, and are not Hounsfield units. Is it an MRI? "
        "If it is CT, give the value at the bone's surface as --threshold"
    )


def _around_the_head(volume: Volume, bone: np.ndarray, of: str) -> tuple[slice, ...]:
    """The box of voxels to keep, given some indices of `bone`."""
    if not len(bone):
        raise InputError(f"holds no {of}: nothing in it is dense enough")
    heights, values = volume.positions(bone)[:, 2], volume.voxels[tuple(bone.T)]
    top = np.quantile(heights[values >= np.median(values)], 0.999)  # a table is seldom that dense
    head = bone[heights > top - _HEAD_MM]
    low, high = (
        (head.min(axis=0) - 3).clip(0),
        np.minimum(head.max(axis=0) + 4, volume.voxels.shape),
    )
    if np.prod(high - low) > _MAX_KEPT_VOXELS:
        raise InputError("far more of it is filled than a head would fill; crop it to the head")
    return tuple(map(slice, low.tolist(), high.tolist(), strict=True))
