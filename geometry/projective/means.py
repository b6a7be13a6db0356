"""The group (RP³)^q, its Veronese-Whitney means, and the difference of two (sections 2.1 and 3.2).

Quaternions are (x, y, z, t). The kernels keep theirs in tuples, and so in registers.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from faceskull.geometry.jit import njit

SINGULAR = 1e-8  # a gap between eigenvalues, or a last coordinate, below this

type Four = tuple[Any, Any, Any, Any]
type Symmetric = tuple[Four, Four, Four, Four]

_OPTIONS: dict[str, Any] = {"fastmath": {"contract", "arcp", "nsz"}, "error_model": "numpy"}
_inline = register_jitable(forceinline=True, **_OPTIONS)


class Mean(NamedTuple):
    axis: np.ndarray  # (..., landmark, 4), of either sign
    eigenvalues: np.ndarray  # ascending; the last is 1 if all observations agree


def vw_mean(shapes: np.ndarray) -> Mean:
    """Of unit vectors, (..., observation, landmark, 4)."""
    rows = np.moveaxis(shapes, -3, -2)
    values, vectors = np.linalg.eigh(rows.mT @ rows / rows.shape[-2])
    return Mean(vectors[..., -1], values)


def product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Hamilton's, along the last axis."""
    first, second = (tuple(np.moveaxis(np.asarray(one, float), -1, 0)) for one in (a, b))
    return np.stack(_product(first, second), axis=-1)


def conjugate(a: np.ndarray) -> np.ndarray:
    """The inverse, in RP³."""
    return np.multiply(a, (-1, -1, -1, 1))


