"""The two-sample tests of projective shape."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import faceskull as fs
from faceskull.geometry.fitting.landmarks import USUAL

import literal
from projective import about, rejections
from studio import TEN, as_table, photographed, template

pj = fs.projective
FACE = USUAL[[30, 39, 42, 51, 52, 50, 48, 54, 36, 45]] - (0, -20, 85)
CORNERS = [(0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 1)]
BASIS = [*np.eye(4), np.ones(4)]  # in this frame, a point is its own coordinates
ONE = [[*CORNERS, point] for point in [(2, 3, 5), (2, 4, 5), (3, 3, 6), (2, 2, 4)]]
TWO = [[*CORNERS, point] for point in [(4, 3, 2), (5, 3, 3), (4, 4, 2), (3, 2, 2)]]


def in_basis(*points):
    return [[*BASIS, point] for point in points]


def pairs(seed, n=6, face=FACE, **more):
    return photographed(face, n, np.random.default_rng(seed), **more)


def test_the_worked_example():
    found = pj.compare(ONE, TWO, frame="paper")
    one, two = found.shapes.groups
    assert np.abs(one[0, 0] / one[0, 0, 3] * 5) == pytest.approx([4.5, 2, 3, 5])
    known = [(0.593739, 0.290961, 0.383611, 0.644716), (0.599998, 0.583341, 0.435672, 0.331522)]
    for own, mean in zip((one, two), known, strict=True):
        assert np.abs(pj.vw_mean(own).axis[0]) == pytest.approx(mean, abs=1e-6)
    assert (
        pytest.approx(
            np.array([(-0.316489, -0.339795, 0.019923), (0.029324, 0.036114, 0.059654)]), abs=1e-6
        )
        == found.intervals[["difference", "se"]].to_numpy().T
    )
    assert found.statistic == pytest.approx(10.7928, abs=1e-6) and found.verdict == "differ"
    assert "level is not measured" in str(found)
    chi_square = pj.compare(ONE, TWO, frame="paper", method="chi-square")
    assert chi_square.statistic == pytest.approx(728.462256, abs=1e-6)
    assert pj.compare(ONE, TWO, frame="paper", method="permutation").p_value == 2 / 70


def film(shared, groups):
    table = pd.read_csv(shared / "data" / "projective" / "film_matches.csv")
    pixels = table.sort_values(["view", "point"])[["u", "v"]].to_numpy().reshape(2, 22, 27, 2)
    whole = pj.Observations.of(pixels.swapaxes(0, 1), sorted(set(table["point"])))
    parts = (
        (range(0, 22, 2), range(1, 22, 2)) if groups[0] == "even" else (range(11), range(11, 22))
    )
    return map(whole.at, parts)


@pytest.mark.parametrize(
    ("data", "groups", "frame", "score", "statistic", "at", "p_values", "chi_square"),
    [
        ("macaques", "m f", "2 3 4 5 6", 0.204, 1.1330, "7 x", (0.67, 0.72), 0),
        ("brains", "m f", "3 5 12 18 21", 0.341, 2.6344, "6 x", (0.33, 0.34), None),
        ("nasal_bones", "ch eu", "2 3 8 9 10", 0.263, 7.7533, "4 x", (1e-4, 1e-4), 159.455),
        ("nasal_bones", "ch eu", "1 2 3 4 5", 0.00931, 4.8292, "10 z", (2e-4, 1e-4), 86.009),
        ("nasal_bones", "ma fe", "2 3 8 9 10", 0.263, 2.7065, "4 z", (0.058, 0.058), 28.151),
        ("nasal_bones", "ma fe", "1 2 3 4 5", 0.00931, 3.2380, "7 z", (0.018, 0.009), 38.140),
        ("film", "even odd", "12 19 42 55 63", 0.543, 1.0272, "44 y", (0.94, 0.96), None),
        ("film", "early late", "12 19 42 55 63", 0.543, 11.7129, "10 z", (3e-4, 1e-4), None),
    ],
)
def test_real_samples_give_their_known_results(
    shared, data, groups, frame, score, statistic, at, p_values, chi_square
):
    if data == "film":
        samples = film(shared, groups.split())
    else:
        path = shared / "data" / "projective" / f"{data}.csv"
        samples = map(
            pj.load_groups(path, "sex" if "fe" in groups else "group").get, groups.split()
        )
    compare = partial(pj.compare, *samples, frame="paper" if frame[:2] == "1 " else "best")
    for method, p_value in zip(
        ("default", "max-t", "permutation"), (p_values[0], *p_values), strict=True
    ):
        found = compare(method=method)
        assert found.p_value == pytest.approx(
            p_value, abs=0.04 * p_value**0.5 + 0.005 * (p_value > 0.3)
        )
        assert found.statistic == pytest.approx(statistic, abs=1e-4)
    assert found.frame == frame.split() and found.shapes.score == pytest.approx(score, rel=0.003)
    assert " ".join(found.intervals.eval("abs(difference) / se").idxmax()) == at
    assert ("nearly flat" in str(found)) == (score < 0.05)
    if chi_square:
        assert compare(method="chi-square").statistic == pytest.approx(chi_square, abs=1e-3)
    elif chi_square is None:
        with pytest.raises(fs.InputError, match="singular"):
            compare(method="chi-square")


def test_the_paper_s_frame_is_weak_on_a_face_and_coplanar_on_macaques(shared):
    assert pj.shapes_of([template(shared)], frame="paper").score == pytest.approx(0.024, abs=5e-4)
    groups = pj.load_groups(shared / "data" / "projective" / "macaques.csv", "group")
    with pytest.raises(fs.InputError, match="landmarks 1, 2, 3, 4 are coplanar"):
        pj.compare(*groups.values(), frame="paper")


def test_the_bootstrap_is_a_numpy_loop_s_and_the_default_is_bounded_by_welch_s_test():
    plain, default = (pj.compare(pairs(0), pairs(1), method=name) for name in ("max-t", "default"))
    limit = plain.intervals.eval("(high - difference) / se").to_numpy()
    assert np.mean(literal.bootstrap(*plain.shapes.groups, 1000) > limit[0]) == pytest.approx(
        0.05, abs=0.02
    )
    parts = literal.difference(*plain.shapes.groups)[1]
    shares = np.array([(part**2).sum(axis=0) for part in parts]) / plain.covariance.diagonal()
    freedom = 5 / np.maximum((shares**2).sum(axis=0), (shares.mean(axis=1) ** 2).sum())
    bound = np.minimum(limit, stats.t.isf(0.05 / 30, freedom))
    assert default.intervals.eval("(high - difference) / se").to_numpy() == pytest.approx(bound)
    assert (bound < limit).any()


@pytest.mark.parametrize("method", ["default", "max-t", "bonferroni", "permutation", "chi-square"])
def test_the_verdict_the_p_value_and_the_intervals_agree(method):
    verdicts = set()
    for seed, size in enumerate(np.linspace(0, 0.6, 16)):
        other = FACE + size * np.random.default_rng(0).normal(size=FACE.shape)
        two = pairs(seed, 12, noise=0.5), pairs(seed + 99, 14, other, noise=0.5)
        found, swapped = (pj.compare(*two[::way], method=method, resamples=999) for way in (1, -1))
        assert found.reject == (found.p_value <= 0.05)
        is_out = not found.intervals.eval("low < 0 < high").all()
        assert is_out == found.reject or (method == "chi-square" and found.reject)
        assert (swapped.statistic, swapped.frame) == (pytest.approx(found.statistic), found.frame)
        verdicts.add(found.verdict)
    assert len(verdicts) == 2 or method == "chi-square"  # which nearly always rejects so few


def test_the_default_holds_its_level_and_has_power():
    run = partial(rejections, partial(about, FACE), ["default", "max-t"], (5, 5), runs=100)
    assert run(True)[0] <= 6
    default, plain = run(False)
    assert default > plain + 5 > 50


def test_a_change_that_is_stated_is_no_longer_a_difference():
    other = FACE + np.random.default_rng(0).normal(0, 3, FACE.shape)
    two = pairs(0, 11, noise=0.3), pairs(1, 11, other, noise=0.3)
    found = pj.compare(*two)
    truth = pj.shapes_of([FACE, other], frame=found.frame).labelled()
    delta = pj.change(*truth.values)
    by_name = dict(zip(truth["landmark"].values[::-1], pj.chart(delta)[::-1], strict=True))
    assert found.verdict == "differ"
    for stated in (delta, by_name):
        assert pj.compare(*two, frame=found.frame, delta=stated).verdict == "no evidence"
    assert pj.compare(*two, frame=found.frame, delta=pj.conjugate(delta)).verdict == "differ"
    with pytest.raises(fs.InputError, match="3 or 4 numbers"):
        pj.compare(*two, frame="paper", delta=np.ones((2, 4)))
    with pytest.raises(fs.InputError, match="belongs to one frame"):
        pj.compare(*two, delta=delta)


def test_the_order_of_a_table_s_rows_changes_nothing():
    tables = [as_table(pairs(seed), TEN) for seed in (0, 1)]
    found, shuffled = (
        pj.compare(*(table.sample(frac=1, random_state=seed) for table in tables))
        for seed in (0, 1)
    )
    assert found.frame == shuffled.frame
    assert found.statistic == pytest.approx(shuffled.statistic)


def test_a_split_of_one_face_shows_no_difference():
    splits = [pj.cross_validate(pairs(seed, 11), resamples=199) for seed in range(20)]
    halves = [set(sample.names) for sample in splits[0].shapes.samples]
    assert sum(found.verdict == "no evidence" for found in splits) >= 18
    assert [*map(len, halves)] == [5, 6]
    assert not halves[0] & halves[1]


def test_robust_matching_finds_a_difference_that_a_wrong_point_hides():
    rng = np.random.default_rng(0)
    face = rng.normal(0, 30, (30, 3))
    one, two = pairs(0, face=face), pairs(1, face=face + rng.normal(0, 1, face.shape))
    one[2, 0, 7] += 300
    assert "views of observation 3 disagree" in pj.compare(one, two).notes[0]
    found = pj.compare(one, two, robust=True)
    assert found.verdict == "differ" and "matched wrongly: 8." in str(found)


def spoilt(views=None, at=None, value=None):
    sample = pairs(1)
    if views is not None:
        sample[2] = views
    if at:
        sample[(2, *at)] = value
    return sample


def moving_forward():
    """The last point lies on the camera's path."""
    face = np.vstack([np.add(FACE[:-1], (3, 5, 0)), (0, 0, 10)])
    return [2000 * face[:, :2] / (far - face[:, 2:]) for far in (600, 400)]


