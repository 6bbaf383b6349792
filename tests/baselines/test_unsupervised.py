"""The mathematics of LSH, ITQ and the sketches."""

import numpy as np
import pytest

from fewbits.baselines import FROSH, ITQ, LSH, SketchHash


def scatter(X):
    centred = X - X.mean(axis=0)
    return centred.T @ centred


@pytest.fixture
def drifting(rng):
    """Rows with a falling spectrum, whose mean moves along the stream."""
    rows = rng.normal(size=(600, 30)) * 0.8 ** np.arange(30) + np.linspace(0, 2, 600)[:, None]
    return rows.astype(np.float32).astype(np.float64)


@pytest.mark.parametrize("angle", [0.3, 1.5, 2.5])
def test_lsh_bits_disagree_in_proportion_to_the_angle(angle):
    mean = np.array([5.0, 7.0, 9.0])
    hasher = LSH(8000, random_state=0).fit([mean - 1, mean + 1])
    first, second = hasher.transform(mean + np.array([[1, 0, 0], [np.cos(angle), np.sin(angle), 0]]))
    assert np.mean(first != second) == pytest.approx(angle / np.pi, abs=0.02)


def test_itq_lowers_its_objective_within_the_principal_subspace(digits):
    X = digits[0] - digits[0].mean(axis=0)
    losses = []
    for n_rounds in (0, 1, 2, 5, 20):
        weights = ITQ(16, n_rounds=n_rounds, random_state=0).fit(digits[0]).freeze().stages[-1].weights
        losses.append(np.sum((np.sign(X @ weights) - X @ weights) ** 2))
    assert np.all(np.diff(losses) < 0)
    axes = np.linalg.svd(X, full_matrices=False).Vh[:16]
    np.testing.assert_allclose(weights @ weights.T, axes.T @ axes, atol=1e-4)


def test_itq_keeps_a_bounded_sample(drifting):
    assert len(ITQ(8, max_rows=100).fit(np.tile(drifting, (10, 1))).reservoir_.rows) == 100


@pytest.mark.parametrize(("size", "chunk"), [(8, 50), (16, 1), (20, 200)])
def test_the_sketch_keeps_its_error_bound(size, chunk, drifting):
    sketch = SketchHash(4, sketch_size=size, chunk_size=chunk).fit(drifting).sketch_
    errors = np.linalg.eigvalsh(scatter(drifting) - sketch.T @ sketch)
    assert len(sketch) <= size
    assert errors.min() > -1e-6
    assert errors.max() <= 2 * np.trace(scatter(drifting)) / size


def test_the_zero_mean_row_restores_the_variation_between_chunks(drifting):
    with_row, without = (SketchHash(4, zero_mean=flag).fit(drifting).sketch_ for flag in (True, False))
    np.testing.assert_allclose(with_row.T @ with_row, scatter(drifting), atol=1e-6)
    within_chunks = sum(map(scatter, np.split(drifting, 12)))
    np.testing.assert_allclose(without.T @ without, within_chunks, atol=1e-6)


def test_sketch_codes_barely_move_once_the_directions_settle(digits):
    X = np.random.default_rng(0).permutation(digits[0])
    hasher = SketchHash(16, random_state=0).fit(X[:1700])
    before = hasher.transform(X)
    assert np.mean(hasher.partial_fit(X[1700:]).transform(X) == before) > 0.95


def test_frosh_loses_nothing_when_it_keeps_every_row(drifting):
    lossless = FROSH(8, sketch_size=64, block_size=32, random_state=0).fit(drifting)
    sketch = lossless._whole_sketch()
    np.testing.assert_allclose(sketch.T @ sketch, scatter(drifting), atol=1e-6)
    plain = SketchHash(8, sketch_size=64, random_state=0).fit(drifting)
    np.testing.assert_array_equal(lossless.encode(drifting), plain.encode(drifting))


def test_frosh_is_unbiased(drifting):
    X = drifting[::6, :3]
    hashers = [FROSH(2, sketch_size=16, block_size=64, random_state=seed).fit(X) for seed in range(150)]
    estimates = [hasher._whole_sketch().T @ hasher._whole_sketch() for hasher in hashers]
    errors = np.linalg.norm([estimates[0], np.mean(estimates, axis=0)] - scatter(X), axis=(1, 2))
    assert errors[1] < 0.08 * np.linalg.norm(scatter(X)) < errors[0]
