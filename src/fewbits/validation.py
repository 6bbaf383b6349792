"""Checks on users' input, made once at the public edge."""

from collections.abc import Collection, Iterator
from importlib import import_module
from numbers import Integral, Real
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

_BLOCK_VALUES = 1 << 21
_FLOAT32_MAX = float(np.finfo(np.float32).max)


def check_integer(name: str, value: Any, minimum: int = 1, maximum: int | None = None) -> int:
    """Return `value` as an int, or raise an error that names the parameter and its range."""
    if type(value) is not int and (isinstance(value, bool) or not isinstance(value, Integral)):
        raise ValueError(f"{name} must be an integer, got {value!r}")
    number = int(value)
    if number < minimum:
        raise ValueError(f"{name} must be at least {minimum}, got {number}")
    if maximum is not None and number > maximum:
        raise ValueError(f"{name} must be at most {maximum:,}, got {number:,}")
    return number


def check_number(
    name: str, value: Any, minimum: float = 0.0, maximum: float = np.inf, *, exclusive: bool = False
) -> float:
    """Return `value` as a finite float in the range. With `exclusive`, the minimum itself is refused."""
    if isinstance(value, bool) or not isinstance(value, Real) or not np.isfinite(float(value)):
        raise ValueError(f"{name} must be a finite number, got {value!r}")
    number = float(value)
    if number < minimum or (exclusive and number == minimum):
        raise ValueError(f"{name} must be {'above' if exclusive else 'at least'} {minimum:g}, got {value}")
    if number > maximum:
        raise ValueError(f"{name} must be at most {maximum:g}, got {value}")
    return number


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    """Raise an error that lists the choices unless `value` is one of them."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}")


def check_flag(name: str, value: Any) -> None:
    """Refuse anything but True or False: the text "no" would count as true."""
    if value not in (True, False):
        raise ValueError(f"{name} must be True or False, got {value!r}")


def check_random_state(random_state: Any) -> None:
    """Raise ValueError unless this is None, an integer from 0, a Generator or a RandomState."""
    if not (random_state is None or isinstance(random_state, np.random.RandomState | np.random.Generator)):
        check_integer("random_state", random_state, 0)


def make_generator(random_state: Any) -> "np.random.Generator":
    """A generator of the estimator's own."""
    check_random_state(random_state)
    is_seed = random_state is None or isinstance(random_state, Integral)
    return np.random.default_rng(random_state if is_seed else int.from_bytes(random_state.bytes(16)))


def check_vectors(X: ArrayLike, n_features: int | None = None) -> NDArray[Any]:
    """Return `X` as a 2-D array of finite numbers. One vector becomes one row.

    An array keeps its type and is not copied, so a large memory map stays on disk: convert it block by block.
    """
    if hasattr(X, "toarray"):
        raise ValueError("vectors must be dense, got a sparse matrix: call .toarray() on it")
    try:
        vectors = np.asarray(X)
        if vectors.dtype == object:
            vectors = np.array(vectors.tolist(), dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"vectors must be rows of numbers, all of one length: {error}") from None
    if vectors.dtype.kind not in "biuf":
        raise ValueError(f"vectors must be real numbers, got {vectors.dtype}")
    if vectors.ndim == 1:
        vectors = vectors[None] if vectors.size else vectors.reshape(0, n_features or 1)
    if vectors.ndim != 2 or vectors.shape[1] == 0:
        raise ValueError(f"vectors must have shape (rows, features), got {vectors.shape}")
    if n_features is not None and vectors.shape[1] != n_features:
        raise ValueError(f"vectors must have {n_features} features, got {vectors.shape[1]}")
    check_finite(vectors)
    return vectors


def check_finite(vectors: NDArray[Any]) -> None:
    """Raise an error that names the first row with NaN, infinity or a value past float32's range."""
    if vectors.dtype.kind != "f":
        return
    for rows in row_blocks(*vectors.shape):
        block = vectors[rows]
        if block.itemsize >= 4 and np.vdot(flat := block.ravel("K"), flat) <= _FLOAT32_MAX:
            continue  # One quick pass clears nearly all input.
        valid = np.isfinite(block) if block.itemsize <= 4 else np.abs(block) <= _FLOAT32_MAX
        if not valid.all():
            row, column = np.argwhere(~valid)[0]
            value = block[row, column]
            fault = "NaN" if np.isnan(value) else "infinity" if np.isinf(value) else "a value past float32"
            raise ValueError(f"row {rows.start + row} has {fault} in column {column}")


def row_blocks(n_rows: int, row_width: int) -> Iterator[slice]:
    """Cut the rows into slices of a few megabytes, so that temporaries stay bounded."""
    step = max(1, _BLOCK_VALUES // max(1, row_width))
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """A read-only view, so that users' writable and read-only arrays share one compiled kernel."""
    view = array.view()
    view.setflags(write=False)
    return view


class MissingExtraError(ImportError):
    """An optional dependency is needed and not installed."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or raise an error with the line that installs it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f'{error.name} is not installed. In a clone of fewbits, run: pip install ".[{extra}]"'
        ) from error
