"""A skull from whatever a user has: a mesh, a CT, markers, or some of each."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from threadpoolctl import threadpool_limits

from faceskull.formats.case import Case
from faceskull.formats.ct import is_ct
from faceskull.formats.landmarks import read_landmarks, read_names
from faceskull.formats.points import is_point_file
from faceskull.formats.provenance import checksums
from faceskull.formats.scans import read_scan
from faceskull.formats.spaces import space_named
from faceskull.geometry.errors import InputError
from faceskull.geometry.orientation import relative_size
from faceskull.geometry.sites import SITES
from faceskull.geometry.skull import Skull

type File = str | PathLike[str]

_ADULT_SIZES = (0.87, 1.13)  # four SDs of the skull model's size


def load_skull(
    path: File | None = None,
    landmarks: File | Sequence[File] | None = None,
    *,
    mandible: File | None = None,
    names: File | Sequence[str] | None = None,
    automatic: bool | None = None,
    space: str | None = None,
    threshold: float | None = None,
) -> Skull:
    """Read a skull from a mesh or a CT, with its markers from one file, several or none.

    Markers alone also serve. `skull.notes` says what was converted, placed or left out.
    `mandible` is a second mesh, in the same frame. `names`, a list or a file, names the points in
    their order. `automatic=True` places every site that is not given, and `False` takes mesh and
    markers as they are; by default sites are placed if fewer than 12 are given. `space`, LPS or
    RAS, is the frame of a mesh that states none, and `threshold` the bone's surface in a CT.
    Raises `InputError`, naming the file and the cause, for anything that cannot be used.
    """
    listed = [landmarks] if isinstance(landmarks, str | PathLike) else landmarks or []
    files = [Path(file).expanduser() for file in listed]
    mesh = None if path is None else Path(path).expanduser()
    if mesh and is_point_file(mesh) and not is_ct(mesh):
        files, mesh = [mesh, *files], None
    if not files and (mesh is None or names or automatic is False):
        raise InputError("markers are needed, as --landmarks" if mesh else "no skull was given")
    if mesh is None and (mandible or automatic or threshold is not None):
        raise InputError(f"{files[0]}: holds only markers, and this needs the skull's mesh or CT")
    named_in = [Path(names).expanduser()] if isinstance(names, str | PathLike) else []
    in_order = read_names(named_in[0]) if isinstance(names, str | PathLike) else names
    frame = space_named(space) if space else None

    scan, given = None, read_landmarks(files, in_order, frame)  # a slip shows before a long read
    if files and not (given.points or given.skin_named):
        raise InputError(
            f"{given.source}: no placed point has the name of a site, such as n, ss or go_L. "
            "Name them there, or list their names in a file and give it as --names"
        )
    if mesh:
        jaw = None if mandible is None else Path(mandible).expanduser()
        scan = read_scan(mesh, jaw, frame, threshold)
        # Slicer takes a mesh that states no frame to be in LPS.
        given = read_landmarks(files, in_order, scan.space or (given.space and "LPS"))
    with threadpool_limits(1):  # the same markers on any number of cores
        skull = Case(scan, given, automatic).skull()
    return replace(
        skull,
        space=given.space,
        files=(scan.files if scan else {}) | checksums(*files, *named_in),
        notes=(*skull.notes, *_marker_notes(skull)),
    )


def _marker_notes(skull: Skull) -> Iterator[str]:
    if not _ADULT_SIZES[0] < (size := relative_size(skull.points)) < _ADULT_SIZES[1]:
        yield f"It is {size:.0%} of the usual size. Check its scale, and that it is an adult's."
    if automatic := skull.markers.automatic:
        which = ": " + ", ".join(automatic) if len(automatic) < len(skull.markers) else ""
        yield f"{len(automatic)} markers were placed automatically, and need review{which}."
    if unmarked := [site for site in SITES if site not in skull.points]:
        why = ", since their bone was not found" if automatic else ""
        yield f"Sites with no marker{why}: {', '.join(unmarked)}."
