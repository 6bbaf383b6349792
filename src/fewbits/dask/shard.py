"""One part in a worker's memory, and the single-machine calls on it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fewbits.codes import Codes
from fewbits.dask.folder import Folder
from fewbits.index import Index
from fewbits.index.merge import merge_ranked
from fewbits.io.code_tables import read_code_table
from fewbits.labels import Labels
from fewbits.metrics import DistanceCounts, count_by_distance

Ranked = tuple[NDArray[Any], ...]


@dataclass(frozen=True, eq=False)
class Shard:
    """Items from `first_row` on. Class numbers are those of the whole folder.

    Each call uses one thread, since the worker runs as many tasks as it has threads.
    """

    first_row: int
    index: Index
    ids: pa.ChunkedArray
    labels: Labels

    @classmethod
    def load(
        cls, folder: Folder, name: str, digest: str, first_row: int, empty: Index, names: tuple[str, ...]
    ) -> "Shard":
        ids, labels, codes = read_code_table(folder.read(name, digest), names)
        index = empty.snapshot()
        index.add(codes)
        return cls(first_row, index, ids, labels)

    def __sizeof__(self) -> int:
        """Dask moves the smaller input of a task to the larger, so this keeps shards where they are."""
        return self.index.nbytes + self.ids.nbytes + self.labels.offsets.nbytes + self.labels.classes.nbytes

    def search(self, codes: Codes, k: int, classes: list[int] | None) -> Ranked:
        """The distances, rows, ids and labels of the nearest items that have any of `classes`."""
        allow = None
        if classes is not None:
            allow = np.zeros(len(self.index), bool)
            allow[self.labels.rows[np.isin(self.labels.classes, classes)]] = True
        distances, rows = self.index.search(codes, k, allow=allow, n_threads=1)
        ids = self.ids.take(rows.ravel()).to_numpy().reshape(rows.shape)
        labels = np.fromiter(self.labels[rows.ravel()].tuples(), object, rows.size).reshape(rows.shape)
        return distances, rows + self.first_row, ids, labels

    def nearest_of_each_class(self, codes: Codes, k: int, similarity: str) -> Ranked:
        """Minus the similarities, and the rows, of each class's best items. An item serves all it has."""
        labels, counts, found = self.labels, self.labels.counts, []
        for place in range(counts.max(initial=1)):
            has_label = counts > place
            groups = np.zeros(len(counts), np.int32)
            groups[has_label] = labels.classes[labels.offsets[:-1][has_label] + place]
            similarities, rows = self.index.most_similar(
                codes,
                k,
                groups=groups,
                n_groups=len(labels.names),
                similarity=similarity,
                allow=has_label,
                n_threads=1,
            )
            found.append((-similarities, np.where(rows < 0, -1, rows + self.first_row)))
        return merge_ranked(found, k)

    def count(self, codes: Codes, labels: Labels) -> DistanceCounts:
        return count_by_distance(codes, labels, self.index.codes(), self.labels, n_threads=1)
