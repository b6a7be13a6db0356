"""Where chains start."""

import numpy as np

from faceskull.inference.guide import Guide
from faceskull.inference.quadratic import LogDensity
from faceskull.inference.space import Point, Space

_SPREADS = (1.5, 1.0, 0.5)  # the narrower ones are for priors with tight bounds


def dispersed_starts(
    space: Space,
    guide: Guide,
    logp: LogDensity,
    chains: int,
    rng: np.random.Generator,
    tries: int = 25,
) -> list[Point]:
    """Points spread wider than the posterior, so that R-hat can see a chain that lags behind.

    Of the `tries` for each chain, the least probable half is passed over: those have a ray on the
    wrong fold of skin, or skin deep in the bone.
    """
    for spread in _SPREADS:
        candidates = guide.draws(tries * chains, rng, spread)
        densities = np.array([logp(q) for q in candidates])
        allowed = np.isfinite(densities)
        if allowed.sum() >= 2 * chains:
            usable = candidates[allowed][densities[allowed] >= np.median(densities[allowed])]
            return [space.as_point(q) for q in rng.choice(usable, chains, replace=False)]
    terms = space.model.point_logps(space.as_point(candidates[densities.argmin()]))
    blocking = ", ".join(name for name, value in terms.items() if not np.isfinite(value))
    raise ValueError(
        f"found no start that these terms allow: {blocking}. Widen their bounds, or pass initvals="
    )
