"""Each supervised baseline against a plain version of its equations, with gradients by finite differences."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from fewbits.baselines import BSODH, HCOH, HMOH, OKH, OSH, AdaptHash, MIHash
from fewbits.baselines.base import gaussian_start
from fewbits.baselines.hmoh import _majority
from fewbits.baselines.reservoir import Reservoir
from fewbits.hashers.codebook import signs
from fewbits.kernels import online_steps
from fewbits.labels import parse_labels
from fewbits.metrics import score_retrieval

N_BITS, N_FEATURES = 6, 5


def gradient(function, W):
    return approx_fprime(W.ravel(), lambda flat: function(flat.reshape(W.shape)), 1e-7).reshape(W.shape)


def standardise(X, mean):
    return (X - mean) / np.linalg.norm(X - mean, axis=1, keepdims=True)


def start(generator=None):
    generator = generator or np.random.default_rng(0)
    return gaussian_start(N_BITS, N_FEATURES, generator).T.astype(np.float64)


def learned(hasher, X, y):
    return hasher.set_params(n_bits=N_BITS, random_state=0).fit(X, y).freeze().stages[-1].weights


@pytest.fixture
def stream(rng):
    y = np.r_[0, 1, 2, rng.integers(3, size=37)]
    return rng.normal(size=(3, N_FEATURES))[y] + rng.normal(size=(40, N_FEATURES)), y


def shortfall(t, similar, alpha):
    """The similarity loss of a pair of projections, and its offending bits."""
    differ = (t[0] > 0) != (t[1] > 0)
    loss = differ.sum() - (1 - alpha) * len(differ) if similar else alpha * len(differ) - differ.sum()
    return max(0, loss), np.flatnonzero(differ == similar)


def test_hcoh_descends_its_loss(stream):
    X, y = stream
    hasher, W = HCOH(), start()
    result = learned(hasher, X, y)
    for x, c in zip(standardise(X, X.mean(axis=0)), hasher.codebook_.codewords(3)[y], strict=True):
        W = W - 0.2 * gradient(lambda V, x=x, c=c: np.sum((np.tanh(x @ V) - c) ** 2) / 2, W)
    np.testing.assert_allclose(result, W, atol=1e-4)


@pytest.mark.parametrize("loss", ["hinge", "boosted"])
def test_osh_descends_the_loss_of_each_bit_in_turn(loss, stream):
    X, y = np.tile(stream[0], (7, 1))[:250], np.tile(stream[1], 7)[:250]
    hasher, W = OSH(loss=loss), start()
    result = learned(hasher, X, y)
    for x, c in zip(standardise(X, X.mean(axis=0)), hasher.codewords_[y], strict=True):
        for bit in range(N_BITS):
            margins = c * (x @ W)
            slope = margins[bit] < 1 if loss == "hinge" else np.exp(-margins[: bit + 1].sum())
            W[:, bit] += 0.1 * slope * c[bit] * x
    np.testing.assert_allclose(result, W, atol=1e-4)


def test_osh_keeps_classes_apart_at_8_bits(rng):
    words = OSH(8, random_state=0).fit(rng.normal(size=(250, 3)), np.arange(250) % 50).codewords_
    assert len(np.unique(words, axis=0)) == 50


def test_adapthash_descends_its_loss_in_the_surest_offending_bits(stream):
    X, y = stream
    W, n_updates = start(), 0
    for pair, labels in zip(np.split(standardise(X, X.mean(axis=0)), 20), np.split(y, 20), strict=True):
        similar, t = labels[0] == labels[1], pair @ W
        loss, offending = shortfall(t, similar, 0.6)
        if loss:

            def error(V, pair=pair, similar=similar):
                return (np.tanh(pair @ V / 2).prod(axis=0).sum() - N_BITS * (1 if similar else -1)) ** 2

            bits = offending[np.argsort(-np.abs(t).max(axis=0)[offending])[: int(np.ceil(loss))]]
            step = gradient(error, W) * np.isin(range(N_BITS), bits)
            W = W - 0.1 * step - 0.01 * W @ (W.T @ W - np.eye(N_BITS))
            W, n_updates = W / np.linalg.norm(W, axis=0), n_updates + 1
    assert 3 < n_updates < 20
    np.testing.assert_allclose(learned(AdaptHash(alpha=0.6), X, y), W, atol=1e-4)


@pytest.mark.parametrize(("n_models", "cap"), [(1, 0.1), (1, 100.0), (3, 0.1)])
def test_okh_takes_passive_aggressive_steps(n_models, cap, rng):
    rows, similar = rng.normal(size=(60, N_FEATURES)).astype(np.float32), rng.random(30) < 0.5
    models = rng.normal(size=(n_models, N_BITS, N_FEATURES)).astype(np.float32)
    expected = models.transpose(0, 2, 1).astype(np.float64)
    for pair, alike in zip(np.split(rows, 30), similar, strict=True):
        losses = [shortfall(pair @ W, alike, 0.6)[0] for W in expected]
        for W in [expected[np.argmin(losses)]] if alike else expected:
            t = pair @ W
            loss, offending = shortfall(t, alike, 0.6)
            if loss:
                bits = offending[np.argsort(np.abs(t).min(axis=0)[offending])[: int(np.ceil(loss))]]
                codes, goals = np.sign(t), np.sign(t)
                goals[np.abs(t).argmin(axis=0)[bits], bits] *= -1
                assert shortfall(goals, alike, 0.6)[0] == 0
                E = pair.T @ (goals - codes)
                W += min(cap, (np.sum((codes - goals) * t) + np.sqrt(loss)) / np.sum(E**2)) * E
    online_steps.passive_aggressive_steps(models, rows, similar, 0.6, cap)
    np.testing.assert_allclose(models.transpose(0, 2, 1), expected, atol=1e-4)


def test_okh_learns_the_same_from_pairs_as_from_classes(digits):
    X, y = digits[0][:1000], digits[1][:1000]
    from_pairs = OKH(random_state=0).partial_fit_pairs(X[::2], X[1::2], np.where(y[::2] == y[1::2], 1, -1))
    np.testing.assert_array_equal(from_pairs.encode(X), OKH(random_state=0).fit(X, y).encode(X))
    assert from_pairs.labels_ == ()


def test_okh_keeps_pairs_together_after_an_odd_row(digits):
    X, y = digits[0][:400], digits[1][:400]
    mixed = (
        OKH(random_state=0).partial_fit(X[:1], y[:1]).partial_fit_pairs(X[::2], X[1::2], y[::2] == y[1::2])
    )
    doubled = OKH(random_state=0).fit(np.vstack([X[:1], X[:1], X]), np.r_[y[0], y[0], y])
    np.testing.assert_array_equal(mixed.encode(X), doubled.encode(X))


@pytest.mark.parametrize(("n_second", "verdicts"), [(2, [1, 0, 1]), (3, [1, 0]), (3, [1, 0, 2])])
def test_okh_refuses_pairs_that_do_not_match(n_second, verdicts):
    with pytest.raises(ValueError, match=r"verdicts|similar must"):
        OKH().partial_fit_pairs(np.eye(3), np.eye(3)[:n_second], verdicts)


def test_hmoh_averages_its_perceptrons(stream):
    X, y = np.tile(stream[0], (52, 1)), np.tile(stream[1], 52)
    X = (X * 8).round()  # Whole numbers, so that rounding cannot turn a mistake into a hit.
    hasher, W, iterates = HMOH(n_anchors=0), np.zeros((N_FEATURES, N_BITS)), []
    result = learned(hasher, X, y)
    for x, c in zip(X, hasher.codebook_.codewords(3)[y], strict=True):
        W = W + np.outer(x, c * ((x @ W > 0) != (c > 0)))
        iterates.append(W)
    np.testing.assert_allclose(result, np.mean(iterates, axis=0), atol=1e-3)


def test_hmoh_breaks_tied_votes_towards_a_balanced_word(rng):
    votes = rng.choice([-2.0, 0.0, 2.0], (200, 16))
    words = _majority(votes, rng.permutation(16))
    assert np.all(np.abs(words) == 1)
    assert np.all(words * votes >= 0)
    least_excess = np.maximum(np.abs(np.sign(votes).sum(axis=1)) - np.sum(votes == 0, axis=1), 0)
    np.testing.assert_array_equal(np.abs(words.sum(axis=1)), least_excess)


def soft_information(code, held_codes, relevant, n_bins):
    distances = (N_BITS - held_codes @ code) / 2 * n_bins / N_BITS
    weights = np.maximum(0, 1 - np.abs(distances[:, None] - np.arange(n_bins + 1))) / len(distances)
    joint = np.array([weights[relevant].sum(axis=0), weights[~relevant].sum(axis=0)])
    independent = np.outer(joint.sum(axis=1), joint.sum(axis=0))
    return np.sum(joint[joint > 0] * np.log2(joint[joint > 0] / independent[joint > 0]))


def test_mihash_climbs_the_mutual_information_with_its_reservoir(stream):
    X, y = np.tile(stream[0], (7, 1)), np.tile(stream[1], 7)  # A block of 250 rows, and 30 more.
    X = X + np.random.default_rng(1).normal(size=X.shape) / 3
    generator, held = np.random.default_rng(0), {}
    W = start(generator)
    places = Reservoir.start(12, N_FEATURES, generator).add(X, parse_labels(y, len(y)))
    for row, place in enumerate(places):
        rows, others = standardise(X, X[: 250 if row < 250 else None].mean(axis=0)), list(held.values())
        if others:
            codes, relevant, x = np.tanh(rows[others] @ W), y[others] == y[row], rows[row]
            slope = gradient(lambda V: soft_information(np.tanh(x @ V), codes, relevant, 4), W)  # noqa: B023
            W = W + 0.05 / (1 + 0.01 * row) * len(held) / 12 * slope
        if place >= 0:
            held[place] = row
    hasher = MIHash(reservoir_size=12, n_bins=4, sharpness=2, learning_rate=0.05, decay=0.01)
    assert np.abs(W - start()).max() > 0.05
    np.testing.assert_allclose(learned(hasher, X, y), W, atol=1e-4)


def test_the_vectorised_tanh_is_exact_to_float32():
    values, soft = np.linspace(-30, 30, 5001, dtype=np.float32), np.empty(5001, np.float32)
    online_steps._soften(values, 1.0, soft)
    np.testing.assert_allclose(soft, np.tanh(values), atol=5e-7)


@pytest.mark.parametrize("order", ["BEW", "WEB"])
def test_bsodh_matches_the_dense_equations(order, rng):
    y = np.r_[rng.integers(3, size=62), rng.integers(1, 5, size=93)]  # Classes come and go.
    X = rng.normal(size=(5, N_FEATURES))[y] + rng.normal(size=(len(y), N_FEATURES))
    W = start()
    E = signs(standardise(X[:31], X[:31].mean(axis=0)) @ W)
    for stop in range(62, 156, 31):
        rows, new, old = (
            standardise(X[stop - 31 : stop], X[:stop].mean(axis=0)),
            y[stop - 31 : stop],
            y[: len(E)],
        )
        same = new[:, None] == old
        S = np.where(same, 1.2, -0.2)
        B = np.where(same.any(axis=1)[:, None], E[same.argmax(axis=1)], signs(rows @ W))
        for step in order:
            if step == "W":
                W = np.linalg.solve(rows.T @ rows + 0.6 * np.eye(N_FEATURES), rows.T @ B)
            elif step == "E":
                E = signs((S.T @ B).round(6))
            else:
                P, G = N_BITS * S @ E + 0.5 * rows @ W, E.T @ E
                for bit in range(N_BITS):
                    B[:, bit] = signs(P[:, bit] - B @ G[:, bit] + B[:, bit] * G[bit, bit])
        E = np.vstack([E, B])
    np.testing.assert_allclose(learned(BSODH(batch_size=31, order=order), X, y), W, atol=1e-4)


def test_a_few_last_rows_do_not_undo_bsodh(digits):
    X, y = digits
    hasher = BSODH(batch_size=400, random_state=0).fit(X[:1600], y[:1600])
    before = hasher.transform(X)
    assert np.mean(hasher.partial_fit(X[1600:1603], y[1600:1603]).transform(X) == before) > 0.95


def test_bsodh_keeps_many_classes_apart(rng):
    y = rng.integers(100, size=6000)
    X = rng.normal(size=(100, 64))[y] + rng.normal(size=(len(y), 64)) / 2
    codes = BSODH(batch_size=600, random_state=0).fit(X, y).encode(X)
    assert score_retrieval(codes[:200], y[:200], codes, y).mean_average_precision > 0.3
