"""The lists in which kernels keep each query's best rows of each group."""

import numpy as np
from numpy.typing import NDArray

from fewbits.kernels.emit import WORDS
from fewbits.kernels.ranking import clear_best, read_best

ONE_GROUP = np.zeros(0, np.int32)

# Sorted lists take time for each place and each item, heaps only for the items that get in.
_MAX_SORTED_PLACES = 16
_MAX_SORTED_ITEMS_A_PLACE = 1000


class Rankings:
    """Room for the `k` least costs below `ceiling` among `n_rows` rows. Kernels fill `best`."""

    def __init__(self, n_queries: int, n_groups: int, k: int, n_rows: int, ceiling: float = np.inf) -> None:
        small = k <= _MAX_SORTED_PLACES and n_rows < n_groups * k * _MAX_SORTED_ITEMS_A_PLACE
        self.width = WORDS if small and n_queries >= WORDS else 1
        self.best = np.empty((-(-n_queries // self.width), n_groups, k, self.width), np.int64)
        self._shape, self._ceiling = (n_queries, n_groups, k), ceiling
        clear_best(self.best, ceiling)

    def finish(self) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
        """Costs and rows, least first. A place that no item fills holds the ceiling and row -1."""
        if self.width == 1:
            self.best.sort(axis=2)
        costs, rows = np.empty(self._shape, np.float32), np.empty(self._shape, np.int64)
        read_best(self.best, self._ceiling, costs, rows)
        return costs, rows
