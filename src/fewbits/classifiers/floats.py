"""The most similar float rows in each group, by BLAS in tiles."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from fewbits.frozen import Rows
from fewbits.index.ranking import ONE_GROUP, Rankings
from fewbits.kernels.classify import keep_best, sum_powers
from fewbits.validation import row_blocks

Neighbours = tuple[NDArray[np.float32], NDArray[np.int64]]
"""Similarities and rows, of shape (queries, groups, k), best first. Unfilled places hold -inf and -1."""

TILE_ROWS = 2048
_TILE_QUERIES = 1024


def row_moments(rows: Rows) -> NDArray[np.float64]:
    """Each row's sum and sum of squares, which serve every similarity."""
    moments = np.empty((len(rows), 2))
    sum_powers(rows, moments)
    return moments


def _terms(moments: NDArray[np.float64], width: int, similarity: str) -> NDArray[np.float64]:
    """Each row's sum (for Pearson, else 0) and the inverse of its length, about its mean for Pearson."""
    sums, squares = moments.T
    terms = np.zeros_like(moments)
    if similarity == "inner":
        squares = np.ones_like(squares)
    elif similarity == "pearson":
        terms[:, 0] = sums
        centred = squares - sums * sums / width
        squares = np.where(centred > 1e-13 * squares, centred, 0)  # A constant row leaves only rounding.
    np.divide(1, np.sqrt(squares), out=terms[:, 1], where=squares > 0)
    return terms


def _condition(queries: Rows, similarity: str) -> tuple[Rows, NDArray[np.float64]]:
    """Queries whose float32 products neither overflow nor cancel, and their terms. Codes stay exact."""
    conditioned, terms = np.empty_like(queries), np.empty((len(queries), 2))
    for rows in row_blocks(*queries.shape):
        block = queries[rows]
        _, exponents = np.frexp(np.maximum(block.max(axis=1), -block.min(axis=1)))
        exponents = np.maximum(exponents + block.shape[1].bit_length(), -120)
        block = np.multiply(block, np.ldexp(np.float32(1), -exponents)[:, None], out=conditioned[rows])
        if similarity == "pearson":  # Its value nearest the mean centres a row nearly as well as the mean.
            nearest = np.abs(block - block.mean(axis=1, keepdims=True)).argmin(axis=1, keepdims=True)
            block -= np.take_along_axis(block, nearest, axis=1)
        terms[rows] = _terms(row_moments(block), block.shape[1], similarity)
        if similarity == "inner":
            terms[rows, 1] = np.ldexp(1.0, exponents)
    return conditioned, terms


def most_similar(
    queries: Rows,
    tiles: Iterable[tuple[Rows, NDArray[np.float64]]],
    n_rows: int,
    k: int,
    groups: NDArray[np.int32] | None,
    n_groups: int,
    similarity: str,
) -> Neighbours:
    """As `Index.most_similar`, over `n_rows` exemplars in consecutive tiles, with their `row_moments`."""
    queries, query_terms = _condition(queries, similarity)
    rankings, groups = Rankings(len(queries), n_groups, k, n_rows), ONE_GROUP if groups is None else groups
    width, first_row = queries.shape[1], 0
    for exemplars, moments in tiles:
        terms = _terms(moments, width, similarity)
        for start in range(0, len(queries), _TILE_QUERIES):
            block, best = slice(start, start + _TILE_QUERIES), rankings.best[start // rankings.width :]
            keep_best(queries[block] @ exemplars.T, width, query_terms[block], terms, groups, first_row, best)
        first_row += len(exemplars)
    costs, rows = rankings.finish()
    return 0 - costs, rows
