"""Reconstruction from views, frames, and means."""

from itertools import combinations

import cv2
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from skimage.transform import FundamentalMatrixTransform

import faceskull as fs
from faceskull.geometry.pose import unit
from faceskull.geometry.projective import frames, means
from faceskull.geometry.projective.linear import null_vectors

import literal
from studio import photographed

rngs = st.integers(0, 2**32).map(np.random.default_rng)
reconstruct, FRAME = fs.projective.reconstruct, [0, 1, 2, 3, 4]


def assert_same_axes(a, b, tolerance=1e-9):
    assert np.abs(a - b * np.sign(np.vecdot(a, b))[..., None]).max() < tolerance


def shape(points, like=None):
    return frames.coordinates(
        points, frames.best_frame(frames.isotropic((points if like is None else like)[None]))
    )


def matches(shared, scene, views):
    table = pd.read_csv(shared / "data" / "projective" / f"{scene}_matches.csv")
    wide = table.pivot(index="point", columns="view", values=["u", "v"])
    pixels = np.stack([wide.xs(view, axis=1, level="view") for view in views])
    is_kept = np.isfinite(pixels[..., 0]).sum(axis=0) > 1
    known = pd.read_csv(shared / "data" / "projective" / f"{scene}_points.csv", index_col="point")
    return pixels[:, is_kept], known.loc[wide.index[is_kept]].to_numpy()


def error_in_space(points, known):
    """The median, after a linear projective fit, over the RMS radius."""
    known = (known - known.mean(axis=0)) / np.sqrt(known.var(axis=0).sum())
    even = frames.isotropic(points)
    rows = np.einsum("kri,kj->krij", np.dstack([[np.eye(3)] * len(known), -known[..., None]]), even)
    moved = even @ np.linalg.svd(rows.reshape(-1, 16), full_matrices=False).Vh[-1].reshape(4, 4).T
    return np.median(np.linalg.norm(moved[:, :3] / moved[:, 3:] - known, axis=1))


@given(rngs, st.integers(8, 30), st.integers(3, 9))
def test_null_vectors_are_lapack_s(rng, rows, columns):
    designs = rng.normal(size=(3, rows, columns))
    found, ratios = null_vectors(designs)
    _, values, axes = np.linalg.svd(designs)
    assert_same_axes(found, axes[:, -1])
    exact = values[:, columns - 2] / values[:, 0]
    assert (ratios <= exact).all() and (ratios >= exact / columns).all()


@given(rngs, st.integers(6, 10))
def test_coordinates_and_the_best_frame_ignore_projective_maps_and_factors(rng, count):
    points = rng.normal(size=(3, count, 4))
    moved = points @ rng.normal(size=(3, 4, 4)) * rng.uniform(0.1, 9, (3, count, 1))
    moved *= rng.choice([-1, 1], (3, count, 1))
    even = frames.isotropic(points)
    frame = frames.best_frame(even)
    assert frames.best_frame(frames.isotropic(moved)) == frame
    assert_same_axes(frames.coordinates(moved, frame), frames.coordinates(points, frame))
    scores = {
        five: sorted(frames.volumes(even, five).min(axis=0))
        for five in combinations(range(count), 5)
    }
    assert frame == list(max(scores, key=scores.get))


@given(rngs, st.integers(8, 20))
def test_two_views_follow_the_formulas_and_ignore_their_order_and_similarities(rng, count):
    views = photographed(rng.normal(0, 30, (count, 3)), 1, rng, 0.3)[0]
    points = reconstruct(views).points
    turns = Rotation.from_euler("z", rng.uniform(0, 7, (2, 1))).as_matrix()[:, :2, :2]
    similar = views @ turns * rng.uniform(0.2, 5, (2, 1, 1)) + rng.normal(0, 999, (2, 1, 2))
    for other in (literal.two_views(views), *reconstruct([views[::-1], similar]).points):
        assert_same_axes(shape(other, points), shape(points))


@given(rngs, st.integers(2, 5))
def test_views_without_noise_give_the_shape_of_the_points(rng, count):
    face = rng.normal(0, 30, (12, 3))
    views = photographed(face, 1, rng, 0, count)[0]
    views[2:, 3] = np.nan
    found, truth = reconstruct(views), np.insert(face, 3, 30, axis=1)
    assert_same_axes(shape(found.points, truth), shape(truth))
    image = found.points @ found.cameras.mT
    assert np.nanmax(np.abs(image[..., :2] / image[..., 2:] - views)) < 1e-6


def test_a_bundle_adjustment_leaves_the_residuals_that_least_squares_should():
    rng = np.random.default_rng(0)
    found = reconstruct(photographed(rng.normal(0, 30, (12, 3)), 200, rng, 2, views=4))
    assert found.freedom == 31 and found.squares.mean() / 31 == pytest.approx(4, rel=0.06)


