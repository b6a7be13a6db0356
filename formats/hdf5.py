"""The datasets of an HDF5 file by path, whether it is stored as such or as HDF5/JSON."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from faceskull.geometry.errors import InputError

MAX_JSON_BYTES = 1_000_000_000

# Each has a `shape`, and `[()]` reads it. Paths have no leading slash.
Datasets = Mapping[str, h5py.Dataset | np.ndarray]


@contextmanager
def open_datasets(path: Path) -> Iterator[Datasets]:
    """The content decides which of the two it is: Scalismo writes JSON under any name."""
    with path.open("rb") as file:
        try:
            if h5py.is_hdf5(path):
                with h5py.File(file) as root:
                    paths: list[str] = []
                    root.visit(paths.append)
                    yield {at: root[at] for at in paths if isinstance(root[at], h5py.Dataset)}
            elif b"{" not in file.read(16):
                raise InputError("not a shape model: it is neither HDF5 nor HDF5/JSON")
            elif path.stat().st_size > MAX_JSON_BYTES:
                raise InputError(f"over the limit of {MAX_JSON_BYTES / 1e9:g} GB for JSON")
            else:
                document = json.loads(path.read_bytes())
                yield dict(_json_datasets(document, document["root"], ""))
        except InputError:
            raise
        except (OSError, RuntimeError, LookupError, TypeError, ValueError) as error:
            cause = f"{type(error).__name__}: {error}"
            raise InputError(f"damaged, or not a shape model ({cause})") from error


def text_of(dataset: h5py.Dataset | np.ndarray) -> str:
    """A string, which writers store bare or as an array of one."""
    value = np.asarray(dataset[()]).item()
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _json_datasets(document: Any, group: str, prefix: str) -> Iterator[tuple[str, np.ndarray]]:
    for link in document["groups"][group].get("links", []):
        if link.get("collection") == "groups":
            yield from _json_datasets(document, link["id"], f"{prefix}{link['title']}/")
        elif link.get("collection") == "datasets":
            yield prefix + link["title"], np.array(document["datasets"][link["id"]].get("value"))
