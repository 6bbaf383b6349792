"""A file of named arrays, as batches of items."""

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits.io import array_files
from fewbits.io.array_files import Arrays, Stored
from fewbits.io.formats import format_of, stem_of
from fewbits.io.items import Items, Reading, RowLabels, batch_rows, generate_ids
from fewbits.io.options import LABEL_NAMES, VECTOR_NAMES, ReadOptions, find_name, listing
from fewbits.io.values import as_labels, as_text, composed

_VECTOR_NAMES = ("X", *VECTOR_NAMES, "data", "fea", "images", "train")
ARRAY_LABEL_NAMES = ("y", *LABEL_NAMES, "gnd")


def open_arrays(path: Path) -> AbstractContextManager[Arrays]:
    """Open any file of arrays."""
    name = format_of(path)
    if name in ("hdf5", "matlab"):
        from fewbits.io import hdf5_files

        return getattr(hdf5_files, f"open_{name}")(path)
    return getattr(array_files, f"open_{name}")(path)


def read_arrays(path: Path, options: ReadOptions) -> Reading:
    """Open a file of arrays."""

    def batches() -> Iterator[Items]:
        with open_arrays(path) as arrays:
            layout = _Layout(arrays, options, stem_of(path))
            reading.n_rows, reading.has_ids = layout.n_rows, bool(layout.ids)
            yield from layout.batches()

    reading = Reading(batches())
    return reading


class _Layout:
    """Which array is which, checked against one another."""

    def __init__(self, arrays: Arrays, options: ReadOptions, stem: str) -> None:
        names = list(arrays)
        name = find_name(names, options.text_column) or _choose_vectors(arrays, options)
        self._stem, self._options = stem, options
        self._is_presplit = name == "train" and "test" in arrays  # As in ann-benchmarks.
        if self._is_presplit and options.split == "test":
            name, self._stem = "test", f"{stem}-test"
        names.remove(name)
        companions = [
            find_name(names, options.id_column, options.usual_names("id")),
            find_name(names, options.label_column, [*options.usual_names("label"), *ARRAY_LABEL_NAMES]),
            find_name(names, None, ["is_test"]),
        ]
        inputs = arrays[name]
        if options.text_column:
            inputs = Stored.of(inputs.whole().ravel())
        elif inputs.dtype.kind not in "biuf":
            inputs.read(slice(0, 0))  # A pickled array says so.
            raise ValueError(f"the array {name!r} must hold real numbers, not {inputs.dtype}")
        elif len(inputs.shape) == 1:
            inputs = Stored.of(inputs.whole()[None])
        sizes = next((arrays[other].shape for other in companions if other), ())
        if len(inputs.shape) == 2 and inputs.shape[0] not in sizes and inputs.shape[1] in sizes:
            inputs = Stored.of(inputs.whole().T)  # One item a column, as much MATLAB code has it.
        if len(inputs.shape) > 4:
            raise ValueError(
                f"the array {name!r} has shape {inputs.shape}: it holds neither vectors nor images"
            )
        if not inputs.shape[0]:
            raise ValueError("it has no rows")
        self._inputs, self.n_rows = inputs, inputs.shape[0]
        self.ids, self._labels, self._is_test = (
            other and one_per_row(arrays[other], other, self.n_rows) for other in companions
        )
        if self._is_test and self._is_test.dtype.kind not in "biuf":  # Any text would count as true.
            raise ValueError(f"the array 'is_test' must hold booleans or numbers, not {self._is_test.dtype}")
        self._scale = arrays["scale"].whole().astype(np.float32).ravel() if "scale" in arrays else None
        self._class_names = class_names_of(arrays)

    def batches(self) -> Iterator[Items]:
        step = batch_rows(math.prod(self._inputs.shape[1:]))
        for start in range(0, self.n_rows, step):
            rows = slice(start, min(start + step, self.n_rows))
            inputs: Any = self._inputs.read(rows)
            if self._options.text_column:
                inputs = list(map(composed, _texts(inputs, start, "text")))
            else:
                inputs = self._numbers(inputs, start)
            if self.ids:
                ids = _texts(self.ids.read(rows), start, "id")
            else:
                ids = generate_ids(self._stem, start, inputs)
            labels = is_test = None
            if self._labels:
                labels = array_labels(
                    self._labels.read(rows), self._class_names, self._options.label_separator
                )
            if self._is_test:
                is_test = self._is_test.read(rows).astype(bool)
            elif self._is_presplit and self._options.split:
                is_test = np.full(len(ids), self._options.split == "test")
            yield Items(ids, inputs, labels, is_test)

    def _numbers(self, values: NDArray[Any], start: int) -> NDArray[Any]:
        with np.errstate(all="ignore"):
            if self._scale is not None:
                values = values.astype(np.float32) * self._scale
            elif values.itemsize > 4 or not values.dtype.isnative:
                values = values.astype(np.float32)
        if values.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
            row, column = divmod(int(finite.argmin()), finite[0].size)
            raise ValueError(
                f"row {start + row}, column {column}: {values[row].flat[column]} is not a finite number"
            )
        return values


