"""The hashers' loops: scaling rows, the Gaussian kernel, arranging codewords and sharpening class scores."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits.kernels.jit import kernel

Array = NDArray[Any]

_LEAST_POWER = np.float32(-40)  # Products of smaller features would be subnormal, which is slow.
# 2 ** x on [-0.5, 0.5], highest power first, to a relative error of 2e-7.
_POWER_SERIES = tuple(
    np.polynomial.Chebyshev.interpolate(np.exp2, 5, (-0.5, 0.5))
    .convert(kind=np.polynomial.Polynomial)
    .coef[::-1]
    .astype(np.float32)
)


@kernel(fastmath={"reassoc", "contract"})
def scale_to_unit(rows: Array, scaled: Array) -> None:
    """Set `scaled` to the rows at length 1, or zero. No float32's square leaves the range of float64."""
    for row in range(rows.shape[0]):
        total = 0.0
        for column in range(rows.shape[1]):
            total += np.float64(rows[row, column]) ** 2
        scale = 1 / np.sqrt(total) if total else 0.0
        for column in range(rows.shape[1]):
            scaled[row, column] = rows[row, column] * scale


@kernel(fastmath={"reassoc", "contract"})
def centre_and_scale(rows: Array, centre: Array, scale: Array, points: Array, half_squares: Array) -> None:
    """Set `points` (n, d) to ``(rows - centre) * scale``, and `half_squares` (n,) to ``|point|^2 / 2``."""
    for row in range(rows.shape[0]):
        total = np.float32(0)
        for column in range(rows.shape[1]):
            value = (rows[row, column] - centre[column]) * scale[column]
            points[row, column] = value
            total += value * value
        half_squares[row] = total / 2


@kernel(fastmath={"contract"})
def gaussian_of_products(products: Array, row_halves: Array, anchor_halves: Array) -> None:
    """Turn each ``x.a`` of `products` (n, m) into ``2 ** (-|x - a|^2 / 2)``, given the half squares.

    The power is a polynomial times exponent bits, which vectorises where a call to ``exp`` does not.
    """
    for row in range(products.shape[0]):
        values, row_half = products[row], row_halves[row]
        for anchor in range(len(values)):
            power = values[anchor] - row_half - anchor_halves[anchor]
            power = power if power > _LEAST_POWER else _LEAST_POWER  # NaN too: an overflow is far away.
            power = power if power < np.float32(0) else np.float32(0)
            shifted = power + np.float32(12583039)  # Adding 1.5 * 2 ** 23 + 127 leaves the biased exponent.
            fraction = power - (shifted - np.float32(12583039))
            series = _POWER_SERIES[0]
            for coefficient in _POWER_SERIES[1:]:
                series = series * fraction + coefficient
            values[anchor] = series * np.int32(np.float32(shifted).view(np.int32) << 23).view(np.float32)


@kernel(fastmath={"reassoc", "contract"})
def spread_codewords(bits: Array, wanted: Array, n_sweeps: int) -> None:
    """Lower ``sum over i != j of exp((v_i.v_j - r wanted[i, j]) / sqrt(r))`` by flipping single bits.

    `bits` (r, classes) holds codeword v_i in column i, as float32 -1 and +1, and is changed in place.
    """
    n_bits, n_classes = bits.shape
    rate = np.float32(1 / np.sqrt(n_bits))
    growth, shrinkage = np.cosh(2 * rate), np.sinh(2 * rate)
    costs = np.empty(n_classes, np.float32)
    for _ in range(n_sweeps):
        for own in range(n_classes):
            for other in range(n_classes):
                costs[other] = -n_bits * wanted[own, other]
            for bit in range(n_bits):
                sign = bits[bit, own]
                for other in range(n_classes):
                    costs[other] += sign * bits[bit, other]
            costs[own] = -np.inf
            most = np.float32(-np.inf)
            for other in range(n_classes):
                most = max(most, costs[other])
            for other in range(n_classes):
                costs[other] = np.exp(rate * (costs[other] - most))
            for bit in range(n_bits):
                sign, total, agreement = bits[bit, own], np.float32(0), np.float32(0)
                for other in range(n_classes):
                    total += costs[other]
                    agreement += costs[other] * bits[bit, other]
                if growth * total - shrinkage * sign * agreement < total * 0.9999:
                    for other in range(n_classes):
                        costs[other] *= growth - shrinkage * sign * bits[bit, other]
                    bits[bit, own] = -sign


@kernel(fastmath={"contract"})
def sharpen_scores(scores: Array, sharpness: np.float32) -> None:
    """Add ``sharpness * max(s, 0)^2 / max(s)`` to each row s of `scores` (n, classes), which is float32."""
    # Positive floats sort as their bits do, and an integer maximum vectorises.
    ordered = scores.view(np.int32)
    for row in range(scores.shape[0]):
        values, most = scores[row], np.float32(1e-6).view(np.int32)
        for column in range(len(values)):
            most = np.int32(max(most, ordered[row, column]))
        gain = sharpness / np.int32(most).view(np.float32)
        for column in range(len(values)):
            value = values[column]
            values[column] = value + gain * value * (value if value > 0 else np.float32(0))
