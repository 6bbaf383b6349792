"""A table of any format, as batches of items."""

import re
from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import chain
from pathlib import Path

from fewbits.io.columns import Columns, choose_columns
from fewbits.io.delimited import read_delimited
from fewbits.io.formats import format_of, stem_of
from fewbits.io.headers import UNDIVIDED
from fewbits.io.items import Items, Reading, generate_ids
from fewbits.io.numbers import VectorReader
from fewbits.io.options import ReadOptions, find_name, fold
from fewbits.io.records import read_json, read_parquet
from fewbits.io.sheet import Sheet
from fewbits.io.text_files import open_text, read_head
from fewbits.io.values import as_labels, as_text, composed

_READERS = {"delimited": read_delimited, "json": read_json, "parquet": read_parquet}
_HEADER_LINES = 5


def read_sheets(path: Path, options: ReadOptions, notes: list[str]) -> tuple[Sheet, Iterator[Sheet]]:
    """The first rows of a table, and all its rows."""
    sheets = _READERS[format_of(path)](path, options, notes)
    if (first := next(sheets, None)) is None:
        raise ValueError("it has no rows")
    return first, chain([first], sheets)


def read_table(path: Path, options: ReadOptions) -> Reading:
    """Open a table. Its first rows settle which columns are used."""
    notes: list[str] = []
    if _is_list_of_texts(path, options):
        options = replace(options, header=False, delimiter=UNDIVIDED, text_column="1")
        notes.append("Took each line as a text. If this is a table, pass --text-column.")
    first, sheets = read_sheets(path, options, notes)
    columns = choose_columns(first, options, notes)
    batches = _batches(stem_of(path), sheets, columns, options)
    # Without a header, the names are places, which mean nothing in another file.
    chosen = {} if next(iter(first.columns)) == "1" else asdict(columns)
    return Reading(batches, first.n_rows, chosen, notes, has_ids=bool(columns.id))


def _is_list_of_texts(path: Path, options: ReadOptions) -> bool:
    """Whether text is expected, and this is a .txt file whose first lines name no column."""
    is_described = options.text_column or options.vector_columns or options.delimiter or options.header
    if path.suffix.lower() != ".txt" or is_described or not options.like.get("text"):
        return False
    with open_text(path, options.encoding, []) as file:
        head = "".join(read_head(file)[:_HEADER_LINES])
    cells = map(fold, re.split(r'[\n;,|"]', head))
    names = [name for role in ("id", "label", "text") for name in options.usual_names(role)]
    return "\t" not in head and set(cells).isdisjoint(map(fold, names))


def _batches(name: str, sheets: Iterator[Sheet], columns: Columns, options: ReadOptions) -> Iterator[Items]:
    read_vectors = VectorReader(columns.vectors, options.decimal)
    seen: set[str] = set()
    n_read = 0
    for sheet in sheets:
        inputs = list(map(composed, texts(sheet, columns.text))) if columns.text else read_vectors(sheet)
        ids = texts(sheet, columns.id) if columns.id else generate_ids(name, n_read, inputs)
        # In JSON, the first record with a label may come long after the first record.
        new = [name for name in sheet.columns if name not in seen] if n_read else []
        seen.update(sheet.columns)
        if not columns.label:
            label = find_name(new, options.label_column, options.usual_names("label"))
            columns = replace(columns, label=label)
        cells = sheet.column(columns.label).to_pylist() if columns.label else None
        yield Items(ids, inputs, cells and as_labels(cells, options.label_separator))
        n_read += len(sheet)


def texts(sheet: Sheet, name: str) -> list[str]:
    """A column in which every cell must hold some text."""
    cells = []
    for row, cell in enumerate(sheet.column(name).to_pylist()):
        if isinstance(cell, list | dict) or (text := as_text(cell)) is None:
            raise sheet.bad_cell(row, name, "expected text" if cell and str(cell).strip() else "it is blank")
        cells.append(text)
    return cells
