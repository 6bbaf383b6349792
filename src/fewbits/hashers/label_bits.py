"""From running sums to label bits: class scores by ridge regression, then a vote among codewords."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fewbits.frozen import Chain, Linear
from fewbits.hashers.codebook import signs
from fewbits.hashers.label_sums import LabelSums
from fewbits.hashers.vote import SharpenedVote
from fewbits.kernels.hashing import spread_codewords
from fewbits.labels import Label

Array = NDArray[np.float64]

_RARITY_POWER = 0.3
_CLOSENESS = 1.5  # Training rows are confused less than new ones will be.
_CLOSEST = 0.4  # Even classes that look alike keep their codewords apart.
_SWEEPS = 8
_MOST_ARRANGED = 4096  # Arranging takes time and memory for each pair of classes.


def solve_label_bits(
    sums: LabelSums, names: Sequence[Label], n_bits: int, generator: np.random.Generator
) -> Chain:
    """The stage from raw rows to label bits. It does not depend on the order in which classes appeared."""
    order = sorted(range(len(names)), key=lambda number: repr(names[number]))
    weights, offset, profiles = _fit_scores(sums, order)
    codewords = arrange_codewords(profiles, n_bits, generator)
    if len(names) > n_bits:
        vote = SharpenedVote(Linear(weights, offset), len(names) / n_bits - 1, codewords)
        return Chain((*sums.features.stages, vote))
    # Few classes give many equal bits. With thresholds apart, those bits grade how sure the scores are.
    thresholds = generator.uniform(-1, 1, n_bits) / np.sqrt(len(names))
    return Chain((*sums.features.stages, Linear(weights @ codewords, offset @ codewords + thresholds)))


def _fit_scores(sums: LabelSums, order: list[int]) -> tuple[Array, Array, Array]:
    """Weights and offsets of scores near 1 in their class and 0 elsewhere, and each class's whitened mean."""
    moments, counts = sums.moments, sums.class_counts[order]
    values, vectors = np.linalg.eigh(moments.scatter)
    values = values.clip(min=0)
    cross = (sums.class_sums[order] - np.outer(counts, moments.mean)) @ vectors
    priors = counts / moments.count
    label_scatter = counts * (1 - priors)
    values += choose_ridge(values, np.square(cross).sum(axis=0), label_scatter.sum(), moments.count)
    weights, whitened = vectors @ (cross / values).T, cross / np.sqrt(values)
    # A class's mean score inside it, less that outside, is the share of its variance that is explained.
    explained = np.square(whitened).sum(axis=1) / np.maximum(label_scatter, 1e-9)
    gains = (counts / counts.mean()) ** -_RARITY_POWER  # Least squares holds back the scores of rare classes.
    gains /= max(np.mean(gains * explained), 1e-6)
    return weights * gains, (priors * explained - moments.mean @ weights) * gains, whitened @ vectors.T


def choose_ridge(values: Array, energies: Array, label_scatter: float, n_rows: int) -> float:
    """The ridge with the least generalised cross-validation error, ``residual / (rows - freedom)^2``.

    `values` are the eigenvalues of the features' scatter. `energies` are the squared cross-products of the
    centred labels with the features, along each eigenvector.
    """
    least = 1e-3 + 1e-7 * values.sum()  # Above the rounding of sums that were made in float32.
    ridges = least * 2.0 ** np.arange(16)[:, None]
    residuals = label_scatter - ((values + 2 * ridges) / (values + ridges) ** 2) @ energies
    freedom = 1 + (values / (values + ridges)).sum(axis=1)
    return float(ridges[np.argmin(residuals / np.maximum(n_rows - freedom, 1e-3) ** 2), 0])


def arrange_codewords(profiles: Array, n_bits: int, generator: np.random.Generator) -> Array:
    """Codewords that are far apart, and nearest for classes whose `profiles` point the same way.

    An item that is taken for a similar class then still lies near its own.
    """
    profiles = profiles / np.maximum(np.linalg.norm(profiles, axis=1, keepdims=True), 1e-30)
    bits = signs(generator.standard_normal((n_bits, profiles.shape[1])) @ profiles.T).astype(np.float32)
    if len(profiles) <= _MOST_ARRANGED:
        wanted = np.minimum(_CLOSENESS * (profiles @ profiles.T), _CLOSEST)
        spread_codewords(bits, wanted.astype(np.float32), _SWEEPS)
    return bits.T.astype(np.float64)
