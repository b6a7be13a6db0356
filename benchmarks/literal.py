"""The projective formulas as they are printed, in plain NumPy: to test against, and to time."""

import numpy as np


def times(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    vector = a[..., 3:] * b[..., :3] + b[..., 3:] * a[..., :3] + np.cross(a[..., :3], b[..., :3])
    scalar = a[..., 3:] * b[..., 3:] - (a[..., :3] * b[..., :3]).sum(axis=-1, keepdims=True)
    return np.concatenate([vector, scalar], axis=-1)


def bar(a: np.ndarray) -> np.ndarray:
    return a * (-1, -1, -1, 1)


def mean_and_influence(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values, g = np.linalg.eigh(np.einsum("nqi,nqj->qij", y, y) / len(y))
    along = np.einsum("nqi,qij->nqj", y, g)
    weights = along[..., :3] * along[..., 3:] / (values[:, 3:] - values[:, :3])
    return g[..., 3], np.einsum("nqj,qij->nqi", weights, g[..., :3])


def difference(one: np.ndarray, two: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """D, and for each group the rows whose products sum to its covariance."""
    (m1, u1), (m2, u2) = mean_and_influence(one), mean_and_influence(two)
    h = times(bar(m2), m1)
    d = h[:, :3] / h[:, 3:]
    parts = [
        (w[..., :3] - d * w[..., 3:]) / h[:, 3:] for w in (times(bar(m2), u1), times(bar(u2), m1))
    ]
    return d.ravel(), [p.reshape(len(p), -1) / np.sqrt(len(p) * (len(p) - 1)) for p in parts]


def bootstrap(one: np.ndarray, two: np.ndarray, resamples: int) -> np.ndarray:
    """Each resample's max-T."""
    rng, d, extremes = np.random.default_rng(0), difference(one, two)[0], np.empty(resamples)
    for at in range(resamples):
        again, parts = difference(*(y[rng.integers(len(y), size=len(y))] for y in (one, two)))
        extremes[at] = np.max(np.abs(again - d) / np.sqrt(sum((p**2).sum(axis=0) for p in parts)))
    return extremes


def two_views(views: np.ndarray) -> np.ndarray:
    """The homogeneous points of one pair, (view, landmark, 2)."""
    centred = views - views.mean(axis=1, keepdims=True)
    centred *= 2**0.5 / np.linalg.norm(centred, axis=2).mean(axis=1)[:, None, None]
    a, b = np.insert(centred, 2, 1, axis=2)
    u, s, vt = np.linalg.svd(
        np.linalg.svd((b[:, :, None] * a[:, None]).reshape(-1, 9)).Vh[-1].reshape(3, 3)
    )
    f, e = (u * s * (1, 1, 0)) @ vt, u[:, 2]
    for _ in range(5):
        g = np.c_[(b @ f)[:, :2], (a @ f.T)[:, :2]]
        step = g * (np.vecdot(b, a @ f.T) / np.vecdot(g, g))[:, None]
        a[:, :2] -= step[:, :2]
        b[:, :2] -= step[:, 2:]
    across = np.cross(b, e)
    return np.c_[
        a, -np.vecdot(np.cross(b, np.cross(e, a @ f.T)), across) / np.vecdot(across, across)
    ]
