"""What a collection's methods return."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


class UnknownIdError(KeyError, ValueError):
    """No item has that id."""

    __str__ = ValueError.__str__  # KeyError would put the message in quotes.


@dataclass(frozen=True)
class Added:
    """The ids of one write in the order given, how many were new or replaced, and whether it refreshed."""

    ids: Sequence[str]
    n_added: int
    n_replaced: int
    refreshed: bool


@dataclass(frozen=True, eq=False)
class Items:
    """Stored items. `codes` are packed, and `vectors` is None where they are not kept or not asked for."""

    ids: list[str]
    labels: list[tuple[str, ...]]
    codes: NDArray[np.uint8]
    vectors: NDArray[np.float32] | None

    def __len__(self) -> int:
        return len(self.ids)


@dataclass(frozen=True, eq=False)
class Hits:
    """One line for each query, nearest first. Cosine distances are float32, and Hamming distances int32."""

    ids: list[list[str]]
    distances: NDArray[Any]
    labels: list[list[tuple[str, ...]]]


@dataclass(frozen=True, eq=False)
class Answers:
    """A label for each query, or None where its score is below `threshold`.

    A score is the cosine with the best class's nearest item, plus a share of that class's lead over the next.
    """

    labels: list[str | None]
    scores: NDArray[np.float32]
    threshold: float | None


@dataclass(frozen=True)
class Info:
    """A collection's size and settings. `labels` counts the items of each label."""

    path: str
    format_version: int
    n_items: int
    n_deleted: int
    n_features: int | None
    n_bits: int | None
    kind: str | None
    label_bits: int | None
    encoder: str
    features: str | None
    keep_vectors: bool
    auto_refresh: bool
    vector_type: str | None
    n_refreshes: int
    changes_until_refresh: int | None
    file_bytes: int
    labels: dict[str, int]


@dataclass(frozen=True, kw_only=True)
class Audit:
    """What compression costs on a collection's own items. What cannot be measured is None.

    Attributes
    ----------
    recall
        The share of the exact `k` nearest vectors that `search` finds with this `shortlist`.
    accuracy, float_accuracy
        Of `classify`, and of a vote among the 5 nearest vectors by exact search.
    learned_precision, float_precision
        The share of `k` hits that have a label of the query, by ``rank="learned"`` and by exact search.
    code_bytes, memory_bytes, disk_bytes, float_bytes
        Bytes an item: its code, all that is in memory apart from the vector cache, the file, and float32.
    """

    n_items: int
    n_queries: int = 0
    k: int
    shortlist: int | None = None
    recall: float | None = None
    accuracy: float | None = None
    float_accuracy: float | None = None
    learned_precision: float | None = None
    float_precision: float | None = None
    code_bytes: int
    memory_bytes: float
    disk_bytes: float
    float_bytes: int
