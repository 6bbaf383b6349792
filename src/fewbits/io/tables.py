"""A table of any format, as batches of items."""

import re
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from functools import partial
from itertools import chain
from pathlib import Path

from fewbits.io.cells import CellReader, texts
from fewbits.io.column_kinds import find_row_names
from fewbits.io.columns import Columns, choose_columns, find_role
from fewbits.io.delimited import read_delimited
from fewbits.io.formats import format_of, stem_of
from fewbits.io.headers import UNDIVIDED
from fewbits.io.items import Items, Reading, generate_ids
from fewbits.io.numbers import VectorReader
from fewbits.io.options import ROLES, ReadOptions, fold
from fewbits.io.records import read_json, read_parquet
from fewbits.io.sheet import Sheet
from fewbits.io.text_files import open_text, read_head
from fewbits.io.totals import RunningTotals
from fewbits.io.values import composed
from fewbits.io.word_vectors import holds_word_vectors, read_word_vectors

Reader = Callable[[Path, ReadOptions, list[str]], Iterator[Sheet]]

_READERS: dict[str, Reader] = {"delimited": read_delimited, "json": read_json, "parquet": read_parquet}
_HEADER_LINES = 5


def read_sheets(
    path: Path, options: ReadOptions, notes: list[str], read: Reader | None = None
) -> tuple[Sheet, Iterator[Sheet], CellReader]:
    """The first rows of a table, all its rows, and a reader for their ids and labels."""
    read = read or _READERS[format_of(path)]
    sheets = read(path, options, notes)
    if (first := next(sheets, None)) is None:
        raise ValueError("it has no rows")
    return first, chain([first], sheets), CellReader(partial(read, path, options, []))


def read_table(path: Path, options: ReadOptions) -> Reading:
    """Open a table. Its first rows settle which columns are used."""
    notes: list[str] = []
    head = _head_of_plain_text(path, options)
    if head and _is_list_of_texts(head, options):
        options = replace(options, header=False, delimiter=UNDIVIDED, text_column="1")
        notes.append("Took each line as a text. If this is a table, pass --text-column.")
    has_words = not (options.text_column or options.label_column or options.id_column) and holds_word_vectors(
        head
    )
    first, sheets, cells = read_sheets(path, options, notes, read_word_vectors if has_words else None)
    columns = choose_columns(first, options, notes)
    batches = _batches(stem_of(path), sheets, cells, columns, options)
    # Without a header, the names are places, which mean nothing in another file. The same goes for row names.
    chosen = asdict(columns) if first.has_header else {}
    if chosen and not options.id_column and columns.id == find_row_names(first):
        chosen["id"] = None
    return Reading(batches, first.n_rows, chosen, notes, has_ids=bool(columns.id))


def _head_of_plain_text(path: Path, options: ReadOptions) -> list[str]:
    """The first lines of a .txt file that no option describes as a table."""
    is_described = options.text_column or options.vector_columns or options.delimiter or options.header
    if not path.name.lower().endswith((".txt", ".txt.gz")) or is_described:
        return []
    with open_text(path, options.encoding, []) as file:
        return read_head(file)


def _is_list_of_texts(lines: list[str], options: ReadOptions) -> bool:
    """Whether text is expected, and the first lines name no column."""
    head = "".join(lines[:_HEADER_LINES])
    cells = map(fold, re.split(r'[\n;,|"]', head))
    names = [name for role in ROLES for name in options.usual_names(role)]
    return bool(options.like.get("text")) and "\t" not in head and set(cells).isdisjoint(map(fold, names))


def _batches(
    name: str, sheets: Iterator[Sheet], cells: CellReader, columns: Columns, options: ReadOptions
) -> Iterator[Items]:
    read_vectors, totals = VectorReader(columns.vectors, options.decimal), RunningTotals()
    seen: set[str] = set()
    label, n_read = columns.label, 0
    for sheet in sheets:
        inputs = list(map(composed, texts(sheet, columns.text))) if columns.text else read_vectors(sheet)
        ids = cells.ids(sheet, columns.id) if columns.id else generate_ids(name, n_read, inputs)
        if n_read and not label:  # In JSON, the first record with a label may come long after the first.
            label = find_role([name for name in sheet.columns if name not in seen], "label", options)
        seen.update(sheet.columns)
        batch = Items(ids, inputs, cells.labels(sheet, label, options.label_separator) if label else None)
        if sheet.delimiter and len(columns.vectors) > 1:
            totals.add(batch)
        yield batch
        n_read += len(sheet)
    totals.check(sheet)
