"""Fitting a list of candidates, of any mix of kinds."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import trimesh
from rich.console import Console
from rich.progress import track
from threadpoolctl import threadpool_limits

from faceskull.analysis.ranking.candidates import Candidates, Rows
from faceskull.analysis.ranking.files import CANDIDATES_FILE, load_candidates
from faceskull.analysis.ranking.forms import COMPONENTS, Forms
from faceskull.analysis.ranking.records import Record, cause, fit_person
from faceskull.formats.candidates.coefficients import coefficients_in, read_coefficients
from faceskull.formats.candidates.folders import (
    candidates_at,
    distinct_names,
    landmarks_beside,
)
from faceskull.formats.face_models import load_face_model
from faceskull.formats.paths import absolute
from faceskull.geometry.errors import InputError, blaming
from faceskull.geometry.face_model import FaceModel
from faceskull.geometry.face_scan import FaceScan
from faceskull.geometry.fitting.landmarks import COUNT, Photograph
from faceskull.inference.workers import answers

_WORTH_WORKERS_S = 8.0
_RECORDS = (str, PathLike, trimesh.Trimesh, FaceScan, Photograph)


def fit_candidates(
    candidates: Any,
    face_model: FaceModel | str | PathLike[str] = "ict",
    *,
    components: int | None = None,
    but: Iterable[str | PathLike[str]] = (),
    cores: int | None = None,
    progressbar: bool = False,
) -> Candidates:
    """Fit the face model to each candidate. One that cannot be used is kept, with the cause.

    `candidates` is one of these, or a list of them: a file; a folder, which means its files, with
    each folder in it one person; a mesh, `FaceScan` or `Photograph`; an array or a DataFrame of
    coefficients; earlier `Candidates`; or a dict from names to any of the first, or lists of them.
    `components` is the most that can later be compared: by default 50, or the earlier lists'.
    An earlier list that does not suit is refused. Folders are taken without the files `but`.
    """
    if components is not None and components < 1:
        raise InputError("at least one component must be compared")
    model = face_model if isinstance(face_model, FaceModel) else load_face_model(face_model)
    entries = [(name, _kept(what, model)) for name, what in _named(candidates, but)]
    if not entries:
        raise InputError("no candidates were given")
    earlier = [(name, what) for name, what in entries if isinstance(what, Candidates)]
    forms = earlier[0][1].forms if earlier else Forms.of(model)
    usual = min((kept.n_components for _, kept in earlier), default=COMPONENTS)
    job = _Job(forms, min(components or usual, forms.n_components), [])
    for name, kept in earlier:  # to leave one out would lose its people, if it is then saved over
        with blaming(name or "the earlier candidates"):
            kept.require(forms, job.components)
    parts: list[Rows | None] = []
    for name, what in entries:
        try:
            parts.append(_at_once(job, name, what))
        except InputError as error:
            parts.append(Rows.left_out(forms, name, cause(error, what)))
        if parts[-1] is None:
            job.people.append((name, what if isinstance(what, list) else [what]))

    seconds = sum(_rough_seconds(record) for _, records in job.people for record in records)
    numbers = range(len(job.people))
    with closing(answers(job, numbers, cores if seconds > _WORTH_WORKERS_S else 1, None)) as found:
        shown = {"console": Console(stderr=True), "disable": not (progressbar and numbers)}
        fitted = dict(track(found, "Candidates", len(numbers), **shown))  # type: ignore[arg-type]
    waiting = iter(numbers)
    return Candidates.of_rows(forms, [p or fitted[next(waiting)] for p in parts], job.components)


@dataclass(frozen=True, eq=False)
class _Job:
    forms: Forms
    components: int
    people: list[tuple[str, list[Record]]]

    def __call__(self, number: int) -> Rows:
        return fitted_rows(self.forms, self.components, *self.people[number])


@threadpool_limits.wrap(1)  # faster at these sizes, and the same on any number of cores
def fitted_rows(forms: Forms, components: int, name: str, records: list[Record]) -> Rows:
    """Of one person."""
    try:
        fit, source, note = fit_person(forms, records)
    except Exception as error:  # one odd file must not end a long list
        fit, note = None, f"could not be fitted ({type(error).__name__}: {error})"
    if fit is None:
        return Rows.left_out(forms, name, note)
    return Rows.of_fit(forms, name, fit, source, note, components)


def _named(candidates: Any, but: Iterable[str | PathLike[str]]) -> Iterator[tuple[str, Any]]:
    """Each person, or table of people, with its name."""
    is_one = isinstance(candidates, (*_RECORDS, Mapping, Candidates, pd.DataFrame, np.ndarray))
    given = [candidates] if is_one or not isinstance(candidates, Iterable) else list(candidates)
    paths: dict[Path, Path] = {}
    passed_over = {absolute(Path(path).expanduser()) for path in but}
    for number, what in enumerate(given):
        if isinstance(what, str | PathLike):
            for path in candidates_at(named := Path(what).expanduser()):
                if path == named or absolute(path) not in passed_over:
                    paths.setdefault(absolute(path), path)
        elif isinstance(what, Mapping):
            yield from ((str(name), _as_given(own)) for name, own in what.items())
        else:
            is_named = isinstance(what, FaceScan | Photograph)
            yield what.name if is_named else "" if is_one else str(number), _as_given(what)
    for name, (whole, path) in zip(distinct_names([*paths]), paths.items(), strict=True):
        if (marked := landmarks_beside(whole)) in paths:
            yield name, InputError(f"it is ranked by its landmarks, as {marked.name}")
        else:
            yield name, path


def _as_given(what: Any) -> Any:
    """A record or a list of them, coefficients, or `Candidates`."""
    if isinstance(what, str | PathLike):
        return Path(what).expanduser()
    if isinstance(what, (*_RECORDS, Candidates, pd.DataFrame)):
        return what
    if isinstance(what, Sequence) and what and all(isinstance(one, _RECORDS) for one in what):
        return [*map(_as_given, what)]
    if (alpha := np.asarray(what)).dtype.kind not in "fiu":
        raise TypeError(f"a {type(what).__name__} is no candidate; see help(fs.fit_candidates)")
    return alpha


def _kept(what: Any, face_model: FaceModel) -> Any:
    if not (isinstance(what, Path) and what.suffix.lower() == ".nc"):
        return what
    try:
        with blaming(what):
            if not CANDIDATES_FILE.is_at(what):
                raise InputError(CANDIDATES_FILE.refusal)
    except InputError as error:
        return InputError(cause(error, what))
    return load_candidates(what, face_model)


def _at_once(job: _Job, name: str, what: Any) -> Rows | None:
    """The rows of anything that needs no search."""
    if isinstance(what, InputError):
        raise what
    if isinstance(what, Candidates):
        return what.rows
    if isinstance(what, pd.DataFrame):
        names, alpha = coefficients_in(what)
    elif isinstance(what, np.ndarray):
        names, alpha = [], np.atleast_2d(what)
    elif isinstance(what, Path) and not what.is_dir() and (table := read_coefficients(what)):
        names, alpha = table
    else:
        return None
    if not names and alpha.shape in ((COUNT, 2), (COUNT, 3)):
        raise InputError("has the shape of landmarks; give those as .pts, CSV or fs.Photograph")
    if not names:
        prefix = f"{name}:" * bool(name)
        names = [name] if name and len(alpha) == 1 else [f"{prefix}{n}" for n in range(len(alpha))]
    return Rows.of_coefficients(job.forms, names, alpha)


def _rough_seconds(record: Record) -> float:
    is_light = isinstance(record, Path) and record.suffix.lower() in (".pts", ".csv")
    return 0.03 if is_light or isinstance(record, Photograph) else 1.0
