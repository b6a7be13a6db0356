"""Every name of PyMC's and PyTensor's that we use and that their API reference leaves out.

pyproject.toml bounds both versions, and tests/test_assumptions.py checks what we rely on.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
from pymc.blocking import RaveledVars
from pymc.pytensorf import compile, join_nonshared_inputs, make_shared_replacements
from pymc.sampling.mcmc import assign_step_methods, instantiate_steppers
from pymc.step_methods.compound import Competence
from pymc.util import get_value_vars_from_user_vars
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.link.numba.dispatch.basic import register_funcify_default_op_cache_key

__all__ = [
    "Competence",
    "RaveledVars",
    "assign_step_methods",
    "compile",
    "get_value_vars_from_user_vars",
    "instantiate_steppers",
    "join_nonshared_inputs",
    "make_shared_replacements",
    "register_funcify_default_op_cache_key",
]


def cell_of(variable: SharedVariable) -> list[np.ndarray]:
    """A list whose one item is always the variable's present value."""
    return variable.container.storage


def numba_function(function: Any) -> Callable[..., Any] | None:
    """What a PyTensor function calls, if Numba is its backend. It keeps no state."""
    return found if hasattr(found := getattr(function.vm, "jit_fn", None), "overloads") else None


def reset_scaling_to(step: pm.Metropolis, scaling: np.ndarray) -> None:
    """Set the scales that each chain starts to tune from."""
    step.scaling = step._untuned_settings["scaling"] = scaling
