"""Users' labels, in all their forms, as class numbers.

Labels come one entry a row: an integer or string is one label, a list, tuple or set is several, and None
(or NaN, as tables have it) is none. A 2-D array is an indicator matrix whose labels are its column numbers,
or a data frame's column names.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Label = int | str

_FEW_ROWS = 64  # For these a loop is quicker than NumPy's calls.


@dataclass(frozen=True)
class Labels:
    """The labels of some rows: row i has the class numbers ``classes[offsets[i]:offsets[i + 1]]``.

    `names[c]` is the label of class c. Classes are numbered in order of first appearance.
    """

    names: tuple[Label, ...]
    offsets: NDArray[np.int64]
    classes: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, rows: slice | NDArray[np.integer]) -> "Labels":
        """The labels of the chosen rows, with the same class numbers."""
        starts = self.offsets[:-1][rows]
        counts = self.offsets[1:][rows] - starts
        offsets = _offsets(counts)
        entries = np.repeat(starts - offsets[:-1], counts) + np.arange(offsets[-1])
        return Labels(self.names, offsets, self.classes[entries])

    @property
    def counts(self) -> NDArray[np.int64]:
        """How many labels each row has."""
        return np.diff(self.offsets)

    @property
    def rows(self) -> NDArray[np.int64]:
        """The row of each entry of `classes`."""
        return np.repeat(np.arange(len(self)), self.counts)

    def single(self, needed_by: str) -> NDArray[np.int64]:
        """One class number a row, or an error that names the first row with another count."""
        counts = self.counts
        if (wrong := np.flatnonzero(counts != 1)).size:
            raise ValueError(
                f"{needed_by} needs exactly one label a row, but row {wrong[0]} has {counts[wrong[0]]}"
            )
        return self.classes

    def as_text(self) -> "Labels":
        """The labels as stored files keep them: as strings, so 7 and "7" become one."""
        text = Labels(tuple(map(str, self.names)), self.offsets, self.classes)
        return text if len(set(text.names)) == len(text.names) else parse_labels(text.tuples(), len(self))

    def tuples(self) -> list[tuple[Label, ...]]:
        """The labels of each row."""
        names = [self.names[number] for number in self.classes.tolist()]
        bounds = self.offsets.tolist()
        return [tuple(names[bounds[row] : bounds[row + 1]]) for row in range(len(self))]


def parse_labels(y: Any, n_rows: int, known: Sequence[Label] = ()) -> Labels:
    """Read the labels of `n_rows` rows. The `known` labels keep their numbers, and new ones follow.

    >>> labels = parse_labels(["cat", None, ["dog", "cat"], -1], 4)
    >>> labels.names, labels.tuples()
    (('cat', 'dog', -1), [('cat',), (), ('dog', 'cat'), (-1,)])
    """
    counts, distinct, entries = _split(y, n_rows)
    if len(counts) != n_rows:
        raise ValueError(f"got labels for {len(counts)} rows, but {n_rows} rows of data")
    numbers = dict(zip(known, range(len(known)), strict=True))
    renumbered = np.array([numbers.setdefault(label, len(numbers)) for label in distinct], dtype=np.int64)
    return Labels(tuple(numbers), _offsets(counts), renumbered[entries])


def parse_filter(labels: Any) -> set[str]:
    """One label or several, as the strings that stored files keep."""
    several = isinstance(labels, Iterable) and not isinstance(labels, str | bytes)
    return set(map(str, parse_labels([list(labels) if several else labels], 1).names))


_Split = tuple[NDArray[Any], list[Label], NDArray[Any]]


def _split(y: Any, n_rows: int) -> _Split:
    """Each row's label count, the distinct labels as they appear, and each entry's place among those."""
    if y is None:
        return np.zeros(n_rows, np.int64), [], np.zeros(0, np.int64)
    if isinstance(y, Labels):
        distinct, entries = _by_appearance(y.classes)
        return y.counts, [y.names[number] for number in distinct], entries
    if hasattr(y, "toarray"):
        y = y.toarray()
    if hasattr(y, "__array__"):
        values = np.asarray(y)
        if values.ndim != 1:
            return _split_indicators(values, getattr(y, "column_names", getattr(y, "columns", None)))
        if values.dtype.kind in "iuU" and len(values) > _FEW_ROWS:
            return np.ones(len(values), np.int64), *_by_appearance(values)
        y = _exact_list(y) if values.dtype.kind == "f" else values.tolist()
    if isinstance(y, str | bytes | set | frozenset | dict) or not isinstance(y, Iterable):
        raise ValueError(f"labels must be a sequence with one entry a row, got {type(y).__name__}")
    return _split_entries(y)


def _exact_list(column: Any) -> list[Any]:
    """A column's own values. NumPy rounds a table's integers to floats if one is blank."""
    for method in ("to_pylist", "to_list", "tolist"):
        if hasattr(column, method):
            return getattr(column, method)()
    return np.asarray(column).tolist()


def _split_indicators(matrix: NDArray[Any], columns: Iterable[Any] | None) -> _Split:
    if matrix.ndim != 2 or matrix.shape[1] < 2 or not ((matrix == 0) | (matrix == 1)).all():
        raise ValueError(
            f"a label array of shape {matrix.shape} must be an indicator matrix of 0 and 1 with a column "
            "for each label; pass a 1-D array for one label a row"
        )
    counts, names, _ = _split_entries(range(matrix.shape[1]) if columns is None else columns)
    if len(names) != len(counts) or (counts != 1).any():
        raise ValueError("each column of an indicator table must be named by one label of its own")
    used, entries = _by_appearance(np.nonzero(matrix)[1])
    return np.count_nonzero(matrix, axis=1), [names[column] for column in used], entries


def _split_entries(y: Iterable[Any]) -> _Split:
    numbers: dict[Label, int] = {}
    counts, entries = [], []
    for row, entry in enumerate(y):
        labels = (entry,) if type(entry) in (str, int) else _row_labels(entry, row)
        counts.append(len(labels))
        for label in labels:
            entries.append(numbers.setdefault(label, len(numbers)))
    return np.array(counts, np.int64), list(numbers), np.array(entries, np.int64)


def _row_labels(entry: Any, row: int) -> tuple[Label, ...]:
    values = entry if isinstance(entry, list | tuple | set | frozenset | np.ndarray) else [entry]
    labels = [label for value in values if (label := _as_label(value, row)) is not None]
    if isinstance(entry, set | frozenset):
        labels.sort(key=repr)  # A set of strings changes its order from run to run.
    return tuple(dict.fromkeys(labels))


def _as_label(value: Any, row: int) -> Label | None:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, int) or (isinstance(value, float) and value.is_integer()):
        return int(value)
    if (isinstance(value, float) and np.isnan(value)) or str(value) == "<NA>":  # The blanks of pandas.
        return None
    raise ValueError(f"Unknown label type: row {row} has {value!r}, but a label is an integer or a string")


def _by_appearance(values: NDArray[Any]) -> tuple[list[Any], NDArray[np.intp]]:
    if values.dtype.kind != "U" and values.size and values.min() >= 0 and values.max() < 1 << 16:
        values = values.astype(np.uint16)  # NumPy sorts these in linear time.
    distinct, first, entries = np.unique(values, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return distinct[order].tolist(), np.argsort(order)[entries]


def _offsets(counts: NDArray[Any]) -> NDArray[np.int64]:
    offsets = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=offsets[1:])
    return offsets