PLANE, LINE = FACE * (1, 1, 0), np.outer(np.arange(10), (9, 5, 2))
X, Y, T = np.eye(4)[[0, 1, 3]]


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        (pairs(0)[:, :, :7], pairs(1)[:, :, :7], "observation 1: it needs 8 landmarks"),
        (np.array(ONE)[:, :5], np.array(TWO)[:, :5], "observation 1 has 5 landmarks"),
        (pairs(0), pairs(1)[:1], "sample 2: has only observation 1"),
        (pairs(0), pairs(1)[:, :1], "observation 1: it needs 2 to 60 views"),
        (pairs(0), pairs(1)[:, :, :9], "sample 1 has landmark 10, which sample 2 lacks"),
        (pairs(0), [*pairs(1), pairs(2)[0, :, :9]], "observation 7 has 9 landmarks"),
        (pairs(0), spoilt(at=(0, 4, 1), value=np.nan), "observation 3: landmark 5 is not in two"),
        (ONE, [*TWO, [*CORNERS, (1, np.inf, 2)]], "observation 5: has no position for landmark 6"),
        (ONE, in_basis(T, 0 * T), "observation 2: landmark 6 is the zero vector"),
        (
            pairs(0),
            spoilt(pairs(2, face=PLANE, noise=0)[0]),
            "observation 3: its views show no depth",
        ),
        (
            pairs(0),
            spoilt(pairs(2, face=LINE, noise=0)[0]),
            "observation 3: its views show no depth",
        ),
        (pairs(0), spoilt(pairs(2)[0, 0]), "observation 3: its views show no depth"),
        (pairs(0), spoilt(np.ones((2, 10, 2))), "observation 3: its views show no depth"),
        (pairs(0), spoilt(moving_forward()), "observation 3: landmark 10 lies at an epipole"),
        ([FACE, PLANE], [FACE, FACE], "observation 2 has coplanar landmarks"),
        (ONE, [*TWO, [*CORNERS[:4], (1, 1, 0), (2, 3, 5)]], "5: the frame's landmarks 1, 2, 3, 5"),
        (ONE, in_basis(X + 2 * T, 2 * X - T), "sample 2: the mean of landmark 6 is not unique"),
        (in_basis(X + Y / 9, X - Y / 9), in_basis(T + Y / 9, T - Y / 9), "outside the chart"),
        (ONE[:1] * 5, TWO[:1] * 5, "landmark 6 differ, with no spread"),
        (ONE[:1] * 5, ONE[:1] * 5, "every observation has the same shape"),
    ],
)
def test_degenerate_input_is_refused_by_name(first, second, cause):
    with pytest.raises(fs.InputError, match=cause):
        pj.compare(first, second, frame="paper")


