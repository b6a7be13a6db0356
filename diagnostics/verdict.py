"""A result in a few lines: did it converge, and which markers fit worst?"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import xarray as xr

from faceskull.diagnostics.convergence import MAX_RHAT, MIN_ESS, Convergence, convergence
from faceskull.formats.provenance import provenance

_OF_PERSON = ("sex", "age", "BMI", "posture")
_RULES = {
    "eye_rule": "eyes",
    "mouth_rule": "mouth width",
    "nose_profile_rule": "nose profile",
    "nose_width_rule": "nose width",
}


@dataclass(frozen=True)
class MarkerFit:
    """A marker's posterior mean depth beside its prior, in millimetres."""

    site: str
    depth: float
    prior_mean: float
    prior_sd: float

    @property
    def z(self) -> float:
        return (self.depth - self.prior_mean) / self.prior_sd


@dataclass(frozen=True, repr=False)
class Verdict:
    convergence: Convergence
    markers: tuple[MarkerFit, ...]  # worst first
    notes: tuple[str, ...] = ()  # what was simulated, inferred or left out

    @property
    def converged(self) -> bool:
        return self.convergence.converged

    def __repr__(self) -> str:
        chains = self.convergence
        lines = [
            "Converged." if self.converged else "NOT CONVERGED: do not rely on these faces.",
            f"  R-hat     {chains.rhat:.4f} at {chains.rhat_at} (at most {MAX_RHAT} is needed)",
            f"  Bulk ESS  {chains.ess:.0f} at {chains.ess_at} (at least {MIN_ESS} is needed)",
        ]
        if self.markers:
            lines.append("Markers that fit worst:")
        lines += [
            f"  {fit.site:<6} {fit.depth:5.1f} mm deep, where the prior has "
            f"{fit.prior_mean:.1f} +/- {fit.prior_sd:.1f} ({fit.z:+.1f} SD)"
            for fit in self.markers[:3]
        ]
        return "\n".join([*lines, *self.notes])


def verdict(result: xr.DataTree) -> Verdict:
    """Judge any result of a faceskull model. Print it to read it."""
    fits = []
    if "constant_data" in result and "tissue_mean" in result["constant_data"]:
        data = result["constant_data"].to_dataset()
        mean, sd = data["tissue_mean"], data["tissue_sd"]
        # By position, since nutpie drops the names of dimensions.
        means = np.asarray(result["posterior/depth"].mean(("chain", "draw")))
        depth = dict(zip(data["site"].values, means, strict=True))
        fits = [
            MarkerFit(str(site), float(depth[site]), float(m), float(s))
            for site, m, s in zip(mean["marker"].values, mean.values, sd.values, strict=True)
        ]
    worst_first = tuple(sorted(fits, key=lambda fit: -abs(fit.z)))
    return Verdict(convergence(result), worst_first, tuple(_notes(result)))


def _notes(result: xr.DataTree) -> Iterator[str]:
    if "constant_data" not in result or "provenance" not in result["constant_data"]:
        return
    facts, data = provenance(result), result["constant_data"].to_dataset()
    face_model = facts["face_model"]
    if assumed := facts.get("assumptions"):
        person = ", ".join(f"{label} {_known(assumed[label.lower()])}" for label in _OF_PERSON)
        yield f"Depths: {assumed['depths']}; {person}."
    if assumed and "fullness" in result["posterior"]:
        fullness = np.asarray(result["posterior/fullness"])
        yield f"Fullness: {fullness.mean():+.1f} +/- {fullness.std():.1f}; its prior is 0 +/- 1."
    terms = result.children.get("observed_data", ())
    if rules := [label for name, label in _RULES.items() if name in terms]:
        yield f"Placed by published rules: {', '.join(rules)}."
    if facts.get("simulated_skull"):
        yield "Simulated: the skull is drawn from the built-in skull model, and is nobody's."
    if face_model["source"] == "builtin":
        yield "The face model is the built-in head, which is modelled, not learned from scans."
    for note in face_model.get("notes", ()):
        yield f"{face_model['name']}: {note}."
    if "unreached" in data:
        sites = ", ".join(data["unreached_site"].values)
        yield f"Left out, since the face model does not reach them: {sites}."


def _known(value: str | float | list[float] | None) -> str:
    if value is None or isinstance(value, str):
        return (value or "unknown").lower()
    return "-".join(dict.fromkeys(f"{end:g}" for end in np.ravel(value)))
