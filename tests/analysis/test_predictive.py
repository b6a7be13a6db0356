"""Projective shapes of results, and photographs against them."""

import numpy as np
import pytest
from scipy import stats

import faceskull as fs
from faceskull.analysis.projective.posterior import Drawn
from faceskull.geometry.fitting.landmarks import USUAL
from faceskull.geometry.projective.album import Album, View

from projective_check import rejections
from studio import TEN, photographed

pj = fs.projective


def narrowed(result, draw, share=0.01):
    """Its draws, pulled nearly all the way to one of them."""
    narrow = result.copy()
    for name in ("alpha", "discrepancy"):
        draws = result["posterior"][name]
        one = draws.isel(chain=0, draw=draw, drop=True)
        narrow[f"posterior/{name}"] = draws * share + one * (1 - share)
    return narrow


def album_of(face, landmarks, n=11, seed=0, **more):
    views = photographed(face - face.mean(axis=0), n, np.random.default_rng(seed), **more)
    return pj.Observations.of(views * (1, -1) + 900, landmarks)


def test_a_result_s_shapes_are_those_of_its_meshes(result, head, tmp_path):
    pj.with_shapes(result).to_netcdf(tmp_path / "a.nc")
    group = fs.load_result(tmp_path / "a.nc")["projective_shape"]
    assert "projective_shape" not in result
    assert group["y"].dims == ("chain", "draw", "landmark", "coordinate")
    points = fs.faces(result)[3].vertices[list(head.landmarks.values())]
    own = pj.shapes_of(pj.Observations.of([points], head.landmarks), frame=group.attrs["frame"])
    cosines = (own.labelled()[0] * group["y"][0, 3]).sum("coordinate")
    assert len(cosines) == len(head.landmarks) - 5 and np.abs(cosines.values) == pytest.approx(1)
    with pytest.raises(fs.InputError, match="no fixed point ear"):
        pj.with_shapes(result, [*TEN, "ear"])


def test_draws_are_never_counted_as_subjects(result, tmp_path):
    shapes = pj.with_shapes(result)
    for draws in (shapes, shapes["projective_shape/y"][0], tmp_path / "posterior.nc"):
        with pytest.raises(fs.InputError, match="draws are not subjects"):
            pj.compare(draws, draws)


def test_a_band_tells_two_faces_apart_and_does_not_narrow_with_more_draws(result):
    assert pj.credible_band(narrowed(result, 0), narrowed(result, 99), TEN).excludes_zero
    band, fewer = (
        pj.credible_band(own, own, TEN)
        for own in (result, result.isel(draw=slice(None, None, 4), missing_dims="ignore"))
    )
    assert not band.excludes_zero and "credible band" in str(band)
    limits = [own.intervals.eval("(high - low) / sd / 2").mean() for own in (band, fewer)]
    assert stats.norm.isf(0.025) < limits[0] < 1.15 * stats.norm.isf(0.025 / 15)
    widths = [own.intervals.eval("high - low").mean() for own in (band, fewer)]
    assert widths[0] == pytest.approx(widths[1], rel=0.2)


def test_an_album_gives_the_shape_of_a_like_face_and_the_noise():
    rng, usual = np.random.default_rng(0), USUAL[27:] - (0, -20, 85)
    face = usual + rng.normal(0, 2, usual.shape)
    views = photographed(face, 10, rng, 0.5).reshape(20, -1, 2)
    views[3, :4] = np.nan
    album = Album(usual, [View.of(usual, view) for view in views])
    points, squares = album.points(view.pixels for view in album.views)
    truth, *others = pj.shapes_of([face, points, usual]).groups[0]
    errors = [np.linalg.norm(pj.chart(pj.change(own, truth))) for own in others]
    assert errors[0] < errors[1] / 5
    assert np.sqrt(squares / album.freedom) == pytest.approx(0.5, rel=0.1)


def test_the_check_keeps_the_true_person_and_rejects_strangers(head):
    people = head.vertices(
        np.random.default_rng(0).normal(size=(61, 100)), [*head.landmarks.values()]
    )
    options = None, head.anatomical_pose.apply(people), list(head.landmarks), 3, 2.0, 0.5
    assert rejections(*options, runs=60, replicates=200) <= 10  # of which 5 are expected
    assert rejections(*options, shift=1, runs=20, replicates=200) >= 80


@pytest.mark.parametrize(("landmarks", "used"), [(TEN, 10), (range(1, 69), 41)])
def test_the_check_takes_named_or_numbered_landmarks(result, landmarks, used):
    narrow, drawn = narrowed(result, 0), Drawn.of(result, landmarks, None)
    own, other = (
        np.vstack([USUAL[: len(landmarks) - used], face])
        for face in (
            drawn.points[0],
            drawn.points[0] + np.random.default_rng(0).normal(0, 3, (used, 3)),
        )
    )
    found = pj.check(narrow, album_of(own, landmarks, noise=2))
    assert found.verdict == "no evidence" and len(found.landmarks) == used
    assert found.noise == pytest.approx(2, rel=0.15)
    assert pj.check(narrow, album_of(other, landmarks)).verdict == "differ"


def test_a_slip_or_a_gap_in_one_view_does_not_let_a_stranger_pass(result):
    narrow, face = narrowed(result, 0), Drawn.of(result, TEN, None).points[0]
    album = album_of(face + np.random.default_rng(0).normal(0, 2, face.shape), TEN, 4)
    album.points[1][0, 3, 0] += 60
    album.points[2][1, 5] = np.nan
    found = pj.check(narrow, album)
    assert found.verdict == "differ" and "observation 2, view 1: has" in found.notes[0]
    singles = pj.Observations.of(np.concatenate(album_of(face, TEN, 2).points)[:, None], TEN)
    assert pj.check(narrow, singles).verdict == "no evidence"


def test_the_check_cannot_decide_without_depth_and_names_what_it_cannot_use(result):
    face = Drawn.of(result, TEN, None).points[0]
    found = pj.check(result, album_of(face * (1, 1, 0), TEN))
    assert (found.verdict, found.p_value) == ("cannot decide", None)
    for sample, cause in (
        (album_of(face, TEN[::-1]), "no camera shows"),
        (album_of(face, range(10)), "must be iBUG's"),
        (album_of(face, [*TEN[:7], "a", "b", "c"]), "7 of its landmarks"),
        (album_of(face, [*TEN[:9], "pronasale"]), "pn and pronasale are one point"),
        ([face], "needs photographs"),
    ):
        with pytest.raises(fs.InputError, match=cause):
            pj.check(result, sample)
