"""A series from DICOM files. Each slice lies where its own header puts it."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pydicom
from pydicom.misc import is_dicom
from pydicom.pixels import pixel_array

from faceskull.formats.ct.limits import MAX_FILES, Facts, discreetly, require_within_limit
from faceskull.geometry.errors import InputError
from faceskull.geometry.volume import Volume

_SAME_PLACE_MM = 0.01
_MIN_SLICES = 10
_IMAGE_CLASSES = (pydicom.uid.CTImageStorage, pydicom.uid.MRImageStorage)
_HEAD_MM = 200.0  # from the chin to the vertex, at the least
# Where a file of many frames keeps each of these.
_GROUPS = {
    "ImagePositionPatient": "PlanePositionSequence",
    "ImageOrientationPatient": "PlaneOrientationSequence",
    "PixelSpacing": "PixelMeasuresSequence",
    "RescaleSlope": "PixelValueTransformationSequence",
    "RescaleIntercept": "PixelValueTransformationSequence",
}


class _Slice(NamedTuple):
    path: Path
    frame: int
    origin: np.ndarray
    steps: np.ndarray  # to the next row, and to the next column
    shape: tuple[int, int]
    slope: float
    intercept: float
    acquisition: str


def read_dicom(path: Path, any_kind: bool = False) -> tuple[Volume, Facts]:
    """The series that shows the head best. Its checksum is that of its voxels."""
    series = _series(path.parent if path.name.upper() == "DICOMDIR" else path, any_kind)
    kind = "MRI or CT" if any_kind else "CT"
    slices = _of_the_head([_in_order(one) for one in series])
    if len(slices) < _MIN_SLICES:
        raise InputError(f"has {len(slices)} slices of {kind}; give the folder of the whole series")
    require_within_limit((*slices[0].shape, len(slices)))
    digest = hashlib.sha256()

    def pixels() -> Iterator[np.ndarray]:
        for one in slices:
            with discreetly("a slice is damaged, or compressed in a way that cannot be read"):
                stored = pixel_array(one.path, index=one.frame).reshape(one.shape)
            digest.update(stored.tobytes())
            yield stored * np.float32(one.slope) + np.float32(one.intercept)

    volume = Volume.of_slices(pixels(), np.array([one.origin for one in slices]), slices[0].steps)
    chosen = f"Of {len(series)} series of {kind}, one of {len(slices)} slices was used."
    return volume, Facts(digest.hexdigest(), (chosen,) * (len(series) > 1))


def _of_the_head(series: list[list[_Slice]]) -> list[_Slice]:
    """Of those that reach about as high as any, the finest that is long enough for a head."""
    stacks = [slices for slices in series if len(slices) >= _MIN_SLICES]
    if len(stacks) < 2:
        return max(series, key=len)
    spans = [np.quantile(_corners(slices)[:, 2], [0, 1]) for slices in stacks]
    top = max(high for _, high in spans)

    def merit(at: int) -> tuple[bool, float, float]:
        (low, high), slices = spans[at], stacks[at]
        step = (slices[-1].origin - slices[0].origin) / (len(slices) - 1)
        voxel = abs(np.linalg.det([step, *slices[0].steps]))
        return high > top - _HEAD_MM / 2, min(high - low, _HEAD_MM), -voxel

    return stacks[max(range(len(stacks)), key=merit)]


def _corners(slices: list[_Slice]) -> np.ndarray:
    across = np.array([(0, 0), (0, 1), (1, 0), (1, 1)]) * slices[0].shape @ slices[0].steps
    return np.vstack([slices[end].origin + across for end in (0, -1)])


def _series(path: Path, any_kind: bool) -> list[list[_Slice]]:
    paths = sorted(islice(path.rglob("*"), MAX_FILES + 1)) if path.is_dir() else [path]
    if len(paths) > MAX_FILES:
        raise InputError(f"holds over {MAX_FILES:,} files; give the folder of one series")
    series, people, others = defaultdict(list), set(), False
    for file in (file for file in paths if file.is_file() and is_dicom(file)):
        with discreetly("one of its DICOM files is damaged"):
            header = pydicom.dcmread(file, stop_before_pixels=True)
            is_slice = header.file_meta.get("MediaStorageSOPClassUID") in _IMAGE_CLASSES
            if is_slice and "Rows" not in header:  # or it would be passed over, and leave a gap
                raise InputError("one of its DICOM files is cut short")
            if header.get("Modality", "CT") not in ("CT", "OT", "MR")[: 2 + any_kind]:
                others = True
            elif "LOCALIZER" not in header.get("ImageType", ()):
                for one in _slices(file, header):
                    plane = (*one.steps.ravel().round(3), *one.shape)
                    series[header.get("SeriesInstanceUID"), plane].append(one)
                    people.add((header.get("PatientID"), str(header.get("PatientName"))))
    if len(people) > 1:
        raise InputError("holds scans of more than one person; give the folder of one series")
    if not series:
        other = "is neither MRI nor CT" if any_kind else "is not CT, but MRI or the like"
        raise InputError(other if others else "holds no DICOM slices")
    return [stack for slices in series.values() for stack in _passes(slices)]


def _passes(slices: list[_Slice]) -> list[list[_Slice]]:
    """A series, or its acquisitions if those cover the head again: it may have moved between."""
    apart = defaultdict(list)
    for one in slices:
        apart[one.acquisition].append(one)
    whole, *parts = (np.ptp(_heights(stack)) for stack in (slices, *apart.values()))
    return list(apart.values()) if sum(parts) > 1.5 * whole else [slices]


def _slices(path: Path, header: pydicom.Dataset) -> Iterator[_Slice]:
    shared = list(header.get("SharedFunctionalGroupsSequence", ()))
    for frame, own in enumerate(header.get("PerFrameFunctionalGroupsSequence", [header])):
        origin, axes, spacing, slope, intercept = (
            _value(key, [own, *shared], header) for key in _GROUPS
        )
        if origin and axes and spacing:
            steps = np.array(axes, float).reshape(2, 3)[::-1] * np.array(spacing, float)[:, None]
            placing = np.array(origin, float).reshape(3), steps, (header.Rows, header.Columns)
            rescale = float(slope or 1), float(intercept or 0)
            yield _Slice(path, frame, *placing, *rescale, str(header.get("AcquisitionNumber")))


def _value(key: str, groups: list[pydicom.Dataset], header: pydicom.Dataset) -> Any:
    items = [item for group in groups for item in group.get(_GROUPS[key], ())]
    return next((item.get(key) for item in (*items, header) if key in item), None)


def _in_order(slices: list[_Slice]) -> list[_Slice]:
    """By position alone, since names and instance numbers can be anything. Copies are dropped."""
    heights = _heights(slices)
    order = np.argsort(heights, kind="stable")
    return [slices[at] for at in order[np.diff(heights[order], prepend=-np.inf) > _SAME_PLACE_MM]]


def _heights(slices: list[_Slice]) -> np.ndarray:
    normal = np.cross(*slices[0].steps[::-1])
    return np.array([one.origin for one in slices]) @ normal / (np.linalg.norm(normal) or 1)
