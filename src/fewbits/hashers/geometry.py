"""Geometry bits: signs of the leading principal components of the rows' directions, evenly mixed."""

import numpy as np

from fewbits.frozen import Centre, Chain, Linear, Rows, UnitLength, unit_length
from fewbits.hashers.rotation import principal_axes, random_rotation


def solve_geometry_bits(sample: Rows, n_bits: int, generator: np.random.Generator) -> Chain:
    """Bits whose Hamming distance follows the cosine distance among rows like `sample`, even of one row."""
    rows = unit_length(sample)
    mean = rows.mean(axis=0, dtype=np.float64)
    rows -= mean.astype(np.float32)
    rows /= np.linalg.norm(rows) or 1
    floor = 1 / len(rows)  # A small sample cannot rule out the directions that it lacks.
    basis = random_rotation(rows.shape[1], min(rows.shape[1], n_bits), generator).astype(np.float32)
    for _ in range(3 if n_bits < rows.shape[1] else 0):  # Subspace iteration needs no covariance matrix.
        basis = np.linalg.qr(rows.T @ (rows @ basis) + floor * basis)[0]
    projected = rows @ basis
    scatter = (projected.T @ projected).astype(np.float64)
    axes = principal_axes(scatter, len(scatter))
    variances = np.einsum("ij,ij->j", axes, scatter @ axes) + floor
    # Reverse water-filling: an axis gets bits once each stronger one has been described down to its level.
    levels = np.log2(variances)
    n_axes = int(np.sum(0.75 * (levels.cumsum() - levels * np.arange(1, len(levels) + 1)) < n_bits))
    # Near neighbours differ along weak axes more than rows at large do, so those get a little more weight.
    whitened = axes[:, :n_axes] * (variances[:n_axes] / variances[0]) ** -0.1
    weights = basis @ whitened @ random_rotation(n_bits, n_axes, generator).T
    return Chain((UnitLength(), Centre(mean), Linear(weights)))
