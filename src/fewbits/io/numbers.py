"""Cells into vectors, with an error that names the row and column of the first bad one."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fewbits.io.column_kinds import holds_lists, is_number, is_text
from fewbits.io.sheet import Sheet, as_numpy
from fewbits.io.values import NUMPY_SCALAR

_PLAIN = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_GROUPED = r"^[-+]?[1-9]\d{{0,2}}([{group}'\pZ]\d{{3}})+([{mark}]\d*)?$"
_DECIMAL = r"^[^a-zA-Z.,]*((\d\.[\d.]*)?,|(\d,[\d,]*)?\.)\d+([eE][-+]?\d+)?\s*$"
_AMBIGUOUS = r"^\s*[-+]?[1-9]\d{0,2}[.,]\d{3}\s*$"
_DIVIDED_OTHERWISE = re.compile(r"\d[\s;]+[-+]?\d")

# Makes the error for the cell at a place in a flat array.
Blame = Callable[[int, str], ValueError]


class VectorReader:
    """Reads the vectors of one file, holding all its batches to one width and one decimal mark."""

    def __init__(self, names: list[str], decimal: str | None) -> None:
        self._names = names
        self._mark = decimal
        self._mark_was_given = decimal is not None
        self._width: int | None = None

    def __call__(self, sheet: Sheet) -> NDArray[np.float32]:
        columns = [sheet.column(name) for name in self._names]
        if len(columns) == 1 and (self._width or holds_lists(columns[0])):
            return self._from_lists(sheet, columns[0])

        def blame(place: int, fault: str) -> ValueError:
            return sheet.bad_cell(place % len(sheet), self._names[place // len(sheet)], fault)

        if len({column.type for column in columns}) > 1:
            common = pa.float64() if all(is_number(column.type) for column in columns) else pa.string()
            columns = [column.cast(common, safe=False) for column in columns]
        values = self._numbers(pa.concat_arrays(columns), sheet.delimiter, blame)
        if self._mark or sheet.delimiter != ";":  # Among semicolons, a later 1.234 would be ambiguous.
            sheet.numbers.names, sheet.numbers.mark = self._names, self._mark or "."
        return np.ascontiguousarray(values.reshape(len(columns), len(sheet)).T)

    def _from_lists(self, sheet: Sheet, column: pa.Array) -> NDArray[np.float32]:
        name = self._names[0]
        if is_text(column.type):
            inner = column.cast(pa.string())
            if pc.any(pc.ends_with(pc.utf8_rtrim(inner, "] \t\n"), ")")).as_py():
                inner = pc.replace_substring_regex(inner, NUMPY_SCALAR, r"\1")
            inner = pc.utf8_trim(inner, "[]{}() \t\n")
            # In "0,5; 1,5" and "0,5 1,5" the commas are decimal marks.
            has_other_dividers = _DIVIDED_OTHERWISE.search(inner[0].as_py() or "")
            for divider in ";" if has_other_dividers else ";,":
                inner = pc.replace_substring(inner, divider, " ")
            column = pc.ascii_split_whitespace(inner)
        elif not pa.types.is_nested(column.type):
            raise sheet.bad_cell(0, name, "expected a list of numbers")
        lengths = as_numpy(pc.list_value_length(column))
        width = self._width = self._width or max(1, int(np.median(lengths)))
        if (wrong := np.flatnonzero(lengths != width)).size:
            raise sheet.bad_cell(wrong[0], name, f"{lengths[wrong[0]]} values, where other rows have {width}")

        def blame(place: int, fault: str) -> ValueError:
            return sheet.bad_cell(place // width, name, f"at position {place % width}, {fault}")

        return self._numbers(column.flatten(), None, blame).reshape(len(sheet), width)

    def _numbers(self, cells: pa.Array, delimiter: str | None, blame: Blame) -> NDArray[np.float32]:
        numbers = self._parse(cells.cast(pa.string()), delimiter, blame) if is_text(cells.type) else cells
        if not (is_number(numbers.type) or numbers.type in (pa.bool_(), pa.null())):
            raise blame(0, _fault(cells[0].as_py()))
        values = as_numpy(numbers.cast(pa.float32(), safe=False), blank=np.nan)
        if not (finite := np.isfinite(values)).all():
            place = int(finite.argmin())
            raise blame(place, _fault(cells[place].as_py()))
        return values

    def _parse(self, cells: pa.Array, delimiter: str | None, blame: Blame) -> pa.Array:
        if self._mark is None:
            self._mark = _find_mark(cells, delimiter, blame)
        if self._mark != ",":
            try:
                return cells.cast(pa.float64())
            except pa.ArrowInvalid:
                pass
        mark = self._mark or "."
        group = "," if mark == "." else "."
        tidy = pc.utf8_trim_whitespace(cells)
        if not pc.all(pc.string_is_ascii(tidy)).as_py():
            tidy = pc.replace_substring(pc.utf8_normalize(tidy, "NFKC"), "\u2212", "-")
        grouped = pc.match_substring_regex(tidy, _GROUPED.format(group=group, mark=mark))
        if not self._mark_was_given:
            grouped = pc.and_not(grouped, pc.match_substring_regex(tidy, _AMBIGUOUS))
        if pc.any(grouped).as_py():
            tidy = pc.if_else(grouped, pc.replace_substring_regex(tidy, rf"[{group}'\pZ]", ""), tidy)
        valid = pc.match_substring_regex(tidy, _PLAIN.replace(r"\.", f"[{mark}]")).fill_null(False)
        if (place := pc.index(valid, False).as_py()) >= 0:
            raise blame(place, _fault(cells[place].as_py()))
        return pc.replace_substring(tidy, ",", ".").cast(pa.float64())


def _find_mark(cells: pa.Array, delimiter: str | None, blame: Blame) -> str | None:
    """The decimal mark that the cells prove, or None if they have no marks. ``1,234`` proves nothing."""
    if delimiter != ";" and not pc.any(pc.match_substring(cells, ",")).as_py():
        return "." if pc.any(pc.match_substring(cells, ".")).as_py() else None
    ambiguous = pc.match_substring_regex(cells, _AMBIGUOUS)
    proof = pc.and_not(pc.match_substring_regex(cells, _DECIMAL), ambiguous)
    if (place := pc.index(proof, True).as_py()) >= 0:
        cell = cells[place].as_py()
        return "," if cell.rfind(",") > cell.rfind(".") else "."
    if (place := pc.index(ambiguous, True).as_py()) >= 0:
        raise blame(place, _fault(cells[place].as_py()))
    return None


def _fault(cell: Any) -> str:
    if cell is None or not str(cell).strip():
        return "a number is missing"
    if isinstance(cell, str) and re.match(_AMBIGUOUS, cell):
        return f"{cell!r} could hold decimals or thousands; pass --decimal . or --decimal ,"
    if isinstance(cell, str) and re.fullmatch(r"\s*[-+]?\d*[.,]\d+\s*", cell):
        return f"{cell!r} has another decimal mark than the rest of the file"
    return f"{str(cell)[:40]!r} is not a finite number"
