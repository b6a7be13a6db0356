"""A skull model: the built-in one, a file, or one built from the user's own skulls."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path

from scipy.spatial import KDTree
from threadpoolctl import threadpool_limits

from faceskull.formats.builtin import BUILTIN, load_builtin_skull
from faceskull.formats.cache import cached
from faceskull.formats.case import Case
from faceskull.formats.ct import is_ct
from faceskull.formats.landmarks import Landmarks, read_landmarks
from faceskull.formats.mesh_folders import is_mesh
from faceskull.formats.points import is_point_file
from faceskull.formats.scans import Scan
from faceskull.formats.site_names import site_named
from faceskull.formats.skulls import load_skull
from faceskull.formats.statismo import read_statismo
from faceskull.geometry.agreement import bounding_ball
from faceskull.geometry.conventions import conventional
from faceskull.geometry.errors import InputError, blaming
from faceskull.geometry.marking.template import outer_bone
from faceskull.geometry.skull import Skull
from faceskull.geometry.skull_learning import MAX_EXAMPLES, learned
from faceskull.geometry.skull_model import SkullModel

type File = str | PathLike[str]


def load_skull_model(source: File = BUILTIN, landmarks: File | None = None) -> SkullModel:
    """Load "builtin" or a Statismo or Scalismo file, or build a model from a folder of skulls.

    A file's markers come from the file `landmarks`, else from its own landmarks. With fewer than
    12, the rest are placed automatically. `skull(alpha)` gives a simulated skull, with markers.
    """
    path = Path(source).expanduser()
    if source != BUILTIN and not path.exists():
        raise InputError(
            f"{path}: no such file or folder. The skull model is builtin, "
            "a shape model (.h5 or .h5.json), or a folder of skulls"
        )
    if source == BUILTIN or path.is_dir():
        if landmarks is not None:
            raise InputError(f"{landmarks}: only a shape-model file takes landmarks, not {source}")
        return load_builtin_skull() if source == BUILTIN else build_skull_model(path)
    marked = [] if landmarks is None else [Path(landmarks).expanduser()]
    given = read_landmarks(marked)
    with threadpool_limits(1):  # the same markers on any number of cores
        return cached(
            SkullModel, [p.resolve() for p in (path, *marked)], lambda: _read(path, given)
        )


def _read(path: Path, given: Landmarks) -> SkullModel:
    stored = read_statismo(path)
    with blaming(path):
        shapes, _ = conventional(stored.shapes, "skull")
    with blaming(given.source):
        named = stored.marked_vertices(given.points, path.name)
    if given.paths and not named:
        raise InputError(f"{given.source}: no point has the name of a site, such as n, ss or go_L")
    own = {site_named(name): at for name, at in stored.nearest_vertices(stored.points)[0].items()}
    points = {site: shapes.mean[at] for site, at in (own | named).items() if site}

    mesh = shapes.mean, shapes.triangles.astype(int)
    scan = Scan(path, path.name, *mesh, *bounding_ball(*mesh), len(shapes.mean))
    try:
        mean = Case(scan, Landmarks(given.paths or [path], None, points), None).skull()
    except InputError as error:
        raise InputError(str(error).replace("--landmarks", "--skull-landmarks")) from error
    nearest = KDTree(shapes.mean).query(list(mean.points.values()))[1]
    sites = dict(zip(mean.points, nearest.tolist(), strict=True))
    checksum = hashlib.sha256(json.dumps([stored.shapes.digest(), sites]).encode()).hexdigest()
    upright = shapes.moved(mean.frame.inverse)
    arrays = upright.mean, upright.basis, upright.triangles
    outer = outer_bone(upright.mean, upright.triangles)
    return SkullModel(*arrays, sites, outer, path.name, checksum, mean.markers.error_of)


def build_skull_model(skulls: File | Iterable[Skull], components: int = 100) -> SkullModel:
    """A model of your own skulls, which may have any mesh and pose, and be damaged.

    `skulls` are from `load_skull`, or are the meshes and CTs in a folder. There, a file of markers
    goes with the skull whose name it starts with: `17.mrk.json` with `17.stl`. The built-in model
    is registered to each, and lends its variation where a few skulls show too little.
    """
    if components < 1:
        raise ValueError("components must be at least 1")
    if isinstance(skulls, str | PathLike):
        folder = Path(skulls).expanduser()
        name, skulls = f"the skulls in {folder.resolve().name}", _skulls_in(folder)
    else:
        name = "your own skulls"
    with threadpool_limits(1):  # one checksum on any number of cores
        return learned(skulls, load_builtin_skull(), components, name)


def _skulls_in(folder: Path) -> Iterator[Skull]:
    with blaming(folder):
        paths = [
            path for path in sorted(folder.iterdir()) if not re.search(r"^\.|\.skulls$", path.name)
        ]
        scans = [path for path in paths if is_mesh(path) or is_ct(path)]
        if not 2 <= len(scans) <= MAX_EXAMPLES:
            raise InputError(f"a model takes 2 to {MAX_EXAMPLES} skulls, and it has {len(scans)}")
    stems = [Path(s.name.removesuffix(".gz")).stem if s.is_file() else s.name for s in scans]

    def owner(markers: Path) -> str | None:
        starts = [s for s in stems if re.match(rf"{re.escape(s)}[._ -]", markers.name, re.I)]
        return max(starts, key=len, default=None)

    owners = {path: owner(path) for path in paths if is_point_file(path)}
    for scan, stem in zip(scans, stems, strict=True):
        yield load_skull(scan, [path for path, its in owners.items() if its == stem])
