"""Building a joint model from skulls that are drawn from a skull model (Figure 5)."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import numpy as np
from rich.console import Console
from rich.progress import Progress
from threadpoolctl import threadpool_limits

from faceskull.analysis.joint.face_space import Placing
from faceskull.analysis.joint.kept import Kept
from faceskull.analysis.joint.model import JointModel
from faceskull.analysis.joint.pairs import Pair
from faceskull.analysis.joint.pooling import MIN_SKULLS, pooled
from faceskull.formats.provenance import described, versions
from faceskull.formats.skull_models import load_skull_model
from faceskull.geometry.errors import InputError
from faceskull.geometry.face_model import FaceModel
from faceskull.geometry.pose import STILL
from faceskull.geometry.sites import SITES
from faceskull.geometry.skull_model import SkullModel
from faceskull.inference.series import Series
from faceskull.inference.workers import answers
from faceskull.models.tissue.person import Person, Span
from faceskull.models.tissue.priors import Tissue, swaps_of, table_of
from faceskull.models.tissue.table import DEPTH_SITES

MAX_SKULLS = 100_000


def build_joint(
    face_model: FaceModel,
    skull_model: SkullModel | None = None,
    skulls: int = 200,
    *,
    tissue: Tissue = None,
    model: Literal["default", "paper"] = "default",
    sex: str | None = None,
    age: Span | None = None,
    bmi: Span | None = None,
    posture: str = "upright",
    random_seed: int = 0,
    folder: str | PathLike[str] | None = None,
    cores: int | None = None,
    scheduler: str | None = None,
    progressbar: bool = True,
) -> JointModel:
    """Draw `skulls` skulls, sample the faces of each, and fit one Gaussian to the pairs.

    `tissue` to `posture` are as for `face_given_skull`. Finished skulls are kept in `folder`, so a
    build that was killed, or that is to have more skulls, goes on from there. It runs on `cores`
    local cores, by default all, or on the Dask cluster at the address `scheduler`. One seed gives
    one model on either. The model's `training` table says which skulls were left out, and why.
    """
    if not MIN_SKULLS <= skulls <= MAX_SKULLS:
        raise InputError(f"a joint model takes {MIN_SKULLS} to {MAX_SKULLS:,} skulls, not {skulls}")
    bones, person = skull_model or load_skull_model(), Person(sex, age, bmi, posture)
    job = _Job(face_model, bones, tissue, model, person, random_seed)
    with ExitStack() as stack:
        kept = Kept(
            Path(folder or stack.enter_context(TemporaryDirectory())).expanduser(), job.recipe
        )
        left = [number for number in range(skulls) if not kept.has(number)]
        failed = {}
        bar = stack.enter_context(Progress(console=Console(stderr=True), disable=not progressbar))
        task = bar.add_task("Skulls", total=skulls, completed=skulls - len(left))
        for number, pair in stack.enter_context(closing(answers(job, left, cores, scheduler))):
            if pair.problem:  # not kept, so that it is tried again
                failed[number] = pair
            else:
                kept.add(number, pair)
            bar.advance(task)
        pairs = (failed.get(number) or Pair.load(kept.path(number)) for number in range(skulls))
        return pooled(pairs, face_model, bones, {"random_seed": random_seed, "model": model})


@dataclass(frozen=True, eq=False)
class _Job:
    face_model: FaceModel
    skull_model: SkullModel
    tissue: Tissue
    kind: str
    person: Person
    seed: int

    def __call__(self, number: int) -> Pair:
        series, rng = self._series, np.random.default_rng([self.seed, number])
        name, alpha = f"skull {number + 1}", rng.standard_normal(self.skull_model.n_components)
        try:
            with threadpool_limits(1):
                result, state = series.sample(self.skull_model.skull(alpha), rng)
                return Pair.of(name, result, state, alpha, STILL, Placing.upright(self.face_model))
        except Exception as error:  # one odd skull must not end a long build
            return Pair(name, f"{type(error).__name__}: {error}")

    @cached_property
    def _series(self) -> Series:
        return Series.for_draws(
            self.skull_model, self.face_model, self.tissue, self.kind, self.person
        )

    @property
    def recipe(self) -> dict[str, Any]:
        """All that a skull's faces depend on, in words."""
        models = {"face model": self.face_model, "skull model": self.skull_model}
        return {
            **{
                key: f"{described(vars(m))}, {m.n_components} components"
                for key, m in models.items()
            },
            "set of face landmarks": _checksum([json.dumps(self.face_model.landmarks).encode()]),
            "model": self.kind,
            "person": repr(self.person),
            "tissue prior": _checksum(self._depths()),
            "seed": self.seed,
            "version of faceskull": versions()["faceskull"],
        }

    def _depths(self) -> Iterator[bytes]:
        table, correlation = table_of(self.tissue, DEPTH_SITES).of_person(self.person)
        swaps = swaps_of(self.tissue, [s for s in SITES if s in self.skull_model.landmarks])
        own = [swap.log_density if swap.draws is None else swap.draws for swap in swaps]
        for array in (table.mean, table.sd, correlation, *own):
            yield array.round(6).tobytes()


def _checksum(parts: Iterable[bytes]) -> str:
    return f"checksum {hashlib.sha256(b''.join(parts)).hexdigest()[:12]}"
