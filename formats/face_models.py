"""Finding a face model by its name or path."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path

from faceskull.formats.builtin import BUILTIN, load_builtin_head
from faceskull.formats.cache import cached
from faceskull.formats.ict import read_ict
from faceskull.formats.points import read_named_points
from faceskull.formats.statismo import read_statismo
from faceskull.formats.tables import spelling
from faceskull.geometry.adoption import adopt
from faceskull.geometry.conventions import conventional
from faceskull.geometry.errors import InputError, blaming
from faceskull.geometry.face_model import FaceModel
from faceskull.geometry.shape_model import ShapeModel
from faceskull.geometry.sites import NAMED_SKIN

NAMED_MODELS = ("ict", BUILTIN)
_BASEL_NAMES = {
    "center.nose.tip": "pronasale",
    "center.nose.attachement_to_philtrum": "subnasale",  # as Basel spells it
    "center.lips.upper.outer": "labrale_superius",
    "center.lips.lower.outer": "labrale_inferius",
    "left.eye.corner_outer": "exocanthion_L",
    "right.eye.corner_outer": "exocanthion_R",
    "left.eye.corner_inner": "endocanthion_L",
    "right.eye.corner_inner": "endocanthion_R",
    "left.lips.corner": "cheilion_L",
    "right.lips.corner": "cheilion_R",
}
_OUR_NAMES = {spelling(k): name for k, name in ({k: k for k in NAMED_SKIN} | _BASEL_NAMES).items()}


def load_face_model(
    source: str | PathLike[str] = "ict", landmarks: str | PathLike[str] | None = None
) -> FaceModel:
    """Load "ict" (downloaded once), "builtin", an ICT-FaceKit folder or a shape-model file.

    A file is Statismo's or Scalismo's, or has the Basel Face Model's layout. Its named points come
    from the file `landmarks`, else from its own landmarks, else from a fit to the built-in head.
    The first load prepares the model; later ones take it from the cache.
    """
    path = Path(source).expanduser()
    if landmarks is not None and (source in NAMED_MODELS or path.is_dir()):
        raise InputError(
            f"{landmarks}: only a shape-model file takes landmarks; {source} has its own"
        )
    if source == BUILTIN:
        return load_builtin_head()
    if source == "ict":
        from faceskull.formats.download import fetch_ict

        return replace(read_ict(fetch_ict(), repair=lambda: fetch_ict(verify=True)), source="ict")
    if not path.exists():
        raise InputError(
            f"{path}: no such file or folder. The face model is ict, builtin, "
            "an ICT-FaceKit folder, or a shape model (.h5 or .h5.json)"
        )
    if path.is_dir():
        return replace(read_ict(path), source=str(path.resolve()))
    marked = None if landmarks is None else Path(landmarks).expanduser()
    return replace(_from_file(path, marked), source=str(path.resolve()))


def load_face_shapes(source: str | PathLike[str]) -> tuple[ShapeModel, str]:
    """A face model's shapes and checksum. A file needs no landmarks for these."""
    path = Path(source).expanduser()
    if source in NAMED_MODELS or not path.is_file():
        model = load_face_model(source)
        return model, model.checksum
    stored = read_statismo(path).shapes
    with blaming(path):
        return conventional(stored)[0], stored.digest()


def _from_file(path: Path, landmarks: Path | None = None) -> FaceModel:
    marked = {} if landmarks is None else read_named_points(landmarks)

    def read() -> FaceModel:
        stored = read_statismo(path)
        named = _with_our_names(stored.nearest_vertices(stored.points)[0])
        if landmarks is not None:
            with blaming(landmarks):
                given = _with_our_names(stored.marked_vertices(marked, path.name))
                if not given.keys() & NAMED_SKIN.keys():
                    known = ", ".join(NAMED_SKIN)
                    raise InputError(f"names none of these points of the skin: {known}")
            named |= given
        template = load_builtin_head()
        with blaming(path if landmarks is None else f"{path} with {landmarks}"):
            return adopt(stored.shapes, named, template, path.name)

    return cached(FaceModel, [file.resolve() for file in (path, landmarks) if file], read)


def _with_our_names(named: Mapping[str, int]) -> dict[str, int]:
    return {**named, **{_OUR_NAMES.get(spelling(name), name): at for name, at in named.items()}}
