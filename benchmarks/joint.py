"""The joint model against direct sampling and real heads: `joint.py [DATA_FOLDER [SKULLS]]`.

The finished skulls are kept in the folder SKULLS, if it is given, for `joint_speed.py`.
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import trimesh

import faceskull as fs
from faceskull.geometry.marking.outside import Outside
from faceskull.geometry.marking.template import outer_bone
from faceskull.geometry.meshes import cell_numbers, submesh, vertex_normals
from faceskull.geometry.regions import FACE, region_of

from damage import only, random_pose
from harness import Bench, bench, header, row

SIZES, DEFAULT_SIZE, HELD_OUT = (10, 25, 50, 100, 200, 400), 200, 20
Z90, DRAWS = 1.645, 100


def kept_folder(b: Bench) -> Path:
    return Path(sys.argv[2]) if len(sys.argv) > 2 else b.scratch / "skulls"


def face_vertices(face_model: fs.FaceModel) -> np.ndarray:
    """Evenly over the face."""
    outer, upright = face_model.outer_vertices, face_model.anatomical_pose.apply(face_model.mean)
    face = outer[np.isin(region_of(upright[outer]), FACE)]
    return face[np.unique(cell_numbers(upright[face], 5.0), return_index=True)[1]]


def left_half(skull: fs.Skull) -> fs.Skull:
    is_left = skull.frame.inverse.apply(skull.vertices)[:, 0] > -6
    mesh = only(trimesh.Trimesh(skull.vertices, skull.triangles, process=False), is_left)
    points = {name: at for name, at in skull.points.items() if not name.endswith("_R")}
    return fs.Skull.from_points(mesh.vertices, mesh.faces, points)


class Direct:
    """The directly sampled faces of a skull, at the vertices `face`."""

    def __init__(self, result: object, face: np.ndarray, face_model: fs.FaceModel) -> None:
        faces = fs.faces(result, face_model)
        mean = faces.mean_mesh()
        self.face, self.mean = face, mean.vertices[face]
        self.normals = vertex_normals(mean.vertices, mean.faces)[face]
        self.heights = np.vecdot(faces.vertices(face) - self.mean, self.normals)

    def against(self, heads: fs.Heads) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """At each vertex: the gap between the means, the joint SD, and its band's coverage."""
        offsets = heads.faces.mean[self.face] - self.mean
        sd = np.linalg.norm(np.vecmat(self.normals, heads.faces.basis[self.face]), axis=1)
        is_held = np.abs(self.heights - np.vecdot(offsets, self.normals)) < Z90 * sd
        return np.linalg.norm(offsets, axis=1), sd, is_held.mean(axis=0)


def held_out(joints: dict[int, fs.JointModel], ict: fs.FaceModel) -> None:
    bones, face = fs.load_skull_model(), face_vertices(ict)
    is_missing = ict.anatomical_pose.apply(ict.mean[face])[:, 0] < -20
    whole, halves = {size: [] for size in joints}, []
    for seed in range(HELD_OUT):
        alpha, pose = np.random.default_rng([99, seed]).standard_normal(100), random_pose(seed)
        points = {name: pose.apply(at) for name, at in bones.points(alpha).items()}
        skull = fs.Skull.from_points(pose.apply(bones.vertices(alpha)), bones.triangles, points)
        model = fs.face_given_skull(skull, ict, posture="supine")
        result = fs.sample(model, random_seed=seed, progressbar=False)
        direct, evidence = Direct(result, face, ict), joints[DEFAULT_SIZE].register(skull)
        for size, joint in joints.items():
            gap, sd, held = direct.against(joint.condition(evidence))
            ratio = sd / direct.heights.std(axis=0)
            whole[size].append(
                [gap.mean(), ratio.mean(), np.mean(abs(ratio - 1) < 0.2), held.mean()]
            )
        full_sd = direct.against(joints[DEFAULT_SIZE].condition(evidence))[1]
        gap, sd, held = direct.against(joints[DEFAULT_SIZE].given(left_half(skull)))
        sides = is_missing, ict.anatomical_pose.apply(ict.mean[face])[:, 0] > 20
        halves.append([[part[side].mean() for part in (gap, sd / full_sd, held)] for side in sides])
        print(
            seed, fs.verdict(result).headline, np.round(whole[DEFAULT_SIZE][-1], 2), file=sys.stderr
        )

    header("Skulls", "Gap, mm", "Worst", "SD ratio", "Range", "Within 20%", "Covered")
    for size, rows in whole.items():
        gap, ratio, near, held = np.transpose(rows)
        spread = f"{ratio.mean():.2f}", f"{ratio.min():.2f}-{ratio.max():.2f}"
        shares = f"{near.mean():.0%}", f"{held.mean():.0%}"
        row(size, f"{gap.mean():.2f}", f"{gap.max():.2f}", *spread, *shares)
    header("Half a skull", "Gap, mm", "SD over the whole skull's", "Least", "Covered", "Least")
    for name, (gap, ratio, held) in zip(
        ("Missing side", "Other side"), np.transpose(halves, (1, 2, 0)), strict=True
    ):
        widths = f"{ratio.mean():.2f}", f"{ratio.min():.2f}"
        row(name, f"{gap.mean():.2f}", *widths, f"{held.mean():.0%}", f"{held.min():.0%}")


