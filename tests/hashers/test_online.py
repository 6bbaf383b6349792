import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import make_blobs, make_multilabel_classification

import fewbits as fb
from fewbits.hashers.online import MAX_CLASSES


def small(n_bits=32, **options):
    return fb.OnlineHasher(n_bits, **{"n_anchors": 128, "random_state": 0} | options)


def streamed(hasher, X, y, batch_size=500):
    for start in range(0, len(X), batch_size):
        hasher.partial_fit(X[start : start + batch_size], y[start : start + batch_size])
    return hasher


def blobs(rng, y, n_features=24, noise=1.0):
    return rng.normal(size=(y.max() + 1, n_features))[y] + noise * rng.normal(size=(len(y), n_features))


def recall(hasher, X):
    """The share of the true top 5 by cosine that is among the first 25 codes."""
    unit, signs = (
        X / np.linalg.norm(X, axis=1, keepdims=True),
        hasher.transform(X)[:, hasher.freeze().label_bits :],
    )
    true, found = (np.argsort(-rows[:200] @ rows.T)[:, :k] for rows, k in ((unit, 5), (signs, 25)))
    return (true[:, :, None] == found[:, None]).any(axis=2).mean()


def test_it_learns_digits_that_it_has_not_seen(digits, score):
    X, y = digits
    assert score(small().fit(X[::2], y[::2]), X[1::2], y[1::2]) > 0.95


def test_class_order_does_not_matter(rng, score):
    y = rng.integers(30, size=13_000)
    X, order = blobs(rng, y), np.argsort(y[:12_000], kind="stable")
    shuffled, ordered = (streamed(small(), X[rows], y[rows]) for rows in (np.arange(12_000), order))
    assert score(ordered, X[12_000:], y[12_000:]) > score(shuffled, X[12_000:], y[12_000:]) - 0.02 > 0.85


def test_a_late_rare_class_is_learned(rng, score):
    y = np.concatenate([rng.integers(2, size=4096), np.full(8, 2), np.arange(150) % 3])
    X = blobs(rng, y, noise=0.7)
    assert score(streamed(small(), X[:-150], y[:-150]), X[-150:], y[-150:]) > 0.95


def test_it_follows_classes_that_move(rng, score):
    y = rng.integers(5, size=9000)
    X = np.vstack([blobs(rng, y[:4096], noise=0.5), blobs(rng, y[4096:], noise=0.5) + 5])
    hasher = streamed(small(), X[:8192], y[:8192])
    assert min(score(hasher, X[rows], y[rows]) for rows in (slice(500), slice(8192, None))) > 0.95


def test_one_row_a_call_is_one_batch(digits):
    X, y = digits[0][:300], digits[1][:300]
    assert np.array_equal(streamed(small(), X, y, 1).encode(X), small().fit(X, y).encode(X))


def test_the_state_stays_flat(rng):
    y, hasher = np.arange(2048) % 7, small()
    X = blobs(rng, y)
    sizes = [len(pickle.dumps(hasher.partial_fit(X, y))) for _ in range(6)]
    assert max(sizes) < 1.01 * min(sizes)


def test_a_thousand_classes(rng, score):
    y = np.tile(np.arange(1000), 6)
    X = blobs(rng, y, 32, noise=0.4)
    assert score(small(n_anchors=384).fit(X[:4000], y[:4000]), X[4000:], y[4000:]) > 0.85


def test_several_labels_a_row(score):
    X, Y = make_multilabel_classification(1500, 60, n_classes=12, allow_unlabeled=False, random_state=0)
    learned, plain = (score(small(label_bits=n).fit(X[:1000], Y[:1000]), X[1000:], Y[1000:]) for n in (32, 0))
    assert learned > plain + 0.1


@pytest.mark.parametrize("case", ["line", "plane", "offset", "units", "sentinel"])
def test_data_that_directions_do_not_separate(rng, score, case):
    y = rng.integers(10, size=2000)
    X = y[:, None] + rng.uniform(0.1, 0.9, size=(2000, 1))
    if case == "plane":
        X, y = make_blobs(2000, centers=np.mgrid[:5, :5].reshape(2, -1).T, cluster_std=0.1, random_state=0)
    elif case == "offset":
        X = X * np.ones(4) + 1e4
    elif case == "sentinel":
        X[:1500:300] = -1e9
    elif case == "units":
        X = np.hstack([X / 1000, 1000 * rng.normal(size=(2000, 30))])
    assert score(small().fit(X[:1500], y[:1500]), X[1500:], y[1500:]) > 0.93


