"""NetCDF files, which are read and written whole."""

from pathlib import Path

import xarray as xr

from faceskull.geometry.errors import InputError


def read_netcdf(path: Path) -> xr.DataTree:
    with path.open("rb") as file:
        try:
            return xr.load_datatree(file, engine="h5netcdf")
        except (OSError, ValueError) as error:
            raise InputError("damaged, or not a NetCDF file") from error


def write_netcdf(data: xr.DataTree | xr.Dataset, path: Path, encoding: dict | None = None) -> None:
    # Through memory, since HDF5 does not fail cleanly when the disk is full. As bytes, since
    # Python can crash when it collects xarray's view of them from a traceback.
    path.write_bytes(bytes(data.to_netcdf(engine="h5netcdf", encoding=encoding)))
