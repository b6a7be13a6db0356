"""Our NetCDF files of arrays, with facts and a format version as JSON in one attribute."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import xarray as xr

from faceskull.formats.atomic import require_file, writing
from faceskull.formats.netcdf import has_attribute, read_netcdf, write_netcdf
from faceskull.formats.provenance import require_readable, versions
from faceskull.formats.record import Record
from faceskull.geometry.errors import InputError, blaming


@dataclass(frozen=True)
class FileKind:
    attribute: str
    version: int
    refusal: str  # of a file of another kind

    def check_path(self, path: Path) -> None:
        require_file(path, ".nc", self.is_at)

    def is_at(self, path: Path) -> bool:
        return has_attribute(path, self.attribute)

    def save(self, path: str | PathLike[str], record: Record, facts: dict[str, Any]) -> None:
        self.check_path(path := Path(path).expanduser())
        facts = {"format_version": self.version, **facts, "versions": versions()}
        with writing(path) as draft:
            attrs = {self.attribute: json.dumps(facts, default=int)}
            write_netcdf(xr.Dataset(record, attrs=attrs), draft)

    @contextmanager
    def opened(self, path: str | PathLike[str]) -> Iterator[tuple[xr.Dataset, dict[str, Any]]]:
        """The arrays and the facts. One that turns out to be missing is reported as damage."""
        with blaming(path := Path(path).expanduser()):
            data = read_netcdf(path).to_dataset()
            if self.attribute not in data.attrs:
                raise InputError(self.refusal)
            try:
                facts = json.loads(data.attrs[self.attribute])
                require_readable(facts["format_version"], self.version)
                yield data, facts
            except (LookupError, TypeError, json.JSONDecodeError) as error:
                raise InputError(f"damaged ({type(error).__name__}: {error})") from error
