"""The hashers' shared steps against naive versions."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from fewbits.frozen import Chain, Linear
from fewbits.hashers.kernel_features import KernelFeatures, mean_squared_distance
from fewbits.hashers.label_bits import arrange_codewords, choose_ridge
from fewbits.hashers.label_sums import LabelSums
from fewbits.hashers.moments import RunningScatter
from fewbits.hashers.rotation import itq_rotation, random_rotation
from fewbits.hashers.sample import Sample
from fewbits.hashers.vote import SharpenedVote
from fewbits.labels import parse_labels


@pytest.mark.parametrize("width", [0.3, 2.0, np.linspace(0.5, 3, 5)])
@pytest.mark.parametrize("offset", [0, 1000])
def test_kernel_features(rng, width, offset):
    rows, anchors = ((rng.normal(size=(n, 5)) + offset).astype(np.float32) for n in (50, 37))
    expected = np.exp(-cdist(rows.astype(float) / width, anchors.astype(float) / width, "sqeuclidean") / 2)
    np.testing.assert_allclose(KernelFeatures(anchors, width)(rows), expected, rtol=1e-4, atol=1e-11)
    assert mean_squared_distance(rows, anchors) == pytest.approx(cdist(rows, anchors, "sqeuclidean").mean())


def test_kernel_features_of_overflowing_and_misshapen_rows(rng):
    features = KernelFeatures(rng.normal(size=(9, 4)), 1e-3)
    assert (features(np.full((2, 4), 3e38, np.float32)) < 1e-11).all()
    with pytest.raises(ValueError, match="do not fit"):
        features(np.zeros((2, 5), np.float32))


def test_sharpened_vote(rng):
    scores, words = rng.normal(size=(20, 45)).astype(np.float32), rng.normal(size=(45, 6))
    scores[0] = -np.abs(scores[0])
    sharpened = scores + 2.5 * scores.clip(min=0) ** 2 / scores.max(axis=1, keepdims=True)
    np.testing.assert_allclose(
        SharpenedVote(Linear(np.eye(45)), 2.5, words)(scores), sharpened @ words, atol=1e-4
    )


def test_running_scatter(rng):
    rows, running = rng.normal(size=(90, 4)) + np.arange(90)[:, None], RunningScatter.start(4)
    for part in np.split(rows, [1, 30, 31]):
        running.add(part)
    np.testing.assert_allclose(running.scatter, 89 * np.cov(rows.T), rtol=1e-5)


def test_itq_lowers_the_quantization_error(rng):
    rows, start = rng.normal(size=(200, 6)) * np.arange(1, 7), random_rotation(6, 6, rng)
    rotations = [itq_rotation(rows, start, n_rounds) for n_rounds in range(5)]
    errors = [np.square(np.sign(rows @ rotation) - rows @ rotation).sum() for rotation in rotations]
    assert (np.diff(errors) < 0).all()
    np.testing.assert_allclose(rotations[-1].T @ rotations[-1], np.eye(6), atol=1e-10)


def test_the_ridge_minimises_cross_validation_error(rng):
    features = rng.normal(size=(60, 30))
    targets = features[:, :2] + 2 * rng.normal(size=(60, 2))
    features, targets = (features - features.mean(axis=0)) / 8, targets - targets.mean(axis=0)
    values, vectors = np.linalg.eigh(features.T @ features)
    ridge = choose_ridge(
        values, np.square(targets.T @ features @ vectors).sum(0), np.square(targets).sum(), 60
    )

    def error(ridge):
        hat = features @ np.linalg.solve(features.T @ features + ridge * np.eye(30), features.T)
        return np.square(targets - hat @ targets).sum() / (59 - np.trace(hat)) ** 2

    assert error(ridge) < min(error(ridge / 2), error(ridge * 2))


def test_codewords_are_distinct_and_nearest_for_similar_classes(rng):
    profiles = np.eye(40) + 0.2 * np.eye(40)[np.arange(40) ^ 1]
    words = arrange_codewords(profiles - profiles.mean(axis=0), 16, rng)
    distances = 16 * cdist(words, words, "hamming") + 16 * np.eye(40)
    assert distances.min() >= 2
    assert distances[np.arange(40), np.arange(40) ^ 1].mean() < np.median(distances) - 2


def sampled(X, y, rng, size):
    sample, labels, keys = Sample.start(X.shape[1]), parse_labels(y, len(X)), rng.random(len(X))
    for start in range(0, len(X), 250):
        part = slice(start, start + 250)
        sample = sample.added(X[part], labels[part], keys[part], size, 20)
    return sample, labels, keys


def test_the_sample_keeps_each_classes_lowest_keys(rng):
    y = ["rare"] * 5 + ["common"] * 700 + [None] * 195 + ["usual"] * 100
    sample, _, keys = sampled(np.arange(1000.0)[:, None], y, rng, 65)
    spans = [(0, 5, 5), (5, 705, 30), (705, 900, 20), (900, 1000, 30)]
    expected = np.concatenate([start + np.argsort(keys[start:stop])[:count] for start, stop, count in spans])
    assert sample.rows[:, 0].tolist() == expected[np.argsort(keys[expected])].tolist()
    assert sample.weights(sample.labelled()[1]).sum() == pytest.approx(805)


def test_label_sums_with_several_labels_and_none(rng):
    X, Y = rng.normal(size=(80, 3)).astype(np.float32), rng.random((80, 4)) < 0.3
    features, labels = Chain((KernelFeatures(X[:6], 1.0),)), parse_labels(Y, 80)
    sums = LabelSums.start(features, 3).added(X[:30], labels[:30]).added(X[30:], labels[30:])
    values = features(X[Y.any(axis=1)])
    np.testing.assert_allclose(sums.moments.scatter, len(values) * np.cov(values.T, bias=True), atol=1e-5)
    np.testing.assert_allclose(sums.class_sums, Y.T[list(labels.names)] @ features(X), rtol=1e-5)


def test_carried_sums_know_more_than_the_sample(rng):
    y = rng.integers(3, size=3000)
    X = (rng.normal(size=(3000, 2)) + y[:, None]).astype(np.float32)
    old, new = (Chain((KernelFeatures(anchors, 1.5),)) for anchors in (X[:30], X[30:40]))
    sample, labels, _ = sampled(X, y, rng, 300)
    rows, kept = sample.labelled()
    carried = LabelSums.start(old, 2).added(X, labels).carried(new, rows, kept, sample.weights(kept))
    exact, alone = (LabelSums.start(new, 2).added(*batch) for batch in ((X, labels), (rows, kept)))
    for part in (lambda sums: sums.class_sums, lambda sums: sums.moments.scatter):
        assert np.abs(part(carried) - part(exact)).max() < np.abs(10 * part(alone) - part(exact)).max() / 10
