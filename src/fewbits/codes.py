"""The packed format, and conversion to and from other libraries' formats.

Binary codes are uint8 of shape ``(n, ceil(n_bits / 8))``, high bit first, with zero padding. Ternary codes
have shape ``(n, 2, ceil(n_bits / 8))``: the plane of the +1 entries, then the plane of the -1 entries.
"""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fewbits.validation import check_choice, check_integer, check_vectors, row_blocks

__all__ = [
    "MAX_BITS",
    "check_codes",
    "code_shape",
    "from_faiss",
    "from_signed_bytes",
    "pack",
    "to_faiss",
    "to_signed_bytes",
    "unpack",
]

Kind = Literal["binary", "ternary"]
Codes = NDArray[np.uint8]

KINDS = ("binary", "ternary")
MAX_BITS = 1 << 22

_REVERSED_BITS = np.packbits(np.unpackbits(np.arange(256, dtype=np.uint8)), bitorder="little")


def code_shape(n_bits: int, kind: Kind = "binary") -> tuple[int, ...]:
    """The shape of one packed code."""
    n_bytes = (n_bits + 7) // 8
    return (n_bytes,) if kind == "binary" else (2, n_bytes)


def pack(values: ArrayLike, kind: Kind = "binary") -> Codes:
    """Pack rows of numbers by their signs. In a binary code, zero counts as negative.

    >>> pack([[1, -1, 0, 1]]).tolist(), pack([[1, -1, 0, 1]], "ternary").tolist()
    ([[144]], [[[144], [64]]])
    """
    check_choice("kind", kind, KINDS)
    return pack_signs(check_vectors(values), kind)


def pack_signs(values: NDArray[Any], kind: Kind) -> Codes:
    """`pack` for a 2-D array that is already checked."""
    positive = np.packbits(values > 0, axis=1)
    return positive if kind == "binary" else np.stack([positive, np.packbits(values < 0, axis=1)], axis=1)


def unpack(codes: ArrayLike, n_bits: int, kind: Kind | None = None) -> NDArray[np.float32]:
    """Unpack binary codes to -1 and +1, and ternary codes to -1, 0 and +1.

    Without `kind`, an array with three axes is ternary.

    >>> unpack(pack([[1, -1, 0, 1]]), 4).tolist()
    [[1.0, -1.0, -1.0, 1.0]]
    """
    kind = kind or kind_of(codes)
    check_choice("kind", kind, KINDS)
    packed = check_codes(codes, check_integer("n_bits", n_bits), kind)
    bits = np.unpackbits(packed, axis=-1, count=n_bits).view(np.int8)
    return (2 * bits - 1 if kind == "binary" else bits[:, 0] - bits[:, 1]).astype(np.float32)


def kind_of(codes: ArrayLike) -> Kind:
    """The kind of a batch of packed codes, by its axes."""
    return "ternary" if np.ndim(codes) == 3 else "binary"


def check_codes(codes: ArrayLike, n_bits: int, kind: Kind = "binary") -> Codes:
    """Return a batch of valid packed codes in C order, or raise an error that says what was expected."""
    shape = code_shape(n_bits, kind)
    packed = as_bytes(codes)
    if packed.shape == shape or packed.shape == (0,):
        packed = packed.reshape(-1, *shape)
    if packed.shape[1:] != shape:
        raise ValueError(
            f"packed {kind} codes of {n_bits} bits have shape (n, {', '.join(map(str, shape))}), "
            f"got {packed.shape}; fewbits.codes.pack packs rows of bits or signs"
        )
    if n_bits % 8 and (stray := packed[..., -1] & (0xFF >> n_bits % 8)).any():
        raise ValueError(
            f"row {np.argwhere(stray)[0, 0]} has stray padding bits: every bit past the first {n_bits} must "
            "be zero; fewbits.codes.from_faiss converts codes packed low bit first"
        )
    if kind == "ternary":
        for rows in row_blocks(len(packed), shape[-1]):
            if (both := packed[rows, 0] & packed[rows, 1]).any():
                row = rows.start + np.argwhere(both)[0, 0]
                raise ValueError(f"row {row} has a position set in both its +1 plane and its -1 plane")
    return np.ascontiguousarray(packed)


def as_bytes(codes: ArrayLike) -> Codes:
    """Return `codes` as uint8. Lists of byte values are converted; arrays of another type are refused."""
    packed = np.asarray(codes)
    if packed.dtype == np.uint8:
        return packed
    if isinstance(codes, list | tuple) and (
        packed.size == 0 or (packed.dtype.kind == "i" and packed.min() >= 0 and packed.max() <= 255)
    ):
        return packed.astype(np.uint8)
    remedy = (
        "fewbits.codes.from_signed_bytes converts sentence-transformers' int8"
        if packed.dtype == np.int8
        else "an encoder's encode method or fewbits.codes.pack makes them"
    )
    raise ValueError(f"packed codes must be uint8, got {packed.dtype}; {remedy}")


def from_faiss(codes: ArrayLike) -> Codes:
    """Convert codes that faiss's encoders packed, low bit first."""
    return _REVERSED_BITS[as_bytes(codes)]


def to_faiss(codes: ArrayLike) -> Codes:
    """Convert codes to faiss's order, low bit first. Hamming distances are the same in either order."""
    return from_faiss(codes)


def from_signed_bytes(codes: ArrayLike) -> Codes:
    """Convert sentence-transformers' ``precision="binary"``, which is each packed byte less 128, as int8."""
    signed = np.asarray(codes)
    if signed.dtype != np.int8:
        raise ValueError(f"signed bytes must be int8, got {signed.dtype}")
    return signed.view(np.uint8) ^ np.uint8(128)


def to_signed_bytes(codes: ArrayLike) -> NDArray[np.int8]:
    """Convert codes to sentence-transformers' ``precision="binary"``."""
    return (as_bytes(codes) ^ np.uint8(128)).view(np.int8)
