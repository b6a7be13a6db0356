"""Prepared face models in the user's cache. Nothing about a case is ever cached."""

import hashlib
import inspect
import json
import os
import zipfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import platformdirs

from faceskull.formats.atomic import move_all, staging_folder
from faceskull.geometry import face_model, kernels, patches, sites, surface
from faceskull.geometry.face_model import FaceModel
from faceskull.geometry.patches import Patches

_ARRAYS = ("mean", "basis", "triangles", "skin")
_FACTS = ("landmarks", "name", "checksum")


def cache_folder() -> Path:
    return Path(os.environ.get("FACESKULL_CACHE") or platformdirs.user_cache_dir("faceskull"))


def cached_face_model(files: Sequence[Path], read: Callable[[], FaceModel]) -> FaceModel:
    """What `read` gives, kept until one of its `files` or the code that prepares it changes."""
    code = [inspect.getfile(part) for part in (read, face_model, kernels, patches, sites, surface)]
    stamps = [(p, p.stat().st_size, p.stat().st_mtime_ns) for p in (*files, *map(Path, code))]
    path = cache_folder() / f"face-model-{_digest(files)}.npz"
    with (
        suppress(OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile),
        np.load(path) as kept,
    ):
        if kept["stamp"] == _digest(stamps):
            return FaceModel(
                **{name: kept[name] for name in _ARRAYS},
                **json.loads(kept["facts"].item()),
                patches=Patches(*(kept[f"patch_{name}"] for name in Patches._fields)),
            )

    model = read()
    arrays = {name: getattr(model, name) for name in _ARRAYS}
    arrays |= {f"patch_{name}": array for name, array in model.patches._asdict().items()}
    facts = json.dumps({name: getattr(model, name) for name in _FACTS})
    # A full or read-only cache only costs time.
    with suppress(OSError), staging_folder(path.parent) as staged:
        np.savez(staged / path.name, stamp=_digest(stamps), facts=facts, **arrays)
        move_all(staged, path.parent)
    return model


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]
