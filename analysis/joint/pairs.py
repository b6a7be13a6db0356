"""What a joint model takes from one result: its skull, and the mean and spread of its faces."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from faceskull.analysis.joint.face_space import Placing
from faceskull.diagnostics.convergence import POOLED_ESS, POOLED_RHAT, Convergence
from faceskull.formats.atomic import writing
from faceskull.formats.provenance import provenance
from faceskull.formats.record import discrepancy_record, recorded_discrepancy
from faceskull.formats.results import draws, poses
from faceskull.geometry.discrepancy import Discrepancy
from faceskull.geometry.pose import Pose

_ARRAYS = ("skull", "mean", "covariance")
_FACTS = ("name", "problem", "rhat", "ess", "assumptions")


@dataclass(frozen=True, eq=False)
class Pair:
    """With a `problem`, it is reported and not pooled."""

    name: str
    problem: str = ""
    rhat: float = np.nan
    ess: float = np.nan
    skull: np.ndarray = field(default_factory=lambda: np.empty(0))  # its coefficients
    mean: np.ndarray = field(default_factory=lambda: np.empty(0))  # a row of a `FaceSpace`
    covariance: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    discrepancy: Discrepancy | None = None
    assumptions: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        name: str,
        result: xr.DataTree,
        state: Convergence,
        skull: np.ndarray,
        pose: Pose,
        placing: Placing,
    ) -> Pair:
        """`pose` lays the model's skull with the coefficients `skull` over the result's."""
        if not state.can_be_pooled:
            problem = (
                f"R-hat {state.rhat:.3f} and ESS {state.ess:.0f}, where at most {POOLED_RHAT} and "
                f"at least {POOLED_ESS} are needed"
            )
            return cls(name, problem, state.rhat, state.ess)
        bumps = recorded_discrepancy(result["constant_data"].to_dataset())
        shape = [draws(result, key) for key in ("alpha", "discrepancy")[: 2 if bumps else 1]]
        rows = np.hstack([placing.rows(pose.inverse.after(poses(result))), *shape])
        moments = rows.mean(axis=0), np.cov(rows.T)
        assumptions = provenance(result).get("assumptions", {})
        return cls(name, "", state.rhat, state.ess, skull, *moments, bumps, assumptions)

    def save(self, path: Path) -> None:
        arrays = {name: getattr(self, name) for name in _ARRAYS}
        if self.discrepancy:
            arrays |= {name: one for name, (_, one) in discrepancy_record(self.discrepancy).items()}
        facts = json.dumps({name: getattr(self, name) for name in _FACTS})
        with writing(path) as draft:
            np.savez(draft, allow_pickle=False, facts=facts, **arrays)

    @classmethod
    def load(cls, path: Path) -> Pair:
        with np.load(path) as kept:
            arrays = {name: kept[name] for name in _ARRAYS}
            facts = json.loads(kept["facts"].item())
            return cls(**facts, **arrays, discrepancy=recorded_discrepancy(kept))