def _choose_vectors(arrays: Arrays, options: ReadOptions) -> str:
    if len(options.vector_patterns) > 1:
        raise ValueError("in a file of arrays, --vector-columns names one array")
    if name := find_name(list(arrays), next(iter(options.vector_patterns), None), _VECTOR_NAMES):
        return name
    matrices = [name for name, array in arrays.items() if sum(size > 1 for size in array.shape) > 1]
    if len(candidates := matrices or list(arrays)) != 1:
        raise ValueError(
            f"pass --vector-columns to name the vectors among its arrays: {listing(list(arrays))}"
        )
    return candidates[0]


def one_per_row(array: Stored, name: str, n_rows: int) -> Stored:
    """An array with an entry for each row. MATLAB has no 1-D arrays, so a row or a column will do."""
    shape = array.shape
    if len(shape) == 2 and 1 in shape and math.prod(shape) == n_rows:
        return Stored.of(array.whole().ravel())
    if len(shape) == 2 and shape[0] != n_rows and shape[1] == n_rows:
        return Stored.of(array.whole().T)
    if shape[0] != n_rows:
        raise ValueError(f"the array {name!r} has shape {shape}, but there are {n_rows:,} rows of data")
    return array


def class_names_of(arrays: Arrays) -> list[str] | None:
    """The names that a file gives to its class numbers."""
    name = find_name(list(arrays), None, ["class_names"])
    return _texts(arrays[name].whole().ravel(), 0, "class name") if name else None


def array_labels(
    values: NDArray[Any], class_names: list[str] | None, separator: str | None
) -> list[RowLabels]:
    """Labels from an array of names, of class numbers, or of indicators with a column for each class."""
    if values.ndim > 1:
        if values.ndim > 2 or values.dtype.kind not in "biuf" or not np.isin(values, (-1, 0, 1)).all():
            raise ValueError("a matrix of labels must hold only 0 and 1, with a column for each class")
        cells: list[Any] = [np.flatnonzero(row).tolist() for row in values > 0]
    elif class_names and values.dtype.kind in "iuf":
        cells = values[:, None].tolist()
    else:
        return as_labels(values.tolist(), separator)
    if class_names:
        names = dict(enumerate(class_names))
        try:
            cells = [[names[number] for number in cell] for cell in cells]
        except KeyError as error:
            raise ValueError(f"label {error} is not among the class_names, 0 to {len(names) - 1}") from None
    return as_labels(cells, separator)


def _texts(values: NDArray[Any], start: int, role: str) -> list[str]:
    texts = [as_text(value) or "" for value in values.tolist()]
    if "" in texts:
        raise ValueError(f"row {start + texts.index('')} has a blank {role}")
    return texts
