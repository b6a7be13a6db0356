"""NetCDF files, which are read and written whole."""

from collections.abc import Container, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import h5py
import xarray as xr

from faceskull.formats.hdf5 import datasets_of
from faceskull.geometry.errors import InputError


def read_netcdf(path: Path) -> xr.DataTree:
    with _opened(path) as file:
        with h5py.File(file) as root:
            datasets_of(root)
        file.seek(0)
        return xr.load_datatree(file, engine="h5netcdf")


def has_attribute(path: Path, name: str) -> bool:
    with _opened(path) as file, h5py.File(file) as root:
        return name in root.attrs


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    with path.open("rb") as file:
        try:
            yield file
        except InputError:
            raise
        except Exception as error:  # damage shows in any of three libraries, each in its own ways
            raise InputError("damaged, or not a NetCDF file") from error


def write_netcdf(data: xr.DataTree | xr.Dataset, path: Path, packed: Container[str] = ()) -> None:
    """Each array of numbers gets a checksum, so that damage cannot pass for a result."""
    tree = data if isinstance(data, xr.DataTree) else xr.DataTree(data)
    encoding = {
        node.path: {
            name: {"fletcher32": True, "zlib": name in packed}
            for name, values in node.data_vars.items()
            if values.ndim and values.size and values.dtype.kind in "iuf"
        }
        for node in tree.subtree
    }
    # Through memory, since HDF5 does not fail cleanly when the disk is full. As bytes, since
    # Python can crash when it collects xarray's view of them from a traceback.
    path.write_bytes(bytes(tree.to_netcdf(engine="h5netcdf", encoding=encoding)))
