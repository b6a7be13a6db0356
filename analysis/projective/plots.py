"""Pictures of projective tests."""

import numpy as np
import pandas as pd

from faceskull.analysis.projective.answers import excludes_zero
from faceskull.analysis.projective.shapes import Shapes
from faceskull.diagnostics.pictures import BAND, INK, Picture
from faceskull.geometry.pose import unit
from faceskull.geometry.projective.linear import null_vectors

_RED, _ORANGE = "#c0392b", "#d9822b"
_MARGINALS = 6
_LABELLED = 30  # more names than this would hide the points


def intervals(table: pd.DataFrame, title: str) -> Picture:
    names = table.index.unique("landmark")
    figure = Picture((9, 0.24 * len(names) + 1.5), 100, layout="constrained")
    rows = range(len(names))
    for axes, axis in zip(figure.subplots(1, 3, sharex=True, sharey=True), "xyz", strict=True):
        own = table.xs(axis, level="axis")
        colours = np.where(excludes_zero(own), _RED, INK).tolist()
        axes.axvline(0, color="k", ls=":", lw=0.8)
        axes.hlines(rows, own["low"], own["high"], colours, lw=1.5)
        axes.scatter(own["difference"], rows, 14, colours, zorder=3)
        axes.set_yticks(rows, names, parse_math=False)
        axes.set(ylim=(len(names) - 0.5, -0.5), xlabel=axis)
        axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle(f"{title}\nRed excludes 0", size=10)
    return figure


def marginals(table: pd.DataFrame, resampled: np.ndarray, verdict: str) -> Picture:
    names = table.index.unique("landmark")
    scores = (table["difference"].abs() / table["se"]).fillna(0).to_numpy().reshape(-1, 3)
    shown = np.sort(np.argsort(-scores.max(axis=1))[:_MARGINALS])
    figure = Picture((9, 1.1 * len(shown) + 0.9), 100, layout="constrained")
    grid = figure.subplots(len(shown), 3, squeeze=False)
    for row, landmark in zip(grid, shown, strict=True):
        row[0].set_ylabel(names[landmark], parse_math=False)
        for axes, at in zip(row, 3 * landmark + np.arange(3), strict=True):
            draws = resampled[np.isfinite(resampled[:, at]), at]
            ends = np.add(np.quantile(draws, [0.001, 0.999]), (-1e-6, 1e-6))
            axes.hist(draws, 50, range=ends, color=BAND)
            axes.axvline(0, color="k", ls=":", lw=0.8)
            colour = _RED if excludes_zero(table).iloc[at] else INK
            below = -0.12 * axes.get_ylim()[1]
            axes.plot(table.iloc[at][["low", "high"]], [below, below], "|-", color=colour)
            axes.set_yticks([])
            axes.locator_params("x", nbins=4)
            axes.spines[["top", "right", "left"]].set_visible(False)
    for axes, axis in zip(grid[-1], "xyz", strict=True):
        axes.set_xlabel(axis)
    figure.suptitle(f"Bootstrap marginals, over the simultaneous intervals: {verdict}", size=10)
    return figure


def points(shapes: Shapes) -> Picture:
    target = _like_the_first(shapes.samples[0].points[0], shapes.points[0])
    laid = _laid_on(shapes.points, np.median(_laid_on(shapes.points, target), axis=0))
    middle = np.median(laid, axis=0)
    figure = Picture((9, 5), 100, layout="constrained")
    groups = np.split(laid, np.cumsum([len(sample) for sample in shapes.samples])[:-1])
    names, reach = shapes.samples[0].landmarks, 1.2 * np.abs(middle).max()
    for axes, across in zip(figure.subplots(1, 2), (0, 2), strict=True):
        for name, own, colour in zip(shapes.names, groups, (INK, _ORANGE), strict=False):
            options = {"c": colour, "alpha": 0.6, "lw": 0, "label": " " + name.replace("$", r"\$")}
            axes.scatter(own[..., across], own[..., 1], 9, **options)
        ring = {"facecolors": "none", "edgecolors": "k", "lw": 0.6, "label": "frame"}
        axes.scatter(*middle[shapes.rows][:, [across, 1]].T, 160, **ring)
        for at in range(len(names)) if len(names) <= _LABELLED and not across else shapes.rows:
            place = {"xytext": (7, 5), "textcoords": "offset points", "parse_math": False}
            axes.annotate(names[at], middle[at, [across, 1]], size=8, **place)
        axes.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect=1, xticks=[], yticks=[])
    figure.axes[1].legend(frameon=False, fontsize=8)
    figure.suptitle("The points, from two sides. Lengths and angles mean nothing", size=10)
    return figure


def distances(real: float, replicated: np.ndarray, alpha: float, verdict: str) -> Picture:
    figure = Picture((7, 3), 100, layout="constrained")
    axes = figure.subplots()
    if len(replicated):
        end = 1.5 * np.quantile(replicated, 0.99)  # a few lie very far out
        label = "the skull's faces, photographed alike"
        axes.hist(replicated.clip(max=end), 40, color=BAND, label=label)
        axes.axvline(np.quantile(replicated, 1 - alpha), color="k", ls=":", label="the limit")
        axes.axvline(min(real, end), color=_RED, label=f"these photographs: {real:.1f}")
        figure.legend(loc="outside lower center", ncols=3, frameon=False, fontsize=8)
    axes.set(xlabel="Mahalanobis distance of the mean projective shape", yticks=[])
    axes.set_title(f"Posterior predictive check: {verdict}", size=10)
    axes.spines[["top", "right", "left"]].set_visible(False)
    return figure


def _like_the_first(given: np.ndarray, even: np.ndarray) -> np.ndarray:
    """Points in space that look like an observation: its views' mean, with parallax for depth."""
    if given.shape[-1] == 3:
        return given - given.mean(axis=0)
    whole = given[np.isfinite(given).all(axis=(1, 2))] if given.ndim == 3 else given[:0]
    if len(whole) < 2:
        ahead = even @ np.linalg.svd(even)[2].T
        return ahead[:, 1:] / ahead[:, :1]
    flat = whole - whole.mean(axis=1, keepdims=True)
    picture, moves = flat.mean(axis=0) * (1, -1), np.hstack(flat)  # pixels count downwards
    moves -= picture @ np.linalg.lstsq(picture, moves)[0]
    depth = np.linalg.svd(moves, full_matrices=False).U[:, 0]
    return np.c_[picture, depth * np.linalg.norm(picture) / 3]


def _laid_on(points: np.ndarray, target: np.ndarray) -> np.ndarray:
    """By the direct linear transform of each observation."""
    target = target / np.abs(target).max()
    weights = np.dstack([np.broadcast_to(np.eye(3), (len(target), 3, 3)), -target[..., None]])
    design = np.einsum("kri,nkj->nkrij", weights, unit(points)).reshape(len(points), -1, 16)
    moved = points @ null_vectors(design)[0].reshape(-1, 4, 4).mT
    return moved[..., :3] / moved[..., 3:]
