"""Where a result came from. A model's data must be numbers, so this travels as bytes of JSON."""

import hashlib
import json
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from faceskull.geometry.errors import InputError
from faceskull.geometry.face_model import FaceModel
from faceskull.geometry.skull import Skull

if TYPE_CHECKING:
    import xarray as xr  # slow to import, and a skull is read without it

FORMAT_VERSION = 3  # in format 2 there is always a mesh, and in format 1 no discrepancy
_PACKAGES = ("faceskull", "pymc", "pytensor", "arviz", "numba", "numpy", "scipy")
_OF_PERSON = ("sex", "age", "BMI", "posture")
_OF_FACE_MODEL = ("name", "source", "checksum", "notes")


def encode_provenance(skull: Skull, face_model: FaceModel, **more: object) -> np.ndarray:
    facts: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "skull": skull.name,
        "simulated_skull": skull.simulated,
        "files": skull.files,
        "ignored": skull.ignored,
        "space": skull.space,
        "skull_notes": skull.notes,
        "face_model": identity(face_model),
        "versions": versions(),
    }
    if skull.draw:
        facts["skull_model"] = {"name": skull.draw.name, "checksum": skull.draw.checksum}
    return as_bytes(facts | more)


def identity(face_model: FaceModel) -> dict[str, Any]:
    return {key: getattr(face_model, key) for key in _OF_FACE_MODEL}


@cache
def versions() -> dict[str, str]:
    return {package: version(package) for package in _PACKAGES}


def described(model: Mapping[str, Any]) -> str:
    """A model as a message names it."""
    return f"{model['name']}, checksum {model['checksum'][:12]}"


def checksums(*paths: str | PathLike[str]) -> dict[str, str]:
    """Each file's name and SHA-256."""
    return {Path(path).name: checksum(Path(path)) for path in paths}


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def as_bytes(facts: dict[str, Any]) -> np.ndarray:
    return np.frombuffer(json.dumps(facts, default=float).encode(), np.uint8)


def _from_bytes(result: "xr.DataTree", name: str) -> dict[str, Any]:
    try:
        return json.loads(np.asarray(result[f"constant_data/{name}"], np.uint8).tobytes())
    except ValueError as error:
        raise InputError(f"damaged: its {name} cannot be read") from error


def provenance(result: "xr.DataTree") -> dict[str, Any]:
    """The format version, the skull's name, the face model's identity and the package versions.

    Its `assumptions` are the depths' source and, for the default model, the person.
    """
    if "constant_data" not in result or "provenance" not in result["constant_data"]:
        raise InputError("not the result of a faceskull model")
    facts = _from_bytes(result, "provenance")
    require_readable(facts["format_version"], FORMAT_VERSION)
    if "assumptions" in result["constant_data"]:
        facts["assumptions"] = _from_bytes(result, "assumptions")
    return facts


def require_readable(saved: int, newest: int) -> None:
    if saved > newest:
        raise InputError(
            f"saved in format {saved} by a newer faceskull; this one reads up to format {newest}"
        )


def in_words(assumed: Mapping[str, Any]) -> str:
    """A result's `assumptions`."""
    if "posture" in assumed:
        person = ", ".join(f"{label} {_known(assumed[label.lower()])}" for label in _OF_PERSON)
        return f"Depths: {assumed['depths']}; {person}."
    how = "" if assumed.get("mixed") else "; site by site, as in the paper's model"
    return f"Depths: {assumed['depths']}{how}."


def _known(value: str | float | list[float] | None) -> str:
    if value is None or isinstance(value, str):
        return (value or "unknown").lower()
    return "-".join(dict.fromkeys(f"{end:g}" for end in np.ravel(value)))
