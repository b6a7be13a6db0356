from dataclasses import replace

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from numpy.testing import assert_allclose
from scipy.stats import chi2

import faceskull as fs
from faceskull.geometry.meshes import vertex_normals
from faceskull.geometry.pose import STILL
from faceskull.geometry.sites import ON_MANDIBLE, unsided

from damage import only, random_pose
from joint import Direct, face_vertices, left_half
from oracles import seeds, trimesh_depths

ALPHA = np.array([1.2, -0.8, 0.6])


@pytest.fixture(scope="module")
def known(stiff_skulls):
    return stiff_skulls.skull(ALPHA)


@pytest.fixture(scope="module")
def heads(joint, known):
    return joint.given(known)


@pytest.fixture(scope="module")
def person(heads):
    return heads.faces.mesh(heads.draws(1, 0)[0])


def spread(shapes, rows):
    return np.linalg.norm(shapes.basis[rows], axis=(1, 2)).mean()


@settings(max_examples=5)
@given(seeds)
def test_conditioning_is_the_dense_gaussian_formula(joint, seed):
    rng, pose, prior = np.random.default_rng(seed), random_pose(seed), joint.prior
    on_bone, on_skin = (rng.choice(len(m.mean), 20, False) for m in (prior.skulls, prior.faces))
    mean = np.vstack([prior.skulls.mean[on_bone], prior.faces.mean[on_skin]])
    # The last 40 components are no part of what is conditioned.
    basis = np.vstack([prior.skulls.basis[on_bone], prior.faces.basis[on_skin]])[..., :-40]
    motions = [np.cross(axis, mean) for axis in np.eye(3)] + [100 * e + 0 * mean for e in np.eye(3)]
    root = np.dstack([basis, *motions]).reshape(120, -1).astype(float)
    covariance, is_seen = root @ root.T, np.tile(np.arange(20) < 8, 2)
    sd = rng.uniform(0.5, 3, 16)
    seen = mean[is_seen] + rng.normal(0, 3, (16, 3))
    at = is_seen.repeat(3)
    gain = covariance[:, at] @ np.linalg.inv(covariance[at][:, at] + np.diag(sd.repeat(3) ** 2))
    dense_mean = mean + (gain @ (seen - mean[is_seen]).ravel()).reshape(-1, 3)

    bone = fs.Matches.of_points(on_bone[:8], pose.apply(seen[:8]), sd[:8])
    skin = fs.Matches.of_points(on_skin[:8], pose.apply(seen[8:]), sd[8:])
    found = joint.condition(fs.Evidence(pose, bone, skin))
    ours = np.vstack([found.skulls.mean[on_bone], found.faces.mean[on_skin]])
    basis = pose.rotation.T @ np.vstack([found.skulls.basis[on_bone], found.faces.basis[on_skin]])
    basis = basis[..., :-40].reshape(120, -1)
    assert_allclose(pose.inverse.apply(ours), dense_mean, atol=1e-3)
    assert_allclose(basis @ basis.T, covariance - gain @ covariance[at], atol=2e-3)


def test_the_faces_of_a_skull_are_those_of_direct_sampling(joint, skull, result, face_model):
    direct = Direct(result, face_vertices(face_model), face_model)
    gap, sd, held = direct.against(joint.given(skull))
    assert gap.mean() < 1
    assert np.mean(sd / direct.heights.std(axis=0)) == pytest.approx(1, abs=0.2)
    assert held.mean() > 0.85


def test_a_skull_of_the_model_is_recovered_in_any_pose(joint, known, heads):
    pose = random_pose(3)
    points = {name: pose.apply(point) for name, point in known.points.items()}
    moved = joint.given(fs.Skull.from_points(pose.apply(known.vertices), known.triangles, points))
    assert np.linalg.norm(heads.skulls.mean - known.vertices, axis=1).mean() < 0.4
    assert np.abs(pose.inverse.apply(moved.faces.mean) - heads.faces.mean).max() < 0.2


def test_less_bone_leaves_the_face_less_sure_and_still_holds_it(joint, known, heads, face_model):
    face = face_vertices(face_model)
    right = face[face_model.mean[face, 0] < -20]
    for part in (left_half(known), fs.Skull.from_points([], [], known.points)):
        less = joint.given(part)
        assert spread(less.faces, right) > spread(heads.faces, right)
        assert np.linalg.norm(less.faces.mean - heads.faces.mean, axis=1)[right].mean() < 1


@pytest.fixture(scope="module")
def full(joint, skull_model):
    """With every component of the skull, of which the face follows the first few."""
    return replace(joint, skull_model=skull_model, slopes=np.pad(joint.slopes, ((0, 0), (0, 97))))


def test_a_real_chin_lies_within_what_its_cranium_allows(full, real_skull, skull_model):
    points = {k: at for k, at in real_skull.points.items() if unsided(k) not in ON_MANDIBLE}
    skulls, chin = (
        full.given(fs.Skull.from_points([], [], points)).skulls,
        skull_model.landmarks["pg"],
    )
    error, root = real_skull.points["pg"] - skulls.mean[chin], skulls.basis[chin]
    assert error @ np.linalg.solve(root @ root.T, error) < chi2(3).ppf(0.99)


