import pickle

import numpy as np
import pytest
from scipy.linalg import hadamard as dense_hadamard

from fewbits import DSBOH
from fewbits.hashers.codebook import HadamardCodebook, hadamard


def sign(values):
    return np.where(np.round(values, 6) >= 0, 1.0, -1.0)


class DenseDSBOH:
    """The paper's form as written: every old code is kept, and S is formed."""

    def __init__(self, settings, codewords):
        self.settings, self.codewords = settings, codewords
        self.seen, self.y, self.E = [], np.zeros(0, int), np.zeros((0, settings.n_bits))

    def step(self, batch, y):
        s, r = self.settings, self.settings.n_bits
        self.seen.append(batch)
        X = batch - np.vstack(self.seen).mean(axis=0)
        X /= np.linalg.norm(X, axis=1, keepdims=True)
        S = np.where(y[:, None] == self.y, s.similar_weight, -s.dissimilar_weight)
        C, B = self.codewords[y], self.codewords[y]
        system = (s.codebook_weight + s.quantization_weight) * X.T @ X + s.ridge * np.eye(X.shape[1])

        def solve():
            return np.linalg.solve(system, X.T @ (s.codebook_weight * C + s.quantization_weight * B))

        def loss():
            similarity = np.square(B @ self.E.T - r * S).sum()
            return s.similarity_weight * similarity + s.quantization_weight * np.square(X @ W - B).sum()

        for _ in range(s.n_rounds):
            W, self.E = solve(), sign(S.T @ B)
            P = s.similarity_weight * r * S @ self.E + s.quantization_weight * X @ W
            G = s.similarity_weight * self.E.T @ self.E
            for k in range(r):
                before, others = loss(), np.arange(r) != k
                B[:, k] = sign(P[:, k] - B[:, others] @ G[others, k])
                assert loss() <= before * (1 + 1e-12)
        self.W, self.old_y, self.old_codes = solve(), self.y, self.E
        self.y, self.E = np.concatenate([self.y, y]), np.vstack([self.E, B])


@pytest.mark.parametrize(
    "options",
    [
        {"n_bits": 16},
        {"n_bits": 12, "n_rounds": 3, "quantization_weight": 2.0},
        {"n_bits": 4, "similarity_weight": 1e-3, "similar_weight": 0.7, "dissimilar_weight": 0.4},
        {"n_bits": 8, "similarity_weight": 0},
        {"n_bits": 8, "quantization_weight": 0},
    ],
)
def test_the_papers_form_follows_the_dense_equations(rng, options):
    hasher, centres, dense = DSBOH(memory="batch", random_state=0, **options), rng.normal(size=(6, 9)), None
    for classes in ([0, 1, 2], [0, 1, 2, 3], [1, 3], [4, 5, 0], [0, 1, 2, 3, 4, 5]):
        y = np.concatenate([classes, rng.choice(classes, 40)])
        X = centres[y] + rng.normal(size=(len(y), 9))
        state = hasher.partial_fit(X, y).state_
        dense = dense or DenseDSBOH(hasher, state.codebook.codewords(6))
        dense.step(X, y)
        np.testing.assert_allclose(state.projection(), dense.W, atol=1e-4)
        assert np.array_equal(state.class_codes[dense.old_y], dense.old_codes)


def test_without_quantization_it_is_ridge_regression_on_all_rows(digits):
    X, y = digits
    hasher = DSBOH(16, quantization_weight=0, batch_size=599, random_state=0).fit(X, y)
    state = hasher.state_
    rows = (X - X.mean(axis=0)) / np.sqrt(X.var(axis=0).sum())
    targets = state.codebook.codewords(10)[y]
    expected = np.linalg.solve(rows.T @ rows + 2 * np.eye(64), rows.T @ targets)
    np.testing.assert_allclose(state.projection(), expected, atol=1e-3)
    assert (hasher.transform(X) == sign(rows @ expected + targets.mean(axis=0))).mean() > 0.999


def test_only_the_papers_form_forgets(digits, score):
    X, y = digits

    def class_by_class(memory):
        hasher = DSBOH(memory=memory, batch_size=100, random_state=0)
        for label in range(10):
            hasher.partial_fit(X[y == label], y[y == label])
        return score(hasher, X, y)

    assert class_by_class("all") > score(DSBOH(random_state=0).fit(X, y), X, y) - 0.02 > 0.75
    assert class_by_class("batch") < 0.4


def test_the_cuts_between_calls_do_not_matter(digits):
    X, y = digits[0][:250], digits[1][:250]
    hasher = DSBOH(batch_size=60, random_state=0)
    for start in range(0, 250, 7):
        hasher.partial_fit(X[start : start + 7], y[start : start + 7])
    assert np.array_equal(hasher.encode(X), DSBOH(batch_size=60, random_state=0).fit(X, y).encode(X))


def test_similarity_alone_learns(digits, score):
    hasher = DSBOH(codebook_weight=0, quantization_weight=1, batch_size=300, random_state=0)
    assert score(hasher.fit(*digits), *digits) > 0.7


@pytest.mark.parametrize("memory", ["all", "batch"])
def test_the_state_stays_flat(digits, memory):
    hasher = DSBOH(memory=memory, batch_size=599)
    sizes = [len(pickle.dumps(hasher.partial_fit(*digits))) for _ in range(4)]
    assert max(sizes) < 1.01 * min(sizes)


@pytest.mark.parametrize("y", [[0, None, 1], [0, [0, 1], 1]])
def test_it_needs_one_label_a_row(y):
    with pytest.raises(ValueError, match="exactly one label a row, but row 1"):
        DSBOH().fit(np.eye(3), y)


@pytest.mark.parametrize(
    "options",
    [{"n_bits": 0}, {"memory": "some"}, {"ridge": -1}, {"codebook_weight": 0, "quantization_weight": 0}],
)
def test_bad_parameters_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        DSBOH(**options).fit(np.eye(3), [0, 1, 2])


def test_hadamard_is_sylvesters_matrix():
    assert np.array_equal(hadamard(range(32), range(32)), dense_hadamard(32))


@pytest.mark.parametrize("n_bits", [5, 8, 48])
def test_codewords_are_stable_and_distinct_past_the_order(n_bits):
    grown, whole = (HadamardCodebook.start(n_bits, np.random.default_rng(0)) for _ in range(2))
    words = whole.codewords(100)
    for n_classes in (1, 7, 64, 100):
        assert np.array_equal(grown.codewords(n_classes), words[:n_classes])
    assert len(np.unique(words, axis=0)) == min(100, 2**n_bits)
