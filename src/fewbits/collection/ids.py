"""Items' ids, kept as one run of bytes: a million Python strings would outweigh the codes."""

import secrets
from collections.abc import Iterable, Iterator, Sequence
from numbers import Integral
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from fewbits.collection.store import Bytes
from fewbits.growing import GrowingArray
from fewbits.kernels.lookup import probe
from fewbits.validation import row_blocks

_END = b"\xff"  # No UTF-8 text holds this byte.
_ERRORS = "surrogatepass"  # File names that are not valid UTF-8 come back as they went in.


class Ids(Sequence[str]):
    """An immutable list of ids. Id i is ``data[starts[i]:starts[i + 1]]``, less its closing byte."""

    def __init__(self, data: Bytes, starts: NDArray[np.int64]) -> None:
        self.data, self.starts = data, starts

    def __len__(self) -> int:
        return len(self.starts) - 1

    @overload
    def __getitem__(self, rows: int) -> str: ...
    @overload
    def __getitem__(self, rows: slice) -> list[str]: ...
    def __getitem__(self, rows: int | slice) -> str | list[str]:
        chosen = range(len(self))[rows]
        ids = self.take(np.array(chosen, int, ndmin=1))
        return ids[0] if isinstance(chosen, int) else ids

    def __iter__(self) -> Iterator[str]:
        for rows in row_blocks(len(self), 64):
            yield from self[rows]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Ids | list) and list(self) == list(other)

    def __repr__(self) -> str:
        return repr(self[:]) if len(self) <= 6 else f"[{self[0]!r}, ..., {self[-1]!r}]"

    def take(self, rows: NDArray[np.integer]) -> list[str]:
        data = self.data.data
        bounds = zip(self.starts[rows].tolist(), self.starts[rows + 1].tolist(), strict=True)
        return [str(data[start : stop - 1], "utf-8", _ERRORS) for start, stop in bounds]

    def bytes_of(self, chosen: NDArray[np.bool_]) -> Bytes:
        """The stored form of the ids under a mask."""
        return self.data[np.repeat(chosen, np.diff(self.starts))]


class IdTable:
    """A growing list of ids that finds the latest row of each. It hashes them at the first look-up."""

    def __init__(self) -> None:
        self._data, self._starts = GrowingArray(np.uint8), GrowingArray(np.int64)
        self._starts.extend(np.zeros(1, np.int64))
        self._slots, self._n_hashed = np.empty(0, np.int32), 0
        self._seed = secrets.randbits(63)  # So that nobody can choose ids that collide.

    @property
    def ids(self) -> Ids:
        return Ids(self._data.values, self._starts.values)

    def extend(self, data: Bytes) -> None:
        """Append ids in their stored form."""
        self._starts.extend(np.flatnonzero(data == _END[0]) + (len(self._data.values) + 1))
        self._data.extend(data)

    def find(self, wanted: Ids) -> NDArray[np.int32]:
        """The latest row of each id, or -1."""
        self._hash_new_ids()
        return self._probe(wanted.data, wanted.starts, -1)

    def first_repeat(self) -> str | None:
        """An id that is on the list twice, if there is one."""
        self._slots = np.empty(0, np.int32)
        earlier = self._hash_new_ids()
        self._slots = np.empty(0, np.int32)
        repeats = earlier[earlier >= 0]
        return self.ids[int(repeats[0])] if len(repeats) else None

    def _hash_new_ids(self) -> NDArray[np.int32]:
        ids = self.ids
        if len(self._slots) <= len(ids) * 3 // 2:
            self._n_hashed = 0
            self._slots = np.full(1 << (len(ids) * 3 // 2).bit_length(), -1, np.int32)
        earlier = self._probe(ids.data, ids.starts[self._n_hashed :], self._n_hashed)
        self._n_hashed = len(ids)
        return earlier

    def _probe(self, keys: Bytes, key_starts: NDArray[np.int64], first: int) -> NDArray[np.int32]:
        found = np.empty(len(key_starts) - 1, np.int32)
        probe(self._slots, self._seed, self._data.values, self._starts.values, keys, key_starts, first, found)
        return found


def is_one_id(ids: Any) -> bool:
    return isinstance(ids, str | Integral)


def parse_ids(ids: Any) -> Ids:
    """Check users' ids. An integer stands for its digits, and a lone id for a list of one."""
    if is_one_id(ids):
        ids = [ids]
    elif hasattr(ids, "__array__"):
        ids = np.asarray(ids)  # Iterating over a data frame would give the names of its columns.
        ids = (ids[:, 0] if ids.shape[1:] == (1,) else ids).tolist()
    if isinstance(ids, bytes) or not isinstance(ids, Iterable):
        raise ValueError(f"ids must be a sequence of strings, got {type(ids).__name__}")
    encoded = [
        (value if type(value) is str and value else _as_text(value, row)).encode("utf-8", _ERRORS)
        for row, value in enumerate(ids)
    ]
    table = IdTable()
    table.extend(np.frombuffer(_END.join([*encoded, b""]), np.uint8))
    return table.ids


def _as_text(value: Any, row: int) -> str:
    if isinstance(value, str) and value:
        return value
    if isinstance(value, Integral) and not isinstance(value, bool):
        return str(int(value))
    raise ValueError(f"an id is an integer or a string that is not empty, but that of row {row} is {value!r}")
