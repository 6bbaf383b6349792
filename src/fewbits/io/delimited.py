"""CSV and TSV as people save them, read in chunks.

Arrow splits each chunk that is regular. It would pass over a stray quote and merge rows, and it names no cell
in an error, so every other chunk goes to the standard library's strict reader.
"""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from fewbits.io.headers import NUMBER, count_filled, find_delimiter, find_header
from fewbits.io.options import ReadOptions
from fewbits.io.r_tables import blank_missing, quotes_all_text
from fewbits.io.sheet import NumberColumns, Sheet, arrow_buffer, as_numpy
from fewbits.io.text_files import open_text, read_chunk, read_head
from fewbits.io.totals import refuse_named_totals

_MAX_CELL = 1 << 26
_QUOTE_THEN_SPACE = re.compile('" +$')


def read_delimited(path: Path, options: ReadOptions, notes: list[str]) -> Iterator[Sheet]:
    """The rows of a text table, with blank ones left out."""
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL))  # A long vector passes the default.
    with open_text(path, options.encoding, notes) as file:
        row_number = 1 + sum(1 for _ in islice(file, options.skip_rows or 0))
        lines = read_head(file)
        delimiter = options.delimiter
        if lines and (hint := re.fullmatch(r"sep=(.)\n", lines[0])):
            delimiter, lines[0] = delimiter or hint[1], "\n"
        delimiter = delimiter or find_delimiter(lines, options)
        names, has_header, n_above, n_lines = find_header(lines, delimiter, options, notes)
        has_bare_na = quotes_all_text(lines)
        row_number, text = row_number + n_above, "".join(lines[n_lines:]) or read_chunk(file)
        numbers = NumberColumns()
        while text:
            if has_bare_na:
                text = blank_missing(text, file, delimiter)
            columns = (
                _split_regular(text, delimiter, names, numbers)
                or (numbers.names and _split_regular(text, delimiter, names, NumberColumns()))
                or _split_strictly(text, file, delimiter, len(names), row_number)
            )
            n_read, filled, text = len(columns[0]), _filled_rows(columns), read_chunk(file)
            if repeated := _repeated_headers(columns, names):
                filled = np.setdiff1d(filled, repeated)
            if len(filled):
                kept = columns if len(filled) == n_read else [column.take(filled) for column in columns]
                if not text or text.isspace():
                    refuse_named_totals([str(column[-1].as_py()) for column in kept], row_number + filled[-1])
                by_name = dict(zip(names, kept, strict=True))
                yield Sheet(by_name, filled + row_number, delimiter, has_header=has_header, numbers=numbers)
            row_number += n_read


def _split_regular(
    text: str, delimiter: str, names: list[str], numbers: NumberColumns
) -> list[pa.Array] | None:
    """The columns, or None if the quotes, the width of a row or a number is out of the ordinary."""
    buffer, has_quotes = arrow_buffer(text), '"' in text
    if delimiter == " " or not delimiter.isascii() or (has_quotes and not _quotes_pair_up(buffer, delimiter)):
        return None
    types = dict.fromkeys(names, pa.string()) | dict.fromkeys(numbers.names, pa.float64())
    try:
        table = pa.csv.read_csv(
            pa.BufferReader(buffer),
            pa.csv.ReadOptions(column_names=names, block_size=max(1 << 21, len(names) << 7)),
            pa.csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False, newlines_in_values=has_quotes),
            pa.csv.ConvertOptions(
                column_types=types, check_utf8=False, null_values=[], decimal_point=numbers.mark
            ),
        )
    except pa.ArrowInvalid:
        return None
    return [column.combine_chunks() for column in table.columns]


def _quotes_pair_up(buffer: pa.Buffer, delimiter: str) -> bool:
    """Whether each quote opens a cell, closes one or doubles another."""
    data = np.frombuffer(buffer, np.uint8)
    quotes = np.flatnonzero(data == ord('"'))
    # At either end of the data, a quote is its own neighbour.
    outside = data.take(np.concatenate([quotes[::2] - 1, quotes[1::2] + 1]), mode="clip")
    return len(quotes) % 2 == 0 and bool(np.isin(outside, list(f'{delimiter}\n"'.encode())).all())


def _split_strictly(text: str, rest: TextIO, delimiter: str, width: int, first_number: int) -> list[pa.Array]:
    """Split the text, and as many more lines as finish a quoted cell that it leaves open."""
    lines = [_QUOTE_THEN_SPACE.sub('"', line) if " " in line[-2:] else line for line in io.StringIO(text)]
    reader = csv.reader(chain(lines, rest), delimiter=delimiter, skipinitialspace=True, strict=True)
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
        f"{delimiter.join(row)[:60]!r}. Quote cells that hold {delimiter!r}, or pass --delimiter or "
        "--skip-rows"
    )


def _filled_rows(columns: list[pa.Array]) -> NDArray[np.intp]:
    filled = np.full(len(columns[0]), any(column.type == pa.float64() for column in columns))
    for column in columns:
        if filled.all():
            break
        filled |= as_numpy(pc.binary_length(pc.utf8_trim_whitespace(column))) > 0
    return np.flatnonzero(filled)


def _repeated_headers(columns: list[pa.Array], names: list[str]) -> list[int]:
    """The rows that name the columns again, as where files were joined end to end."""
    if len(names) < 2 or NUMBER.fullmatch(names[-1]) or columns[-1].type != pa.string():
        return []
    suspects = pc.indices_nonzero(pc.starts_with(columns[-1], names[-1])).to_pylist()
    return [row for row in suspects if [str(column[row]).strip("\ufeff ") for column in columns] == names]
