"""Some rows of a table, in the one form that all the table formats are read into."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa


@dataclass(frozen=True)
class Sheet:
    """Columns by name, and each row's number as the user's own editor shows it.

    `delimiter` is set for a text table, where every cell is a string. `n_rows` is the file's, if known.
    """

    columns: dict[str, pa.Array]
    row_numbers: Sequence[int]
    delimiter: str | None = None
    n_rows: int | None = None

    def __len__(self) -> int:
        return len(self.row_numbers)

    def column(self, name: str) -> pa.Array:
        """A column, all blank if these rows lack it, as records of JSON may."""
        return self.columns[name] if name in self.columns else pa.nulls(len(self), pa.string())

    def bad_cell(self, row: int, name: str, fault: str) -> ValueError:
        """The error for one cell."""
        return ValueError(f"row {self.row_numbers[row]}, column {name!r}: {fault}")
