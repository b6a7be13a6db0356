"""Candidates in order for one skull, and their scores for many."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr
from threadpoolctl import threadpool_limits

from faceskull.analysis.joint.heads import Heads
from faceskull.analysis.ranking.candidates import LEFT_OUT, Candidates
from faceskull.analysis.ranking.fitting import fit_candidates
from faceskull.analysis.ranking.forms import COMPONENTS
from faceskull.analysis.ranking.posterior import Posterior, repeats
from faceskull.analysis.ranking.scores import TEMPERING, Score, Scoring, log_scores
from faceskull.analysis.results import Model, Result, as_result, face_model_of, own_face_model
from faceskull.formats.candidates.folders import distinct_names
from faceskull.formats.results import faces
from faceskull.geometry.errors import InputError, blaming
from faceskull.geometry.faces import Faces

if TYPE_CHECKING:
    from faceskull.diagnostics.pictures import Picture


class Ranking:
    """One skull's candidates, in order. The arguments are those of `rank`."""

    def __init__(
        self, result: Result, candidates: Any, face_model: Model = None, **scoring: Any
    ) -> None:
        self.result, asked = as_result(result), Scoring(**scoring)
        self.candidates, self.scoring = _fitted(result, self.result, candidates, face_model, asked)
        self.faces = faces(self.result, self.candidates.forms.face_model)

    @cached_property
    def table(self) -> pd.DataFrame:
        """Best first, and then any that were left out."""
        scores = _scores(self.faces, self.candidates, self.scoring, repeated=True)
        names, is_fitted = self.candidates.table.index, self.candidates.which != LEFT_OUT
        others = repeats(scores)
        ranks = _ranks(scores[:1])[0]
        if len(np.unique(scores[0])) < len(ranks):  # ties go by name, and not by place in the list
            ranks[np.lexsort((names[is_fitted], -scores[0]))] = np.arange(1, len(ranks) + 1)
        possible = _ranks(others.astype(np.float32))
        columns = {
            "rank": ranks,
            "score": scores[0],
            "rank_low": np.minimum(ranks, possible.min(axis=0)),
            "rank_high": np.maximum(ranks, possible.max(axis=0)),
            "score_se": others.std(axis=0),
        }
        found = pd.DataFrame(columns, np.flatnonzero(is_fitted)).sort_values("rank")
        found = found.astype({key: "Int64" for key in columns if key.startswith("rank")})
        order = np.r_[found.index, np.flatnonzero(~is_fitted)]
        about = self.candidates.table.iloc[order].reset_index()
        found = found.reindex(order).reset_index(drop=True)
        return pd.concat([about.iloc[:, :1], found, about.iloc[:, 1:]], axis=1)

    def plot_matches(self, count: int = 3) -> "Picture":
        """The best and the worst matches, each laid over the skull (Figures 11 and 12)."""
        from faceskull.analysis.ranking.overlays import best_and_worst

        return best_and_worst(self, count)

    def __repr__(self) -> str:
        return repr(self.table)


def rank(
    result: Result,
    candidates: Any,
    face_model: Model = None,
    *,
    score: Score = "ratio",
    components: int = COMPONENTS,
    tempering: float = TEMPERING,
) -> pd.DataFrame:
    """Candidates for a skull, best first. A rank is a lead, never an identification.

    `result` is a sampled result, its file, or a conditioned joint model. `candidates` are as for
    `fit_candidates`. `score` is the logarithm of the likelihood `ratio` against the population, or
    of the posterior `density`, over the first `components` of the face's form. With a `tempering`
    of 1, the ratio takes the posterior at its word. `rank_low` to `rank_high` is a 90% range for
    the Monte Carlo error alone. A candidate that could not be used comes last, with no rank, and
    with the cause in `note`.
    """
    return Ranking(
        result, candidates, face_model, score=score, components=components, tempering=tempering
    ).table


def score_matrix(
    results: Iterable[Result] | Mapping[str, Result],
    candidates: Any,
    face_model: Model = None,
    *,
    score: Score = "ratio",
    components: int = COMPONENTS,
    tempering: float = TEMPERING,
) -> pd.DataFrame:
    """The scores of `rank`, with a row for each candidate and a column for each skull.

    Files are read one at a time. Only ratios can be compared between skulls.
    """
    columns, fitted, scoring = {}, None, Scoring(score, components, tempering)
    for name, given in named_results(results).items():
        result = as_result(given)
        if fitted is None:
            fitted, scoring = _fitted(given, result, candidates, face_model, scoring)
        with blaming(name):
            drawn = faces(result, fitted.forms.face_model)
            columns[name] = np.full(len(fitted), np.nan)
            columns[name][fitted.which != LEFT_OUT] = _scores(drawn, fitted, scoring)[0]
    if fitted is None:
        raise InputError("no results were given")
    return pd.DataFrame(columns, fitted.table.index).rename_axis(columns="skull")


def named_results(results: Any) -> Mapping[str, Any]:
    """Files by their names, and any other by its place in the list."""
    if isinstance(results, xr.DataTree | Heads | str | PathLike):
        results = [results]
    elif isinstance(results, Mapping):
        return results
    listed = list(results)
    names = iter(distinct_names([Path(r) for r in listed if isinstance(r, str | PathLike)]))
    return {
        next(names) if isinstance(result, str | PathLike) else str(number): result
        for number, result in enumerate(listed)
    }


def _fitted(
    given: Result, result: xr.DataTree, candidates: Any, face_model: Model, scoring: Scoring
) -> tuple[Candidates, Scoring]:
    """The candidates, and the scoring with no more components than their face model has."""
    if not isinstance(candidates, Candidates):
        model = face_model_of(result, face_model or own_face_model(given))
        candidates = fit_candidates(candidates, model, components=scoring.components)
    count = min(scoring.components, candidates.forms.n_components)
    candidates.require(candidates.forms, count)
    candidates.require_some()
    return candidates, replace(scoring, components=count)


@threadpool_limits.wrap(1)  # faster at these sizes, and the same on any number of cores
def _scores(
    drawn: Faces, candidates: Candidates, scoring: Scoring, repeated: bool = False
) -> np.ndarray:
    posterior = Posterior.of_faces(drawn, candidates.forms, scoring.components)
    is_fitted = candidates.which != LEFT_OUT
    means, which = candidates.means[is_fitted, : scoring.components], candidates.which[is_fitted]
    posterior = posterior if repeated else posterior.alone()
    return log_scores(posterior, means, candidates.covariances, which, scoring)


def _ranks(scores: np.ndarray) -> np.ndarray:
    ranks = np.empty(scores.shape, np.int32)
    np.put_along_axis(ranks, np.argsort(-scores), np.arange(1, scores.shape[1] + 1), axis=1)
    return ranks
