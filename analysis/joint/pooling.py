"""Fitting one Gaussian to many skulls and their faces."""

import logging
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from faceskull.analysis.joint.face_space import POSE, FaceSpace, Placing
from faceskull.analysis.joint.model import JointModel
from faceskull.analysis.joint.pairs import Pair
from faceskull.geometry.errors import InputError
from faceskull.geometry.face_model import FaceModel
from faceskull.geometry.skull_model import SkullModel

log = logging.getLogger("faceskull")
MIN_SKULLS = 2
_MIXED = {"depths": "priors that differ among the skulls", "mixed": True}
_RIDGES = np.geomspace(1e-4, 1e4, 49)  # in mm², over the variance of a slope


def pooled(
    pairs: Iterable[Pair], face_model: FaceModel, skull_model: SkullModel, facts: dict[str, Any]
) -> JointModel:
    """Each pair is read once, and only its two rows of coefficients are kept."""
    table, skulls, means, assumed = [], [], [], set()
    first, within = None, np.zeros(())
    names: dict[bytes, int] = {}
    for number, pair in enumerate(pairs):
        table.append((pair.name, pair.rhat, pair.ess, pair.problem))
        if pair.problem:
            log.warning("Left out of the joint model: %s: %s", pair.name, pair.problem)
            continue
        first = first or pair
        _require_alike(first, pair)
        if (twin := names.setdefault(pair.mean.tobytes(), number)) != number:
            raise InputError(f"{table[twin][0]} and {pair.name} are the same result")
        skulls.append(pair.skull)
        means.append(pair.mean)
        within = within + pair.covariance
        assumed.add(repr(pair.assumptions))
    if first is None or len(means) < MIN_SKULLS:
        causes = "".join([f". {name}: {problem}" for name, *_, problem in table if problem][:3])
        raise InputError(f"a joint model needs {MIN_SKULLS} skulls, and has {len(means)}{causes}")

    bumps = len(first.discrepancy.width) if first.discrepancy else 0
    n_components = len(first.mean) - POSE - bumps
    space = FaceSpace(face_model, n_components, first.discrepancy, Placing.upright(face_model))
    with threadpool_limits(1):  # one model on any number of cores
        metric = space.metric(np.mean(means, axis=0))
        mean, slopes, between = regression(
            np.array(skulls), np.array(means), _sizes(skull_model), metric
        )
    training = pd.DataFrame(table, columns=["skull", "r_hat", "ess", "problem"]).set_index("skull")
    facts = facts | {"assumptions": _MIXED if len(assumed) > 1 else first.assumptions}
    return JointModel(
        space, skull_model, mean, slopes, within / len(means), between, training, facts
    )


def regression(
    skulls: np.ndarray, faces: np.ndarray, sizes: np.ndarray, metric: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The intercept and slopes of `faces` on `skulls`, and the covariance of what they miss.

    It is a ridge regression on `skulls @ sizes`, so a small change of the skull is expected to
    change the face little. The ridge, and what is missed, come from leaving out each skull in turn.
    """
    centre, offsets = skulls.mean(axis=0), faces - faces.mean(axis=0)
    u, lengths, vt = np.linalg.svd((skulls - centre) @ sizes, full_matrices=False)
    along = u.T @ offsets

    def missed(ridge: float) -> np.ndarray:
        kept = lengths**2 / (lengths**2 + ridge)
        leverage = u**2 @ kept + 1 / len(skulls)
        return (offsets - u * kept @ along) / (1 - leverage)[:, None]

    ridge = min(_RIDGES, key=lambda ridge: np.vdot((rest := missed(ridge)) @ metric, rest))
    slopes = (sizes @ vt.T * (lengths / (lengths**2 + ridge)) @ along).T
    rest = missed(ridge)
    return faces.mean(axis=0) - slopes @ centre, slopes, rest.T @ rest / len(rest)


def _sizes(model: SkullModel) -> np.ndarray:
    """The length of `alpha @ sizes` is how far `alpha` moves the outer bone, in millimetres."""
    rows = model.basis[model.outer_vertices].reshape(-1, model.n_components).astype(float)
    variances, axes = np.linalg.eigh(rows.T @ rows / len(model.outer_vertices))
    return axes * np.sqrt(variances.clip(0))


def _require_alike(first: Pair, other: Pair) -> None:
    fields = [
        pair.discrepancy.height if pair.discrepancy else np.empty(0) for pair in (first, other)
    ]
    is_alike = first.mean.shape == other.mean.shape and fields[0].shape == fields[1].shape
    if not (is_alike and np.allclose(fields[0], fields[1], atol=1e-3)):
        raise InputError(
            f"{first.name} and {other.name} describe a face differently. Results need the same "
            "number of components, and the same discrepancy or none"
        )