def test_label_bits_begin_with_the_second_class(digits):
    X, hasher = digits[0], small(100, label_bits=20)
    for y, label_bits in (([None], 0), (["a"], 0), (["b"], 20)):
        encoder = hasher.partial_fit(X[len(y) + label_bits][None], y).freeze()
        assert (encoder.n_bits, encoder.label_bits) == (100, label_bits)


@pytest.mark.parametrize("n_features", [3, 40, 400])
@pytest.mark.parametrize("binary", [False, True])
def test_no_geometry_bit_is_constant(rng, n_features, binary):
    X = rng.random((400, n_features)) < 0.4 if binary else 10 + rng.random((400, n_features))
    for n_rows in (5, 400):
        assert (np.ptp(small(128).fit(X[:n_rows]).transform(X), axis=0) > 0).all()


def test_geometry_works_from_the_first_row(digits):
    X = digits[0]
    assert recall(fb.OnlineHasher(random_state=0).fit(X[:1]), X) > 0.8
    assert recall(small(256).fit(*digits), X) > 0.95


def test_unlabelled_rows_help_geometry_and_leave_label_bits_alone(rng):
    y = rng.integers(4, size=3000)
    X = blobs(rng, y, 20) @ rng.normal(size=(20, 300)) + 3 * rng.normal(size=(3000, 300))
    few = small(64, label_bits=16).fit(X[:40], y[:40])
    more = clone(few).fit(X[:40], y[:40]).partial_fit(X[40:])
    assert recall(more, X) > recall(few, X) + 0.02
    assert np.array_equal(more.transform(X)[:, :16], few.transform(X)[:, :16])


def test_too_many_classes_are_refused():
    X, y = np.ones((MAX_CLASSES + 1, 1)), np.arange(MAX_CLASSES + 1)
    with pytest.raises(ValueError, match="at most 32,768 classes"):
        small().fit(X, y)
    assert small(label_bits=0).fit(X, y).freeze().label_bits == 0


def test_a_frozen_encoder_needs_no_scikit_learn(digits, tmp_path):
    fb.save(small(16, label_bits=4).fit(*digits).freeze(), tmp_path / "encoder.npz")
    program = (
        "import sys, fewbits; fewbits.load(sys.argv[1]).encode([1] * 64); print('sklearn' in sys.modules)"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", program, tmp_path / "encoder.npz"]).strip() == b"False"
    )


@pytest.mark.parametrize("label_bits", [0, 8, 32, 64])
def test_merged_parts_agree_with_one_hasher(digits, label_bits, tmp_path):
    X, y = digits
    whole, empty, unused, *parts = small(64, label_bits=label_bits).fit(X[:400], y[:400]).spawn(6)
    for part, rows in zip(parts, (y > 6, (y > 2) & (y < 7), y < 3), strict=True):
        part.fit(X[rows], y[rows])
    fb.save(parts[1], tmp_path / "part.npz")
    before = pickle.dumps(parts[0])
    empty.merge(parts[0]).merge(unused).merge(fb.load(tmp_path / "part.npz").merge(parts[2]))
    assert pickle.dumps(parts[0]) == before
    assert (empty.transform(X) == whole.fit(X, y).transform(X)).mean() > 0.999


def test_merge_refuses_other_feature_maps(digits):
    X, y = digits[0][:100], digits[1][:100]
    plain = small().fit(X, y)
    (spawned,), (other,) = plain.spawn(1), small().fit(X[1:], y[1:]).spawn(1)
    for first, second in ((plain, clone(plain).fit(X, y)), (plain, spawned), (spawned, other.fit(X, y))):
        with pytest.raises(ValueError, match="feature maps differ"):
            first.merge(second)
    assert not hasattr(spawned, "labels_")


def test_spawned_hashers_refuse_what_their_map_cannot_serve(digits):
    X, y = digits[0][:50], digits[1][:50]
    first, second = small().fit(X).spawn(2)
    with pytest.raises(ValueError, match="had seen none"):
        first.fit(X, y)
    with pytest.raises(ValueError, match="64 features"):
        first.fit(X[:, :9])
    with pytest.raises(ValueError, match="same bits"):
        clone(first).set_params(n_bits=8).fit(X)
    table = pd.DataFrame(X).add_prefix("x")
    with pytest.raises(ValueError, match="names or their order"):
        first.fit(table).merge(second.fit(table.iloc[:, ::-1]))