def test_half_of_a_real_skull_gives_the_other_half(full, real_skull, skull_model):
    whole, half = (full.given(skull) for skull in (real_skull, left_half(real_skull)))
    right = skull_model.outer_vertices[skull_model.mean[skull_model.outer_vertices, 0] < -30]
    normals = vertex_normals(whole.skulls.mean, skull_model.triangles)[right]
    errors = np.vecdot(whole.skulls.mean[right] - half.skulls.mean[right], normals)
    sd = np.linalg.norm(np.vecmat(normals, half.skulls.basis[right]), axis=1)
    assert np.abs(errors).mean() < 2.5
    assert np.mean(np.abs(errors) < 1.645 * sd) > 0.8
    assert "mirrored" in half.evidence.notes[0]


def test_skin_in_another_frame_than_its_skull_is_refused(joint, known, person):
    with pytest.raises(fs.InputError, match="is no face"):
        joint.given(known, trimesh.Trimesh(known.vertices, known.triangles))
    for vertices in (person.vertices + np.array([0, 0, 15]), person.vertices * (-1, 1, -1)):
        with pytest.raises(fs.InputError, match="frame"):
            joint.given(known, trimesh.Trimesh(vertices, person.faces))


def test_a_part_of_the_face_adds_to_a_skull(joint, known, heads, person, face_model):
    tip = face_model.landmarks["pronasale"]
    is_nose = np.linalg.norm(person.vertices - person.vertices[tip], axis=1) < 25
    for skin in (only(person, is_nose), {"pronasale": person.vertices[tip]}):
        both = joint.given(known, skin, point_sd_mm=0.5)
        assert spread(both.faces, [tip]) < 0.7 * spread(heads.faces, [tip])
        assert np.linalg.norm(both.faces.mean[tip] - person.vertices[tip]) < 1.5
    with pytest.raises(fs.InputError, match="none of it lies where a face would"):
        joint.given(known, only(person, is_nose).apply_translation((0, 0, 200)))


def test_a_face_in_any_pose_gives_its_skull(joint, known, person, stiff_skulls):
    pose, outer = random_pose(5), stiff_skulls.outer_vertices
    found = joint.given(face=trimesh.Trimesh(pose.apply(person.vertices), person.faces))
    errors = np.linalg.norm(pose.inverse.apply(found.skulls.mean) - known.vertices, axis=1)[outer]
    assert errors.mean() < min(3, spread(found.skulls, outer))
    assert "The scalp looks bare" in found.evidence.notes[-1]
    depth = found.result(50, 0).posterior["depth"]
    assert (depth.mean(("chain", "draw")) > 1).all()


def test_hair_is_not_taken_for_the_scalp(joint, person):
    x, y, z = person.vertices.T
    hair = ((y > 75) | ((z < -30) & (y > 0))) * (12 + 5 * np.sin(x / 8) * np.sin(z / 9))
    hairy = person.vertices + hair[:, None] * vertex_normals(person.vertices, person.faces)
    found = joint.given(face=trimesh.Trimesh(hairy, person.faces))
    assert "No bare scalp" in found.evidence.notes[-1]


def test_what_is_no_face_is_refused(joint, known, person, face_model):
    egg = trimesh.creation.icosphere(4).apply_scale((75, 110, 95))
    for mesh in (egg, trimesh.Trimesh(known.vertices, known.triangles)):
        with pytest.raises(fs.InputError, match="no adult's face was found"):
            joint.given(face=mesh)
    points = {name: person.vertices[at] for name, at in face_model.landmarks.items()}
    swapped = points | {"exocanthion_L": points["cheilion_R"]}
    for bad, cause in [(swapped, "exocanthion_L is"), ({"ear": (0, 0, 0)}, "ear: not among")]:
        with pytest.raises(fs.InputError, match=cause):
            joint.given(face=bad)


def test_a_result_holds_the_same_faces_and_their_own_depths(joint, known, heads, face_model):
    pose = random_pose(1)
    moved = joint.condition(
        replace(
            heads.evidence,
            pose=pose @ heads.evidence.pose,
            bone=replace(heads.evidence.bone, positions=pose.apply(heads.evidence.bone.positions)),
            skull=fs.Skull.from_points([], [], {k: pose.apply(p) for k, p in known.points.items()}),
        )
    )
    result, face = moved.result(random_seed=0), face_vertices(face_model)
    drawn, data = fs.faces(result), result["constant_data"]
    vertices = drawn.vertices(face)
    assert np.abs(vertices.mean(axis=0) - moved.faces.mean[face]).max() < 0.6
    assert_allclose(
        vertices.std(axis=0), np.linalg.norm(moved.faces.basis[face], axis=2), rtol=0.08
    )
    rays = data["site_position"].values, data["site_direction"].values
    expected = trimesh_depths(drawn[0].vertices, face_model.skin, *rays)
    assert_allclose(result.posterior["depth"][0, 0], expected, atol=1e-3)
    assert fs.verdict(result).headline.startswith("From a joint model")


def test_components_are_principal_ones(joint, person):
    heads, linear = joint.given(face=person), joint.prior.linear
    parts = (heads.skulls, linear.bone.outer), (heads.faces, linear.skin.outer)
    rows = np.vstack([m.basis[at, :, :10].reshape(-1, 10) / len(at) ** 0.5 for m, at in parts])
    gram = rows.T @ rows
    assert_allclose(gram, np.diag(np.sort(np.diag(gram))[::-1]), atol=1e-2)
    assert joint.prior.evidence.pose is STILL
