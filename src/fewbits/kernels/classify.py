"""Loops for exemplar classifiers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits.kernels.jit import kernel
from fewbits.kernels.numbers import count_ones
from fewbits.kernels.ranking import offer, rank_of

Array = NDArray[Any]

HAS_ZERO, HAS_NEGATIVE, HAS_OTHER = 1, 2, 4


@kernel
def split_signs(values: Array, positive: Array, negative: Array) -> int:
    """Mark the +1 and the -1 among flat `values`, and return flags for which values occur."""
    n_positive = n_negative = n_zero = np.int32(0)
    for i in range(len(values)):
        is_positive, is_negative = values[i] == np.float32(1), values[i] == np.float32(-1)
        positive[i], negative[i] = is_positive, is_negative
        n_positive = np.int32(n_positive + np.int32(is_positive))
        n_negative = np.int32(n_negative + np.int32(is_negative))
        n_zero = np.int32(n_zero + np.int32(values[i] == np.float32(0)))
    n_other = len(values) - n_positive - n_negative - n_zero
    return int(HAS_ZERO * (n_zero > 0) | HAS_NEGATIVE * (n_negative > 0) | HAS_OTHER * (n_other > 0))


@kernel
def keep_best(
    inner: Array, n_values: int, query_terms: Array, terms: Array, groups: Array, first_row: int, best: Array
) -> None:
    """Offer `best` a tile of `inner` products, (queries, exemplars), at a cost of minus their similarity.

    Each row of `query_terms` and `terms` is a sum and a scale, and the similarity of a pair is
    ``(inner - sum * sum' / n_values) * scale * scale'``.
    """
    n_items, width = inner.shape[1], best.shape[3]
    sums, scales = terms[:, 0].copy(), terms[:, 1].copy()
    ranks = np.zeros((width, n_items + 16), np.int32)  # Rows a power of two apart would share cache sets.
    for query in range(len(inner)):
        products, total, scale = inner[query], query_terms[query, 0], query_terms[query, 1] / n_values
        query_ranks = ranks[query % width]
        for item in range(n_items):
            similarity = (n_values * np.float64(products[item]) - total * sums[item]) * (scale * scales[item])
            query_ranks[item] = rank_of(np.float32(0) - np.float32(similarity))
        if (query + 1) % width == 0 or query + 1 == len(inner):
            offer(best[query // width], ranks, n_items, groups, first_row)


@kernel(fastmath={"reassoc", "contract"})  # The sum vectorises only if it may be reordered.
def _float_product(a: Array, b: Array) -> float:
    total = 0.0
    for j in range(len(a)):
        total += np.float64(a[j]) * np.float64(b[j])
    return total


@kernel(fastmath={"reassoc", "contract"})
def sum_powers(rows: Array, sums: Array) -> None:
    """Fill `sums`, (rows, 2), with each row's sum and its sum of squares."""
    for i in range(len(rows)):
        row, total, squares = rows[i], 0.0, 0.0
        for j in range(len(row)):
            total += np.float64(row[j])
            squares += np.float64(row[j]) * np.float64(row[j])
        sums[i, 0], sums[i, 1] = total, squares


@kernel
def _code_product(a: Array, b: Array) -> int:
    half, total = len(a) // 2, 0
    a_plus, a_minus, b_plus, b_minus = a[:half], a[half:], b[:half], b[half:]
    for j in range(half):
        total += count_ones((a_plus[j] & b_plus[j]) | (a_minus[j] & b_minus[j]))
        total -= count_ones((a_plus[j] & b_minus[j]) | (a_minus[j] & b_plus[j]))
    return total


@kernel
def _product(a: Array, b: Array) -> float:
    """The inner product of two float rows, or of two ternary codes as uint64 words, plane after plane."""
    if isinstance(a[0], np.uint64):  # Settled at compile time.
        return float(_code_product(a, b))
    return _float_product(a, b)


@kernel
def gram_matrices(queries: Array, exemplars: Array, rows: Array, grams: Array) -> None:
    """Fill `grams`, (queries, groups, k + 1, k + 1), with the products of ``exemplars[rows]`` and the query.

    `rows` is (queries, groups, k), and the query comes last in each matrix.
    """
    k = rows.shape[2]
    for query in range(len(rows)):
        grams[query, :, k, k] = _product(queries[query], queries[query])
    for group in range(rows.shape[1]):  # One group's exemplars stay in the cache from query to query.
        for query in range(len(rows)):
            gram, chosen = grams[query, group], rows[query, group]
            for i in range(k):
                exemplar = exemplars[chosen[i]]
                gram[i, k] = gram[k, i] = _product(exemplar, queries[query])
                for j in range(i + 1):
                    gram[i, j] = gram[j, i] = _product(exemplar, exemplars[chosen[j]])
