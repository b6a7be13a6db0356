"""What terms tell the sampler about their shape. Hints change its speed, never its target."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pymc as pm
from pytensor.tensor import TensorVariable


@dataclass
class Hints:
    smooth: dict[str, TensorVariable] = field(default_factory=dict)  # in place of a term's logp
    leaps: list[np.ndarray] = field(default_factory=list)  # changes of `depth` between modes
    draws: dict[str, np.ndarray] = field(default_factory=dict)  # roughly from the posterior
    ridge: dict[str, np.ndarray] = field(default_factory=dict)  # two points along its slowest way
    # Only on the command line: calls that wait for data of the model, which a fork is working out.
    unfinished: list[Callable[[], object]] = field(default_factory=list)


def hints(model: pm.Model | None = None) -> Hints:
    return vars(pm.modelcontext(model).root).setdefault("sampler_hints", Hints())
