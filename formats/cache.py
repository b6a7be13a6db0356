"""Prepared shape models in the user's cache. Nothing about a case is ever cached."""

import hashlib
import json
import os
import zipfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import platformdirs

from faceskull import formats, geometry
from faceskull.formats.atomic import move_all, staging_folder
from faceskull.geometry.patches import Patches
from faceskull.geometry.shape_model import ShapeModel


def cache_folder() -> Path:
    return Path(os.environ.get("FACESKULL_CACHE") or platformdirs.user_cache_dir("faceskull"))


def cached[Model: ShapeModel](
    kind: type[Model], files: Sequence[Path], make: Callable[[], Model]
) -> Model:
    """What `make` gives, kept until one of its `files` or the code that prepares it changes."""
    code = [p for part in (formats, geometry) for p in sorted(Path(*part.__path__).rglob("*.py"))]
    stamp = _digest([(p, p.stat().st_size, p.stat().st_mtime_ns) for p in (*files, *code)])
    path = cache_folder() / f"{kind.__name__}-{_digest(files)}.npz"
    with (
        suppress(OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile),
        np.load(path) as kept,
    ):
        if kept["stamp"] == stamp:
            fields = json.loads(kept["facts"].item())
            fields |= {name: kept[name] for name in kind.__dataclass_fields__ if name in kept}
            if "patch_vertex" in kept:
                fields["patches"] = Patches(*(kept[f"patch_{name}"] for name in Patches._fields))
            return kind(**fields)

    model = make()
    fields = vars(model).copy()
    if "patches" in fields:
        fields |= {f"patch_{name}": part for name, part in fields.pop("patches")._asdict().items()}
    arrays = {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}
    facts = json.dumps({name: value for name, value in fields.items() if name not in arrays})
    # A full or read-only cache only costs time.
    with suppress(OSError), staging_folder(path.parent) as staged:
        np.savez(staged / path.name, allow_pickle=False, stamp=stamp, facts=facts, **arrays)
        move_all(staged, path.parent)
    return model


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]
