"""Which files and folders are candidates, and what each is called."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from faceskull.formats.candidates.detector import IMAGE_TYPES
from faceskull.formats.ct import is_dicom
from faceskull.formats.meshes import MESH_TYPES
from faceskull.formats.paths import absolute
from faceskull.formats.tables import read_text
from faceskull.geometry.errors import InputError, blaming

_SYSTEM_FILES = ("thumbs.db", "desktop.ini", "__macosx")
_OF_FACES = tuple(f".{kind}" for kind in (*MESH_TYPES, "pts", "npy", "nii", "nii.gz", "nrrd"))
_SLICES = 20  # so many DICOM files in one folder are one scan, and not a file for each person


def candidates_at(path: Path) -> list[Path]:
    """A folder means what is in it, unless it is one DICOM series."""
    if not path.is_dir():
        return [path]
    inside = _inside(path)
    slices = [file.name.upper() for file in inside if _is_a_slice(file)]
    is_series = len(slices) >= _SLICES or "DICOMDIR" in slices
    if is_series and not any(file.name.lower().endswith(_OF_FACES) for file in inside):
        return [path]
    if not inside:
        raise InputError(f"{path}: the folder is empty")
    return inside


def files_of_person(path: Path) -> list[Path]:
    """A folder that is a candidate holds the records of one person, at any depth."""
    if not path.is_dir():
        return [path]
    inside = _inside(path)
    # An OBJ's materials and textures say nothing of shape, and a texture can pass for a photograph.
    materials = [file for file in inside if file.suffix.lower() == ".mtl"]
    with blaming(path):
        textures = "\n".join(map(read_text, materials)).lower()
    inside = [
        file
        for file in inside
        if not (file in materials or landmarks_beside(file) or _is_texture(file, textures))
    ]
    if any(map(_is_a_slice, inside)):
        return [path, *(f for f in inside if f.name.lower().endswith(_OF_FACES + IMAGE_TYPES))]
    is_series = [any(map(_is_a_slice, file.rglob("*"))) or file.is_symlink() for file in inside]
    return [
        record
        for file, is_whole in zip(inside, is_series, strict=True)
        for record in ([file] if is_whole else files_of_person(file))
    ]


def _is_texture(file: Path, materials: str) -> bool:
    name = re.escape(file.name.lower())
    return bool(re.search(rf"(?m)^\s*(map_|bump|disp|norm).*[\s/\\]{name}\s*$", materials))


def landmarks_beside(image: Path) -> Path | None:
    """The `.pts` file that stands for an image."""
    marked = image.with_suffix(".pts") if image.suffix.lower() in IMAGE_TYPES else None
    return marked if marked and marked.exists() else None


def distinct_names(paths: Sequence[Path]) -> list[str]:
    """Each one's name, after as many of its folders as tell it from the others."""
    parts = [absolute(path).parts for path in paths]
    names = [own[-1] for own in parts]
    for depth in range(2, max(map(len, parts), default=0)):
        counts = Counter(names)
        names = [
            "/".join(own[-depth:]) if counts[name] > 1 else name
            for name, own in zip(names, parts, strict=True)
        ]
    # A name in another encoding could not be written.
    return [os.fsencode(name).decode(errors="replace") for name in names]


def _inside(folder: Path) -> list[Path]:
    with blaming(folder):
        paths = sorted(folder.iterdir())
    return [
        path for path in paths if path.name[0] != "." and path.name.lower() not in _SYSTEM_FILES
    ]


def _is_a_slice(path: Path) -> bool:
    with suppress(OSError):
        return path.is_file() and is_dicom(path)
    return False
