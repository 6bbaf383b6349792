"""What both hashers owe to their users, whatever their method."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

import fewbits as fb

HASHERS = [
    fb.DSBOH(16, random_state=0),
    fb.DSBOH(16, memory="batch", random_state=0),
    fb.OnlineHasher(24, label_bits=16, n_anchors=16, random_state=0),
]


@pytest.fixture(params=HASHERS, ids=["dsboh", "dsboh-batch", "online"])
def hasher(request):
    return clone(request.param)


@pytest.fixture
def few(digits):
    return digits[0][:300], digits[1][:300]


@parametrize_with_checks(HASHERS)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("n_bits", [1, 7, 48, 130])
def test_any_code_length(hasher, few, n_bits):
    codes = hasher.set_params(n_bits=n_bits).fit(*few).encode(few[0])
    assert np.array_equal(fb.codes.unpack(codes, n_bits), hasher.transform(few[0]))
    assert len(np.unique(codes, axis=0)) > 1


def test_layouts_and_types_give_the_same_codes(hasher, few):
    X, y = few
    read_only = X.astype(np.float32)
    read_only.flags.writeable = False
    expected = hasher.fit(X, y).encode(X)
    strided = np.repeat(X, 2, axis=1)[:, ::2]
    for rows in (
        np.asfortranarray(X),
        strided,
        read_only,
        X.astype(np.float16),
        X.astype(np.uint8),
        X.tolist(),
    ):
        assert np.array_equal(hasher.fit(rows, y).encode(rows), expected)
    assert np.array_equal(hasher.encode(X[0]), expected[:1])


@pytest.mark.parametrize("scale", [1e-30, 1e-3, 1e3, 1e30])
def test_scale_does_not_matter(hasher, few, scale):
    X, y = few
    expected = hasher.fit(X, y).transform(X)
    assert (hasher.fit(X * scale, y).transform(X * scale) == expected).mean() > 0.99


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_refused_batch_changes_nothing(hasher, few, value):
    X, y = few
    before = pickle.dumps(hasher.fit(X, y))
    bad = X[:5].copy()
    bad[3, 2] = value
    with pytest.raises(ValueError, match="row 3"):
        hasher.partial_fit(bad, ["new"] * 5)
    with pytest.raises(ValueError, match="features"):
        hasher.partial_fit(X[:5, :9], ["new"] * 5)
    with pytest.raises(ValueError, match="random_state"):
        hasher.set_params(random_state=-1).fit(X, y)
    assert pickle.dumps(hasher.set_params(random_state=0)) == before


def test_odd_labels_and_more_classes_than_bits(hasher, rng):
    names = [0, -1, "007", "7", 7, *range(100, 107)]
    centres = rng.normal(size=(len(names), 40))
    X = np.repeat(centres, 10, axis=0) + rng.normal(scale=0.01, size=(120, 40))
    hasher.set_params(n_bits=8).fit(X, [name for name in names for _ in range(10)])
    assert hasher.labels_ == tuple(names)
    assert len(np.unique(hasher.encode(centres), axis=0)) == len(names)


def test_frozen_codes_stay_and_the_callers_rows_are_not_held(hasher, few):
    X, y = few
    buffer = X[:150].astype(np.float32)
    hasher.partial_fit(buffer, y[:150])
    buffer[:] = 0
    encoder = hasher.freeze()
    codes = encoder.encode(X)
    assert np.array_equal(codes, clone(hasher).fit(X[:150], y[:150]).encode(X))
    hasher.partial_fit(X[150:], y[150:] + 10)
    assert np.array_equal(encoder.encode(X), codes)
    assert not np.array_equal(hasher.encode(X), codes)


def test_using_or_saving_it_midway_does_not_change_what_it_learns(hasher, few, tmp_path):
    X, y = few
    expected = clone(hasher).partial_fit(X[:200], y[:200]).partial_fit(X[200:], y[200:]).encode(X)
    hasher.partial_fit(X[:200], y[:200]).encode(X)
    fb.save(hasher, tmp_path / "hasher.npz")
    for resumed in (hasher, fb.load(tmp_path / "hasher.npz")):
        assert np.array_equal(resumed.partial_fit(X[200:], y[200:]).encode(X), expected)


@pytest.mark.parametrize("X", [np.zeros((6, 3)), np.ones((6, 1)), np.eye(2)[[0, 1, 0, 1, 0, 1]]])
def test_degenerate_rows(hasher, X):
    assert hasher.fit(X, [0, 1, 2] * 2).transform(X).shape == (6, hasher.n_bits)


@pytest.mark.parametrize("seed", [np.random.default_rng, np.random.RandomState])
def test_generators_as_seeds(hasher, few, seed):
    first, second = (hasher.set_params(random_state=seed(1)).fit(*few).encode(few[0]) for _ in range(2))
    assert np.array_equal(first, second)
