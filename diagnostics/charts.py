"""Charts of the chains and of the markers."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from faceskull.diagnostics.convergence import MIN_ESS, TAIL
from faceskull.diagnostics.markers import MarkerFit
from faceskull.diagnostics.pictures import BAND, INK, Picture

_RANK_BINS = 12


def worst_mixed(table: pd.DataFrame) -> list[str]:
    """The quantities with the highest R-hat, the least bulk ESS and the least tail ESS."""
    keys = -table["r_hat"], table["ess_bulk"], table["ess_tail"]
    orders = [key.sort_values(na_position="first").index for key in keys]
    return list(dict.fromkeys(np.ravel(orders, "F").tolist()))[:3]


def chains(quantities: dict[str, np.ndarray]) -> Picture:
    """A row for each quantity: its trace, its ranks chain by chain, and how its ESS grew."""
    height = 1.6 * len(quantities) + 0.7
    figure = Picture((10, height), 100)
    spacing = {"left": 0.08, "right": 0.99, "top": 1 - 0.3 / height, "bottom": 0.45 / height}
    grid = figure.subplots(
        len(quantities), 3, squeeze=False, sharex="col", width_ratios=[2, 1, 1], gridspec_kw=spacing
    )
    for (trace, ranks, growth), (name, draws) in zip(grid, quantities.items(), strict=True):
        draws = draws.astype(float)
        step = draws.shape[1] // 600 + 1
        trace.plot(np.arange(draws.shape[1])[::step], draws.T[::step], lw=0.5, alpha=0.8)
        trace.set_ylabel(name, parse_math=False)
        if np.isfinite(draws).all() and draws.shape[1] >= 8:
            _ranks(ranks, draws)
            _growth(growth, draws)
    titles = "Trace: the chains should overlap", "Ranks: level in each chain", "ESS: a steady rise"
    for top, bottom, title, label in zip(
        grid[0], grid[-1], titles, ("draw", "rank", "draws a chain"), strict=True
    ):
        top.set_title(title, size=10, y=1.0)
        bottom.set_xlabel(label)
    for axes in grid.flat:
        axes.spines[["top", "right"]].set_visible(False)
        axes.xaxis.set_major_locator(MaxNLocator(3))
    if grid[0, 2].lines:
        grid[0, 2].legend(frameon=False, fontsize=8, loc="upper left")
    return figure


def _ranks(axes: Axes, draws: np.ndarray) -> None:
    ranks = array_stats.compute_ranks(draws.ravel(), relative=True).reshape(draws.shape)
    counts = np.array([np.histogram(chain, _RANK_BINS, (0, 1))[0] for chain in ranks])
    unit = 0.9 / counts.max()
    for chain, row in enumerate(counts):
        edges = np.linspace(0, 1, _RANK_BINS + 1)
        axes.stairs(chain + unit * row, edges, baseline=chain, fill=True, alpha=0.8)
    axes.hlines(np.arange(len(counts)) + unit * counts.mean(), 0, 1, "k", ":", lw=0.8)
    axes.set_yticks([])


def _growth(axes: Axes, draws: np.ndarray) -> None:
    lengths = np.linspace(4, draws.shape[1], 7).astype(int)
    for method, colour in (("bulk", INK), ("tail", "#d9822b")):
        options = {"method": method} | ({"prob": TAIL} if method == "tail" else {})
        with np.errstate(all="ignore"):
            sizes = [array_stats.ess(draws[:, :length], **options) for length in lengths]
        axes.plot(lengths, sizes, ".-", color=colour, lw=1, label=method)
    axes.axhline(MIN_ESS, color="k", ls=":", lw=0.8)
    axes.yaxis.set_major_locator(MaxNLocator(3))


def markers(fits: Sequence[MarkerFit]) -> Picture:
    """Each marker's posterior depth over its prior, both as central 90% intervals."""
    if not fits:
        raise ValueError("this result has no tissue term")
    figure = Picture((7, 0.2 * len(fits) + 1.1), 100, layout="constrained")
    axes, rows, table = figure.subplots(), range(len(fits)), pd.DataFrame(fits)
    colours = ["#c0392b" if fit.doubts else INK for fit in fits]
    axes.hlines(rows, table["prior_low"], table["prior_high"], BAND, lw=8, label="prior")
    axes.hlines(rows, table["low"], table["high"], colours, lw=1.5)
    axes.scatter(table["depth"], rows, 14, colours, zorder=3, label="posterior")
    axes.set_yticks(rows, table["site"])
    axes.set(ylim=(len(fits), -1), xlabel="depth, mm (central 90%); the most doubtful come first")
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
    axes.spines[["top", "right"]].set_visible(False)
    return figure
