"""Finding a face model by its name or path."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

from faceskull.formats.ict import read_ict
from faceskull.geometry.errors import InputError
from faceskull.geometry.face_model import FaceModel


def load_face_model(source: str | PathLike[str] = "ict") -> FaceModel:
    """Load ICT-FaceKit from its folder. The first load prepares it; later ones use the cache."""
    path = Path(source).expanduser()
    if not path.is_dir():
        raise InputError(f"{path}: no such folder; give the folder that holds ICT-FaceKit")
    return replace(read_ict(path), source=str(path.resolve()))
