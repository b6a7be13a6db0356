from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import faceskull as fs
from faceskull.analysis.ranking.forms import Forms
from faceskull.analysis.ranking.simulation.records import photograph
from faceskull.geometry.fitting.camera import AIM, Camera
from faceskull.geometry.fitting.landmarks import USUAL, Landmarks, jaw_directions, on_the_outline


@pytest.fixture(scope="module")
def forms(head):
    return Forms.of(head)


def fitted(forms, *points):
    return forms.photographs.fit([fs.Photograph.from_points(each) for each in points])


def a_face(forms, rng):
    alpha = rng.standard_normal(forms.shapes.n_components)
    return alpha, forms.shapes.vertices(alpha, single=True)


@given(st.integers(0, 1000))
@settings(max_examples=10)
def test_the_camera_is_a_pinhole_and_its_slopes_are_its_differences(seed):
    rng = np.random.default_rng(seed)
    camera = Camera(Rotation.random(rng=rng).as_matrix(), 2.0, np.ones(2), rng.normal(size=3))
    plain = replace(camera, lens=camera.lens * (1, 0, 0))
    seen = (USUAL - AIM) @ plain.rotation.T - (0, 0, plain.distance_mm)
    assert plain.project(USUAL) == pytest.approx(
        1 - 2 * plain.distance_mm * seen[:, :2] / seen[:, 2:]
    )
    by_point, by_step = camera.slopes(USUAL)
    move, step = rng.normal(0, 1e-6, 3), rng.normal(0, 1e-6, 9)
    change = camera.stepped(step).project(USUAL + move) - camera.project(USUAL)
    assert change == pytest.approx(by_point @ move + by_step @ step, abs=2e-8)


def test_the_landmarks_on_ict_are_its_published_ones(ict, shared):
    published = np.loadtxt(shared / "data" / "ict-landmarks-68.txt", dtype=int)
    assert Landmarks.on(ict).vertices[:, 0].tolist() == published.tolist()


def test_the_far_jaw_line_slides_to_the_edge_of_the_cheek(forms):
    upright, landmarks = forms.shapes.mean, forms.photographs.landmarks
    camera = Camera(Rotation.from_euler("y", 0.6).as_matrix(), 1.0, np.zeros(2), np.zeros(3))
    stops = camera.project(upright[landmarks.vertices] + landmarks.offsets)
    chosen = on_the_outline(stops, jaw_directions(stops[:, 0])[1])
    skin = camera.project(upright[upright[:, 2] > 30])
    for at in (13, 14):
        x, y = stops[at, chosen[at]]
        edge = skin[np.abs(skin[:, 1] - y) < 2, 0].max()
        assert abs(x - edge) < 1.5 and stops[at, 0, 0] < edge - 4
    assert not chosen[:4].any()


def test_a_fit_ignores_the_unit_the_tilt_and_which_way_y_runs(forms):
    rng = np.random.default_rng(0)
    points = photograph(a_face(forms, rng)[1], forms.photographs.landmarks, rng)
    turned = points @ Rotation.from_euler("z", 1.0).as_matrix()[:2, :2] * (0.001, -0.001) + 5
    assert fitted(forms, turned).mean == pytest.approx(fitted(forms, points).mean, abs=0.03)


def test_a_photograph_s_doubt_is_honest_and_shrinks_with_more_views(forms):
    rng, axes, scores = np.random.default_rng(1), forms.axes[:, :20], []
    for _ in range(12):
        alpha, face = a_face(forms, rng)
        one = fitted(forms, first := photograph(face, forms.photographs.landmarks, rng))
        doubt = np.diag(axes.T @ one.covariance @ axes)
        scores.append((one.mean - alpha) @ axes / np.sqrt(doubt))
    assert np.std(scores) == pytest.approx(1, abs=0.15)
    views = [photograph(face, forms.photographs.landmarks, rng) for _ in range(4)]
    fewer = np.diag(axes.T @ fitted(forms, first, *views).covariance @ axes)
    assert (fewer < doubt + 0.02).all() and fewer.sum() < 0.95 * doubt.sum() < 0.8 * 20
    size = (forms.shapes.mean - AIM)[forms.points].ravel()
    size = size @ forms.shapes.basis[forms.points].reshape(len(size), -1)
    assert size @ one.covariance @ size > 0.5 * size @ size


def test_a_wild_point_and_hidden_ones_do_little_harm(forms):
    rng = np.random.default_rng(2)
    points = photograph(a_face(forms, rng)[1], forms.photographs.landmarks, rng)
    spoilt = points.copy()
    spoilt[30] += np.ptp(points[:, 0]) / 4
    spoilt[[0, 1, 17]] = np.nan
    assert np.abs(fitted(forms, spoilt).mean - fitted(forms, points).mean).max() < 0.7


@pytest.mark.parametrize(
    ("points", "cause"),
    [
        (USUAL[np.random.default_rng(0).permutation(68), :2], "iBUG's order"),
        (USUAL[::-1, :2], "iBUG's order"),
        (USUAL[:, :2] * (1, 0), "one line"),
        (USUAL[:67, :2], "68 points"),
        (np.where(np.arange(68)[:, None] < 40, USUAL[:, :2], np.nan), "23 points"),
    ],
)
def test_points_that_are_no_face_are_refused(forms, points, cause):
    with pytest.raises(fs.InputError, match=cause):
        fitted(forms, points)
