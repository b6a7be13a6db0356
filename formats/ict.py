"""ICT-FaceKit's identity model (Li et al. 2020; MIT licence), read from its folder of OBJ files."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from faceskull.formats.cache import cached
from faceskull.geometry.errors import InputError, blaming
from faceskull.geometry.face_model import FaceModel
from faceskull.geometry.shape_model import ShapeModel

NEUTRAL = "generic_neutral_mesh.obj"
MM_PER_UNIT = 10
N_VERTICES = 26719
SKIN_VERTICES = 11248
# The skin, the lining of the eye sockets, the eyeballs. Teeth, gums and lashes are left out.
KEPT = np.r_[:SKIN_VERTICES, 13294:14062, 21451:24591]
LANDMARKS = {
    "sellion": 1358,
    "pronasale": 4857,
    "subnasale": 1147,
    "labrale_superius": 0,
    "labrale_inferius": 5518,
    "sublabiale": 7,
    "pogonion": 964,
    "gnathion": 966,
    "exocanthion_L": 3721,
    "exocanthion_R": 1507,
    "endocanthion_L": 3742,
    "endocanthion_R": 1528,
    "cheilion_L": 6213,
    "cheilion_R": 5708,
}


def read_ict(folder: Path, repair: Callable[[], object] = lambda: None) -> FaceModel:
    """The model in an ICT-FaceKit checkout, or in its FaceXModel folder.

    `repair` is called before the files are read, and so not when the cache has the model.
    """
    with blaming(folder):
        found = [
            path
            for up in (".", "FaceXModel", "*/FaceXModel")
            for path in folder.glob(f"{up}/{NEUTRAL}")
        ]
        if not found:
            raise InputError(
                f"not an ICT-FaceKit folder: it has no FaceXModel/{NEUTRAL}. Name a model's .h5 "
                "file itself, or make one from a folder of meshes with faceskull build-model"
            )
        neutral = found[0].resolve()
        identities = sorted(neutral.parent.glob("identity[0-9][0-9][0-9].obj"))
        for k in range(max(len(identities), 1)):
            if neutral.with_name(f"identity{k:03d}.obj") not in identities:
                raise InputError(f"identity{k:03d}.obj is missing")

    def read() -> FaceModel:
        repair()
        mean = vertices_in(neutral)
        basis = np.stack([(vertices_in(path) - mean).astype(np.float32) for path in identities], -1)
        shapes = ShapeModel(mean, basis, triangles_in(neutral))
        return FaceModel.of_shapes(
            shapes, LANDMARKS, name="ICT-FaceKit", skin_vertices=SKIN_VERTICES
        )

    return cached(FaceModel, [neutral, *identities], read)


def vertices_in(path: Path) -> np.ndarray:
    # Mesh libraries reorder or split an OBJ's vertices, which would break the correspondence.
    with blaming(path):
        rows = re.findall(rb"\nv ([^\n]*)", b"\n" + path.read_bytes())
        if len(rows) != N_VERTICES:
            raise InputError(f"has {len(rows)} vertices, where ICT-FaceKit has {N_VERTICES}")
        try:
            vertices = np.loadtxt(rows, usecols=(0, 1, 2))
        except ValueError as error:
            raise InputError(f"a vertex is damaged ({error})") from error
        if not np.isfinite(vertices).all():
            raise InputError("a vertex is not a finite number")
    return MM_PER_UNIT * vertices[KEPT]


def triangles_in(path: Path) -> np.ndarray:
    with blaming(path):
        lines = re.findall(rb"\nf([^\n]*)", path.read_bytes())
        polygons = [[int(i) - 1 for i in re.findall(rb"\s(\d+)", line)] for line in lines]
        fans = np.array([(p[0], p[k], p[k + 1]) for p in polygons for k in range(1, len(p) - 1)])
        if not np.isin(KEPT, fans).all():
            raise InputError("the list of faces is incomplete")
    return np.searchsorted(KEPT, fans[np.isin(fans, KEPT).all(axis=1)])
