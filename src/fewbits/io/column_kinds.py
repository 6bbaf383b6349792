"""What a column holds, judged by its type and its first cells."""

import re
from collections.abc import Callable
from itertools import islice

import pyarrow as pa

from fewbits.io.sheet import Sheet

_SAMPLE_ROWS = 20
_FEWEST_COUNTED = 4
_MISSING = {"", "na", "n/a", "#n/a", "<na>", "null", "none", "?", "-", "."}
# Loose on purpose: a column of "(2.5)" or "12 kg" is refused at its first cell, not quietly left out.
_NUMERIC = re.compile(
    r"[-+(\u2212$€£]{0,2}[.,]?\d[\d.,'\s]*(e[-+]?\d+)?([-)%]|\s\S{1,3})?|nan", re.IGNORECASE
)
_LIST = re.compile(
    r"[\[{(]{1,2}\s*(np\.(float|u?int)\d+\(|[-+.\d])|([-+]?[\d.]+(e[-+]?\d+)?[\s,;]+){3}", re.IGNORECASE
)


def is_text(kind: pa.DataType) -> bool:
    """Whether an Arrow type is one of the kinds of string."""
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def is_number(kind: pa.DataType) -> bool:
    """Whether an Arrow type is one of the kinds of number."""
    types = pa.types
    return types.is_floating(kind) or types.is_integer(kind) or types.is_decimal(kind)


def holds_lists(column: pa.Array) -> bool:
    """Whether the cells are lists of numbers, as such or written out."""
    if isinstance(column, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray):
        return holds_numbers(column[:1].flatten() if column[0].is_valid else column.flatten())
    return is_text(column.type) and _mostly(column, _LIST.match)


def holds_numbers(column: pa.Array) -> bool:
    """Whether the cells are numbers, as such or written out."""
    return is_number(column.type) or (is_text(column.type) and _mostly(column, _NUMERIC.fullmatch))


def counts_rows(column: pa.Array) -> bool:
    """Whether the cells run 0, 1, 2, ... or 1, 2, 3, ... for longer than chance explains."""
    try:
        numbers = [float(cell) for cell in column[:_SAMPLE_ROWS].to_pylist()]
    except (TypeError, ValueError):
        return False
    steps = {number - row for row, number in enumerate(numbers)}
    return len(numbers) >= _FEWEST_COUNTED and steps in ({0}, {1})


def find_row_names(sheet: Sheet) -> str | None:
    """The unnamed column in which R and pandas keep the names of rows.

    Numbers there are no names: every file has the same ones, so as ids they would overwrite each other.
    """
    for name in ("Unnamed: 0", "__index_level_0__"):
        cells = (column := sheet.column(name))[:_SAMPLE_ROWS].to_pylist()
        if is_text(column.type) and all(cells) and len(set(cells)) == len(cells):
            return None if holds_numbers(column) or holds_lists(column) else name
    return None


def _mostly(column: pa.Array, test: Callable[[str], object]) -> bool:
    """Whether half of the first cells that hold a value pass."""
    parts = (column[start : start + _SAMPLE_ROWS] for start in range(0, len(column), _SAMPLE_ROWS))
    cells = (cell.strip() for part in parts for cell in part.to_pylist() if cell)
    sample = list(islice((cell for cell in cells if cell.lower() not in _MISSING), _SAMPLE_ROWS))
    return bool(sample) and 2 * sum(1 for cell in sample if test(cell)) >= len(sample)