def change(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The δ with `first` = `second` δ."""
    return product(conjugate(second), first)


def chart(a: np.ndarray) -> np.ndarray:
    """Three numbers, which are 0 at the identity."""
    return a[..., :3] / a[..., 3:]


def differences(shapes: np.ndarray, rows: np.ndarray, first: int) -> tuple[np.ndarray, np.ndarray]:
    """D and its standard error, (resample, landmark, 3), or NaN where there is none.

    Each of `rows` lists observations of `shapes`: so many of the `first` group, then the second's.
    """
    return _differences(np.ascontiguousarray(shapes.swapaxes(0, 1)), rows, first, False)[:2]


def covariances(shapes: np.ndarray, first: int) -> np.ndarray:
    """Each group's part in that of D, (2, 3q, 3q), by the delta method."""
    by_landmark, rows = np.ascontiguousarray(shapes.swapaxes(0, 1)), np.arange(len(shapes))[None]
    influence = _differences(by_landmark, rows, first, True)[2].reshape(len(shapes), -1)
    return np.array([part.T @ part for part in np.split(influence, [first])])


@njit(nogil=True, **_OPTIONS)
def _differences(
    shapes: np.ndarray, rows: np.ndarray, first: int, keeps: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    count, total = len(shapes), rows.shape[1]
    found, errors = np.empty((len(rows), count, 3)), np.empty((len(rows), count, 3))
    influence, ends = np.empty((total, count, 3)), (0, first, total)
    for at in range(count):
        for r in range(len(rows)):
            one = _moments(shapes, at, rows, r, 0, first)
            two = _moments(shapes, at, rows, r, first, total)
            m1, m2 = _top(one), _top(two)
            h = _product(_conjugate(m2), m1)
            over = 1 / h[3] if abs(h[3]) >= SINGULAR else np.nan
            x, y, z = h[0] * over, h[1] * over, h[2] * over
            # The slopes of D in h.
            by_h = (
                (over, 0.0, 0.0, -x * over),
                (0.0, over, 0.0, -y * over),
                (0.0, 0.0, over, -z * over),
            )
            sx = sy = sz = 0.0
            for group in range(2):
                m, other, sign = (m2, m1, -1.0) if group else (m1, m2, 1.0)
                response = _response(two if group else one, m)
                a = _times(response, _product(other, _conjugate(by_h[0], sign)))
                b = _times(response, _product(other, _conjugate(by_h[1], sign)))
                c = _times(response, _product(other, _conjugate(by_h[2], sign)))
                n = ends[group + 1] - ends[group]
                scale = 1 / np.sqrt(n * (n - 1.0))
                for i in range(ends[group], ends[group + 1]):
                    v = _shape(shapes, at, rows[r, i])
                    along = _dot(m, v) * scale
                    px, py, pz = _dot(a, v) * along, _dot(b, v) * along, _dot(c, v) * along
                    sx, sy, sz = sx + px * px, sy + py * py, sz + pz * pz
                    if keeps:
                        influence[i, at, 0], influence[i, at, 1], influence[i, at, 2] = px, py, pz
            found[r, at, 0], found[r, at, 1], found[r, at, 2] = x, y, z
            errors[r, at, 0], errors[r, at, 1] = np.sqrt(sx), np.sqrt(sy)
            errors[r, at, 2] = np.sqrt(sz)
    return found, errors, influence


@_inline
def _moments(
    shapes: np.ndarray, at: int, rows: np.ndarray, r: int, start: int, end: int
) -> Symmetric:
    a = b = c = d = (0.0, 0.0, 0.0, 0.0)
    for i in range(start, end):
        v = _shape(shapes, at, rows[r, i])
        a, b, c, d = _plus(a, v[0], v), _plus(b, v[1], v), _plus(c, v[2], v), _plus(d, v[3], v)
    return _scaled(_symmetric(a, b, c, d), 1 / (end - start))


@_inline
def _top(m: Symmetric) -> Four:
    """The first eigenvector of a matrix of trace 1, by squaring; NaN if the second is as great."""
    for _ in range(31):
        m = _symmetric(_times(m, m[0]), _times(m, m[1]), _times(m, m[2]), _times(m, m[3]))
        purity = m[0][0] + m[1][1] + m[2][2] + m[3][3]
        if purity > 1 - 1e-7:
            row, size = m[0], m[0][0]
            if m[1][1] > size:
                row, size = m[1], m[1][1]
            if m[2][2] > size:
                row, size = m[2], m[2][2]
            if m[3][3] > size:
                row = m[3]
            return _plus((0.0, 0.0, 0.0, 0.0), 1 / np.sqrt(_dot(row, row)), row)
        m = _scaled(m, 1 / purity)
    return np.nan, np.nan, np.nan, np.nan


@_inline
def _response(moments: Symmetric, m: Four) -> Symmetric:
    """(λ₄ I - M + m mᵀ)⁻¹. Across m it is the sum of g gᵀ / (λ₄ - λ) over the other eigenpairs."""
    top, less = _dot(m, _times(moments, m)), _scaled(moments, -1.0)
    a = _plus(_plus(less[0], m[0], m), top, (1.0, 0.0, 0.0, 0.0))
    b = _plus(_plus(less[1], m[1], m), top, (0.0, 1.0, 0.0, 0.0))
    c = _plus(_plus(less[2], m[2], m), top, (0.0, 0.0, 1.0, 0.0))
    d = _plus(_plus(less[3], m[3], m), top, (0.0, 0.0, 0.0, 1.0))
    cofactors = _symmetric(_cross(b, c, d), _cross(a, d, c), _cross(a, b, d), _cross(a, c, b))
    return _scaled(cofactors, 1 / _dot(a, cofactors[0]))


@_inline
def _cross(u: Four, v: Four, w: Four) -> Four:
    """The vector whose product with any x is det(x, u, v, w)."""
    xy, xz, xt = v[0] * w[1] - v[1] * w[0], v[0] * w[2] - v[2] * w[0], v[0] * w[3] - v[3] * w[0]
    yz, yt, zt = v[1] * w[2] - v[2] * w[1], v[1] * w[3] - v[3] * w[1], v[2] * w[3] - v[3] * w[2]
    return (
        u[1] * zt - u[2] * yt + u[3] * yz,
        u[2] * xt - u[0] * zt - u[3] * xz,
        u[0] * yt - u[1] * xt + u[3] * xy,
        u[1] * xz - u[0] * yz - u[2] * xy,
    )


@_inline
def _product(a: Any, b: Any) -> Four:
    return (
        a[3] * b[0] + a[0] * b[3] + a[1] * b[2] - a[2] * b[1],
        a[3] * b[1] + a[1] * b[3] + a[2] * b[0] - a[0] * b[2],
        a[3] * b[2] + a[2] * b[3] + a[0] * b[1] - a[1] * b[0],
        a[3] * b[3] - a[0] * b[0] - a[1] * b[1] - a[2] * b[2],
    )


@_inline
def _conjugate(a: Four, sign: float = -1.0) -> Four:
    return sign * a[0], sign * a[1], sign * a[2], a[3]


@_inline
def _shape(shapes: np.ndarray, at: int, row: int) -> Four:
    return shapes[at, row, 0], shapes[at, row, 1], shapes[at, row, 2], shapes[at, row, 3]


@_inline
def _symmetric(a: Four, b: Four, c: Four, d: Four) -> Symmetric:
    """From the upper triangle, so that the compiler drops the sums for the rest."""
    return a, (a[1], b[1], b[2], b[3]), (a[2], b[2], c[2], c[3]), (a[3], b[3], c[3], d[3])


@_inline
def _scaled(m: Symmetric, by: float) -> Symmetric:
    zero = 0.0, 0.0, 0.0, 0.0
    return (
        _plus(zero, by, m[0]),
        _plus(zero, by, m[1]),
        _plus(zero, by, m[2]),
        _plus(zero, by, m[3]),
    )


@_inline
def _plus(a: Four, by: float, b: Four) -> Four:
    return a[0] + by * b[0], a[1] + by * b[1], a[2] + by * b[2], a[3] + by * b[3]


@_inline
def _times(m: Symmetric, v: Four) -> Four:
    return _dot(m[0], v), _dot(m[1], v), _dot(m[2], v), _dot(m[3], v)


@_inline
def _dot(a: Four, b: Four) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3]
