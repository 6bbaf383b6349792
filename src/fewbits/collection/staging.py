"""New items, checked and set aside before any lock is taken.

So bad input never touches the file, and a slow source of batches never holds up other writers.
"""

import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fewbits.collection.ids import IdTable, is_one_id, parse_ids
from fewbits.collection.label_sets import LabelSets
from fewbits.collection.store import NUMBER, VECTOR_TYPES
from fewbits.growing import GrowingArray
from fewbits.persistence.limits import MAX_FEATURES
from fewbits.validation import check_integer, check_vectors, row_blocks

_SPOOL_BYTES = 1 << 26


class Spool:
    """A list of arrays that moves to a nameless temporary file once it is large."""

    def __init__(self, folder: Path) -> None:
        # Beside the collection, since the system's temporary folder is often memory.
        self._folder = folder
        self._file = tempfile.SpooledTemporaryFile(_SPOOL_BYTES, dir=str(folder))  # noqa: SIM115
        self._forms: list[tuple[np.dtype[Any], tuple[int, ...], int]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        with suppress(OSError):  # Closing tries again to write what a full disk refused.
            self._file.close()

    def append(self, array: NDArray[Any]) -> None:
        data = array.tobytes()
        try:
            self._file.write(data)
            self._file.flush()
        except OSError as error:
            raise OSError(error.errno, f"{error.strerror}; nothing was changed", str(self._folder)) from error
        self._forms.append((array.dtype, array.shape, len(data)))

    def __iter__(self) -> Iterator[NDArray[Any]]:
        self._file.seek(0)
        for dtype, shape, n_bytes in self._forms:
            yield np.frombuffer(self._file.read(n_bytes), dtype).reshape(shape)


class NewItems:
    """The items of one write. `ids` stays empty if they are to get fresh ones."""

    def __init__(self, spool: Spool | None = None, n_features: int = 0) -> None:
        self.vectors: Spool | list[NDArray[Any]] = spool or []
        self.n_features = n_features
        self.vector_type = VECTOR_TYPES[0]
        self.ids, self.label_sets, self.set_numbers = IdTable(), LabelSets(), GrowingArray(NUMBER)

    def __len__(self) -> int:
        return len(self.set_numbers.values)

    def take(self, ids: Any, X: Any, labels: Any) -> None:
        """Check one batch and keep it."""
        vectors = check_vectors(X, self.n_features or None)
        if len(vectors) == 1 and (is_one_id(ids) or is_one_id(labels)):
            labels = [labels]
        if isinstance(ids, set | frozenset):
            raise ValueError("ids must come in the order of their items, but a set has no order")
        if ids is not None:
            parsed = parse_ids(ids)
            if len(parsed) != len(vectors):
                raise ValueError(f"got {len(parsed):,} ids, but {len(vectors):,} items")
            self.ids.extend(parsed.data)
        self.set_numbers.extend(self.label_sets.number_rows(labels, len(vectors)))
        if len(self.ids.ids) not in (0, len(self)):
            raise ValueError("give ids for every batch or for none")
        for rows in row_blocks(*vectors.shape):
            self.n_features = check_integer("the number of features", vectors.shape[1], maximum=MAX_FEATURES)
            block = _narrowest(vectors[rows], self.vector_type)
            self.vector_type = block.dtype.name
            self.vectors.append(block)

    def rename(self, ids: list[str], labels: Any) -> None:
        """Give all the items these ids and, unless they are None, these labels."""
        self.ids = IdTable()
        self.ids.extend(parse_ids(ids).data)
        self.check_distinct()
        if labels is not None:
            self.label_sets, self.set_numbers = LabelSets(), GrowingArray(NUMBER)
            self.set_numbers.extend(self.label_sets.number_rows(labels, len(ids)))

    def check_distinct(self) -> None:
        if len(self) > 1 and (repeat := self.ids.first_repeat()) is not None:
            raise ValueError(f"the id {repeat!r} is given twice; nothing was added")


def _narrowest(block: NDArray[Any], at_least: str) -> NDArray[Any]:
    """The block in the smallest type that holds the same values as float32 does."""
    if block.dtype.name == at_least:
        return block
    values = block.astype(np.float32, copy=False)
    with np.errstate(all="ignore"):
        for name in VECTOR_TYPES[VECTOR_TYPES.index(at_least) : -1]:
            first_row_fits = (values[0].astype(name) == values[0]).all()
            if first_row_fits and np.array_equal(narrow := values.astype(name), values):
                return narrow
    return values
