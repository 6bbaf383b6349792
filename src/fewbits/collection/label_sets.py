"""Items' labels. Each distinct tuple of labels is stored once, and an item holds its number."""

import json
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits.collection.store import NUMBER, Bytes
from fewbits.labels import parse_labels

LabelSet = tuple[str, ...]


class LabelSets:
    """A growing list of distinct tuples of labels."""

    def __init__(self, sets: Iterable[LabelSet] = ()) -> None:
        self.sets = list(sets)
        self.numbers = {labels: number for number, labels in enumerate(self.sets)}

    def number(self, labels: LabelSet) -> int:
        """The number of a tuple, which is appended if it is new."""
        if labels not in self.numbers:
            self.numbers[labels] = len(self.sets)
            self.sets.append(labels)
        return self.numbers[labels]

    def number_rows(self, y: Any, n_rows: int) -> NDArray[np.uint32]:
        """The number of each row's labels, from any form that users give them in."""
        labels = parse_labels(y, n_rows).as_text()
        if (labels.counts == 1).all():
            return np.array([self.number((str(name),)) for name in labels.names], NUMBER)[labels.classes]
        tuples: list[Any] = labels.tuples()
        return np.array([self.number(row) for row in tuples], NUMBER)

    def extend(self, data: Bytes) -> None:
        """Append tuples in their stored form."""
        for labels in json.loads(b"[" + data.tobytes()[:-1].replace(b"\n", b",") + b"]"):
            self.number(tuple(map(str, labels)))


def stored_form(sets: Iterable[LabelSet]) -> bytes:
    """One JSON array a line."""
    return "".join(json.dumps(labels) + "\n" for labels in sets).encode()
