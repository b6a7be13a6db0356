"""A prior on depth, however it was given, as a table and the distributions swapped into it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor
from pytensor.graph import Constant, clone_replace
from pytensor.graph.traversal import ancestors, graph_inputs, toposort
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.op import RandomVariable
from scipy.special import ndtri

from faceskull.geometry.errors import InputError
from faceskull.geometry.sites import unsided
from faceskull.models.tissue.table import DEPTH_SITES, TissueTable, tissue_table

type Tissue = TissueTable | TensorVariable | Mapping[str | tuple[str, ...], TensorVariable] | None

GRID_MM = np.linspace(-20, 120, 2801) + 0.025  # off round numbers, where bounds tend to lie
FAR = 4.75  # a normal score
_DRAWS = 2000


@dataclass(frozen=True, eq=False)
class Swap:
    """A PyMC distribution that stands in for the table at `sites`."""

    sites: tuple[str, ...]
    dist: TensorVariable

    def __post_init__(self) -> None:
        if not isinstance(self.dist, TensorVariable) or self.dist.owner is None:
            raise TypeError("a prior must be a PyMC distribution, such as pm.Normal.dist(...)")
        shape = tuple(self.dist.shape.eval(mode="FAST_COMPILE").tolist())
        if shape not in ((), (1,), (len(self.sites),)):
            raise ValueError(
                f"the prior has the shape {shape}, but is for {len(self.sites)} markers. "
                f"Give one value for each, in this order: {', '.join(self.sites)}"
            )
        with suppress(Exception):  # some, such as Interpolated, need their numbers as constants
            pm.logp(lifted := _with_numbers_as_data(self.dist), np.ones(len(self.sites)))
            object.__setattr__(self, "dist", lifted)

    @cached_property
    def is_joint(self) -> bool:
        return pm.logp(self.dist, np.ones(len(self.sites))).ndim == 0

    @cached_property
    def is_fixed(self) -> bool:
        """Whether each site has one density: it is not joint, nor set by other random variables."""
        inputs = ancestors([pm.logp(self.dist, np.ones(len(self.sites)))])
        return not (self.is_joint or any(isinstance(v.owner_op, RandomVariable) for v in inputs))

    @cached_property
    def log_density(self) -> np.ndarray:
        """(depth on `GRID_MM`, site), for a distribution that is fixed."""
        found = pm.logp(self.dist, np.tile(GRID_MM[:, None], len(self.sites)))
        values = found.eval(mode="FAST_COMPILE")
        if not (values.max(axis=0) > -20).all():
            raise InputError("the prior on depth has no mass between -20 and 120 mm at some site")
        return values

    @cached_property
    def scores(self) -> np.ndarray:
        """The normal scores at the same depths, with straight far tails. They need no CDF."""
        mass = np.exp(self.log_density) + 1e-14
        scores = ndtri((np.cumsum(mass, axis=0) - mass / 2) / mass.sum(axis=0))
        for column in scores.T:
            low, high = np.interp([-FAR, FAR], column, GRID_MM)
            beyond = GRID_MM - GRID_MM.clip(low, high)
            column[:] = column.clip(-FAR, FAR) + FAR * beyond / (high - low)
        return scores

    @cached_property
    def draws(self) -> np.ndarray | None:
        """(draw, site), or None where the distribution has only a density."""
        try:
            draws = pm.draw(self.dist, _DRAWS, random_seed=0, mode="FAST_COMPILE")
        except NotImplementedError:
            return None
        return np.broadcast_to(draws.reshape(_DRAWS, -1), (_DRAWS, len(self.sites)))


def _with_numbers_as_data(dist: TensorVariable) -> TensorVariable:
    """So that a prior with other values is the same graph, and is not compiled anew."""
    if any(var.name and var.owner for var in ancestors([dist])):
        return dist  # it rests on variables of the model, which must not be copied
    nodes, lifted = list(toposort([dist])), {}
    # One that is made of others, such as a mixture, takes only the very types that it was made for.
    is_rigid = any(isinstance(node.op, pm.SymbolicRandomVariable) for node in nodes)
    for node in nodes:
        if isinstance(node.op, RandomVariable) and node.outputs[1].type.dtype == "float64":
            numbers = list(node.op.dist_params(node))
        elif isinstance(node.op, pm.SymbolicRandomVariable):
            numbers = [var for var in node.inputs if getattr(var, "dtype", "") == "float64"]
        else:
            continue
        for var in numbers:
            if all(isinstance(leaf, Constant) for leaf in graph_inputs([var])):
                value = np.array(
                    var.eval(mode="FAST_COMPILE"), var.type.dtype if is_rigid else float
                )
                shape = [n if is_rigid or n == 1 else None for n in var.type.shape]
                lifted[var] = pytensor.shared(value.copy("C"), shape=shape)
    found: Any = clone_replace(dist, dict(lifted), rebuild_strict=is_rigid)
    return found


def table_of(tissue: Tissue, sites: Sequence[str]) -> TissueTable:
    return tissue.at(sites) if isinstance(tissue, TissueTable) else tissue_table(sites)


def swaps_of(tissue: Tissue, sites: Sequence[str]) -> Iterator[Swap]:
    """The parts of a prior over `sites` that a mean and an SD don't describe."""
    if isinstance(tissue, TissueTable):
        if mixed := tissue.at(sites).mixed_sites:
            yield Swap(mixed, tissue.at(mixed).mixture())
    elif isinstance(tissue, Mapping):
        taken: set[str] = set()
        for key, dist in tissue.items():
            swap = Swap(_named_sites((key,) if isinstance(key, str) else key), dist)
            if twice := taken.intersection(swap.sites):
                raise InputError(f"two priors are given for {', '.join(sorted(twice))}")
            if swap.is_joint:
                raise InputError("a multivariate prior must be the whole of tissue=")
            taken.update(swap.sites)
            yield swap
    elif tissue is not None:
        yield Swap(tuple(sites), tissue)


def _named_sites(names: Sequence[str]) -> tuple[str, ...]:
    found = {name: [s for s in DEPTH_SITES if name in (s, unsided(s))] for name in names}
    if unknown := [name for name in names if not found[name]]:
        raise InputError(f"no such sites: {', '.join(unknown)}")
    return tuple(site for name in names for site in found[name])
