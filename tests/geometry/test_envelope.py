import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose

from faceskull.geometry.envelope import MARGIN_MM, VOXEL_MM, Envelope
from faceskull.geometry.kernels import STEPS_PER_VOXEL, clearances
from faceskull.geometry.pose import unit
from faceskull.geometry.surface import Surface

from damage import random_pose


def clearance(envelope, points):
    points = np.atleast_2d(points).astype(float)
    return clearances(points, envelope.distance, envelope.to_grid)


def test_a_thin_shell_with_holes_is_solid_and_keeps_its_distances():
    shell, pose = trimesh.creation.icosphere(5, radius=60), random_pose(1)
    rng = np.random.default_rng(0)
    foramen = shell.triangles_center[:, 1] < -58
    faces = shell.faces[~foramen & (rng.random(len(foramen)) > 0.002)]
    envelope = Envelope.around(Surface.of_mesh(np.array(shell.vertices), faces), pose)
    directions = unit(rng.normal(size=(500, 3)))
    directions = directions[directions[:, 1] > -0.3]
    for height in (-3, 1, 2, 5):
        found = clearance(envelope, pose.apply((60 + height) * directions))
        assert_allclose(np.quantile(found, [0.05, 0.95]), height - MARGIN_MM, atol=VOXEL_MM / 4)
    assert (clearance(envelope, pose.apply(30 * directions)) < -5).all()


def test_the_field_is_as_gentle_as_the_kernel_assumes(real_skull):
    steps = real_skull.envelope.distance.astype(int)
    assert max(np.abs(np.diff(steps, axis=axis)).max() for axis in range(3)) == STEPS_PER_VOXEL


@pytest.mark.parametrize(
    ("sites", "offset", "outside"),
    [
        (("mso_L", "mio_L"), (0, 0, -12), True),  # in the orbit
        (("mso_R", "mio_R"), (0, 0, -12), True),
        (("ac_L", "ac_R"), (6, 0, -3), True),  # in the nasal opening
        (("g", "op"), (0, 10, 0), False),  # in the braincase
        (("g",), (0, 5, -8), False),  # in the frontal sinus
    ],
)
def test_a_real_envelope_follows_openings_but_fills_cavities(real_skull, sites, offset, outside):
    markers = real_skull.markers
    middle = np.mean([markers.positions[markers.names.index(site)] for site in sites], axis=0)
    assert (clearance(real_skull.envelope, middle + real_skull.frame.turn(offset)) > 0) == outside
