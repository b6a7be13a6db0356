import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from numpy.testing import assert_allclose, assert_array_equal

from faceskull.geometry.errors import InputError
from faceskull.geometry.occupancy import occupancy
from faceskull.geometry.volume import Grid, Volume

from damage import random_pose
from oracles import seeds

BOX = trimesh.creation.box((2, 2, 2))


@settings(max_examples=15)
@given(seeds)
def test_overlapping_boxes_fill_the_voxels_that_they_hold(seed):
    """On a sheared grid of either handedness, which some boxes reach beyond."""
    rng, affine = np.random.default_rng(seed), np.eye(4)
    affine[:3, :3] = np.diag(rng.choice([-1, 1], 3)) + rng.normal(0, 0.2, (3, 3))
    affine[:3, 3] = -affine[:3, :3] @ (6, 7, 8)
    grid = Grid((12, 14, 16), affine)
    centres = np.moveaxis(np.indices(grid.shape), 0, -1) @ affine[:3, :3].T + affine[:3, 3]
    meshes, expected = [], 0
    for number in range(3):
        boxes = [(random_pose(2 * number + n).rotation, *rng.uniform(1, 6, (2, 3))) for n in (0, 1)]
        meshes.append(np.vstack([BOX.vertices * half @ turn + at - 3 for turn, half, at in boxes]))
        within = [(abs((centres - at + 3) @ turn.T) < half).all(-1) for turn, half, at in boxes]
        expected += np.any(within, axis=0)
    assert_array_equal(occupancy(meshes, np.vstack([BOX.faces, BOX.faces + 8]), grid), expected)


def test_an_open_surface_has_no_inside():
    with pytest.raises(InputError, match="not closed"):
        lid = BOX.faces[BOX.face_normals[:, 2] < 0.5]
        occupancy([3 * BOX.vertices + 5], lid, Grid((10, 10, 10), np.eye(4)))


@given(seeds)
def test_a_volume_gives_back_a_linear_field_between_its_voxels(seed):
    rng, pose = np.random.default_rng(seed), random_pose(seed)
    origins = np.outer(rng.uniform(1.3, 3, 8).cumsum(), (0.2, 0, rng.choice([-1, 1])))
    steps, slope = np.array([(0, 1.5, 0), (2.0, 0, 0)]), rng.normal(0, 1, 3)
    plane = np.moveaxis(np.indices((9, 10)), 0, -1) @ steps
    volume = Volume.of_slices([(at + plane) @ slope for at in origins], origins, steps).moved(pose)
    points = volume.positions(rng.uniform(0, 7, (20, 3)))
    assert_allclose(volume.values(points), pose.inverse.apply(points) @ slope, atol=0.06)
    assert np.isnan(volume.values(volume.positions(np.array([(-1.0, 2, 2), (2, 2, 11)])))).all()
    assert_allclose(volume.grid.affine[:3] @ (9, 8, 7, 1), pose.apply(origins[-1] + plane[-1, -1]))
