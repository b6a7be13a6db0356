"""A shape model from a folder of meshes in correspondence."""

from os import PathLike
from pathlib import Path

import numpy as np

from faceskull.formats.meshes import MESH_TYPES, read_mesh
from faceskull.formats.statismo import MAX_BASIS_NUMBERS
from faceskull.geometry.errors import InputError, blaming
from faceskull.geometry.pca import principal_components, procrustes
from faceskull.geometry.pose import fit_pose
from faceskull.geometry.shape_model import ShapeModel

_MAX_SIZE_RATIO = 2.0
_EDGES_CHECKED = 2000


def build_shape_model(folder: str | PathLike[str], components: int = 100) -> ShapeModel:
    """Align the meshes in `folder` rigidly, and keep at most `components` principal components.

    Vertex i must be the same point of the anatomy in every mesh. The model has the meshes' unit,
    and lies where the first of them does.
    """
    if components < 1:
        raise ValueError("components must be at least 1")
    with blaming(folder):
        paths = [path for path in sorted(Path(folder).expanduser().iterdir()) if is_mesh(path)]
        if len(paths) < 2:
            kinds = ", ".join(MESH_TYPES).upper()
            raise InputError(f"a model needs at least 2 meshes ({kinds}), and it has {len(paths)}")
    first = read_mesh(paths[0])
    if len(paths) * first.vertices.size > MAX_BASIS_NUMBERS:
        raise InputError(
            f"{folder}: {len(paths)} meshes of {len(first.vertices)} vertices are over the limit "
            f"of {MAX_BASIS_NUMBERS:,} coordinates"
        )
    reference, triangles = np.asarray(first.vertices), np.asarray(first.faces)
    # An STL repeats each vertex for every triangle. Any other mesh keeps its vertices.
    is_soup = len(reference) == triangles.size
    twins = np.take(*_welding(reference)) if is_soup else np.arange(len(reference))
    edges = triangles[:: len(triangles) // _EDGES_CHECKED + 1, :2]
    examples = np.empty((len(paths), *reference.shape))
    for example, path in zip(examples, paths, strict=True):
        vertices = np.asarray(read_mesh(path).vertices)
        with blaming(path):
            _require_correspondence(vertices, reference, edges, twins, paths[0].name)
        example[:] = vertices
    if is_soup:
        kept, merged = _welding(examples.sum(axis=0))  # lips that touch in one mesh stay apart
        examples, triangles = examples[:, kept], merged[triangles]
    with blaming(folder):
        return principal_components(procrustes(examples), triangles, components)


def is_mesh(path: Path) -> bool:
    return path.suffix.lower()[1:] in MESH_TYPES and not path.name.startswith(".")


def _require_correspondence(
    vertices: np.ndarray, reference: np.ndarray, edges: np.ndarray, twins: np.ndarray, other: str
) -> None:
    if len(vertices) != len(reference):
        raise InputError(
            f"has {len(vertices)} vertices, where {other} has {len(reference)}. "
            "The meshes must be registered to one template first"
        )
    ends, usual_ends = vertices[edges], reference[edges]
    points, usual_points = ends[:, 0], usual_ends[:, 0]
    size = np.sqrt(points.var(axis=0).sum() / usual_points.var(axis=0).sum())
    if not 1 / _MAX_SIZE_RATIO < size < _MAX_SIZE_RATIO:
        raise InputError(f"is {size:.3g} times the size of {other}; the meshes need one unit")
    own, usual = (np.linalg.norm(e[:, 0] - e[:, 1], axis=1).sum() for e in (ends, usual_ends))
    if own > _MAX_SIZE_RATIO * size * usual or (ends != vertices[twins[edges]]).mean() > 0.02:
        raise InputError(f"its vertices are not in the same order as those of {other}")
    turned, mirrored = (
        np.linalg.norm(fit_pose(p, usual_points).apply(p) - usual_points) for p in (points, -points)
    )
    if mirrored < turned / 2:
        raise InputError(f"is a mirror image of {other}")


def _welding(vertices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One vertex for each place, and which of those each vertex is."""
    return np.unique(vertices, axis=0, return_index=True, return_inverse=True)[1:]
