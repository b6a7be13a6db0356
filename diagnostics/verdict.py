"""A result in a few lines: did it converge, which markers are in doubt, and what to do next."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from faceskull.diagnostics.convergence import (
    MAX_RHAT,
    MIN_ESS,
    Convergence,
    elements,
    mixing,
    stuck_chains,
)
from faceskull.diagnostics.markers import MarkerFit, marker_fits
from faceskull.formats.provenance import in_words, provenance
from faceskull.geometry.builtin.skull import NAME as BUILTIN_SKULL
from faceskull.geometry.sites import ON_MANDIBLE, unsided

_FAR_APART = 1.1  # an R-hat that more draws seldom cure
_MAX_FULLNESS = 0.5
_USUAL_TERMS = ("tissue", "vault", "symmetry", "dependence", "correspondence")
_RULES = {
    "eye_rule": "eyes",
    "mouth_rule": "mouth width",
    "nose_profile_rule": "nose profile",
    "nose_width_rule": "nose width",
}


@dataclass(frozen=True, repr=False)
class Verdict:
    convergence: Convergence
    markers: tuple[MarkerFit, ...]  # the most doubtful first
    notes: tuple[str, ...]  # what was simulated, inferred or left out
    advice: tuple[str, ...]
    mixing: pd.DataFrame = field(compare=False)  # R-hat and ESS of every parameter
    is_from_joint: bool = False  # and so has no chains

    @property
    def converged(self) -> bool:
        return self.is_from_joint or self.convergence.converged

    @property
    def headline(self) -> str:
        if self.is_from_joint:
            return "From a joint model: independent draws, with no chains to converge."
        if not self.converged:
            return "NOT CONVERGED: do not rely on these faces."
        doubted = any(fit.doubts for fit in self.markers)
        return "Converged, but check the markers." if doubted else "Converged."

    def __repr__(self) -> str:
        if self.is_from_joint:
            return "\n".join([self.headline, *self.notes])
        chains, needed = self.convergence, f"(at least {MIN_ESS} is needed)"
        lines = [
            self.headline,
            f"  R-hat     {chains.rhat:.4f} at {chains.rhat_at} (at most {MAX_RHAT} is needed)",
            f"  Bulk ESS  {chains.ess:.0f} at {chains.ess_at} {needed}",
            f"  Tail ESS  {chains.tail_ess:.0f} at {chains.tail_ess_at} {needed}",
        ]
        if self.markers:
            lines.append("Markers that fit worst:")
        lines += [
            f"  {fit.site:<6} {fit.depth:5.1f} mm deep, where the prior has "
            f"{fit.prior_mean:.1f} +/- {fit.prior_sd:.1f}; conflict {fit.conflict:+.1f} SD"
            for fit in self.markers[:3]
        ]
        return "\n".join([*lines, *self.notes, *self.advice])


def verdict(result: xr.DataTree) -> Verdict:
    """Judge any result of a faceskull model. Print it to read it."""
    quantities, fits = elements(result), marker_fits(result)
    table = mixing(quantities)
    state = Convergence.of(table)
    if "joint" in _facts(result):
        return Verdict(state, fits, tuple(_notes(result)), (), table, is_from_joint=True)
    advice = [] if state.converged else [_cure(result, quantities, state)]
    if doubted := [f"{fit.site} ({fit.doubts})" for fit in fits if fit.doubts]:
        advice.append(f"Check these markers: {'; '.join(doubted)}.")
        if not state.converged:
            advice.append("Until the chains converge, a conflict may be chance.")
        elif len(doubted) > 1:
            advice.append("Mend the first and run again: one marker can put others in doubt.")
    fullness = quantities["fullness"].mean() if "fullness" in quantities else 0
    if state.converged and abs(fullness) > _MAX_FULLNESS:
        advice.append(
            f"The faces are {'fuller' if fullness > 0 else 'thinner'} than the depths' prior. "
            "Unless a term of yours tells of build, that is an error of the model, not a finding."
        )
    return Verdict(state, fits, tuple(_notes(result)), tuple(advice), table)


def _cure(result: xr.DataTree, quantities: dict[str, np.ndarray], state: Convergence) -> str:
    chains, draws = (result["posterior"].sizes[dim] for dim in ("chain", "draw"))
    if broken := [name for name, values in quantities.items() if not np.isfinite(values).all()]:
        return f"{broken[0]} is not always a finite number. Check the terms that give it."
    if chains < 2:
        return "One chain cannot show convergence. Run four."
    if draws >= 4 and (stuck := stuck_chains(quantities)):
        listed = ", ".join(map(str, stuck))
        return f"These chains never moved: {listed}. Check their starts with model.point_logps()."
    if draws >= 4 and np.isnan(state.rhat):
        return f"{state.rhat_at} never changes. If it is meant not to, drop it from the result."
    if result.attrs.get("proposal") == "paper":
        return "The paper's proposals mix slowly. Use the default ones."
    if state.rhat > _FAR_APART and draws >= MIN_ESS:
        return (
            f"The chains disagree on {state.rhat_at}, and more draws may not help. Check the "
            "markers, add more, and look for a prior with separate modes or hard bounds."
        )
    more = "Raise --max-draws, or max_draws=" if "thin" in result.attrs else "Draw more"
    return f"The chains are too short, at {draws} draws each. {more}."


def _facts(result: xr.DataTree) -> dict[str, Any]:
    is_ours = "constant_data" in result and "provenance" in result["constant_data"]
    return provenance(result) if is_ours else {}


def _notes(result: xr.DataTree) -> Iterator[str]:
    if not (facts := _facts(result)):
        return
    data, face_model = result["constant_data"].to_dataset(), facts["face_model"]
    yield from facts.get("skull_notes", ())
    if joint := facts.get("joint"):
        yield (
            f"The joint model is of {joint['skulls']} skulls ({joint['skull_model']['name']}). "
            "As a Gaussian, it checks no marker, and a thin face may touch the bone."
        )
    if "marker" in data.coords and set(ON_MANDIBLE).isdisjoint(map(unsided, data["marker"].values)):
        yield "No marker is on the mandible, so the chin and jaw are guesses from other faces."
    if assumed := facts.get("assumptions"):
        yield in_words(assumed)
    if assumed and "fullness" in result["posterior"]:
        fullness = np.asarray(result["posterior/fullness"])
        yield f"Fullness: {fullness.mean():+.1f} +/- {fullness.std():.1f}; its prior is 0 +/- 1."
    terms = list(result["observed_data"].data_vars) if "observed_data" in result else []
    if rules := [label for name, label in _RULES.items() if name in terms]:
        yield f"Placed by published rules: {', '.join(rules)}."
    if further := [str(name) for name in terms if name not in (*_USUAL_TERMS, *_RULES)]:
        yield f"Further terms of the analyst's: {', '.join(further)}."
    if facts.get("simulated_skull"):
        name = facts.get("skull_model", {"name": BUILTIN_SKULL})["name"]
        source = "the built-in skull model" if name == BUILTIN_SKULL else name
        yield f"Simulated: the skull is drawn from {source}, and is nobody's."
    if face_model["source"] == "builtin":
        yield "The face model is the built-in head, which is modelled, not learned from scans."
    for note in face_model.get("notes", ()):
        yield f"{face_model['name']}: {note}."
    if "unreached" in data:
        sites = ", ".join(data["unreached_site"].values)
        yield f"Left out, since the face model does not reach them: {sites}."
