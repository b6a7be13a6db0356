"""ICT-FaceKit from its makers' repository, fetched once into the user's cache."""

from importlib.resources import files
from pathlib import Path

import pooch
import requests
from filelock import FileLock
from rich.console import Console
from rich.progress import track

from faceskull.formats.cache import cache_folder
from faceskull.geometry.errors import InputError

ICT_COMMIT = "da5f95a607f5e6b37755b38d3385d7f2853732e5"
ICT_URL = f"https://raw.githubusercontent.com/ICT-VGL/ICT-FaceKit/{ICT_COMMIT}/FaceXModel/"


def fetch_ict(verify: bool = False) -> Path:
    """The folder of ICT-FaceKit's identity model (260 MB)."""
    lines = files(__package__).joinpath("ict_checksums.txt").read_text().splitlines()
    checksums = dict(line.split() for line in lines)
    return fetch_files(ICT_URL, checksums, cache_folder() / f"ict-facekit-{ICT_COMMIT[:7]}", verify)


def fetch_files(url: str, checksums: dict[str, str], folder: Path, verify: bool = False) -> Path:
    """Download what `folder` lacks, and with `verify`, what has been damaged there since.

    A file gets its name only once its SHA-256 is right.
    """

    def is_there(name: str) -> bool:
        path = folder / name
        return path.exists() and (not verify or pooch.file_hash(str(path)) == checksums[name])

    missing = [name for name in checksums if not is_there(name)]
    store = pooch.Pooch(folder, url, checksums, retry_if_failed=1)
    pooch.get_logger().setLevel("WARNING")
    bar = {"console": Console(stderr=True), "disable": not missing, "transient": True}
    for name in track(missing, "Downloading the face model", **bar):  # type: ignore[arg-type]
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with FileLock(f"{folder}.lock"):  # a second process waits, and then finds the file
                store.fetch(name)
        except (OSError, ValueError) as error:
            raise InputError(
                f"could not download {url}{name} to {folder}: {_cause(error)}. Try again, or "
                "choose --face-model builtin, which needs no network, or --face-model PATH, for "
                "a copy of github.com/ICT-VGL/ICT-FaceKit or a shape-model file"
            ) from error
    return folder


def _cause(error: OSError | ValueError) -> str:
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return f"the server answered {error.response.status_code}"
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return "the transfer was cut"
    if isinstance(error, requests.RequestException):
        return f"no connection ({type(error).__name__})"
    return str(error.strerror or error) if isinstance(error, OSError) else "its checksum is wrong"
