"""ICT-FaceKit from its makers' repository, fetched once into the user's cache."""

from importlib.resources import files
from pathlib import Path

import pooch
from rich.console import Console
from rich.progress import track

from faceskull.formats.cache import cache_folder
from faceskull.geometry.errors import InputError

ICT_COMMIT = "da5f95a607f5e6b37755b38d3385d7f2853732e5"
ICT_URL = f"https://raw.githubusercontent.com/ICT-VGL/ICT-FaceKit/{ICT_COMMIT}/FaceXModel/"


def fetch_ict() -> Path:
    """The folder of ICT-FaceKit's identity model (260 MB)."""
    lines = files(__package__).joinpath("ict_checksums.txt").read_text().splitlines()
    checksums = dict(line.split() for line in lines)
    return fetch_files(ICT_URL, checksums, cache_folder() / f"ict-facekit-{ICT_COMMIT[:7]}")


def fetch_files(url: str, checksums: dict[str, str], folder: Path) -> Path:
    """Download what `folder` lacks. A file gets its name only once its SHA-256 is right."""
    missing = [name for name in checksums if not (folder / name).exists()]
    store = pooch.Pooch(folder, url, checksums)
    pooch.get_logger().setLevel("WARNING")
    bar = {"console": Console(stderr=True), "disable": not missing, "transient": True}
    for name in track(missing, "Downloading the face model", **bar):  # type: ignore[arg-type]
        try:
            folder.mkdir(parents=True, exist_ok=True)
            store.fetch(name)
        except (OSError, ValueError) as error:
            cause = "its checksum is wrong" if "hash" in str(error) else type(error).__name__
            raise InputError(
                f"could not download {url}{name} to {folder} ({cause}). Try again, or give a "
                "copy of github.com/ICT-VGL/ICT-FaceKit as the face model: --face-model FOLDER"
            ) from error
    return folder
