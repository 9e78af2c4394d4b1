"""Kernel ridge regression, with each row's prediction from a fit that leaves it out.

Both solvers take `kernel(rows)`, the kernel between those rows and the centres, and sparse targets
Y (N, C). They return the coefficients A (M, C) and the left-out predictions (N, C). The exact one
works in the targets' precision, and the other in single.

A `Family` is left out as a whole. Its queries are Q further rows that `kernel` takes, from N on,
which have no target. Their predictions without the family follow the N others.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import blas, cholesky, get_lapack_funcs

from grod._util.arrays import CHUNK_ROWS, chunks

Kernel = Callable[[Any], np.ndarray]

# Keeps the landmarks' kernel invertible when some of them nearly coincide.
JITTER = 0.01
# Rows nearer than this share of the mean distance are copies, which say nothing about new rows.
COPY_SHARE = 1e-3
NARROWEST_BANDWIDTH = 0.1  # as a share of the mean distance
BANDWIDTH_ROWS = 2000


class Family(NamedTuple):
    rows: np.ndarray
    queries: np.ndarray


def bandwidth(centres: np.ndarray, squares: np.ndarray, factor: float) -> float:
    """`factor` times the median squared distance from a centre (M, r) to the nearest other one.

    `squares` (M, 1) are their squared lengths. Only the first centres are tried, so mix them.
    """
    rows = np.arange(min(len(centres), BANDWIDTH_ROWS))
    distances = squares[rows] + squares.T - 2 * centres[rows] @ centres.T
    distances[rows, rows] = 0
    mean = float(distances.mean())
    if mean < 1e-12:
        return 1.0
    nearest = distances.min(axis=1, where=distances > COPY_SHARE * mean, initial=np.inf)
    return max(factor * float(np.median(nearest[nearest < np.inf])), NARROWEST_BANDWIDTH * mean)


def solve_exactly(
    kernel: Kernel, targets: Any, ridge: float | np.ndarray, families: Sequence[Family] = ()
) -> tuple[np.ndarray, np.ndarray]:
    """Every row is a centre. With H = (K + λI)⁻¹ and A = H Y, leaving i out gives Yᵢ − Aᵢ / Hᵢᵢ."""
    root = _inverse_root(_square(kernel, np.arange(targets.shape[0]), 1 + ridge, targets.dtype))
    dense = targets.toarray()
    coefficients = root @ (root.T @ dense)
    dense -= coefficients / np.vecdot(root, root)[:, None]

    def terms(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return root[rows], coefficients[rows]

    return coefficients, _without(
        families, dense, targets, kernel, coefficients, root, terms, False
    )


def solve_on_landmarks(
    kernel: Kernel,
    targets: Any,
    ridge: float,
    landmarks: np.ndarray,
    families: Sequence[Family] = (),
) -> tuple[np.ndarray, np.ndarray]:
    """Ridge regression on the features Φ = K R, where R Rᵀ inverts the landmarks' kernel.

    With the leverage hᵢ = φᵢᵀ (ΦᵀΦ + λI)⁻¹ φᵢ, leaving i out gives Yᵢ − (Yᵢ − Ŷᵢ) / (1 − hᵢ).
    """
    root = _inverse_root(_square(kernel, landmarks, 1 + JITTER, np.float32))
    gram = np.asfortranarray(np.diag(np.full(len(landmarks), ridge, np.float32)))
    moments = np.zeros((targets.shape[1], len(landmarks)), np.float32)
    for rows in chunks(targets.shape[0]):
        features = _times_triangle(kernel(rows), root)
        gram = blas.ssyrk(1, features.T, beta=1, c=gram, lower=True, overwrite_c=True)
        moments += targets[rows].T @ features
    gram_root = _inverse_root(gram.T)
    coefficients = root @ (gram_root @ (moments @ gram_root).T)
    both_roots = _times_triangle(root, gram_root)

    def terms(rows: Any) -> tuple[np.ndarray, np.ndarray]:
        block = kernel(rows)
        residuals = targets[rows].toarray() - block @ coefficients
        return _times_triangle(block, both_roots), residuals

    left_out = np.empty(targets.shape, np.float32)
    for rows in chunks(targets.shape[0]):
        whitened, residuals = terms(rows)
        leverages = np.vecdot(whitened, whitened)[:, None]
        left_out[rows] = targets[rows].toarray() - residuals / (1 - leverages)
    return coefficients, _without(
        families, left_out, targets, kernel, coefficients, both_roots, terms, True
    )


def _without(
    families: Sequence[Family],
    left_out: np.ndarray,
    targets: Any,
    kernel: Kernel,
    coefficients: np.ndarray,
    root: np.ndarray,
    terms: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
    on_landmarks: bool,
) -> np.ndarray:
    """Both formulas above, for a block of rows g with the `terms` P and r.

    The residuals without g are c = G⁻¹ r, where G is P Pᵀ, or on landmarks I − P Pᵀ. The prediction
    for a query whose kernel is k then moves by −k R Pᵀ c.
    """
    if count := sum(len(family.queries) for family in families):
        left_out = np.vstack([left_out, np.empty((count, left_out.shape[1]), left_out.dtype)])
    for batch in _batches(families):
        rows, queries = map(np.concatenate, zip(*batch, strict=True))
        (factors, residuals), block = terms(rows), kernel(queries)
        left_out[rows], left_out[queries] = targets[rows].toarray(), block @ coefficients
        whitened, start, asked = block @ root, 0, 0
        for family in batch:
            own = slice(start, start := start + len(family.rows))
            gram = factors[own] @ factors[own].T
            gram = np.eye(len(gram)) - gram if on_landmarks else gram
            errors = np.linalg.solve(gram.astype(np.float64), residuals[own])
            left_out[family.rows] -= errors
            near = whitened[asked : (asked := asked + len(family.queries))]
            left_out[family.queries] -= (near @ factors[own].T) @ errors
    return left_out


def _batches(families: Sequence[Family]) -> Iterator[list[Family]]:
    """Products with the large matrices are quick only for many rows at once."""
    sizes = np.cumsum([len(family.rows) + len(family.queries) for family in families], dtype=int)
    for _, batch in groupby(zip(sizes // CHUNK_ROWS, families, strict=True), key=itemgetter(0)):
        yield [family for _, family in batch]


def _square(
    kernel: Kernel, centres: np.ndarray, diagonal: float | np.ndarray, dtype: Any
) -> np.ndarray:
    matrix = np.empty((len(centres), len(centres)), dtype)
    for rows in chunks(len(centres)):
        matrix[rows] = kernel(centres[rows])
    np.fill_diagonal(matrix, diagonal)
    return matrix


def _inverse_root(matrix: np.ndarray) -> np.ndarray:
    """The upper triangle R with R Rᵀ = matrix⁻¹. It reads the upper triangle, and overwrites it."""
    factor = cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)
    return get_lapack_funcs("trtri", (factor,))(factor, lower=True, overwrite_c=True)[0].T


def _times_triangle(rows: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """rows @ upper, in half the time and in the memory of `rows`."""
    return blas.strmm(1, upper.T, rows.T, lower=True, overwrite_b=True).T
