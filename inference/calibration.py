"""Simulation-based calibration (Talts et al. 2018): does the sampler find its target?

A face is drawn from the prior times the penalty. The other terms' targets are simulated as noisy
observations of it, and the model is refitted. If the sampler is right, the true face's rank among
the draws is uniform. This checks the sampler, and says nothing of real skulls.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.stats import kstest
from threadpoolctl import threadpool_limits

from faceskull.geometry.face_model import FaceModel
from faceskull.geometry.features import clear_of_the_nose
from faceskull.geometry.sites import ANCHORS
from faceskull.geometry.skull import Skull
from faceskull.inference.approximation import GuideFitter
from faceskull.inference.space import Space
from faceskull.inference.starts import dispersed_starts
from faceskull.inference.steps import JointMetropolis
from faceskull.models import terms
from faceskull.models.face import shared
from faceskull.models.tissue.person import Person
from faceskull.models.tissue.published import MARKER_SD_MM
from faceskull.models.tissue.scores import lognormal
from faceskull.models.tissue.table import tissue_table

_POSE_SDS = {"rotation": 0.03, "translation": 3.0}  # with wider ones, few faces clear the bone
_ANCHOR_SD_MM = 3.0


class Calibration:
    """Replications on one skull, with the default model's depths, anchors and penalty."""

    def __init__(self, skull: Skull, face_model: FaceModel, discrepancy_mm: float) -> None:
        with pm.Model() as model:
            face = terms.shape_and_pose(
                face_model, skull, _POSE_SDS["rotation"], _POSE_SDS["translation"], discrepancy_mm
            )
            depth = terms.ray_depths(face, clear_of_the_nose(skull))
            sites = model.coords["site"]
            table, correlation = tissue_table(sites).of_person(Person(), MARKER_SD_MM)
            scores, _ = lognormal(depth, shared(table.mean), shared(table.sd))
            anchors = face.points([point for site, point in ANCHORS.items() if site in sites])
            # In these units, each observation has an independent error of 1.
            whitened = shared(np.linalg.inv(np.linalg.cholesky(correlation))) @ scores
            seen = pt.concatenate([whitened, anchors.ravel() / _ANCHOR_SD_MM])
            self._targets = shared(np.zeros(0))
            terms.factor("observations", pm.Normal.dist(self._targets), seen)
            terms.penetration(face, skull, softness_mm=terms.SOFTNESS_MM)

        self._space = space = Space(model, model.continuous_value_vars, model.initial_point())
        outputs = model.replace_rvs_by_values([model["penetration"], seen, depth])
        self._measure = space.function(outputs)
        self._fitter = GuideFitter(space)
        self._prior_sd = np.ones(len(space.initial))
        for name, sd in _POSE_SDS.items():
            self._prior_sd[space.blocks[name]] = sd

    def ranks(
        self, seeds: Iterable[int], draws: int = 49, kind: type[JointMetropolis] = JointMetropolis
    ) -> Iterator[np.ndarray]:
        """For each seed, the true face's rank in each parameter, each depth and the log density.

        Ranks are spread evenly within their bins and among ties, from 0 to 1.
        """
        step = None
        for seed in seeds:
            rng = np.random.default_rng(seed)
            with threadpool_limits(1):
                truth = self._simulate(rng)
                guide = self._fitter.fit(rng)
                step = step or kind(model=self._space.model, guide=guide)
                step.steer_by(guide)
                step.rng = rng
                chain = self._chain(step, draws, rng)
                values = [np.r_[q, self._measure(q)[2], step.logp(q)] for q in (truth, *chain)]
            # A ray that misses has the same depth in many draws.
            below, tied = (test(values[1:], values[0]).sum(axis=0) for test in (np.less, np.equal))
            yield (below + (tied + 1) * rng.random(len(below))) / (draws + 1)

    def _simulate(self, rng: np.random.Generator) -> np.ndarray:
        while True:  # by rejection, which is exact
            truth = self._prior_sd * rng.standard_normal(len(self._prior_sd))
            penalty, seen, _ = self._measure(truth)
            if -penalty < rng.standard_exponential():
                self._targets.set_value(seen + rng.standard_normal(len(seen)))
                return truth

    def _chain(self, step: JointMetropolis, draws: int, rng: np.random.Generator) -> list:
        (start,) = dispersed_starts(step.space, step.guide, step.logp, 1, rng)
        step.reset_tuning()
        chain = step.walk(step.space.as_vector(start), 2 * draws, step.default_tune_steps)
        return list(chain[::2])  # ranks are uniform only for independent draws


def uniformity(ranks: np.ndarray) -> float:
    """A p-value for the ranks (replication, quantity), corrected for the number of quantities.

    Their distance from the middle is tested too: that shows a posterior of the wrong width.
    """
    both = np.hstack([ranks, np.abs(2 * ranks - 1)])
    return min(1.0, both.shape[1] * kstest(both, "uniform").pvalue.min())