@pytest.mark.parametrize(
    ("scene", "views", "count", "sampson", "homography", "in_space"),
    [
        ("crane", (1, 2), 304, 0.5339, 121.94, 0.001),
        ("crane", (3, 4), 459, 1.1753, 185.88, 0.002),
        ("crane", (6, 7), 686, 1.5971, 207.27, 0.002),
        ("film", (1, 216), 27, 1.0238, 94.68, 0.019),
        ("film", (1, 111), 27, 0.6338, 22.13, 0.017),
        ("film", (1, 6), 27, 0.0666, 0.23, 0.28),
    ],
)
def test_real_pairs_give_their_known_errors(
    shared, scene, views, count, sampson, homography, in_space
):
    pixels, known = matches(shared, scene, views)
    found, stock = reconstruct(pixels), FundamentalMatrixTransform.from_estimate(*pixels)
    errors = FundamentalMatrixTransform(matrix=found.fundamental).residuals(*pixels)
    assert len(errors) == count and np.sqrt(np.mean(errors**2)) == pytest.approx(sampson, abs=1e-4)
    assert found.parallax == pytest.approx(homography, abs=0.01)
    assert found.shows_depth() == (homography > 3)
    assert error_in_space(found.points, known) < 1.5 * in_space
    assert_same_axes(found.fundamental.ravel(), unit(stock.params.ravel()), 2e-3)
    theirs = cv2.findFundamentalMat(*pixels, cv2.FM_8POINT)[0]  # in single precision
    assert_same_axes(found.fundamental.ravel(), unit(theirs.ravel()), 1e-4)


def test_the_film_s_matrix_is_the_known_one(shared):
    found = reconstruct(matches(shared, "film", (1, 216))[0]).fundamental
    known = [
        [2.87843e-08, -1.32419e-06, 1.26580e-03],
        [1.35794e-06, 5.41808e-08, -4.14784e-03],
        [-1.82780e-03, 4.41406e-03, 9.99979e-01],
    ]
    assert found * np.sign(found[2, 2]) == pytest.approx(np.array(known), rel=1e-5)


@pytest.mark.parametrize(
    ("scene", "views", "theirs", "in_space"),
    [("crane", range(1, 9), 1.39, 0.005), ("film", range(1, 217, 5), 0.87, 0.02)],
)
def test_many_real_views_fit_as_closely_as_their_sources(shared, scene, views, theirs, in_space):
    pixels, known = matches(shared, scene, views)
    found = reconstruct(pixels)
    assert np.sqrt(found.squares / np.isfinite(pixels[..., 0]).sum()) < theirs
    assert error_in_space(found.points, known) < in_space


@pytest.mark.parametrize("count", [2, 4])
def test_robust_matching_leaves_out_the_wrong_points(count):
    rng = np.random.default_rng(1)
    face = rng.normal(0, 30, (50, 3))
    views = photographed(face, 1, rng, 0.5, count)[0]
    views[1, :8] += rng.choice([-1, 1], (8, 2)) * rng.uniform(30, 90, (8, 2))
    points = reconstruct(views, robust=True).points
    is_kept = np.isfinite(points[:, 0])
    assert np.flatnonzero(~is_kept).tolist() == ([*range(8)] if count == 2 else [])
    assert error_in_space(points[is_kept], face[is_kept]) < 0.02
    assert error_in_space(reconstruct(views).points, face) > 0.05


@given(rngs)
def test_quaternions_compose_as_rotations_do(rng):
    a, b = Rotation.random(4, rng=rng), Rotation.random(4, rng=rng)
    assert_same_axes(means.product(a.as_quat(), b.as_quat()), (a * b).as_quat())
    assert_same_axes(means.change(a.as_quat(), b.as_quat()), (b.inv() * a).as_quat())
    assert_same_axes(means.vw_mean(a.as_quat()[:, None]).axis, a.mean().as_quat())


@given(rngs, st.sampled_from([1e-3, 0.1, 0.6]))
def test_the_difference_follows_the_formulas_and_has_their_invariances(rng, spread):
    shapes = unit(unit(rng.normal(size=(2, 4))) + spread * rng.normal(size=(13, 2, 4)))

    def estimate(shapes, first=6):
        found, errors = (
            part.ravel() for part in means.differences(shapes, np.arange(13)[None], first)
        )
        covariance = means.covariances(shapes, first).sum(axis=0)
        assert errors**2 == pytest.approx(np.diag(covariance))
        return found, covariance

    found, covariance = estimate(shapes)
    expected, parts = literal.difference(shapes[:6], shapes[6:])
    shuffled = shapes[np.r_[rng.permutation(6), 6 + rng.permutation(7)]]
    swapped = estimate(shapes[::-1], 7)
    for d, v in (
        (expected, sum(part.T @ part for part in parts)),
        (-swapped[0], swapped[1]),
        estimate(shuffled * rng.choice([-1, 1], (13, 2, 1))),
        estimate(means.product(unit(rng.normal(size=4)), shapes)),
    ):
        assert d == pytest.approx(found, rel=1e-9, abs=1e-9)
        assert np.abs(v - covariance).max() < 1e-9 * max(covariance.max(), 1)
