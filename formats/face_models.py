"""Finding a face model by its name or path."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

from faceskull.formats.ict import read_ict
from faceskull.geometry.errors import InputError
from faceskull.geometry.face_model import FaceModel


def load_face_model(source: str | PathLike[str] = "ict") -> FaceModel:
    """Load ICT-FaceKit: "ict" downloads it once, and any other `source` is a folder that holds it.

    The first load prepares the model; later ones take it from the cache.
    """
    if source == "ict":
        from faceskull.formats.download import fetch_ict

        return replace(read_ict(fetch_ict()), source="ict")
    path = Path(source).expanduser()
    if not path.is_dir():
        raise InputError(f"{path}: no such folder. The face model is ict, or an ICT-FaceKit folder")
    return replace(read_ict(path), source=str(path.resolve()))
