"""A simulated case that needs no data: a smooth mannequin's head, and a skull to match.

Run it to see the main job end to end: `python examples/phantom.py OUT_FOLDER`.
The tests use it too. It shows the workflow, and says nothing about accuracy on real skulls.
"""

import sys
from pathlib import Path

import numpy as np
import trimesh
from scipy.interpolate import RBFInterpolator

import faceskull as fs
from faceskull.geometry.pose import unit
from faceskull.geometry.sites import HEAD_CENTRE, SITES, SKIN_POINTS

CENTRE = np.array(HEAD_CENTRE, float)
MIRROR = np.array([-1, 1, 1])
# Points of the midline and the left side that round off the braincase, and shape the nose and eyes.
BRAINCASE = [(0, 85, 78), (0, 110, -45), (0, -15, -62), (0, -55, -10), (70, 55, -10), (52, 60, 58)]
BRAINCASE += [(48, 102, 0), (48, 40, -60), (58, -10, -15)]
SKIN_ONLY = [(0, -15, 121), (11, -19, 106), (33, 15, 85)]
BONE_ONLY = [(0, -18, 88), (33, 15, 72)]


def _surface(points: np.ndarray, subdivisions: int) -> trimesh.Trimesh:
    """A closed, symmetric surface through `points`, as a radius in every direction."""
    offsets = np.unique(np.vstack([points, points * MIRROR]) + 0.0, axis=0) - CENTRE
    radius = RBFInterpolator(unit(offsets), np.linalg.norm(offsets, axis=1), kernel="linear")
    mesh = trimesh.creation.icosphere(subdivisions)
    mesh.vertices = CENTRE + radius(mesh.vertices)[:, None] * mesh.vertices
    return trimesh.smoothing.filter_taubin(mesh)


def _modes(points: np.ndarray, count: int) -> np.ndarray:
    """Smooth, mostly symmetric deformations that get finer and weaker: (point, 3, component)."""
    rng, modes = np.random.default_rng(0), []
    for k in range(count):
        wave, phase = rng.normal(0, (1 + k / 8) / 80, (3, 3)), rng.uniform(0, 2 * np.pi, 3)
        field, mirrored = np.sin(points @ wave + phase), np.sin(points * MIRROR @ wave + phase)
        modes.append((field + 0.8 * mirrored * MIRROR) * 2 / (1 + k / 3))
    return np.stack(modes, axis=-1)


def _bone_points() -> np.ndarray:
    return np.array([site.position for site in SITES.values()], float)


def phantom_face_model(components: int = 30) -> fs.FaceModel:
    directions = unit([site.direction for site in SITES.values()])
    over_sites = _bone_points() + fs.tissue_table(SITES).mean[:, None] * directions
    scalp = BRAINCASE + 5 * unit(BRAINCASE - CENTRE)
    skin = _surface(np.vstack([over_sites, scalp, SKIN_ONLY]), subdivisions=5)
    landmarks = {name: int(skin.kdtree.query(point)[1]) for name, point in SKIN_POINTS.items()}
    shapes = fs.ShapeModel(skin.vertices, _modes(skin.vertices, components), skin.faces)
    return fs.FaceModel.of_shapes(shapes, landmarks, name="simulated phantom")


def phantom_skull(seed: int = 0) -> tuple[trimesh.Trimesh, dict[str, np.ndarray]]:
    """One individual's skull, and its markers."""
    bone = _surface(np.vstack([_bone_points(), BRAINCASE, BONE_ONLY]), subdivisions=5)
    alpha = 0.7 * np.random.default_rng(seed).standard_normal(5)
    bone.vertices = bone.vertices + _modes(bone.vertices, 5) @ alpha
    return bone, dict(zip(SITES, _bone_points() + _modes(_bone_points(), 5) @ alpha, strict=True))


def write_case(folder: Path, mesh: trimesh.Trimesh, points: dict[str, np.ndarray]) -> list[Path]:
    """Save a skull and its markers as a user would bring them."""
    folder.mkdir(parents=True, exist_ok=True)
    skull, markers = folder / "skull.ply", folder / "landmarks.csv"
    mesh.export(skull)
    rows = [f"{name},{x:.4f},{y:.4f},{z:.4f}\n" for name, (x, y, z) in points.items()]
    markers.write_text("name,x,y,z\n" + "".join(rows))
    return [skull, markers]


def main(out: Path) -> None:
    print("A simulated skull and face model. The first run compiles for a minute or two.")
    mesh, markers = write_case(out, *phantom_skull())
    face_model = phantom_face_model()
    model = fs.face_given_skull(fs.load_skull(mesh, landmarks=markers), face_model)
    result = fs.sample(model, random_seed=0)
    fs.save_reconstruction(result, out, face_model=face_model)
    print(fs.verdict(result))
    print(f"Open {out / 'mean.ply'} and {out / 'faces'} with {mesh} in any mesh viewer.")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
