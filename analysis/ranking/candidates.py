"""Candidates that are fitted once, to be ranked against any number of skulls."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from faceskull.analysis.ranking.forms import Forms
from faceskull.geometry.errors import InputError
from faceskull.geometry.fitting.fit import MAX_STRAIN, UNLIKELY, Fit

LEFT_OUT = -1


class Rows(NamedTuple):
    """Some candidates. `which` is 0 for a whole face, and otherwise counts `covariances` from 1."""

    names: Sequence[str]
    sources: Sequence[str]
    misfits: np.ndarray
    notes: Sequence[str]
    means: np.ndarray
    which: np.ndarray
    covariances: Sequence[np.ndarray] = ()

    @classmethod
    def left_out(cls, forms: Forms, name: str, why: str) -> Rows:
        nothing = np.zeros((1, len(forms.axes)), np.float32)
        return cls([name], [""], np.full(1, np.nan), [why], nothing, np.full(1, LEFT_OUT))

    @classmethod
    def of_fit(
        cls, forms: Forms, name: str, fit: Fit, source: str, note: str, components: int
    ) -> Rows:
        mean = (fit.mean @ forms.axes).astype(np.float32)[None]
        covariance = _leading(forms, fit.covariance, components)
        facts = [name], [source], np.array([fit.misfit_mm]), [note]
        return cls(*facts, mean, np.ones(1, int), [covariance])

    @classmethod
    def of_coefficients(cls, forms: Forms, names: Sequence[str], alpha: np.ndarray) -> Rows:
        """Each as a flawless scan would show it: the coefficients also tell of the vault."""
        most = forms.face_model.n_components
        if alpha.ndim != 2 or not len(alpha) or not 0 < alpha.shape[1] <= most:
            raise InputError(
                f"a face is a row of up to {most} coefficients, not of the shape {alpha.shape}"
            )
        alpha, count = alpha.astype(np.float32, copy=False), alpha.shape[1]
        with np.errstate(all="ignore"):
            strain = np.sqrt(np.vecdot(alpha, alpha) / most)
            means = alpha @ forms.as_scanned[:count]
        is_off, notes = ~(strain < MAX_STRAIN), np.full(len(alpha), "", object)
        notes[is_off] = f"{UNLIKELY}. Coefficients must be in SDs"
        notes[~np.isfinite(strain)] = "a coefficient is not a finite number"
        means[is_off] = 0
        sources = np.where(is_off, "", "coefficients").tolist()
        return cls(names, sources, np.full(len(alpha), np.nan), notes.tolist(), means, -1 * is_off)


@dataclass(frozen=True, eq=False, repr=False)
class Candidates:
    """Make them with `fit_candidates`. Each one's form is normal, about its row of `means`."""

    forms: Forms
    table: pd.DataFrame  # by `candidate`: its `source`, its `misfit_mm`, and any `note`
    means: np.ndarray
    covariances: np.ndarray  # of the first components
    which: np.ndarray  # each one's covariance, or `LEFT_OUT`

    @classmethod
    def of_rows(cls, forms: Forms, parts: Sequence[Rows], components: int) -> Candidates:
        covariances, which = [_leading(forms, forms.skin.whole_covariance, components)], []
        for part in parts:
            which.append(np.where(part.which > 0, part.which + len(covariances) - 1, part.which))
            covariances += [own[:components, :components] for own in part.covariances]
        columns = {
            "source": [source for part in parts for source in part.sources],
            "misfit_mm": np.concatenate([part.misfits for part in parts]),
            "note": [note for part in parts for note in part.notes],
        }
        names = pd.Index([name for part in parts for name in part.names], name="candidate")
        while names.has_duplicates:
            turn = names.to_series().groupby(level=0).cumcount().to_numpy()
            names = names.where(turn == 0, names + " (" + (turn + 1).astype(str) + ")")
        means = np.concatenate([part.means for part in parts])
        table = pd.DataFrame(columns, names.rename("candidate"))
        return cls(forms, table, means, np.array(covariances), np.concatenate(which))

    @property
    def rows(self) -> Rows:
        source, misfit, note = (self.table[key] for key in ("source", "misfit_mm", "note"))
        facts = self.table.index.tolist(), source.tolist(), misfit.to_numpy(), note.tolist()
        return Rows(*facts, self.means, self.which, list(self.covariances[1:]))

    @property
    def n_components(self) -> int:
        """How many can be compared."""
        return self.covariances.shape[1]

    @property
    def left_out(self) -> dict[str, str]:
        """Those that could not be read or fitted, and why."""
        return dict(self.table["note"][self.which == LEFT_OUT])

    def require_some(self) -> None:
        if (self.which == LEFT_OUT).all():
            name, why = next(iter(self.left_out.items()))
            more = f". Nor can any of the other {len(self) - 1} be used" * (len(self) > 1)
            raise InputError(f"{name or 'candidates'}: {why}{more}")

    def require(self, forms: Forms, components: int) -> None:
        if not (self.forms is forms or self.forms.is_like(forms)):
            raise InputError("fitted with another face model, or other landmarks, than the rest")
        if not 0 < components <= self.n_components:
            raise InputError(
                f"fitted for 1 to {self.n_components} components, and not for {components}"
            )

    def __len__(self) -> int:
        return len(self.table)

    def __repr__(self) -> str:
        fitted = len(self) - len(self.left_out)
        return f"<{fitted:,} candidates fitted with {self.forms.face_model.name}" + (
            f", and {len(self.left_out):,} left out>" if self.left_out else ">"
        )


def _leading(forms: Forms, covariance: np.ndarray, components: int) -> np.ndarray:
    axes = forms.axes[:, :components]
    return (axes.T @ covariance @ axes).astype(np.float32)
