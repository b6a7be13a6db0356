"""Which terms the face depends on, by power-scaling (Kallioinen et al. 2024)."""

import warnings

import arviz_stats
import numpy as np
import pandas as pd
import xarray as xr

from faceskull.diagnostics.skin import Skin

_GROUPS = ("log_prior", "log_likelihood", "log_potential")
_DIMS = ("chain", "draw")
_MIN_DRAWS = 100


def sensitivity(result: xr.DataTree, skin: Skin) -> pd.DataFrame:
    """For each term whose density the result holds: the region that it sways most, and how much.

    `noise` is what the same term gives when its draws are out of step with the faces.
    """
    regions = skin.regions[skin.probes]
    names = list(dict.fromkeys(regions.tolist()))
    means = [skin.at_probes[regions == name].mean(axis=0, dtype=float) for name in names]
    posterior = xr.Dataset({"height": (("region", *_DIMS), means)}, {"region": names})
    terms = {
        str(name): term.sum([dim for dim in term.dims if dim not in _DIMS], skipna=False)
        .transpose(*_DIMS)
        .values
        for group in _GROUPS
        if group in result
        for name, term in result[group].data_vars.items()
    }

    def psense(logp: np.ndarray) -> np.ndarray:
        groups = {"posterior": posterior, "log_likelihood": xr.Dataset({"term": (_DIMS, logp)})}
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # ArviZ's own
            # A term with a long tail gives a rough value, and `noise` shows how rough.
            warnings.filterwarnings("ignore", "Estimated shape parameter of Pareto")
            found = arviz_stats.psense(xr.DataTree.from_dict(groups), group="likelihood")
        return found["height"].values

    rows = {}
    for name, logp in terms.items():
        if logp.size >= _MIN_DRAWS and np.isfinite(logp).all() and np.ptp(logp) > 0:
            logp = logp + 1e-9 * np.random.default_rng(0).random(logp.shape)  # a count has ties
            found, noise = psense(logp), psense(np.roll(logp, logp.size // 2))
            rows[name] = found.max(), noise.max(), names[found.argmax()]
    table = pd.DataFrame([*rows.values()], [*rows], ["sensitivity", "noise", "region"])
    return table.sort_values("sensitivity", ascending=False)
