"""Some rows of a table, in the one form that all the table formats are read into."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


@dataclass
class NumberColumns:
    """Filled in once the first rows have shown them, so that a text table can parse these as it splits."""

    names: Sequence[str] = ()
    mark: str = "."


def arrow_buffer(text: str) -> pa.Buffer:
    """UTF-8 in Arrow's own memory: a thread of Arrow's that frees a Python object can crash Python's exit."""
    encoded = text.encode()
    buffer = pa.allocate_buffer(len(encoded))
    memoryview(buffer).cast("B")[:] = encoded
    return buffer


def as_numpy(numbers: pa.Array, blank: float = 0) -> NDArray[Any]:
    """A view of an array of numbers. `to_numpy` would spend a third of a second on importing pandas."""
    return np.from_dlpack(numbers.fill_null(blank) if numbers.null_count else numbers)


@dataclass(frozen=True)
class Sheet:
    """Columns by name, and each row's number as the user's own editor shows it.

    `delimiter` is set for a text table. `n_rows` is the file's, if known.
    """

    columns: dict[str, pa.Array]
    row_numbers: Sequence[int] | NDArray[np.intp]
    delimiter: str | None = None
    n_rows: int | None = None
    has_header: bool = True
    numbers: NumberColumns = field(default_factory=NumberColumns)

    def __len__(self) -> int:
        return len(self.row_numbers)

    def column(self, name: str) -> pa.Array:
        """A column, all blank if these rows lack it, as records of JSON may."""
        return self.columns[name] if name in self.columns else pa.nulls(len(self), pa.string())

    def bad_cell(self, row: int, name: str, fault: str) -> ValueError:
        """The error for one cell."""
        return ValueError(f"row {self.row_numbers[row]}, column {name!r}: {fault}")
