"""A uniform sample of a stream, in bounded memory."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fewbits.frozen import Rows
from fewbits.hashers.batches import join_labels
from fewbits.hashers.moments import pad_rows
from fewbits.labels import Labels, parse_labels


@dataclass
class Reservoir:
    """Row t, counted from 1, takes a random one of `size` places with probability ``size / t``."""

    size: int
    generator: np.random.Generator
    rows: Rows
    labels: Labels
    n_seen: int = 0

    @classmethod
    def start(cls, size: int, n_features: int, generator: np.random.Generator) -> Self:
        return cls(size, generator, np.zeros((0, n_features), np.float32), parse_labels(None, 0))

    def add(self, rows: Rows, labels: Labels) -> NDArray[np.int64]:
        """Offer the rows in turn. Return the place that each took, or -1."""
        numbers = self.n_seen + np.arange(len(rows))
        drawn = (self.generator.random(len(rows)) * (numbers + 1)).astype(np.int64)
        places = np.where(numbers < self.size, numbers, np.where(drawn < self.size, drawn, -1))
        n_old, self.n_seen = len(self.rows), self.n_seen + len(rows)
        occupants = np.arange(min(self.size, self.n_seen))  # Numbered over the old rows, then the new.
        np.maximum.at(occupants, places[places >= 0], n_old + np.flatnonzero(places >= 0))
        renewed = occupants >= n_old
        self.rows = pad_rows(self.rows, len(occupants))
        self.rows[renewed] = rows[occupants[renewed] - n_old]
        self.labels = join_labels([self.labels, labels])[occupants]
        return places