def turning_only(rng):
    turned = (FACE - (0, 0, 600)) @ np.array(
        [np.eye(3), [[0.99, 0, 0.14], [0, 1, 0], [-0.14, 0, 0.99]]]
    )
    return -2000 * turned[..., :2] / turned[..., 2:] + rng.normal(size=(2, 10, 2))


@pytest.mark.parametrize("seed", range(5))
def test_noise_does_not_turn_a_degenerate_sample_into_no_evidence(seed):
    rng = np.random.default_rng(seed)
    for first, second in (
        (pairs(seed), spoilt(turning_only(rng))),
        (pairs(seed), spoilt(pairs(seed, face=PLANE)[0])),
        (pairs(seed), spoilt(pairs(seed)[0, 0] + rng.normal(size=(2, 10, 2)))),
        (pairs(seed, face=PLANE, noise=5), pairs(9, face=PLANE, noise=5)),
        (pairs(seed, face=PLANE, views=3), pairs(9, face=PLANE, views=3)),
        PLANE + rng.normal(0, 0.01, (2, 6, 10, 3)),
        LINE + rng.normal(0, 0.5, (2, 6, 10, 3)),
        (pairs(seed, 3), pairs(9, 3)),
        (pairs(seed)[[0, 1, 2, 3, 4, 4]], pairs(9)),
        np.insert(PLANE + rng.normal(0, 0.05, (2, 6, 10, 3)), 3, 1, axis=-1),
        (FACE + rng.normal(size=(6, 10, 3)), [rng.permutation(FACE) for _ in range(6)]),
    ):
        found = pj.compare(first, second, resamples=199)
        assert (found.verdict, found.reject, found.p_value) == ("cannot decide", None, None)


