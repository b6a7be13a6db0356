"""The datasets of an HDF5 file by path, whether it is stored as such or as HDF5/JSON."""

import json
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from faceskull.geometry.errors import InputError

MAX_JSON_BYTES = 1_000_000_000
_MAX_PACKING = 1100  # just over what zlib can reach
_MAX_EMPTY_BYTES = 100_000_000

# Each has a `shape`, and `[()]` reads it. Paths have no leading slash.
Datasets = Mapping[str, h5py.Dataset | np.ndarray]


@contextmanager
def open_datasets(path: Path) -> Iterator[Datasets]:
    """The content decides which of the two it is: Scalismo writes JSON under any name."""
    with path.open("rb") as file:
        try:
            if h5py.is_hdf5(path):
                with h5py.File(file) as root:
                    yield datasets_of(root)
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


def datasets_of(root: h5py.File) -> dict[str, h5py.Dataset]:
    """It refuses a file that would have another file read, or memory filled with nothing."""
    links: dict[str, object] = {}
    root.visititems_links(links.__setitem__)
    own = {at: root[at] for at, link in links.items() if isinstance(link, h5py.HardLink)}
    found = {at: item for at, item in own.items() if isinstance(item, h5py.Dataset)}
    is_linked = any(isinstance(link, h5py.ExternalLink) for link in links.values())
    if is_linked or any(item.external or item.is_virtual for item in found.values()):
        raise InputError("it keeps data in other files, which are never read")
    declared = sum(math.prod(item.shape or ()) * item.dtype.itemsize for item in found.values())
    if declared > _MAX_PACKING * root.id.get_filesize() + _MAX_EMPTY_BYTES:
        raise InputError(f"damaged: it declares {declared / 1e9:.3g} GB, more than it can hold")
    return found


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
