"""Principal axes and the rotations that spread their variance over the bits."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def nearest_orthonormal(matrix: NDArray[Any]) -> NDArray[Any]:
    """The matrix with orthonormal rows or columns, whichever are fewer, that is nearest to `matrix`."""
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    return left @ right


def random_rotation(n_features: int, n_bits: int, generator: np.random.Generator) -> NDArray[np.float64]:
    """Random orthonormal columns. Where bits outnumber features, several rotations stand side by side."""
    widths = [min(n_features, n_bits - start) for start in range(0, n_bits, n_features)]
    factors = [np.linalg.qr(generator.standard_normal((n_features, width))) for width in widths]
    return np.hstack([q * np.sign(np.diag(r)) for q, r in factors])


def principal_axes(scatter: NDArray[Any], n_axes: int) -> NDArray[Any]:
    """The leading eigenvectors of a symmetric matrix, as columns, each with its largest entry positive."""
    axes = np.linalg.eigh(scatter)[1][:, ::-1][:, :n_axes]
    return axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])


def itq_rotation(projected: NDArray[Any], rotation: NDArray[Any], n_rounds: int) -> NDArray[Any]:
    """Improve `rotation` by iterative quantization: lower ``|sgn(VR) - VR|^2`` for centred rows V."""
    for _ in range(n_rounds):
        rotated = projected @ rotation.astype(projected.dtype)
        rotation = nearest_orthonormal(projected.T @ np.copysign(1, rotated, out=rotated))
    return rotation
