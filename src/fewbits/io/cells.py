"""Cells into ids, labels and texts, without what the program that saved a text table did to them."""

import re
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from fewbits.io.column_kinds import is_text
from fewbits.io.items import RowLabels
from fewbits.io.sheet import Sheet
from fewbits.io.values import WHOLE_FLOAT, as_labels, as_text, spelled_out, without_numpy_types

_WHOLE_FLOAT_OR_NA = re.compile(rf"{WHOLE_FLOAT.pattern}|NA")
_NUMBER_OR_NA = re.compile(r"-?\d+(\.\d+)?|NA")
_NA = re.compile("NA")
_ELEMENT = r'"(?:[^"\\]|\\.)*"|[^\s"\'{},][^\s"{},]*'
_NUMBERS = r"\s*(-?\d+(\.\d+)?(,\s*|\s+))*(-?\d+(\.\d+)?)?"
# Lists of numbers as Python prints them, and Postgres arrays. Beside (10, 20], [0, 10] is an interval.
_BARE_LIST = re.compile(rf"\[{_NUMBERS}\]|\((?=.*,){_NUMBERS}\)|\{{(({_ELEMENT})(, ?({_ELEMENT}))*)?\}}")
_BARE_LIST_OR_NUMBER = re.compile(rf"{_BARE_LIST.pattern}|{_NUMBER_OR_NA.pattern}")
_SPREADSHEET_ERROR = re.compile(r"#(N/A|NV|(REF|VALUE|DIV/0|NUM|NULL|SPILL|WERT|BEZUG)!|NAME\?)")
_ROUNDED = re.compile(r"\d([.,]\d+)?(E\+\d\d|e\+(1[5-9]|[2-9]\d))")


def texts(sheet: Sheet, name: str) -> list[str]:
    """A column in which every cell must hold some text."""
    column = sheet.column(name)
    cells = column.to_pylist()
    if is_text(column.type) and not column.null_count:
        stripped = [cell.strip().rstrip("\0") for cell in cells]
        if all(stripped):
            return stripped
    for row, cell in enumerate(cells):
        if isinstance(cell, list | dict) or (text := as_text(cell)) is None:
            raise sheet.bad_cell(row, name, "expected text" if cell and str(cell).strip() else "it is blank")
        cells[row] = text
    return cells


class CellReader:
    """Reads the ids and labels of one file.

    What ``1.0`` or ``NA`` means depends on the rest of its column. Where the rows at hand leave that open,
    `reread` gives all of them, so the answer is the same wherever the batches end.
    """

    def __init__(self, reread: Callable[[], Iterable[Sheet]]) -> None:
        @cache
        def all_match(name: str, pattern: re.Pattern[str]) -> bool:
            return all(_all_match(sheet.column(name).to_pylist(), pattern) for sheet in reread())

        self._all_match = all_match

    def ids(self, sheet: Sheet, name: str) -> list[str]:
        """The ids of some rows."""
        ids = texts(sheet, name)
        if not sheet.delimiter:
            return ids
        _refuse_errors(sheet, name, ids)
        for row in [row for row, id_ in enumerate(ids) if "+" in id_]:
            if _ROUNDED.fullmatch(ids[row]):
                fault = f"{ids[row]!r} is an id that a spreadsheet has rounded; save that column as text"
                raise sheet.bad_cell(row, name, fault)
            ids[row] = spelled_out(ids[row])
        return ids

    def labels(self, sheet: Sheet, name: str, separator: str | None) -> list[RowLabels]:
        """The labels of some rows."""
        if not sheet.delimiter:
            return as_labels(sheet.column(name).to_pylist(), separator)
        cells = sheet.column(name).cast("string").to_pylist()  # It may be one of the vectors' columns too.
        _refuse_errors(sheet, name, cells)
        meanings: dict[str, Any] = {cell: _plain(cell) for cell in dict.fromkeys(cells)}
        typed = list(meanings.values())
        if any(map(_BARE_LIST.fullmatch, typed)) and self._is_all(name, typed, _BARE_LIST_OR_NUMBER):
            meanings = {cell: _elements(text) for cell, text in meanings.items()}
        elif self._is_all(name, typed, _WHOLE_FLOAT_OR_NA):
            meanings = {cell: text.removesuffix(".0") for cell, text in meanings.items()}
        # Among words, NA may be Namibia.
        if (
            "NA" in typed
            and self._is_all(name, typed, _BARE_LIST_OR_NUMBER)
            and not self._all_match(name, _NA)
        ):
            meanings |= {cell: None for cell in meanings if cell.strip() == "NA"}
        labels = dict(zip(meanings, as_labels(meanings.values(), separator), strict=True))
        return [labels[cell] for cell in cells]

    def _is_all(self, name: str, cells: list[str], pattern: re.Pattern[str]) -> bool:
        return any(cells) and _all_match(cells, pattern) and self._all_match(name, pattern)


def _all_match(cells: list[str], pattern: re.Pattern[str]) -> bool:
    return all(map(pattern.fullmatch, filter(None, map(_plain, cells))))


def _plain(cell: str) -> str:
    return without_numpy_types(cell.strip())


def _elements(text: str) -> list[str] | str:
    if not _BARE_LIST.fullmatch(text):
        return text
    elements = [element for element in re.findall(_ELEMENT, text[1:-1]) if element != "NULL"]
    return [re.sub(r'\\(.)|"', r"\1", element) for element in elements]


def _refuse_errors(sheet: Sheet, name: str, cells: list[str]) -> None:
    for row, cell in enumerate(cells):
        if "#" in cell and _SPREADSHEET_ERROR.fullmatch(cell.strip()):
            raise sheet.bad_cell(row, name, f"{cell!r} is a spreadsheet's error; mend or clear the cell")
