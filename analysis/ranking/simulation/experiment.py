"""Simulating people, and scoring every person against every skull."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import xarray as xr
from rich.console import Console
from rich.progress import track
from scipy.spatial import KDTree
from threadpoolctl import threadpool_limits

from faceskull.analysis.ranking.candidates import LEFT_OUT, Candidates, Rows
from faceskull.analysis.ranking.fitting import fitted_rows
from faceskull.analysis.ranking.forms import Forms
from faceskull.analysis.ranking.posterior import Posterior
from faceskull.analysis.ranking.scores import Score, Scoring, log_scores
from faceskull.analysis.ranking.simulation import records
from faceskull.analysis.ranking.simulation.people import Depths, Head
from faceskull.formats.results import faces
from faceskull.formats.skull_models import load_skull_model
from faceskull.geometry.errors import InputError
from faceskull.geometry.face_model import FaceModel
from faceskull.geometry.meshes import feet_on
from faceskull.geometry.skull_model import SkullModel
from faceskull.inference.series import Series
from faceskull.inference.workers import Job, answers
from faceskull.models.tissue.person import Person

COUNTS = (1, 2, 5, 10, 20, 50, 100)
SCORES: tuple[Score, ...] = ("ratio", "density")
_SIZES_MM = np.arange(9.0)
_FILES = {"volume": "volume.nii", "scan": "scan.ply", "photograph": "photograph.pts"}


def simulate(
    face_model: FaceModel,
    depths: Sequence[Path],
    skulls: int,
    people: int,
    error_mm: float,
    seed: int,
    cores: int | None,
) -> xr.DataArray:
    """Each score, by source, score, components, skull and person. Skull n is person n's.

    What the depths do not foresee is scaled until the reconstructions err by `error_mm`, before
    anything is ranked. A record that could not be fitted scores minus infinity.
    """
    if skulls > people:
        raise InputError(f"each skull is one of the people, so --people must be at least {skulls}")
    forms = Forms.of(face_model)
    counts = sorted({min(count, forms.n_components) for count in COUNTS})
    living = _Living(forms, load_skull_model(), Depths.of(depths), skulls, counts, seed)
    lives = _each(living, people, cores, "People and skulls")
    errors = np.mean([life.errors_mm for life in lives[:skulls]], axis=0)
    size = float(np.interp(error_mm, np.maximum.accumulate(errors), _SIZES_MM))
    skins = [life.vertices + size * life.unforeseen for life in lives]
    fits = _each(_Recording(forms, skins, skulls, counts[-1], seed), people, cores, "Records")

    scores = np.full((len(_FILES), len(SCORES), len(counts), skulls, people), np.nan)
    for of_source, source in zip(scores, _FILES, strict=True):
        fitted = Candidates.of_rows(
            forms, [own[source] for own in fits if source in own], counts[-1]
        )
        arrays = fitted.means, fitted.covariances, fitted.which.clip(0)
        for s, c, skull in np.ndindex(of_source.shape[:3]):
            found = log_scores(lives[skull].posteriors[c], *arrays, Scoring(SCORES[s]))[0]
            of_source[s, c, skull, : len(found)] = np.where(
                fitted.which == LEFT_OUT, -np.inf, found
            )
    facts = {
        "face_model": face_model.name,
        "measured_people": len(living.depths.people) if depths else 0,
        "unforeseen_mm": size,
        "error_mm": float(np.interp(size, _SIZES_MM, errors)),
        "error_without_mm": float(errors[0]),
        "median_ess": float(np.median([life.ess for life in lives[:skulls]])),
        "seed": seed,
    }
    coords = {"source": list(_FILES), "score": list(SCORES), "components": counts}
    return xr.DataArray(scores, coords, [*coords, "skull", "person"], attrs=facts)


@dataclass(frozen=True, eq=False)
class _Life:
    vertices: np.ndarray
    unforeseen: np.ndarray
    posteriors: Sequence[Posterior] = ()  # for each number of components
    errors_mm: Sequence[float] = ()  # for each size of what is unforeseen
    ess: float = np.nan


@dataclass(frozen=True, eq=False)
class _Living:
    forms: Forms
    skull_model: SkullModel
    depths: Depths
    skulls: int
    counts: Sequence[int]
    seed: int

    @threadpool_limits.wrap(1)
    def __call__(self, number: int) -> _Life:
        rng, model = np.random.default_rng([self.seed, number]), self.forms.face_model
        head = Head.drawn(model, self.skull_model, self.depths, rng)
        skin = head.vertices.astype(np.float32), head.unforeseen.astype(np.float32)
        if number >= self.skulls:
            return _Life(*skin)
        result, state = self._series.sample(head.skull, rng)
        drawn = faces(result, model)
        corners = drawn.mean_mesh().triangles
        centres, errors = KDTree(corners.mean(axis=1)), []
        for size in _SIZES_MM:
            truth = (head.vertices + size * head.unforeseen)[self.forms.points]
            errors.append(np.linalg.norm(feet_on(truth, corners, centres) - truth, axis=1).mean())
        posteriors = [Posterior.of_faces(drawn, self.forms, n).alone() for n in self.counts]
        return _Life(*skin, posteriors, errors, state.ess)

    @cached_property
    def _series(self) -> Series:
        return Series.for_draws(self.skull_model, self.forms.face_model, None, "default", Person())


@dataclass(frozen=True, eq=False)
class _Recording:
    forms: Forms
    skins: Sequence[np.ndarray]
    volumes: int
    components: int
    seed: int

    def __call__(self, number: int) -> dict[str, Rows]:
        """Through files, as a user's candidates go."""
        rng, model = np.random.default_rng([self.seed, number, 1]), self.forms.face_model
        skin, landmarks = self.skins[number].astype(float), self.forms.photographs.landmarks
        with TemporaryDirectory() as folder:
            paths = {source: Path(folder, name) for source, name in _FILES.items()}
            records.scan(skin, model.triangles, rng).export(paths["scan"])
            records.write_pts(records.photograph(skin, landmarks, rng), paths["photograph"])
            if number < self.volumes:
                records.volume(skin, model.triangles, rng).to_filename(paths["volume"])
            return {
                source: fitted_rows(self.forms, self.components, source, [path])
                for source, path in paths.items()
                if path.exists()
            }


def _each[Answer](job: Job[Answer], count: int, cores: int | None, title: str) -> list[Answer]:
    with closing(answers(job, range(count), cores, None)) as found:
        done = dict(track(found, title, count, console=Console(stderr=True)))
    return [done[number] for number in range(count)]
