"""Retrieval scores beside the usual NumPy loop: popcount, argsort and a running precision for each query."""

from functools import partial

import numpy as np

import fewbits as fb
from benchmarks.timing import best_time
from fewbits.cli.output import print_table

N_QUERIES, N_ITEMS, N_CLASSES = 1000, 69_000, 10


def argsort_loop(
    queries: np.ndarray, query_labels: np.ndarray, codes: np.ndarray, labels: np.ndarray
) -> float:
    """mAP alone. Word-wide popcounts and a radix sort of bytes make this the loop at its fastest."""
    word = np.uint64 if codes.shape[1] % 8 == 0 else np.uint32
    columns, scores = np.ascontiguousarray(codes.view(word).T), []
    for query, label in zip(queries.view(word), query_labels, strict=True):
        distances = np.bitwise_count(columns ^ query[:, None]).sum(axis=0, dtype=np.uint8)
        ranks = np.flatnonzero(labels[np.argsort(distances, kind="stable")] == label) + 1
        scores.append(np.mean(np.arange(1, len(ranks) + 1) / ranks))
    return float(np.mean(scores))


def main() -> None:
    generator, rows = np.random.default_rng(0), []
    labels = generator.integers(N_CLASSES, size=N_QUERIES + N_ITEMS)
    for n_bits in (32, 64, 128):
        for name, noise in (("random", 0.5), ("learned", 0.02)):
            codewords = generator.random((N_CLASSES, n_bits)) < 0.5
            codes = fb.codes.pack(codewords[labels] ^ (generator.random((len(labels), n_bits)) < noise))
            data = (codes[:N_QUERIES], labels[:N_QUERIES], codes[N_QUERIES:], labels[N_QUERIES:])
            theirs, expected = best_time(partial(argsort_loop, *data))
            score = partial(fb.metrics.score_retrieval, *data)
            np.testing.assert_allclose(score(convention="paper").mean_average_precision, expected)
            calls = (partial(score, n_threads=1), score, partial(score, convention="paper"))
            times = [best_time(call)[0] for call in calls]
            rows.append(
                [name, n_bits, round(1000 * theirs), *(f"{1000 * t:.0f} ({theirs / t:.1f}x)" for t in times)]
            )
    headings = ["codes", "bits", "NumPy ms", "one thread", "all threads", "paper's ties, all threads"]
    print_table(headings, rows, f"{N_QUERIES:,} queries against {N_ITEMS:,} codes")


if __name__ == "__main__":
    main()
