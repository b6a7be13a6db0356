"""Many small homogeneous systems at once. LAPACK spends longer on a call than on its sums."""

import numpy as np

from faceskull.geometry.jit import njit

_TINY = 1e-30


def null_vectors(designs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The last right singular vector of each matrix, (..., row, column).

    With it comes the second least singular value over the greatest, too low by up to the number
    of columns.
    """
    *batch, rows, columns = designs.shape
    vectors, ratios = _null_vectors(np.ascontiguousarray(designs).reshape(-1, rows, columns))
    return vectors.reshape(*batch, columns), ratios.reshape(batch)


@njit(nogil=True, fastmath={"reassoc", "contract"}, error_model="numpy")
def _null_vectors(designs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    count, rows, size = designs.shape
    vectors, ratios = np.empty((count, size)), np.empty(count)
    columns, upper = np.empty((size, rows + 1)), np.empty((size, size))
    inverse, power = np.zeros((size, size)), np.empty((size, size))
    for at in range(count):
        norm = _TINY
        for j in range(size):
            columns[j, rows] = 0.0
            for i in range(rows):
                columns[j, i] = designs[at, i, j]
                norm += columns[j, i] ** 2
        _inverse_factor(columns, upper, inverse, norm * _TINY)
        # Squaring the inverse leaves its greatest part, however near the next one is.
        for _ in range(60):
            if _squared(inverse, power) > 1 - 1e-15:
                break
            inverse, power = power, inverse
        best = 0
        for j in range(size):
            best = j if power[j, j] > power[best, best] else best
        for j in range(size):
            vectors[at, j] = power[best, j] / np.sqrt(power[best, best])
            columns[j, rows] = vectors[at, j] * np.sqrt(norm)
            for i in range(rows):
                columns[j, i] = designs[at, i, j]
        ratios[at] = 1 / np.sqrt(norm * _inverse_factor(columns, upper, inverse, norm * _TINY))
    return vectors, ratios


@njit(nogil=True, fastmath={"reassoc", "contract"}, error_model="numpy")
def _inverse_factor(
    columns: np.ndarray, upper: np.ndarray, inverse: np.ndarray, floor: float
) -> float:
    """R of a QR factorisation, by Gram-Schmidt; and its inverse, whose squared norm is returned."""
    size, rows = columns.shape
    for j in range(size):
        square = floor
        for i in range(rows):
            square += columns[j, i] ** 2
        upper[j, j] = np.sqrt(square)
        for later in range(j + 1, size):
            along = 0.0
            for i in range(rows):
                along += columns[j, i] * columns[later, i]
            upper[j, later] = along / upper[j, j]
            along /= square
            for i in range(rows):
                columns[later, i] -= along * columns[j, i]
    total = 0.0
    for j in range(size):
        for i in range(size - 1, -1, -1):
            rest = 1.0 if i == j else 0.0
            for k in range(i + 1, j + 1):
                rest -= upper[i, k] * inverse[k, j]
            inverse[i, j] = rest / upper[i, i]
            total += inverse[i, j] ** 2
    return total


@njit(nogil=True, fastmath={"reassoc", "contract"}, error_model="numpy")
def _squared(matrix: np.ndarray, out: np.ndarray) -> float:
    """M Mᵀ, scaled to a trace of 1. Returns its squared norm, which is 1 at rank 1."""
    size, trace, norm = len(matrix), 0.0, 0.0
    for i in range(size):
        for j in range(i + 1):
            total = 0.0
            for k in range(size):
                total += matrix[i, k] * matrix[j, k]
            out[i, j] = out[j, i] = total
        trace += out[i, i]
    scale = 1 / trace
    for i in range(size):
        for j in range(size):
            out[i, j] *= scale
            norm += out[i, j] ** 2
    return norm
