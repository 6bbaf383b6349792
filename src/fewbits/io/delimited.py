"""CSV and TSV as people save them, read in chunks."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fewbits.io import text_files
from fewbits.io.headers import NUMBER, count_filled, find_delimiter, find_header
from fewbits.io.options import ReadOptions
from fewbits.io.sheet import Sheet

_MAX_CELL = 1 << 26
_QUOTE_THEN_SPACE = re.compile('" +$')
_TOTAL = re.compile(r"\s*(grand )?totals?:?\s*", re.IGNORECASE)


def read_delimited(path: Path, options: ReadOptions, notes: list[str]) -> Iterator[Sheet]:
    """The rows of a text table, with blank ones left out."""
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL))  # A long vector passes the default.
    with text_files.open_text(path, options.encoding, notes) as file:
        row_number = 1 + sum(1 for _ in islice(file, options.skip_rows or 0))
        lines = file.readlines(text_files.CHUNK_CHARACTERS)
        delimiter = options.delimiter
        if lines and (hint := re.fullmatch(r"sep=(.)\n", lines[0])):
            delimiter, lines[0] = delimiter or hint[1], "\n"
        delimiter = delimiter or find_delimiter(lines, options)
        names, n_above, n_lines = find_header(lines, delimiter, options, notes)
        row_number, lines = row_number + n_above, lines[n_lines:] or file.readlines(1)
        is_first = True
        while lines:
            columns = _split_plain(lines, delimiter, len(names)) or _split_carefully(
                lines, file, delimiter, len(names), row_number
            )
            n_read = len(columns[0])
            filled = _filled_rows(columns)
            lines = file.readlines(text_files.CHUNK_CHARACTERS)
            if len(filled):
                kept = columns if len(filled) == n_read else [column.take(filled) for column in columns]
                if not lines:
                    _refuse_totals([column[-1].as_py() for column in kept], row_number + filled[-1])
                n_rows = len(filled) if is_first and not lines else None
                yield Sheet(dict(zip(names, kept, strict=True)), filled + row_number, delimiter, n_rows)
            row_number, is_first = row_number + n_read, False


def _split_plain(lines: list[str], delimiter: str, width: int) -> list[pa.Array] | None:
    """Arrow's fast split, or None for lines with quotes, whose faults it passes over, or uneven lines."""
    text = "".join(lines)
    if '"' in text or delimiter == " ":
        return None
    names, encoded = [str(column) for column in range(width)], text.encode()
    try:
        table = pa.csv.read_csv(
            pa.BufferReader(encoded),
            pa.csv.ReadOptions(column_names=names, block_size=len(encoded) + 1, use_threads=False),
            pa.csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False),
            pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    return [column.combine_chunks() for column in table.columns]


def _split_carefully(
    lines: list[str], rest: TextIO, delimiter: str, width: int, first_number: int
) -> list[pa.Array]:
    """Split the lines, and as many more as finish a quoted cell that they leave open."""
    trimmed = (_QUOTE_THEN_SPACE.sub('"', line) if line.endswith((" \n", " ")) else line for line in lines)
    reader = csv.reader(chain(trimmed, rest), delimiter=delimiter, skipinitialspace=True, strict=True)
    rows: list[list[str]] = []
    try:
        while reader.line_num < len(lines):
            row = next(reader)
            rows.append(row if len(row) == width else _fit(row, width, first_number + len(rows), delimiter))
    except csv.Error as error:
        raise ValueError(
            f"row {first_number + len(rows)} has a stray or unclosed quote ({error}); a cell with quotes in "
            'it is written "say ""hello"" twice"'
        ) from None
    return [pa.array(column, pa.string()) for column in zip(*rows, strict=True)]


def _fit(row: list[str], width: int, number: int, delimiter: str) -> list[str]:
    """A row with blank cells added or dropped, where that cannot move a value to another column."""
    if not count_filled(row):
        return [""] * width
    if len(row) > width and not count_filled(row[width:]):
        return row[:width]
    raise ValueError(
        f"row {number} has {len(row)} cell(s), but the table has {width} column(s): "
        f"{delimiter.join(row)[:60]!r}. Quote cells that hold {delimiter!r}, or pass "
        "--delimiter or --skip-rows"
    )


def _filled_rows(columns: list[pa.Array]) -> np.ndarray:
    filled = np.zeros(len(columns[0]), bool)
    for column in columns:
        filled |= pc.not_equal(pc.utf8_trim_whitespace(column), "").to_numpy(zero_copy_only=False)
        if filled.all():
            break
    return np.flatnonzero(filled)


def _refuse_totals(last_row: Sequence[str], number: int) -> None:
    words = [cell for cell in last_row if cell.strip() and not NUMBER.fullmatch(cell)]
    if len(words) == 1 and _TOTAL.fullmatch(words[0]) and count_filled(list(last_row)) > 2:
        raise ValueError(f"row {number} is a row of totals, not an item; remove it")
