"""The reservoir and the mutual-information trigger."""

import numpy as np
import pytest
from sklearn.metrics import mutual_info_score

import fewbits as fb
from fewbits.baselines import LSH, ReencodingTrigger
from fewbits.baselines.relevance import share_a_label, similar_pairs
from fewbits.baselines.reservoir import Reservoir
from fewbits.baselines.trigger import mutual_information
from fewbits.labels import parse_labels


def test_the_reservoir_is_uniform_and_keeps_labels_with_rows(rng):
    rows, labels = np.arange(40, dtype=np.float32)[:, None], parse_labels(np.arange(40), 40)
    kept = np.zeros(40)
    for _ in range(500):
        reservoir = Reservoir.start(10, 1, rng)
        for part in (slice(3), slice(3, 25), slice(25, 40)):
            reservoir.add(rows[part], labels[part])
        np.testing.assert_array_equal(reservoir.rows[:, 0], reservoir.labels.classes)
        kept[reservoir.labels.classes] += 1
    np.testing.assert_allclose(kept / 500, 0.25, atol=0.07)


def test_rows_are_relevant_when_any_label_is_shared():
    sets = [{1, 2}, {2, 3}, {1}, {3}, set(), set(), {1}]
    labels = parse_labels(sets, 7)
    assert share_a_label(labels, labels).tolist() == [[bool(a & b) for b in sets] for a in sets]
    assert similar_pairs(labels).tolist() == [True, False, False]


def test_mutual_information_leaves_each_item_out_of_its_own_ranking(rng):
    bits, y = rng.integers(2, size=(30, 11)), rng.integers(3, size=30)
    distances, relevant = np.sum(bits[:, None] != bits, axis=2), y[:, None] == y
    nats = [mutual_info_score(np.delete(distances[i], i), np.delete(relevant[i], i)) for i in range(30)]
    assert mutual_information(fb.codes.pack(bits), relevant) == pytest.approx(np.mean(nats) / np.log(2))


def test_the_snapshot_is_renewed_only_for_better_codes(digits):
    X, y = digits
    weak, strong = LSH(32, random_state=0).fit(X), fb.DSBOH(32, random_state=0).fit(X, y)
    trigger = ReencodingTrigger(random_state=0)
    assert [trigger.update(hasher, X, y) for hasher in (weak, weak, strong, weak)] == [
        True,
        False,
        True,
        False,
    ]
    assert trigger.encoder_ is strong.freeze()
    assert (trigger.n_checks_, trigger.n_reencodings_) == (4, 2)


def test_a_high_threshold_or_no_labels_keeps_the_first_snapshot(digits):
    X, y = digits
    weak, strong = LSH(32, random_state=0).fit(X), fb.DSBOH(32, random_state=0).fit(X, y)
    for trigger, labels in ((ReencodingTrigger(threshold=1), y), (ReencodingTrigger(), None)):
        assert [trigger.update(hasher, X, labels) for hasher in (weak, strong)] == [True, False]
