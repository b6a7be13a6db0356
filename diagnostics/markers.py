"""Each marker against its prior, against the other markers, and against the bone."""

from dataclasses import dataclass

import numpy as np
import xarray as xr
from scipy.interpolate import make_interp_spline
from scipy.special import ndtri

from faceskull.formats.results import recorded_mesh
from faceskull.geometry.meshes import distances_to

MAX_CONFLICT = 3.2  # by chance, one of 36 markers passes it in one case in twenty
MAX_GAP_MM = 3.0  # five times the usual error of placement
_LEAST_INFORMATION = 0.15  # where the rest say less of a depth, its conflict is mostly noise
_ENDS = np.array([0.05, 0.95])


@dataclass(frozen=True)
class MarkerFit:
    """A marker's posterior depth beside its prior. Lengths are millimetres."""

    site: str
    depth: float
    low: float  # the central 90%
    high: float
    prior_mean: float
    prior_sd: float
    prior_low: float
    prior_high: float
    conflict: float  # in SDs; positive if the rest put the skin farther out than this marker does
    off_bone: float  # NaN for markers alone

    @property
    def doubts(self) -> str:
        """Why the marker may be misplaced, or nothing."""
        side = "far in" if self.conflict > 0 else "far out"
        reasons = {
            f"{self.off_bone:.0f} mm off the bone": self.off_bone > MAX_GAP_MM,
            f"too {side} for the rest": abs(self.conflict) > MAX_CONFLICT,
        }
        return ", and ".join(reason for reason, holds in reasons.items() if holds)


def marker_fits(result: xr.DataTree) -> tuple[MarkerFit, ...]:
    """The markers, the most doubtful first. A model with no `tissue` term has none."""
    if "constant_data" not in result or "tissue_mean" not in result["constant_data"]:
        return ()
    data = result["constant_data"].to_dataset()
    prior = _Prior(data)
    # By position, since nutpie drops the names of dimensions.
    at = data.get_index("site").get_indexer(prior.sites)
    depth = np.asarray(result["posterior/depth"]).reshape(-1, data.sizes["site"])[:, at]
    bone, positions = recorded_mesh(data), data["site_position"].values[at]
    columns = (
        depth.mean(axis=0),
        *np.quantile(depth, _ENDS, axis=0),
        prior.mean,
        prior.sd,
        *make_interp_spline(prior.scores, prior.quantiles, 1)(ndtri(_ENDS)),
        prior.conflicts(depth),
        distances_to(positions, *bone) if len(bone[1]) else np.full(len(at), np.nan),
    )
    rows = np.column_stack(columns)[: data.sizes["marker"]].tolist()
    fits = [MarkerFit(site, *row) for site, row in zip(prior.sites, rows, strict=False)]
    return tuple(sorted(fits, key=_doubt, reverse=True))


def _doubt(fit: MarkerFit) -> tuple[bool, float]:
    gap = np.nan_to_num(fit.off_bone)
    return bool(fit.doubts), np.hypot(fit.conflict / MAX_CONFLICT, gap / MAX_GAP_MM)


class _Prior:
    """The prior on depths as a result records it. What it does not record is normal and untied."""

    def __init__(self, data: xr.Dataset) -> None:
        groups = [name for name in ("tissue", "vault") if f"{name}_mean" in data]
        means, sds = ([data[f"{name}_{part}"] for name in groups] for part in ("mean", "sd"))
        self.sites = [str(site) for mean in means for site in mean[mean.dims[0]].values]
        self.mean, self.sd = np.concatenate(means), np.concatenate(sds)
        self.scores = np.asarray(data.get("normal_score", [-1.0, 1.0]))
        shapes = [
            data.get(f"{name}_quantile", np.outer(self.scores, np.ones(len(mean))))
            for name, mean in zip(groups, means, strict=True)
        ]
        # The last term keeps them rising where a prior is narrower than its grid.
        self.quantiles = self.mean + self.sd * np.hstack(shapes) + 1e-6 * self.scores[:, None]
        self.precision = np.eye(len(self.sites))
        if "depth_correlation" in data:
            tied = [self.sites.index(site) for site in data["related_site"].values]
            self.precision[np.ix_(tied, tied)] = np.linalg.inv(data["depth_correlation"].values)
        self.differences = np.zeros((0, len(self.sites)))  # left minus right, in SDs
        if "pair_sd" in data:
            pairs = data["pair"].values.astype(str)[:, None]
            left, right = (np.strings.add(pairs, side) == self.sites for side in ("_L", "_R"))
            self.differences = (1.0 * left - right) / data["pair_sd"].values[:, None]

    def conflicts(self, depth: np.ndarray) -> np.ndarray:
        """A score test for a shift in each site's prior, from posterior draws of `depth`.

        In a linear, normal model this is exactly the site's standardised residual when it is left
        out of the fit. It takes no refit, and no importance weights, which fail for an outlier.
        """
        curves = [make_interp_spline(column, self.scores, 1) for column in self.quantiles.T]
        scores = np.transpose([curve(d) for curve, d in zip(curves, depth.T, strict=True)])
        apart = self.differences * self.sd
        pulls = scores @ self.precision + depth @ self.differences.T @ apart
        pulls /= np.sqrt(np.diag(self.precision) + (apart**2).sum(axis=0))
        return pulls.mean(axis=0) / np.sqrt(np.maximum(1 - pulls.var(axis=0), _LEAST_INFORMATION))
