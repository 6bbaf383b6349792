"""What a file holds: ids, inputs and labels, one of each a row."""

import hashlib
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits.progress import progress_bar

RowLabels = str | tuple[str, ...] | None

# A batch holds about this many numbers, so that memory does not grow with the file.
BATCH_VALUES = 1 << 23
MAX_FEATURES = 1 << 24
_RAW_BATCH = 512


@dataclass(frozen=True, eq=False, repr=False)
class Items:
    """Rows of a file.

    Attributes
    ----------
    ids
        Text as typed. Rows without an id get ``"name:row:digest"``, with a digest of the vector or text.
    inputs
        An array of vectors or of images, a list of image paths, or a list of texts.
    labels
        None for a file without labels. Otherwise each row's label, a tuple of several, or None.
    is_test
        The file's own test rows, where it marks them.
    """

    ids: list[str]
    inputs: NDArray[Any] | list[Any]
    labels: list[RowLabels] | None = None
    is_test: NDArray[np.bool_] | None = None

    def __len__(self) -> int:
        return len(self.inputs)

    def __repr__(self) -> str:
        return f"Items({len(self):,} rows of {self.kind}, {'no' if self.labels is None else 'with'} labels)"

    def __getitem__(self, rows: slice | Sequence[int] | NDArray[Any]) -> "Items":
        """The rows that a slice, an array of row numbers or a mask picks."""

        def pick(column: Any) -> Any:
            if column is None:
                return None
            if isinstance(rows, slice) or isinstance(column, np.ndarray):
                return column[rows]
            return [column[row] for row in np.arange(len(self))[rows].tolist()]

        return Items(pick(self.ids), pick(self.inputs), pick(self.labels), pick(self.is_test))

    @property
    def kind(self) -> str:
        """``"vectors"``, ``"images"`` or ``"text"``."""
        if isinstance(self.inputs, np.ndarray):
            return "vectors" if self.inputs.ndim == 2 else "images"
        return "text" if self.inputs and isinstance(self.inputs[0], str) else "images"

    @property
    def vectors(self) -> NDArray[Any]:
        """The inputs as rows of numbers. An array of images gives their pixels."""
        if not isinstance(self.inputs, np.ndarray):
            choice = "text" if self.kind == "text" else "dct, dwt or cnn"
            raise ValueError(f"these rows hold {self.kind}, not vectors: pass --features {choice}")
        return self.inputs.reshape(len(self), math.prod(self.inputs.shape[1:]))


@dataclass
class Reading:
    """An open file: its batches, how many rows to expect, and what was made of its columns.

    Pass `columns` as `like` to read another file in the same way. A role in it is ``""`` if the options
    ruled it out, and None if no column was found. `notes` tells people of each guess.
    """

    batches: Iterator[Items]
    n_rows: int | None = None
    columns: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    has_ids: bool = False
    has_label_file: bool = False
    path: Path = field(default_factory=Path)
    reopen: Callable[[], Iterable[Items]] | None = None

    def __iter__(self) -> Iterator[Items]:
        return self.batches

    @property
    def first(self) -> Items:
        """The next batch, which stays to be read."""
        batch = next(self.batches)
        self.batches = chain([batch], self.batches)
        return batch

    def in_steps(self, description: str | None, step: int = 1 << 16) -> Iterator[Items]:
        """The batches, under a progress bar if it has a description. Raw inputs come in small ones."""
        if self.reopen and self.first.kind == "text":
            # Next to embedding, a first pass costs nothing. It counts the rows and finds a bad one early.
            self.n_rows = sum(map(len, self.reopen()))
        with progress_bar(description or "", self.n_rows, description is not None) as advance:
            for batch in self.batches:
                size = step if batch.kind == "vectors" else _RAW_BATCH
                for start in range(0, len(batch), size):
                    yield (part := batch[start : start + size])
                    advance(len(part))


def batch_rows(n_features: int) -> int:
    """How many rows of this width make a batch."""
    if not 0 < n_features <= MAX_FEATURES:
        raise ValueError(f"a row must have between 1 and {MAX_FEATURES:,} values, not {n_features:,}")
    return max(1, min(BATCH_VALUES // n_features, 1 << 16))


def generate_ids(name: str, first_row: int, inputs: NDArray[Any] | list[str]) -> list[str]:
    """Ids for rows that have none.

    The digest keeps two files of one name apart. It leaves labels out, so a relabelled file keeps its ids.
    """
    rows: Any
    if isinstance(inputs, np.ndarray):
        rows = np.ascontiguousarray(inputs, np.float32)
    else:
        rows = (text.encode() for text in inputs)
    return [
        f"{name}:{number}:{hashlib.sha256(row).hexdigest()[:10]}"
        for number, row in enumerate(rows, first_row)
    ]


def concatenate(batches: Sequence[Items]) -> Items:
    """The rows of all the batches."""

    def join(parts: list[Any]) -> Any:
        if all(part is None for part in parts):
            return None
        if isinstance(parts[0], np.ndarray):
            return np.concatenate(parts)
        return list(chain(*(part or [None] * len(batch) for part, batch in zip(parts, batches, strict=True))))

    columns = ("ids", "inputs", "labels", "is_test")
    return Items(*(join([getattr(batch, column) for batch in batches]) for column in columns))
