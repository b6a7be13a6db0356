import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import faceskull as fs
from faceskull.geometry.faces import Faces
from faceskull.geometry.kernels import PATCH_SIZE, sketch

from damage import random_pose
from oracles import seeds, trimesh_depths


@given(seeds, st.sampled_from([0.1, 1, 30]))
def test_the_sketch_keeps_within_its_slack(ict, seed, size):
    alpha, patches = np.random.default_rng(seed).normal(0, size, 100), ict.patches
    rough = sketch(alpha, patches.rest, patches.to_modes, patches.modes)
    rough = rough.reshape(-1, 3, PATCH_SIZE).swapaxes(1, 2).reshape(-1, 3)
    error = np.linalg.norm(rough - ict.vertices(alpha)[patches.vertex], axis=1)
    assert (error <= patches.slack * np.linalg.norm(alpha) + 1e-4).all()


def test_rays_and_the_penalty_skip_shoulders_nostrils_and_inner_lips(ict):
    upright = ict.anatomical_pose.apply(ict.mean)
    assert upright[ict.skin, 1].min() > -126
    assert ict.skin.max() < 11248
    assert set(ict.landmarks.values()) - {3721, 1507} <= set(ict.outer_vertices)
    mesh = trimesh.Trimesh(upright, ict.triangles, process=False)
    in_mouth = np.linalg.norm(upright[:11248] - (0, -53, 103), axis=1) < 10
    inner_lips = np.flatnonzero(in_mouth & (mesh.vertex_normals[:11248, 2] < -0.7))
    assert len(inner_lips) > 20
    assert not set(inner_lips) & set(ict.outer_vertices)
    ray = np.array([[8.0, -20, 83]]), np.array([[0.0, 0, 1]])  # through the left nostril
    assert trimesh_depths(upright, ict.triangles, *ray) < 20
    assert trimesh_depths(upright, ict.skin, *ray) > 30


@given(seeds)
def test_the_mean_mesh_is_the_mean_of_the_meshes(face_model, seed):
    alpha = np.random.default_rng(seed).normal(size=(3, face_model.n_components))
    poses = [random_pose(seed + k) for k in range(3)]
    faces = Faces(face_model, alpha, np.array([pose.matrix for pose in poses]), poses[0])
    expected = [
        p.apply(face_model.mean + face_model.basis @ a) for p, a in zip(poses, alpha, strict=True)
    ]
    assert_allclose([mesh.vertices for mesh in faces], expected, atol=1e-9)
    assert_allclose(faces.mean_mesh().vertices, np.mean(expected, axis=0), atol=1e-9)
    assert [len(faces.thinned(n)) for n in (0, 2, 9)] == [0, 2, 3]


def test_a_face_model_must_name_its_points(face_model):
    with pytest.raises(ValueError, match="subnasale"):
        fs.FaceModel.of_shapes(face_model, {"sellion": 0}, name="unnamed")


def test_arrays_in_another_unit_or_inside_out_make_no_face_model(face_model):
    mean, basis, triangles = face_model.mean, face_model.basis, face_model.triangles
    for arrays, cause in (
        ((mean / 10, basis / 10, triangles), "millimetres"),
        ((mean * [-1, 1, 1], basis, triangles[:, ::-1]), "own sides"),
        ((mean, basis, triangles[:, ::-1]), "inwards"),
    ):
        with pytest.raises(fs.InputError, match=cause):
            fs.FaceModel.of_shapes(fs.ShapeModel(*arrays), face_model.landmarks, name="wrong")
