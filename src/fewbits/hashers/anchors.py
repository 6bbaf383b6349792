"""Chooses OnlineHasher's kernel features from a sample: how to measure distance, and where anchors stand."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits.frozen import Chain, Rows, UnitLength, unit_length
from fewbits.hashers.kernel_features import KernelFeatures
from fewbits.hashers.moments import class_sums, indicators, solve_ridge
from fewbits.hashers.sample import ranks_within, strata_of
from fewbits.labels import Labels

_TRIAL_ROWS = 2048
_TRIAL_ANCHORS = 256
_WIDEST = 0.6  # As a share of the rows' root mean square distance from their mean.
_NARROWING = 0.6
_TRIAL_RIDGE = 0.05
_SPARE_ANCHORS = 8
_HARDNESS_POWER = 2

Vector = NDArray[np.float64]


def choose_features(rows: Rows, labels: Labels, n_anchors: int) -> Chain:
    """Kernel features for labelled rows, which come in random order."""
    rows, labels = _without_outliers(rows, labels)
    by_direction, width = _choose_distance(rows[:_TRIAL_ROWS], labels[:_TRIAL_ROWS])
    points = unit_length(rows) if by_direction else rows
    kernel = KernelFeatures(_place_anchors(points, labels, width, n_anchors), width)
    return Chain((UnitLength(), kernel) if by_direction else (kernel,))


def _without_outliers(rows: Rows, labels: Labels) -> tuple[Rows, Labels]:
    """Leave out the few rows, such as those with a sentinel value, that would set the scale for all."""
    reach = np.abs(rows - np.median(rows[:63], axis=0)).max(axis=1).astype(np.float64)
    usual = np.flatnonzero(reach <= (30 * np.quantile(reach, 0.98, method="lower") or np.inf))
    return (rows, labels) if len(usual) == len(rows) else (rows[usual], labels[usual])


def _choose_distance(rows: Rows, labels: Labels) -> tuple[bool, Vector]:
    """Whether to scale rows to length 1, and each feature's width, by small trial fits.

    A later candidate must win by a standard error, so that chance does not often unseat the usual choice.
    """
    targets = _targets(labels)
    best: tuple[Vector, bool, Vector] | None = None
    for by_direction, points, width in _candidates(rows, targets):
        errors = _trial_errors(points, targets, width)
        for _ in range(8):
            narrower = _trial_errors(points, targets, width * _NARROWING)
            if not _clearly_lower(narrower, errors):
                break
            errors, width = narrower, width * _NARROWING
        if best is None or _clearly_lower(errors, best[0]):
            best = errors, by_direction, width
    assert best is not None
    return best[1:]


def _targets(labels: Labels) -> Rows:
    return indicators(labels, len(labels.names))[:, np.unique(labels.classes)].toarray()


def _candidates(rows: Rows, targets: Rows) -> Iterator[tuple[bool, Rows, Vector]]:
    """Directions, as embeddings have it; the rows as they are; and features weighed by what they tell."""
    directions, variances = unit_length(rows), rows.var(axis=0, dtype=np.float64)
    spread = directions.var(axis=0, dtype=np.float64).sum()
    if spread > 1e-10:  # Below that, rounding is all that tells the directions apart.
        yield True, directions, np.array(_WIDEST * np.sqrt(spread))
    yield False, rows, np.array(_WIDEST * (np.sqrt(variances.sum()) or 1))
    half = len(rows) // 2
    if variances.any() and half:
        # A feature counts by the share of its variance that the labels explain, whatever its unit.
        variances[variances == 0] = variances.max()
        centred = (rows[:half] - rows[:half].mean(axis=0, dtype=np.float64)) / np.sqrt(variances)
        sizes = np.maximum(targets[:half].sum(axis=0), 1)
        between = (1 / sizes) @ np.square(targets[:half].T @ centred)
        shares = between / between.sum() + 1e-3 / len(between) if between.any() else 1 / len(between)
        yield False, rows, _WIDEST * np.sqrt(variances / shares)


def _trial_errors(points: Rows, targets: Rows, width: Vector) -> Vector:
    """The error in each row's labels, as predicted by a small model of all the other rows."""
    n_anchors = min(_TRIAL_ANCHORS, len(points))
    features = KernelFeatures(points[:n_anchors], width)(points).astype(np.float64)
    features -= features.mean(axis=0)
    centred = targets - targets.mean(axis=0, dtype=np.float64)
    weights = features @ solve_ridge(features.T @ features, _TRIAL_RIDGE, np.eye(n_anchors))
    leverage = np.einsum("ij,ij->i", features, weights) + 1 / (len(points) + 1)
    residuals = centred - weights @ (features.T @ centred)
    return np.sqrt(np.einsum("ij,ij->i", residuals, residuals)) / (1 - leverage)


def _clearly_lower(errors: Vector, others: Vector) -> bool:
    # The first half of the rows gave the anchors and the features' weights.
    gains = (others - errors)[len(errors) // 2 :]
    return bool(gains.mean() > gains.std() / np.sqrt(len(gains)) + 1e-4)


def _place_anchors(points: Rows, labels: Labels, width: Vector, n_anchors: int) -> NDArray[Any]:
    """Centres of k-means within each class. A class has one, and more by the square root of its size.

    Where classes have anchors to spare, rows that a trial fit gets wrong weigh more, which draws anchors to
    the boundaries between classes.
    """
    if len(points) <= n_anchors:
        return points
    strata, weights = strata_of(labels), np.ones(len(points))
    if len(labels.names) * _SPARE_ANCHORS <= n_anchors:
        weights = _trial_errors(points, _targets(labels), width) ** _HARDNESS_POWER + 1e-6
    turns = ranks_within(strata) / np.sqrt(np.bincount(strata))[strata]
    shares = np.bincount(strata[np.argsort(turns, kind="stable")[:n_anchors]])
    # The rows come in random order, so their places serve as the random numbers of a weighted draw.
    draws = -np.log1p(-np.arange(len(points)) / len(points)) / weights
    groups = np.split(np.lexsort((draws, strata)), np.bincount(strata).cumsum())
    chosen = np.flatnonzero(shares)
    return np.vstack([_k_means(points[groups[s]], weights[groups[s]], shares[s], width) for s in chosen])


def _k_means(points: Rows, weights: Vector, n_centres: int, width: Vector) -> NDArray[Any]:
    """Two rounds from the first rows."""
    origin = points[0]
    scaled = (points - origin) / width.astype(np.float32)
    centres, weighted = scaled[:n_centres].copy(), scaled * weights.astype(np.float32)[:, None]
    for _ in range(2):
        nearest = (scaled @ centres.T - np.einsum("ij,ij->i", centres, centres) / 2).argmax(axis=1)
        sizes = np.bincount(nearest, weights, n_centres)[:, None]
        np.divide(class_sums(weighted, nearest, n_centres), sizes, out=centres, where=sizes > 0)
    return centres * width + origin
