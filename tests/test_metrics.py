import itertools

import numpy as np
import pytest

import fewbits as fb
from fewbits.metrics import DistanceCounts, count_by_distance, score_counts, score_retrieval


def score_ranking(distances, relevant, **options):
    """Score one query whose items lie at the given distances."""
    codes = fb.codes.pack(np.arange(8) < np.array(distances)[:, None])
    return score_retrieval([[0]], [1], codes, list(relevant), **options)


def precision_sum(relevant):
    return (np.cumsum(relevant) / np.arange(1, len(relevant) + 1))[relevant].sum()


@pytest.mark.parametrize("seed", range(12))
def test_tie_aware_scores_are_the_mean_over_every_order(seed):
    rng = np.random.default_rng(seed)
    distances, relevant, k = rng.integers(4, size=6), rng.random(6) < 0.5, int(rng.integers(1, 8))
    relevant[0] = True
    orders = [list(order) for order in itertools.permutations(range(6))]
    rankings = [relevant[order] for order in orders if (np.diff(distances[order]) >= 0).all()]
    scores = score_ranking(distances, relevant, k=k, ranks=[1, 3, 9])
    assert scores.mean_average_precision == pytest.approx(
        np.mean([precision_sum(r) for r in rankings]) / relevant.sum()
    )
    at_k = np.mean([precision_sum(ranking[:k]) for ranking in rankings]) / min(k, relevant.sum())
    assert scores.mean_average_precision_at_k == pytest.approx(at_k)
    assert scores.precision_at == pytest.approx({r: np.mean([x[:r] for x in rankings]) for r in (1, 3, 9)})


@pytest.mark.parametrize("n_threads", [1, 3])
def test_paper_scores_match_a_stable_sort(rng, n_threads):
    queries, items = rng.integers(2, size=(40, 11)), rng.integers(2, size=(900, 11))
    query_labels, labels = rng.random((40, 9)) < 0.15, rng.random((900, 9)) < 0.15
    distances = (queries[:, None] != items).sum(axis=2)
    relevant = query_labels @ labels.T
    ranked = np.take_along_axis(relevant, np.argsort(distances, axis=1, kind="stable"), axis=1)
    scores = score_retrieval(
        *(fb.codes.pack(queries), query_labels, fb.codes.pack(items), labels),
        **{"k": 4, "radius": 0, "ranks": [1, 50], "convention": "paper", "n_threads": n_threads},
    )
    whole = [precision_sum(ranking) / ranking.sum() for ranking in ranked if ranking.any()]
    at_k = [precision_sum(ranking) / ranking.sum() for ranking in ranked[:, :4] if ranking.any()]
    assert 0 < scores.n_dropped == 40 - len(whole) < scores.n_dropped_at_k == 40 - len(at_k)
    assert scores.mean_average_precision == pytest.approx(np.mean(whole))
    assert scores.mean_average_precision_at_k == pytest.approx(np.mean(at_k))
    assert scores.precision_at == pytest.approx({rank: ranked[:, :rank].mean() for rank in (1, 50)})
    balls = [
        found[near].mean() if near.any() else 0 for found, near in zip(relevant, distances == 0, strict=True)
    ]
    assert scores.precision_within_radius == pytest.approx(np.mean(balls))
    assert scores.precision[:12] == pytest.approx([relevant[distances <= d].mean() for d in range(12)])
    assert scores.recall[:12] == pytest.approx([(distances[relevant] <= d).mean() for d in range(12)])


@pytest.mark.parametrize(
    ("relevant", "by_hits_found", "by_possible_hits"),
    [([1, 0, 1, 0], 5 / 6, 5 / 6), ([1, 0, 0, 1], 1.0, 0.5)],
)
def test_the_two_divisors_of_ap_at_k(relevant, by_hits_found, by_possible_hits):
    for convention, expected in (("paper", by_hits_found), ("tie-aware", by_possible_hits)):
        scores = score_ranking(range(4), relevant, k=3, convention=convention)
        assert scores.mean_average_precision_at_k == pytest.approx(expected)


@pytest.mark.parametrize(
    ("totals", "relevant", "expected"),
    [([2], [1], 0.75), ([2, 0, 3, 1], [1, 0, 2, 1], 0.669444), ([4, 3, 2], [2, 0, 1], 0.571759)],
)
def test_known_tie_aware_values(totals, relevant, expected):
    scores = score_counts(DistanceCounts(np.array([totals]), np.array([relevant])))
    assert scores.mean_average_precision == pytest.approx(expected, abs=1e-6)


def test_area_under_the_curve():
    assert score_ranking([2, 2, 5], [1, 1, 0]).area_under_curve == pytest.approx(1)
    # The points are (recall 1/2, precision 1) and (1, 2/3).
    assert score_ranking([1, 3, 3], [1, 1, 0]).area_under_curve == pytest.approx(1 / 2 + (1 + 2 / 3) / 4)


def test_counts_over_parts_add_up_to_the_whole(rng):
    codes, labels = rng.integers(256, size=(500, 2), dtype=np.uint8), rng.choice(["a", "b", None], 500)
    first, second = (count_by_distance(codes[:9], labels[:9], codes[p], labels[p]) for p in np.s_[:3, 3:])
    whole, summed = score_retrieval(codes[:9], labels[:9], codes, labels), score_counts(first + second)
    assert summed.mean_average_precision == whole.mean_average_precision
    assert summed.precision_at == pytest.approx(whole.precision_at)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[0]], [7], [[0]], ["7"]), "none of the 1 queries shares a label"),
        (([[0]], [7], np.zeros((0, 1), np.uint8), []), "any of the 0 items"),
        (([[0]], [7], [[0]], [7, 7]), "labels for 2 rows, but 1"),
        (([[0, 0]], [7], [[0]], [7]), r"shape \(n, 1\)"),
        (([[0]], [7], np.ones((1, 1)), [7]), "must be uint8"),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises(ValueError, match=message):
        score_retrieval(*arguments)


def test_counts_of_different_queries_do_not_add_up():
    one, five = (count_by_distance([[0]] * n, [1] * n, [[0]], [1]) for n in (1, 5))
    with pytest.raises(ValueError, match="same queries"):
        one + five
