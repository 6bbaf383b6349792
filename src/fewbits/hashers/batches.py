"""Batches of one size, however the caller cuts the stream."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits.frozen import Rows
from fewbits.labels import Labels

Batch = tuple[Rows, Labels]


def join_labels(parts: Sequence[Labels]) -> Labels:
    """The labels of several batches whose class numbers agree. The last has the latest names."""
    offsets = np.concatenate([[0], *(part.counts for part in parts)]).cumsum()
    return Labels(parts[-1].names, offsets, np.concatenate([part.classes for part in parts]))


def join_batches(batches: list[Batch]) -> Batch:
    """One batch from several."""
    rows, labels = zip(*batches, strict=True)
    return batches[0] if len(batches) == 1 else (np.concatenate(rows), join_labels(labels))


@dataclass
class Batcher:
    """Holds copies of rows until they fill a batch."""

    size: int
    pieces: list[Batch] = field(default_factory=list)
    n_waiting: int = 0

    def push(self, X: NDArray[Any], labels: Labels) -> Iterator[Batch]:
        """Yield each batch that these rows complete, as float32, and hold the rest."""
        start = 0
        while start < len(X):
            stop = min(len(X), start + self.size - self.n_waiting)
            part = labels if stop - start == len(X) else labels[start:stop]
            self.pieces.append((np.array(X[start:stop], np.float32, order="C"), part))
            self.n_waiting += stop - start
            start = stop
            if self.n_waiting == self.size:
                batch, self.pieces, self.n_waiting = join_batches(self.pieces), [], 0
                yield batch

    def waiting(self) -> Batch | None:
        """The rows that fill no batch yet, if any. They stay held."""
        return join_batches(self.pieces) if self.pieces else None