def test_degenerate_resamples_count_as_extreme_and_a_fixed_landmark_is_skipped():
    found = pj.compare(ONE[:2], TWO[:2], frame="paper", method="max-t")
    assert found.failed_resamples / 9999 == pytest.approx(1 / 4, abs=0.02)
    assert found.verdict == "cannot decide" and "however large" in found.notes[0]
    fixed = ([[*points, (7, 2, 3)] for points in sample] for sample in (ONE, TWO))
    found = pj.compare(*fixed, frame="paper")
    assert found.statistic == pytest.approx(10.7928, abs=1e-6) and "3 coordinates" in str(found)


def test_negated_vectors_and_points_at_infinity_are_valid():
    rng = np.random.default_rng(0)
    points = np.insert(FACE + rng.normal(size=(2, 6, 10, 3)), 3, 1, axis=-1)
    maps = np.linalg.qr(points[..., :4, :].mT).Q  # the first three points end at infinity
    moved = points @ maps * rng.choice([-1, 1], (2, 6, 10, 1))
    assert np.abs(moved[..., :3, 3]).max() < 1e-9
    plain, found = pj.compare(*points[..., :3]), pj.compare(*moved)
    assert found.frame == plain.frame and found.p_value == plain.p_value
    assert found.statistic == pytest.approx(plain.statistic)
