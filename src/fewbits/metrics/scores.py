"""The retrieval scores of the hashing literature, tie-aware or by the papers' conventions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fewbits.metrics.counts import DistanceCounts, OrderedSums, RetrievalTask
from fewbits.metrics.ties import expected_hits, expected_precision_sums
from fewbits.threads import count_threads, map_in_threads
from fewbits.validation import check_choice, check_integer

PAPER_RANKS = (1, 5, *range(10, 101, 10))


@dataclass(frozen=True, eq=False)
class RetrievalScores:
    """Scores averaged over the queries.

    Attributes
    ----------
    mean_average_precision
        Over the whole ranking. The `n_dropped` queries with no relevant item are left out.
    mean_average_precision_at_k
        Over the first `k` items, with `n_dropped_at_k` queries left out.
    precision_within_radius
        The share of relevant items within `radius`. A query with no item that near scores 0.
    precision_at
        For each rank R, the share of relevant items among the first ``min(R, items)``.
    precision, recall
        The curve, pooled over all pairs of a query and an item: entry d counts the pairs within distance d.
        Precision is 0 where there are none.
    area_under_curve
        The trapezoid area under the curve, which is level from recall 0 to its first point that has pairs.
    """

    mean_average_precision: float
    mean_average_precision_at_k: float
    precision_within_radius: float
    precision_at: dict[int, float]
    precision: NDArray[np.float64]
    recall: NDArray[np.float64]
    area_under_curve: float
    k: int
    radius: int
    n_queries: int
    n_dropped: int
    n_dropped_at_k: int


def score_retrieval(
    query_codes: ArrayLike,
    query_labels: Any,
    codes: ArrayLike,
    labels: Any,
    *,
    k: int = 1000,
    radius: int = 2,
    ranks: Iterable[int] = PAPER_RANKS,
    convention: Literal["tie-aware", "paper"] = "tie-aware",
    n_threads: int | None = None,
) -> RetrievalScores:
    """Score the Hamming ranking of packed `codes` for each query. An item is relevant if it shares a label.

    The "tie-aware" convention averages over every order of tied items, and divides AP@k by
    ``min(k, relevant items)``. The "paper" convention takes ties in database order, divides AP@k by the
    relevant items found, and drops the queries that find none. Memory grows with the items, not the pairs.

    >>> scores = score_retrieval([[0]], ["cat"], [[1], [2]], ["dog", "cat"])  # Two tied items, one relevant.
    >>> round(scores.mean_average_precision, 6)
    0.75
    """
    check_choice("convention", convention, ("tie-aware", "paper"))
    n_threads = count_threads(n_threads)
    task = RetrievalTask(query_codes, query_labels, codes, labels)
    scorer = _Scorer(task.n_items, k, radius, ranks)
    in_order = (scorer.depth, int(scorer.depths.max(initial=0))) if convention == "paper" else (0, 0)

    def sum_tile(tile: slice) -> _Sums:
        counts, ordered = task.count(tile, *in_order)
        return scorer.sum_up(counts, ordered if convention == "paper" else None)

    return scorer.average(map_in_threads(sum_tile, task.tiles(n_threads, in_order[1]), n_threads))


def score_counts(
    counts: DistanceCounts, *, k: int = 1000, radius: int = 2, ranks: Iterable[int] = PAPER_RANKS
) -> RetrievalScores:
    """The tie-aware scores from `count_by_distance`, whose counts may be a sum over parts of a database."""
    scorer = _Scorer(int(counts.totals.sum(axis=1).max(initial=0)), k, radius, ranks)
    return scorer.average([scorer.sum_up(counts, None)])


class _Sums(NamedTuple):
    """The scores of some queries: one entry for each query that counts, or a sum over them."""

    average_precisions: NDArray[np.float64]
    average_precisions_at_k: NDArray[np.float64]
    precisions_within_radius: NDArray[np.float64]
    hits_by_rank: NDArray[Any]
    totals: NDArray[np.int64]
    relevant: NDArray[np.int64]


class _Scorer:
    def __init__(self, n_items: int, k: int, radius: int, ranks: Iterable[int]) -> None:
        self.n_items, self.k, self.radius = n_items, check_integer("k", k), check_integer("radius", radius, 0)
        self.ranks = [check_integer("a rank", rank) for rank in ranks]
        self.depth = min(self.k, n_items)
        self.depths = np.array([min(rank, n_items) for rank in self.ranks], np.int64)

    def sum_up(self, counts: DistanceCounts, ordered: OrderedSums | None) -> _Sums:
        n_relevant = counts.relevant.sum(axis=1)
        if ordered is None:
            precisions = expected_precision_sums(counts, self.n_items)
            precisions_at_k = expected_precision_sums(counts, self.depth)
            divisors_at_k, hits = np.minimum(n_relevant, self.depth), expected_hits(counts, self.depths)
        else:
            precisions, precisions_at_k, divisors_at_k, early_hits = ordered
            hits = np.append(0, np.cumsum(early_hits.sum(axis=0, dtype=np.int64)))[self.depths]
        ball = np.s_[:, : self.radius + 1]
        return _Sums(
            precisions[n_relevant > 0] / n_relevant[n_relevant > 0],
            precisions_at_k[divisors_at_k > 0] / divisors_at_k[divisors_at_k > 0],
            counts.relevant[ball].sum(axis=1) / np.maximum(counts.totals[ball].sum(axis=1), 1),
            hits,
            counts.totals.sum(axis=0),
            counts.relevant.sum(axis=0),
        )

    def average(self, parts: Sequence[_Sums]) -> RetrievalScores:
        fields = list(zip(*parts, strict=True))
        whole, at_k, within_radius = map(np.concatenate, fields[:3])
        hits, totals, relevant = (np.sum(field, axis=0) for field in fields[3:])
        n_queries = len(within_radius)
        if not len(whole):
            raise ValueError(
                f"none of the {n_queries:,} queries shares a label with any of the {self.n_items:,} items, "
                "so there is nothing to score (the label 7 and the label '7' differ)"
            )
        pairs, relevant_pairs = np.cumsum(totals), np.cumsum(relevant)
        precision, recall = relevant_pairs / np.maximum(pairs, 1), relevant_pairs / relevant_pairs[-1]
        heights, steps = precision[pairs > 0], recall[pairs > 0]
        return RetrievalScores(
            mean_average_precision=float(whole.mean()),
            mean_average_precision_at_k=float(at_k.mean()) if len(at_k) else 0.0,
            precision_within_radius=float(within_radius.mean()),
            precision_at=dict(zip(self.ranks, (hits / (self.depths * n_queries)).tolist(), strict=True)),
            precision=precision,
            recall=recall,
            area_under_curve=float(heights[0] * steps[0] + np.trapezoid(heights, steps)),
            k=self.k,
            radius=self.radius,
            n_queries=n_queries,
            n_dropped=n_queries - len(whole),
            n_dropped_at_k=n_queries - len(at_k),
        )
