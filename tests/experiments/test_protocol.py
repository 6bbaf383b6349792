import numpy as np
import pytest

from fewbits.experiments.neighbours import true_neighbours
from fewbits.experiments.protocol import Protocol, draw_split
from fewbits.labels import parse_labels

Y = np.repeat(np.arange(8), [50, 50, 50, 50, 50, 50, 6, 1])
LABELS = parse_labels(Y, len(Y))


def split(run=0, labels=LABELS, **settings):
    return draw_split(labels, Protocol(**{"queries_per_class": 5} | settings), run)


def test_queries_are_apart_and_the_stream_is_part_of_the_database():
    drawn = split(stream_rows=100)
    assert np.bincount(Y[drawn.queries], minlength=8).tolist() == [5, 5, 5, 5, 5, 5, 3, 0]
    assert sorted([*drawn.queries, *drawn.database]) == list(range(len(Y)))
    assert len(set(drawn.stream)) == 100
    assert set(drawn.stream) <= set(drawn.database)
    assert np.count_nonzero(np.diff(Y[drawn.database])) > 100


def test_a_run_repeats_and_runs_differ():
    np.testing.assert_array_equal(split().stream, split().stream)
    assert set(split().queries) != set(split(run=1).queries) != set(split(random_state=1).queries)


def test_a_class_ordered_stream_has_the_same_rows_one_class_after_another():
    ordered, shuffled = split(order="class", stream_rows=200).stream, split(stream_rows=200).stream
    assert set(ordered) == set(shuffled)
    assert np.count_nonzero(np.diff(Y[ordered])) == len(set(Y[ordered])) - 1


def test_unseen_classes_are_stored_and_queried_but_never_streamed():
    drawn = split(unseen=0.25)
    unseen = set(Y) - set(Y[drawn.stream])
    assert len(unseen) == 2
    assert unseen <= set(Y[drawn.database])
    assert drawn.unseen.tolist() == [label in unseen for label in Y[drawn.queries]]


def test_no_label_of_an_unseen_class_leaks_through_a_row_with_several():
    entries = [[row % 4, (row // 4) % 4] if row % 5 else None for row in range(200)]
    drawn = split(labels=parse_labels(entries, 200), unseen=0.25)
    assert len({label for row in drawn.stream for label in entries[row]}) == 3
    assert all(entries[row] for row in drawn.queries)
    assert set(range(0, 200, 5)) <= set(drawn.database)


def test_true_neighbours_match_a_full_sort_across_blocks(rng, monkeypatch):
    monkeypatch.setattr("fewbits.validation._BLOCK_VALUES", 200)
    X, drawn = rng.normal(size=(len(Y), 6)), split()
    cosines = X[drawn.queries] @ (X / np.linalg.norm(X, axis=1, keepdims=True))[drawn.database].T
    np.testing.assert_array_equal(
        np.sort(true_neighbours(X, drawn, 10)), np.sort(np.argsort(-cosines)[:, :10])
    )


@pytest.mark.parametrize(
    "settings", [{"runs": 0}, {"order": "sorted"}, {"unseen": 1.5}, {"unseen": 1}, {"trigger": np.nan}]
)
def test_a_bad_setting_is_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        split(**settings)
