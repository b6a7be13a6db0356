"""Volumes in one file: NIfTI and NRRD."""

import gzip
from collections.abc import Iterable
from pathlib import Path

import nibabel
import nrrd
import numpy as np

from faceskull.formats.ct.limits import Facts, discreetly, require_within_limit
from faceskull.formats.provenance import checksum
from faceskull.formats.spaces import HALF_TURN
from faceskull.geometry.errors import InputError
from faceskull.geometry.volume import Volume

_NO_SIDES = "its header does not say which side is left, so the skull could be a mirror image"
_NIFTI_UNITS = {"meter": 1000.0, "micron": 0.001}
_NRRD_UNITS = {"": 1.0, "mm": 1.0, "millimeters": 1.0, "cm": 10.0, "m": 1000.0, "um": 0.001}
_TRAILING_BYTES = 1_000_000
_TO_LPS = {"lps": (1, 1, 1), "ras": (-1, -1, 1), "las": (1, -1, 1)}


def read_image(path: Path) -> tuple[Volume, Facts]:
    path.open("rb").close()  # for the file system's own words
    kind, read = ("NRRD", _nrrd) if path.suffix.lower() == ".nrrd" else ("NIfTI", _nifti)
    with discreetly(f"damaged, or not a {kind} file"):
        volume = read(path)
    return volume, Facts(checksum(path))


def _nifti(path: Path) -> Volume:
    image = nibabel.load(path)
    if not isinstance(image, nibabel.Nifti1Image):
        raise InputError("not a NIfTI volume")
    _require_one_volume(image.shape)
    forms = [form for form, code in (image.get_sform(True), image.get_qform(True)) if code]
    if len({np.linalg.det(form) > 0 for form in forms}) != 1:
        raise InputError(_NO_SIDES)
    if not np.isclose(np.linalg.det(forms[0]), np.linalg.det(forms[-1]), rtol=0.03, atol=0):
        raise InputError(
            "its sform and qform give two sizes; use the scan from before registration"
        )
    affine = forms[0][:3] * _NIFTI_UNITS.get(image.header.get_xyzt_units()[0], 1.0)
    *steps, origin = affine.T * HALF_TURN
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        voxels = type(image).from_stream(file).dataobj
        slices = (np.squeeze(voxels[:, :, at]).T for at in range(image.shape[2]))
        volume = _regular(slices, image.shape[2], origin, np.array(steps))
        file.read(_TRAILING_BYTES)  # only at its end does gzip test its checksum
    return volume


def _nrrd(path: Path) -> Volume:
    with path.open("rb") as file:
        header = nrrd.read_header(file)
        _require_one_volume(header["sizes"])
        words = header.get("space", "").lower().split("-")
        to_lps = _TO_LPS.get(words[0] if len(words) == 1 else "".join(word[0] for word in words))
        if to_lps is None or "space directions" not in header:
            raise InputError(_NO_SIDES)
        if {"data file", "datafile"} & header.keys():
            raise InputError("it keeps data in other files, which are never read")
        if unknown := set(units := header.get("space units", [""])) - _NRRD_UNITS.keys():
            raise InputError(f"its unit, {min(unknown)}, is unknown")
        to_mm = np.multiply(to_lps, [_NRRD_UNITS[unit] for unit in units])
        voxels = nrrd.read_data(header, file, str(path), index_order="C")
    origin, steps = header.get("space origin", np.zeros(3)), header["space directions"][:3]
    slices = voxels.reshape(voxels.shape[-3:])
    return _regular(slices, len(slices), origin * to_mm, np.array(steps) * to_mm)


def _require_one_volume(shape: tuple[int, ...]) -> None:
    if len(shape) < 3 or min(shape[:3]) < 2 or np.prod(shape[3:]) != 1:
        raise InputError(f"has the shape {' x '.join(map(str, shape))}; one 3D volume is needed")
    require_within_limit(shape)


def _regular(
    slices: Iterable[np.ndarray], count: int, origin: np.ndarray, steps: np.ndarray
) -> Volume:
    """`steps` are along the file's axes, the fastest first."""
    return Volume.of_slices(slices, origin + np.outer(np.arange(count), steps[2]), steps[1::-1])
