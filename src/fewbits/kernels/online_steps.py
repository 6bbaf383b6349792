"""The sample-by-sample updates of the published hashers.

`rows` is float32 of shape (n, d). `weights` is float32 of shape (n_bits, d), a row for each bit, and is
updated in place. In the loops over pairs, pair p is rows 2p and 2p + 1. The state may come from a file,
so only the innermost loops, which bound themselves, go without bounds checks.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits.kernels.jit import kernel

Array = NDArray[Any]

_ANY_ORDER = {"reassoc", "contract"}  # Lets sums vectorise, and assumes nothing about NaN or infinity.
_LARGEST_EXPONENT = 30.0


@kernel(fastmath=_ANY_ORDER)
def _dot(left: Array, right: Array) -> float:
    total = np.float32(0)
    for column in range(min(len(left), len(right))):
        total += left[column] * right[column]
    return total  # type: ignore[return-value]


@kernel(fastmath=_ANY_ORDER)
def _add_scaled(target: Array, scale: float, row: Array) -> None:
    factor = np.float32(scale)
    for column in range(min(len(target), len(row))):
        target[column] += factor * row[column]


@kernel(boundscheck=True)
def tanh_regression_steps(weights: Array, rows: Array, targets: Array, rate: float) -> None:
    """HCOH: descend ``|tanh(xW) - target|^2 / 2``. `targets` has shape (n, n_bits)."""
    for row in range(len(rows)):
        for bit in range(len(weights)):
            soft = math.tanh(_dot(weights[bit], rows[row]))
            _add_scaled(weights[bit], rate * (targets[row, bit] - soft) * (1 - soft * soft), rows[row])


@kernel(boundscheck=True)
def perceptron_steps(weights: Array, dated: Array, rows: Array, targets: Array, n_earlier: int) -> None:
    """HMOH: correct each wrong bit. `dated` sums each correction times the number of steps before it."""
    for row in range(len(rows)):
        for bit in range(len(weights)):
            if (_dot(weights[bit], rows[row]) > 0) != (targets[row, bit] > 0):
                _add_scaled(weights[bit], targets[row, bit], rows[row])
                _add_scaled(dated[bit], targets[row, bit] * (n_earlier + row), rows[row])


@kernel(boundscheck=True)
def margin_steps(weights: Array, rows: Array, targets: Array, rate: float, boosted: bool) -> None:
    """OSH: descend the hinge loss of each bit, or the exponential loss of the bits so far."""
    for row in range(len(rows)):
        squared_length, earlier_margins = _dot(rows[row], rows[row]), 0.0
        for bit in range(len(weights)):
            margin = targets[row, bit] * _dot(weights[bit], rows[row])
            if boosted:
                step = rate * math.exp(min(-(earlier_margins + margin), _LARGEST_EXPONENT))
                earlier_margins += margin + step * squared_length
            else:
                step = rate if margin < 1 else 0.0
            if step > 1e-20:  # A smaller one changes nothing, and its subnormal products are slow.
                _add_scaled(weights[bit], step * targets[row, bit], rows[row])


@kernel(boundscheck=True)
def _project_pair(weights: Array, rows: Array, pair: int, projected: Array) -> None:
    for bit in range(len(weights)):
        projected[0, bit] = _dot(weights[bit], rows[2 * pair])
        projected[1, bit] = _dot(weights[bit], rows[2 * pair + 1])


@kernel(boundscheck=True)
def _offends(projected: Array, bit: int, similar: bool) -> bool:
    """Whether a bit differs in a similar pair, or agrees in a dissimilar one."""
    return ((projected[0, bit] > 0) != (projected[1, bit] > 0)) == similar


@kernel(boundscheck=True)
def _similarity_loss(projected: Array, similar: bool, alpha: float) -> float:
    """The offending bits past the allowance of ``(1 - alpha) n_bits``."""
    n_bits, n_offending = projected.shape[1], 0
    for bit in range(n_bits):
        n_offending += _offends(projected, bit, similar)
    return max(0.0, round(n_offending - (1 - alpha) * n_bits, 9))


@kernel(boundscheck=True)
def _bits_to_mend(projected: Array, similar: bool, loss: float, surest: bool) -> Array:
    """The ``ceil(loss)`` offending bits that are nearest to flipping or, with `surest`, furthest from it."""
    keys = np.full(projected.shape[1], np.inf)
    for bit in range(len(keys)):
        if _offends(projected, bit, similar):
            first, second = abs(projected[0, bit]), abs(projected[1, bit])
            keys[bit] = -max(first, second) if surest else min(first, second)
    bits = np.empty(math.ceil(loss), np.int64)
    for place in range(len(bits)):
        bits[place] = keys.argmin()
        keys[bits[place]] = np.inf
    return bits


@kernel(boundscheck=True)
def passive_aggressive_steps(models: Array, rows: Array, similar: Array, alpha: float, most: float) -> None:
    """OKH. `models` stacks the weights of each model, and `most` caps a step."""
    n_models, n_bits, _ = models.shape
    projected, losses = np.empty((n_models, 2, n_bits)), np.empty(n_models)
    for pair in range(len(similar)):
        for model in range(n_models):
            _project_pair(models[model], rows, pair, projected[model])
            losses[model] = _similarity_loss(projected[model], similar[pair], alpha)
        for model in range(n_models):
            if losses[model] == 0 or (similar[pair] and model != losses.argmin()):
                continue
            values = projected[model]
            bits = _bits_to_mend(values, similar[pair], losses[model], False)
            prediction_loss, squared_norm = math.sqrt(losses[model]), 0.0
            for bit in bits:
                member = int(abs(values[1, bit]) < abs(values[0, bit]))
                prediction_loss += 2 * abs(values[member, bit])
                squared_norm += 4 * _dot(rows[2 * pair + member], rows[2 * pair + member])
            step = 2 * min(most, prediction_loss / squared_norm)
            for bit in bits:
                member = int(abs(values[1, bit]) < abs(values[0, bit]))
                direction = -1 if values[member, bit] > 0 else 1
                _add_scaled(models[model, bit], direction * step, rows[2 * pair + member])


@kernel(boundscheck=True)
def adaptive_steps(
    weights: Array, rows: Array, similar: Array, alpha: float, rate: float, orthogonality: float
) -> None:
    """AdaptHash: descend ``(u.v - n_bits s)^2`` in the worst bits, then restore unit, orthogonal weights."""
    n_bits = len(weights)
    projected = np.empty((2, n_bits))
    for pair in range(len(similar)):
        _project_pair(weights, rows, pair, projected)
        loss = _similarity_loss(projected, similar[pair], alpha)
        if loss == 0:
            continue
        residual = float(-n_bits if similar[pair] else n_bits)
        for bit in range(n_bits):
            residual += math.tanh(projected[0, bit] / 2) * math.tanh(projected[1, bit] / 2)
        overlaps = np.dot(weights, weights.T)
        for bit in range(n_bits):
            overlaps[bit, bit] -= 1
        drift = np.dot(overlaps, weights)
        for bit in _bits_to_mend(projected, similar[pair], loss, True):
            first, second = math.tanh(projected[0, bit] / 2), math.tanh(projected[1, bit] / 2)
            _add_scaled(weights[bit], -rate * residual * second * (1 - first * first), rows[2 * pair])
            _add_scaled(weights[bit], -rate * residual * first * (1 - second * second), rows[2 * pair + 1])
        for bit in range(n_bits):
            _add_scaled(weights[bit], -orthogonality, drift[bit])
            length = math.sqrt(_dot(weights[bit], weights[bit]))
            _scale(weights[bit], 1 / length if length else 0.0)


@kernel
def _scale(row: Array, scale: float) -> None:
    factor = np.float32(scale)
    for column in range(len(row)):
        row[column] *= factor


@kernel(fastmath=_ANY_ORDER)
def _soften(projected: Array, scale: float, soft: Array) -> None:
    """``tanh(scale * projected)`` to float32's precision, in a form that vectorises.

    Lambert's continued fraction gives the tanh of half the argument as p/q, and doubling it 2pq/(p^2 + q^2).
    """
    half, limit = np.float32(scale / 2), np.float32(4.5)
    for place in range(min(len(projected), len(soft))):
        x = min(max(half * projected[place], -limit), limit)
        square = x * x
        p = x * (np.float32(135135) + square * (np.float32(17325) + square * (np.float32(378) + square)))
        q = np.float32(135135) + square * (
            np.float32(62370) + square * (np.float32(3150) + square * np.float32(28))
        )
        soft[place] = (p + p) * q / (p * p + q * q)


@kernel(boundscheck=True)
def _information_slopes(distances: Array, relevant: Array, n_bins: int, slopes: Array) -> None:
    """The derivative of the mutual information by each of the `distances`, which are in bin widths."""
    histograms = np.zeros((2, n_bins + 1))
    for item in range(len(distances)):
        low = min(int(distances[item]), n_bins - 1)
        histograms[int(relevant[item]), low] += low + 1 - distances[item]
        histograms[int(relevant[item]), low + 1] += distances[item] - low
    log_ratios = np.zeros((2, n_bins + 1))
    for group in range(2):
        share = histograms[group].sum() / len(distances)
        for level in range(n_bins + 1):
            if histograms[group, level] > 0:
                both = histograms[0, level] + histograms[1, level]
                log_ratios[group, level] = math.log2(histograms[group, level] / (share * both))
    for item in range(len(distances)):
        low, group = min(int(distances[item]), n_bins - 1), int(relevant[item])
        slopes[item] = (log_ratios[group, low + 1] - log_ratios[group, low]) / len(distances)


@kernel(boundscheck=True)
def mutual_information_steps(
    held: Array,
    n_held: int,
    projected: Array,
    inner: Array,
    relevant: Array,
    places: Array,
    rates: Array,
    sharpness: float,
    n_bins: int,
    exact: bool,
) -> Array:
    """MIHash on a block X of n rows. Return U of shape (n, n_bits), for the update ``W += X'U``.

    A step adds ``x'u`` to W, so it moves the projection of any row a by ``(a.x) u``: nothing is projected
    twice. `held` (n_bits, size) projects the reservoir, whose first `n_held` places are filled, and
    `projected` (n, n_bits) projects X. `inner` and `relevant` (n, size + n) set each row of X against the
    reservoir's places and then against X. Row i then takes the place ``places[i]``, unless that is -1.
    """
    (n_bits, size), n_rows = held.shape, len(projected)
    updates = np.zeros((n_rows, n_bits), np.float32)
    soft, code = np.empty((n_bits, size), np.float32), np.empty(n_bits, np.float32)
    distances, slopes = np.empty(size, np.float32), np.empty(size, np.float32)
    for row in range(n_rows):
        _soften(projected[row], sharpness / 2, code)
        distances[:] = n_bins / 2
        for bit in range(n_bits):
            _soften(held[bit, :n_held], sharpness / 2, soft[bit])
            _add_scaled(distances, -code[bit] * n_bins / (2 * n_bits), soft[bit, :n_held])
        _information_slopes(distances[:n_held], relevant[row], n_bins, slopes)
        scale, total = -rates[row] * sharpness / 4 * n_bins / n_bits, slopes[:n_held].sum()
        for bit in range(n_bits):
            pull = _dot(slopes[:n_held], soft[bit])
            updates[row, bit] = scale * (1 - code[bit] * code[bit]) * (pull if exact else (pull + total) / 4)
            _add_scaled(held[bit], updates[row, bit], inner[row, :n_held])
        for other in range(row, n_rows):
            _add_scaled(projected[other], inner[row, size + other], updates[row])
        place = places[row]
        if place >= 0:
            n_held = max(n_held, place + 1)
            for bit in range(n_bits):
                held[bit, place] = projected[row, bit]
            for other in range(row + 1, n_rows):
                inner[other, place] = inner[other, size + row]
                relevant[other, place] = relevant[other, size + row]
    return updates
