"""Where a result came from. A model's data must be numbers, so this travels as bytes of JSON."""

import json
from importlib.metadata import version
from typing import Any

import numpy as np
import xarray as xr

from faceskull.geometry.errors import InputError
from faceskull.geometry.face_model import FaceModel
from faceskull.geometry.skull import Skull

FORMAT_VERSION = 1
_PACKAGES = ("faceskull", "pymc", "pytensor", "arviz", "numba", "numpy")
_OF_FACE_MODEL = ("name", "source", "checksum", "notes")


def encode_provenance(skull: Skull, face_model: FaceModel) -> np.ndarray:
    facts = {
        "format_version": FORMAT_VERSION,
        "skull": skull.name,
        "simulated_skull": skull.simulated,
        "face_model": {key: getattr(face_model, key) for key in _OF_FACE_MODEL},
        "versions": {package: version(package) for package in _PACKAGES},
    }
    return np.frombuffer(json.dumps(facts).encode(), np.uint8)


def provenance(result: xr.DataTree) -> dict[str, Any]:
    """The format version, the skull's name, the face model's identity and the package versions."""
    if "constant_data" not in result or "provenance" not in result["constant_data"]:
        raise InputError("not the result of a faceskull model")
    facts = json.loads(np.asarray(result["constant_data/provenance"], np.uint8).tobytes())
    if facts["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"saved in format {facts['format_version']} by a newer faceskull; "
            f"this one reads up to format {FORMAT_VERSION}"
        )
    return facts
