"""Table 1 and Figure 10, from simulated scores."""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from faceskull.analysis.ranking.forms import COMPONENTS
from faceskull.diagnostics.pictures import INK, Picture
from faceskull.formats.atomic import move_all, staging_folder
from faceskull.formats.results import require_room
from faceskull.geometry.errors import blaming

SIMULATED = (
    "Simulated. These ranks say little of real people, and cannot be set against the paper's 0.30."
)
_EXPERIMENTS = (("volume", 9), ("scan", 9), ("photograph", 9), ("scan", 306), ("photograph", 106))
_FILES = ("table-1.csv", "figure-10.csv", "figure-10.png", "summary.txt")
_SHUFFLES = 20


def true_ranks(scores: np.ndarray, length: int, shift: int = 0) -> np.ndarray:
    """Of each skull's own person, in a list with the people who follow. Ties count against it.

    With a `shift`, each list is scored with another skull.
    """
    scores = scores[:, ~np.isnan(scores[0])]
    lists = (np.arange(len(scores))[:, None] + np.arange(length)) % scores.shape[1]
    listed = np.take_along_axis(np.roll(scores, shift, axis=0), lists, axis=1)
    return (listed >= listed[:, :1]).sum(axis=1)


def mean_ranks(scores: xr.DataArray) -> pd.DataFrame:
    """By experiment, score and number of components. As in the paper, `norm` is mean over `of`."""
    rows, skulls = [], scores.sizes["skull"]
    for source, wanted in _EXPERIMENTS:
        of_source = scores.sel(source=source)
        length = min(wanted, int(of_source[0, 0, 0].count()))
        shifts = np.unique(np.linspace(1, skulls - 1, _SHUFFLES).astype(int))
        for own in (own for by_score in of_source for own in by_score):
            ranks = true_ranks(own.values, length)
            shuffled = np.mean([true_ranks(own.values, length, shift) for shift in shifts], axis=0)
            rows.append(
                {
                    "source": source,
                    "of": length,
                    "score": own["score"].item(),
                    "components": own["components"].item(),
                    "mean": ranks.mean(),
                    "norm": ranks.mean() / length,
                    "norm_se": ranks.std(ddof=1) / length / skulls**0.5,
                    "sd": ranks.std(ddof=1),
                    "min": ranks.min(),
                    "max": ranks.max(),
                    "shuffled": shuffled.mean() / length,
                    "shuffled_se": shuffled.std(ddof=1) / length / skulls**0.5,
                }
            )
    return pd.DataFrame(rows).drop_duplicates(["source", "of", "score", "components"])


def figure(ranks: pd.DataFrame) -> Picture:
    longest = ranks[ranks["of"] == ranks.groupby("source")["of"].transform("max")]
    picture = Picture((10.5, 4), 110, layout="constrained")
    picture.suptitle(SIMULATED, size=11)
    panels = picture.subplots(1, longest["source"].nunique(), sharey=True, squeeze=False)[0]
    for axes, (source, own) in zip(panels, longest.groupby("source", sort=False), strict=True):
        length = own["of"].iloc[0]
        for score, colour, label in (("ratio", INK, "ratio"), ("density", "#c8641e", "density")):
            line = own[own["score"] == score]
            axes.errorbar(*line[["components", "norm", "norm_se"]].T.values, c=colour, label=label)
        axes.axhline((length + 1) / 2 / length, c="grey", ls=":", label="chance")
        axes.set(xscale="log", ylim=(0, 0.6), title=f"{length} {source}s", xlabel="components")
        axes.set_xticks(line["components"], line["components"])
        axes.minorticks_off()
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("mean normalised rank, ± SE")
    panels[0].legend(frameon=False, loc="lower left", ncols=3, fontsize=9, columnspacing=1)
    return picture


def check_folder(folder: Path) -> None:
    require_room(folder, ".", _FILES)


def save_summary(scores: xr.DataArray, folder: Path) -> str:
    """Write the tables and the figure, and give the summary."""
    ranks, facts = mean_ranks(scores), scores.attrs
    table = ranks[ranks["components"] == min(COMPONENTS, ranks["components"].max())]
    best = ranks.loc[ranks.groupby(["source", "of", "score"], sort=False)["norm"].idxmin()]
    unfitted = (scores[:, 0, 0, 0] == -np.inf).sum("person").to_series()
    measured = facts["measured_people"]
    text = "\n".join(
        [
            SIMULATED,
            f"{scores.sizes['skull']} skulls of the built-in model and {scores.sizes['person']} "
            f"people, with {facts['face_model']} and seed {facts['seed']}. Their depths are "
            + (f"those of {measured} measured people." if measured else "drawn from the prior."),
            f"The mean face lies {facts['error_mm']:.2f} mm from the true skin. That took "
            f"{facts['unforeseen_mm']:.2f} mm of unforeseen tissue; with none, it is "
            f"{facts['error_without_mm']:.2f}. The median least ESS is {facts['median_ess']:.0f}.",
            "Not fitted, and so ranked last: "
            + ", ".join(f"{count} {source}s" for source, count in unfitted.items()),
            "\nTable 1:",
            table.round(3).to_string(index=False),
            "\nEach at its best number of components:",
            best.round(3).to_string(index=False),
        ]
    )
    with blaming(folder), staging_folder(folder) as staged:
        for name, rows in (("table-1.csv", table), ("figure-10.csv", ranks)):
            rows.round(4).assign(caution=SIMULATED).to_csv(staged / name, index=False)
        (staged / "figure-10.png").write_bytes(figure(ranks).png())
        (staged / "summary.txt").write_text(text + "\n", "utf-8")
        move_all(staged, folder)
    return text
