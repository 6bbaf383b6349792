"""CSV and TSV as people save them: find the delimiter and the header, then read the rows in chunks."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fewbits.io import text_files
from fewbits.io.options import ID_NAMES, LABEL_NAMES, TEXT_NAMES, VECTOR_NAMES, ReadOptions, fold
from fewbits.io.sheet import Sheet

_HEAD_ROWS = 50
_MAX_CELL = 1 << 26
_NUMBER = re.compile(r"\s*[-+]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?\s*", re.IGNORECASE)
_TOTAL = re.compile(r"\s*(grand )?totals?:?\s*", re.IGNORECASE)

Rows = list[list[str]]


def read_delimited(path: Path, options: ReadOptions, notes: list[str]) -> Iterator[Sheet]:
    """The rows of a text table, with blank ones left out."""
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL))  # A long vector passes the default.
    with text_files.open_text(path, options.encoding, notes) as file:
        row_number = 1 + sum(1 for _ in islice(file, options.skip_rows or 0))
        lines = file.readlines(text_files.CHUNK_CHARACTERS)
        delimiter = options.delimiter
        if lines and (hint := re.fullmatch(r"sep=(.)\n", lines[0])):
            delimiter, lines[0] = delimiter or hint[1], "\n"
        delimiter = delimiter or _find_delimiter(lines)
        names, n_above, n_lines = _find_header(lines, delimiter, options, notes)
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


def _head(lines: list[str], delimiter: str) -> list[tuple[list[str], int]]:
    """The first rows, each with the number of lines up to its end."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows = ((row, reader.line_num) for row in reader)
    return list(islice(rows, _HEAD_ROWS))


def _usual_width(rows: Rows) -> tuple[int, int]:
    """The commonest number of cells in a row that is not blank, and how many rows have it."""
    widths = Counter(len(row) for row in rows if _count_filled(row))
    return max(widths.items(), key=lambda entry: entry[::-1], default=(0, 0))


def _count_filled(row: list[str]) -> int:
    return sum(1 for cell in row if cell.strip())


def _find_delimiter(lines: list[str]) -> str:
    """The mark that cuts most rows into one number of cells. Commas lose a tie: they may be decimal marks."""
    agreeing = {}
    for delimiter in "\t;,|":
        rows = [row for row, _ in _head(lines, delimiter)]
        agreeing[delimiter] = _usual_width([row for row in rows if len(row) > 1])[1]
    best = max(agreeing, key=agreeing.__getitem__)
    words = lines[len(lines) // 2].split() if lines else []
    spaced = len(words) > 1 and all(map(_NUMBER.fullmatch, words))
    return best if agreeing[best] else " " if spaced else ","


def _find_header(
    lines: list[str], delimiter: str, options: ReadOptions, notes: list[str]
) -> tuple[list[str], int, int]:
    """The names of the columns, and the numbers of rows and of lines above the data."""
    head = _head(lines, delimiter)
    rows = [row for row, _ in head]
    filled = [number for number, row in enumerate(rows) if _count_filled(row)]
    if not filled:
        raise ValueError("it is empty")
    width = _usual_width(rows)[0]
    given = [options.id_column, options.label_column, options.text_column, *options.vector_patterns]
    known = {fold(name) for name in given if name and not name.isdigit()}
    known.update(ID_NAMES, LABEL_NAMES, TEXT_NAMES, VECTOR_NAMES)

    def is_named(row: list[str]) -> bool:
        return not known.isdisjoint(map(fold, row))

    def is_title(row: list[str]) -> bool:
        n_filled = _count_filled(row)
        return n_filled < width and 2 * n_filled <= width + 1 and not is_named(row) and not _is_data(row, 3)

    start = filled[0]
    if options.skip_rows is None and options.header is not False:
        named = (number for number in filled[:10] if is_named(rows[number]) and not _is_data(rows[number]))
        start = next(chain(named, (number for number in filled if not is_title(rows[number]))), start)
        above = [rows[number] for number in filled if number < start]
        if sum(_count_filled(row) >= width for row in above) > 1:
            start = filled[0]  # Those are data, and a cell below them only happens to read like a name.
        elif above:
            notes.append(f"Skipped {start} row(s) above the table. To choose how many, pass --skip-rows.")
    has_header = options.header
    if has_header is None:
        has_header = is_named(rows[start]) or not _is_data(rows[start])
    cells = rows[start] if has_header else [str(column + 1) for column in range(width)]
    n_above = start + has_header
    return _distinct_names(cells), n_above, head[n_above - 1][1] if n_above else 0


def _is_data(row: list[str], least: int = 1) -> bool:
    """Whether a row holds numbers that are not names, as pandas' ``0,1,2`` and a run of years are."""
    numbers = [cell.strip() for cell in row if _NUMBER.fullmatch(cell)]
    if len(numbers) < least:
        return False
    counts_up = len(numbers) > 1 and all(map(str.isdigit, numbers))
    counts_up = counts_up and all(int(after) == int(before) + 1 for before, after in pairwise(numbers))
    return not (counts_up and (numbers[0] == "0" or len(numbers) < len(row)))


def _distinct_names(cells: list[str]) -> list[str]:
    names = [cell.strip() or f"Unnamed: {column}" for column, cell in enumerate(cells)]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise ValueError(
            f"{count} columns are named {name!r}; rename one, or pass --skip-rows or --no-header if that "
            "row is not the header"
        )
    return names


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
    trimmed = (re.sub(r'" +$', '"', line) if line.endswith((" \n", " ")) else line for line in lines)
    reader = csv.reader(chain(trimmed, rest), delimiter=delimiter, skipinitialspace=True, strict=True)
    rows: Rows = []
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
    if not _count_filled(row):
        return [""] * width
    if len(row) > width and not _count_filled(row[width:]):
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
    words = [cell for cell in last_row if cell.strip() and not _NUMBER.fullmatch(cell)]
    if len(words) == 1 and _TOTAL.fullmatch(words[0]) and _count_filled(list(last_row)) > 2:
        raise ValueError(f"row {number} is a row of totals, not an item; remove it")
