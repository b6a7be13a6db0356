"""Short runs on many like skulls, with one compiled model and one fitted guide."""

from typing import Any

import numpy as np
import pymc as pm
import xarray as xr
from pytensor.graph import Constant
from pytensor.graph.traversal import ancestors
from pytensor.tensor.sharedvar import TensorSharedVariable
from threadpoolctl import threadpool_limits

from faceskull.diagnostics.convergence import Convergence, pooled_convergence
from faceskull.geometry.face_model import FaceModel
from faceskull.geometry.skull import Skull
from faceskull.geometry.skull_model import SkullModel
from faceskull.inference.approximation import GuideFitter
from faceskull.inference.sampling import sample
from faceskull.inference.space import Space
from faceskull.inference.starts import dispersed_starts
from faceskull.inference.steps import JointMetropolis
from faceskull.models.face_given_skull import default_model, face_given_skull
from faceskull.models.hints import hints
from faceskull.models.tissue.person import Person
from faceskull.models.tissue.priors import Tissue

_CHAINS, _TUNE, _THIN = 4, 8, 2
_SHARES = (0.9, 0.07, 0.03, 0)  # of the moves: pooling needs the bulk, which long glides mix
_ROUNDS = (160, 40, 50, 80, 150, 300, 600)  # draws a chain; each only if those before fall short
_FULL_RUN_DRAWS = 600
_BROAD_COMPONENTS = 5
_MAX_BORROWING = 2.0  # how far a borrowed correction may move fullness, in its SDs


class Series:
    """The posteriors of skulls like `usual`. Each result depends on its skull and seed alone."""

    def __init__(
        self, usual: Skull, face_model: FaceModel, tissue: Tissue, kind: Any, person: Person
    ) -> None:
        def own_model(skull: Skull) -> pm.Model:
            return face_given_skull(skull, face_model, tissue, kind, **vars(person))

        def quick_model(skull: Skull) -> pm.Model:
            if kind != "default":
                return own_model(skull)
            return default_model(skull, face_model, tissue, person, model.correction)

        model, self._own_model, self._quick_model = own_model(usual), own_model, quick_model
        point = model.initial_point(0)
        self._fitter = GuideFitter(Space(model, model.continuous_value_vars, point))
        self._guide = self._fitter.fit(np.random.default_rng(0))
        self._step = step = JointMetropolis(model=model, guide=self._guide, initial_point=point)
        self._variables = model.free_RVs + model.deterministics
        self._values = step.space.function(model.replace_rvs_by_values(self._variables))
        self._outline, self._data = _taken_apart(model)

    @classmethod
    def for_draws(
        cls, skulls: SkullModel, face_model: FaceModel, tissue: Tissue, kind: Any, person: Person
    ) -> Series:
        """For skulls that are drawn from a skull model."""
        # Of average build, but as irregular as a draw: the mean skull is smoother than any.
        alpha = np.sqrt(2) * np.cos(np.arange(skulls.n_components))
        alpha[:_BROAD_COMPONENTS] = 0
        with threadpool_limits(1):
            return cls(skulls.skull(alpha), face_model, tissue, kind, person)

    def sample(self, skull: Skull, rng: np.random.Generator) -> tuple[xr.DataTree, Convergence]:
        """A result that is good enough to be pooled, unless even a full run falls short."""
        with threadpool_limits(1):
            found = self._quickly(skull, rng)
        if found:
            return found
        options: dict[str, Any] = {"max_draws": _FULL_RUN_DRAWS, "cores": 1, "progressbar": False}
        result = sample(self._own_model(skull), random_seed=int(rng.integers(2**31)), **options)
        return result, pooled_convergence(result)

    def take_data(self, model: pm.Model) -> bool:
        """Give the compiled functions the data of `model`, if its graph is theirs."""
        outline, data = _taken_apart(model)
        if outline == self._outline:
            for own, other in zip(self._data, data, strict=True):
                own.set_value(other.get_value(borrow=True), borrow=True)
        return outline == self._outline

    def _quickly(
        self, skull: Skull, rng: np.random.Generator
    ) -> tuple[xr.DataTree, Convergence] | None:
        model, step = self._quick_model(skull), self._step
        if not self.take_data(model):
            return None
        step.rng = rng
        step.reset_tuning()
        step.steer_by(self._fitter.moved(self._guide, rng))
        if step.guide.slopes and not step.guide.leaps:
            step.thin, step.shares = _THIN, np.array(_SHARES)
        starts = dispersed_starts(step.space, step.guide, step.logp, _CHAINS, rng, tries=8)
        ends = [step.walk(step.space.as_vector(start), 1, _TUNE)[-1] for start in starts]
        chains: list[list] = [[] for _ in ends]
        for draws in _ROUNDS:
            for number, chain in enumerate(chains):
                walked = step.walk(ends[number], draws)
                chain += map(self._values, walked)
                ends[number] = walked[-1]
            posterior = self._posterior(model, chains)
            state = pooled_convergence(xr.DataTree.from_dict({"posterior": posterior}))
            if state.can_be_pooled:
                break
        else:
            return None
        if "fullness" in posterior:
            if abs(posterior["fullness"].mean()) > _MAX_BORROWING:
                return None
            posterior = _with_fullness_restored(posterior)
        groups = {"posterior": posterior, "constant_data": _constant_data(model)}
        return xr.DataTree.from_dict(groups), state

    def _posterior(self, model: pm.Model, chains: list[list]) -> xr.Dataset:
        return xr.Dataset(
            {
                var.name: (
                    ("chain", "draw", *model.named_vars_to_dims.get(var.name, ())),
                    np.array([[draw[at] for draw in chain] for chain in chains]),
                )
                for at, var in enumerate(self._variables)
            },
            {"site": list(model.coords["site"])},
        )


def _taken_apart(model: pm.Model) -> tuple[list, list[TensorSharedVariable]]:
    """What a model's graph is made of, and its data, each in an order that the graph sets."""
    observed = [model.rvs_to_values[rv] for rv in model.observed_RVs]
    terms = model.basic_RVs + model.potentials + model.deterministics
    variables = list(ancestors([*terms, *observed, *hints(model).smooth.values()]))
    outline = [
        var.signature() if isinstance(var, Constant) else (str(var.owner_op), var.type)
        for var in variables
    ]
    return outline, [var for var in variables if isinstance(var, TensorSharedVariable)]


def _constant_data(model: pm.Model) -> xr.Dataset:
    dims = model.named_vars_to_dims
    return xr.Dataset(
        {
            var.name: (dims[var.name], var.data if isinstance(var, Constant) else var.get_value())
            for var in model.data_vars
        }
    )


def _with_fullness_restored(posterior: xr.Dataset) -> xr.Dataset:
    """Draws moved along their regression on fullness, until that has its prior's mean and SD.

    A skull's own correction for build would do that, but takes longer than its chains.
    """
    dims, fullness = ("chain", "draw"), posterior["fullness"]
    scores = (fullness - fullness.mean()) / fullness.std()
    return posterior + (posterior * scores).mean(dims) / fullness.std() * (scores - fullness)