def real_faces(b: Bench, joint: Path) -> None:
    header("Head", "Joint", "Direct")
    for head in (head for head in b.heads if (head / "skin.ply").exists()):
        outs = b.scratch / f"{head.name}-joint", b.scratch / f"{head.name}-direct"
        given, some = (
            (head / "skull.ply", "--landmarks", head / "landmarks.csv"),
            ("--faces", "100"),
        )
        b.run("joint", "face", *given, "--joint", joint, "--out", outs[0], "--seed", "1", *some)
        b.reconstruct(head, outs[1], "--posture", "supine", "--seed", "1", *some)
        scores = [
            json.loads(b.tool("score.py", head, out / "mean.ply", *out.glob("faces/*")))
            for out in outs
        ]
        row(head.name, *map(_cell, scores))


def bone_score(b: Bench, true: np.ndarray, skulls: list, outer: np.ndarray) -> str:
    """As for faces, but from points of true bone to the triangles `outer` of the mean and draws."""
    np.savetxt(b.scratch / "face_points.csv", true, delimiter=",", header="x,y,z")
    paths = [b.scratch / f"bone{number}.ply" for number in range(len(skulls))]
    for path, vertices in zip(paths, skulls, strict=True):
        trimesh.Trimesh(*submesh(vertices, outer), process=False).export(path)
    return _cell(json.loads(b.tool("score.py", b.scratch, *paths)))


def _cell(score: dict[str, float]) -> str:
    return f"{score['mean_mm']:.2f}" + (f" ({c:.0%})" if (c := score.get("coverage_90")) else "")


def real_skulls(b: Bench, joint: fs.JointModel) -> None:
    bones = joint.skull_model
    every = Outside(bones.mean, vertex_normals(bones.mean, bones.triangles))
    is_outer = every.at(bones.outer_vertices).nearest(every, 4.0)[0] < np.inf
    outer = bones.triangles[is_outer[bones.triangles].all(axis=1)]  # or the inner table would count
    header("Head", "Default", "Face alone", "Lumpy hair", "Smooth hair", "Posed mean skull")
    for head in (head for head in b.heads if (head / "skin.ply").exists()):
        skull = fs.load_skull(head / "skull.ply", head / "landmarks.csv")
        upright, scan = skull.frame.inverse.apply, fs.load_face_scan(head / "skin.ply")
        true = skull.vertices[outer_bone(upright(skull.vertices), skull.triangles)]
        true = np.random.default_rng(0).permutation(true)[:3000]
        at = upright(scan.skin.points)
        layer, lumps = (
            10.0 * (region_of(at) == "vault"),
            np.sin(at[:, 0] / 8) * np.sin(at[:, 2] / 9),
        )
        hairy = [
            scan.skin.points + h[:, None] * scan.skin.normals
            for h in (layer * (1 + 0.4 * lumps), layer)
        ]
        scans = [replace(scan, skin=replace(scan.skin, points=points)) for points in hairy]
        cells = []
        for face in (scan, replace(scan, hair=True), *scans):
            heads = joint.given(face=face)
            drawn = [heads.skulls.mean, *heads.skulls.vertices(heads.draws(DRAWS, 0), single=True)]
            cells.append(bone_score(b, true, drawn, outer))
        posed = joint.register(face=scan).pose.apply(bones.mean)
        row(head.name, *cells, bone_score(b, true, [posed], outer))


def real_halves(b: Bench, joint: fs.JointModel, face: np.ndarray) -> None:
    """On the missing side, against what the whole skull gives."""
    bones, upright = joint.skull_model, joint.prior.faces.mean
    header("Left half of", "Bone, mm", "Covered", "Face, mm", "SD over the whole skull's")
    for head in (head for head in b.heads if (head / "skin.ply").exists()):
        skull = fs.load_skull(head / "skull.ply", head / "landmarks.csv")
        whole, half = joint.given(skull), joint.given(left_half(skull))
        bone, skin = (
            bones.outer_vertices[bones.mean[bones.outer_vertices, 0] < -30],
            face[upright[face, 0] < -20],
        )
        normals = vertex_normals(whole.skulls.mean, bones.triangles)[bone]
        errors = np.abs(np.vecdot((whole.skulls.mean - half.skulls.mean)[bone], normals))
        held = np.mean(
            errors < Z90 * np.linalg.norm(np.vecmat(normals, half.skulls.basis[bone]), axis=1)
        )
        gap = np.linalg.norm(whole.faces.mean - half.faces.mean, axis=1)[skin].mean()
        ratio = np.linalg.norm(half.faces.basis[skin]) / np.linalg.norm(whole.faces.basis[skin])
        row(head.name, f"{errors.mean():.1f}", f"{held:.0%}", f"{gap:.1f}", f"{ratio:.2f}")


def main(b: Bench) -> None:
    ict = fs.load_face_model(b.ict)
    joints = {
        n: fs.build_joint(ict, None, n, posture="supine", folder=kept_folder(b)) for n in SIZES
    }
    print(joints[SIZES[-1]])
    fs.save_joint(joints[DEFAULT_SIZE], b.scratch / "joint.nc")
    real_skulls(b, joints[DEFAULT_SIZE])
    real_faces(b, b.scratch / "joint.nc")
    real_halves(b, joints[DEFAULT_SIZE], face_vertices(ict))
    held_out(joints, ict)


if __name__ == "__main__":
    with bench() as b:
        main(b)
