"""An array that grows by rows at amortised constant cost."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


class GrowingArray:
    """The rows so far are `values`. Earlier views of them never change."""

    def __init__(self, dtype: DTypeLike, *row_shape: int) -> None:
        self.values: NDArray[Any] = np.empty((0, *row_shape), dtype)
        self._buffer = self.values

    def extend(self, rows: NDArray[Any]) -> None:
        """Append a copy of `rows`."""
        used, needed = len(self.values), len(self.values) + len(rows)
        if needed > len(self._buffer):
            buffer = np.empty((max(needed, used * 3 // 2), *self.values.shape[1:]), self.values.dtype)
            buffer[:used] = self.values
            self._buffer = buffer
        self._buffer[used:needed] = rows
        self.values = self._buffer[:needed]

    def __getstate__(self) -> dict[str, Any]:
        return {"values": self.values}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.values = self._buffer = state["values"]
