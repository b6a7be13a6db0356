import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from numpy.testing import assert_allclose
from scipy.spatial import KDTree

import faceskull as fs
from faceskull.geometry.builtin import solids, variation
from faceskull.geometry.builtin.head import CHECKSUM
from faceskull.geometry.shape_model import rigid_motions
from faceskull.geometry.sites import NAMED_SKIN, SITES

import likeness
from oracles import seeds


def test_the_head_is_the_one_that_saved_results_name(head):
    """Results hold only coefficients. If this fails, every saved result would change its faces."""
    face = head.vertices(np.cos(np.arange(100)))
    assert (head.checksum, len(face), len(head.triangles)) == (CHECKSUM, 14304, 28412)
    assert_allclose(
        face[[0, 2, 12, 5000, -1]],
        [
            (-0.156, 20.999, 95.866),
            (0.188, -43.249, 104.727),
            (25.453, -55.012, 93.59),
            (49.893, -74.741, 39.329),
            (-45.171, -13.97, 9.454),
        ],
        atol=2e-3,
    )


def test_the_skull_is_the_one_that_saved_joint_models_name(skull_model):
    """They hold only its checksum, and so do results on skulls that were drawn from it."""
    assert (len(skull_model.mean), skull_model.landmarks["n"]) == (53160, 21186)
    assert_allclose(
        skull_model.vertices(np.cos(np.arange(100)), [0, 5000, 30000, -1]),
        [
            (-69.175, 32.992, -17.742),
            (-43.586, 2.278, -45.524),
            (21.495, -14.946, -15.484),
            (-25.566, -49.518, 58.032),
        ],
        atol=2e-3,
    )


def test_the_head_is_closed_and_its_named_points_are_in_place(head):
    skin = max(trimesh.Trimesh(head.mean, head.triangles).split(), key=lambda part: part.area)
    assert skin.is_volume
    assert 3.5e6 < skin.volume < 5e6
    assert len(head.rim) == 0
    places = head.mean[[head.landmarks[name] for name in NAMED_SKIN]]
    assert np.linalg.norm(places - list(NAMED_SKIN.values()), axis=1).max() < 3


def test_sizes_and_their_spread_are_the_published_ones(head, skull_model):
    tables = (head, likeness.HEAD_MEASUREMENTS), (skull_model, likeness.SKULL_MEASUREMENTS)
    for shapes, table in tables:
        ours = np.array([likeness.measurement(shapes, ends) for ends, _, _ in table.values()])
        mean, sd = np.array([row[1:] for row in table.values()]).T
        assert (np.abs(ours[:, 0] - mean) < 0.75 * sd).all()
        assert np.median(ours[:, 1] / sd) == pytest.approx(1, abs=0.1)
        assert np.abs(np.log2(ours[:, 1] / sd)).max() < 1.2


def test_the_published_head_sizes_are_those_of_ict(ict):
    level = fs.ShapeModel(ict.mean[:11248] - (0, 19, 8), ict.basis[:11248], ict.skin)
    for name, (ends, *expected) in likeness.HEAD_MEASUREMENTS.items():
        assert likeness.measurement(level, ends) == pytest.approx(expected, abs=0.7), name


def test_the_skull_has_its_openings_and_a_separate_jaw(skull_model):
    mesh = trimesh.Trimesh(skull_model.mean, skull_model.triangles, process=False)

    def first_bone(origin, direction):
        return mesh.ray.intersects_location([origin], [direction], multiple_hits=False)[0][0]

    assert first_bone((22, 18, 200), (0, 0, -1))[2] < 55, "the orbit"
    assert first_bone((4, -12, 200), (0, 0, -1))[2] < 55, "the nasal opening"
    assert first_bone((30, -3, 200), (0, 0, -1))[2] > 78, "the orbit's lower rim"
    assert first_bone((200, -2, 36), (-1, 0, 0))[0] > 62, "the arch"
    assert first_bone((56, -2, 36), (-1, 0, 0))[0] < 48, "the space behind the arch"
    parts = trimesh.graph.connected_component_labels(mesh.edges, len(mesh.vertices))
    assert parts[skull_model.landmarks["pg"]] != parts[skull_model.landmarks["g"]]


@settings(max_examples=6)
@given(seeds)
def test_a_random_skull_is_a_valid_case_with_every_marker(skull_model, seed):
    skull = skull_model.skull(np.random.default_rng(seed).standard_normal(100))
    assert skull.markers.names == tuple(SITES)
    assert skull.simulated
    assert len(fs.vault_markers(skull)) >= 13


def test_draws_at_three_standard_deviations_do_not_fold(head, skull_model):
    draws = 3 * np.random.default_rng(0).standard_normal((30, 100))
    for alpha in np.vstack([draws, 3 * np.eye(100)[:10], -3 * np.eye(100)[:10]]):
        assert not likeness.folds(head, alpha)
        assert not likeness.folds(skull_model, alpha)
    assert likeness.folds(head, 5 * draws[0]), "the check must be able to fail"


def test_skulls_are_mostly_but_not_wholly_symmetric(skull_model):
    mirror = KDTree(skull_model.mean).query(skull_model.mean[::20] * solids.MIRROR)[1]
    own, mirrored = skull_model.basis[::20], skull_model.basis[mirror] * solids.MIRROR[:, None]
    assert 0.9 < (own * mirrored).sum() / (own**2).sum() < 0.995


def test_the_components_have_the_covariance_of_their_kernel():
    points = np.random.default_rng(0).uniform(-50, 50, (900, 3))
    scale = variation.Scale(80, lambda points: np.full(len(points), 2.0), (1, 0.5, 1))
    basis = variation.deformations(points, np.ones(900), [scale], lambda points: [0.02 * points])

    def kernel(others):
        return 4 * np.exp(-((points[:150, None] - others[:150]) ** 2).sum(axis=2) / (2 * 80**2))

    expected = np.kron(kernel(points), np.diag([1, 0.25, 1]))
    expected += variation.SYMMETRY * np.kron(kernel(points * solids.MIRROR), np.diag([-1, 0.25, 1]))
    expected += 0.02**2 * np.outer(points[:150], points[:150])
    rigid = rigid_motions(points[:150]).reshape(-1, 6)
    bending = np.eye(450) - rigid @ np.linalg.pinv(rigid)
    ours = bending @ basis[:150].reshape(450, -1)
    assert_allclose(ours @ ours.T, bending @ expected @ bending, atol=2e-3)


@given(seeds)
def test_solids_are_distances(seed):
    points = np.random.default_rng(seed).uniform(-9, 9, (50, 3))
    x, y, z = points.T
    assert_allclose(solids.ellipsoid(points, 0, 4), np.linalg.norm(points, axis=1) - 4, atol=1e-6)
    rod = [(0, 0, -10, 2), (0, 0, 0, 2), (0, 0, 10, 2)]
    assert_allclose(solids.tube(points, rod), np.hypot(x, y) - 2, atol=1e-9)
    over = np.abs([y, z]) - 3
    square = np.linalg.norm(over.clip(0), axis=0) + over.max(axis=0).clip(max=0)
    assert_allclose(solids.prism(y, z, [(-3, -3), (3, -3), (3, 3), (-3, 3)]), square, atol=1e-9)


def test_the_head_comes_close_to_ict(head, ict):
    assert likeness.mean_face_gap(head, ict) < 2
    assert max(likeness.face_fit(head, ict, seed) for seed in range(3)) < 1.5


def test_the_skull_fits_real_bone(skull_model, real_skull):
    assert likeness.skull_fit(skull_model, real_skull) < 2.5
