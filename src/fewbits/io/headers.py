"""What the first lines of a text table say about it: the delimiter, and which row names the columns."""

import csv
import re
from collections import Counter
from itertools import islice, pairwise

from fewbits.io.options import ROLES, TEXT_NAMES, VECTOR_NAMES, ReadOptions, fold

NUMBER = re.compile(r"\s*[-+]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?\s*", re.IGNORECASE)
# The delimiter of a table with one column: a character that nobody types.
UNDIVIDED = "\x1f"

_WORD = re.compile(r"\w[-\w.]*")
_QUOTED_AMONG_SPACES = re.compile(r'"[^"]*"( ("[^"]*"|[-+.\w]+))+\s*')
_HEAD_ROWS = 50
_MOST_ROWS_ABOVE = 12

Row = list[str]


def count_filled(row: Row) -> int:
    """How many cells are not blank."""
    return sum(1 for cell in row if cell.strip())


def find_delimiter(lines: list[str], options: ReadOptions) -> str:
    """The mark that cuts most rows into one number of cells. Commas lose a tie: they may be decimal marks."""
    alone = [options.text_column, options.like.get("text"), "text", options.label_column or "label"]
    if len(lines) > 1 and lines[1].strip() and fold(lines[0]) in map(fold, filter(None, alone)):
        return UNDIVIDED
    middle = next((line for line in lines[len(lines) // 2 :] if line.strip()), "")
    if _QUOTED_AMONG_SPACES.fullmatch(middle) and _QUOTED_AMONG_SPACES.fullmatch(lines[0]):
        return " "
    agreeing = {
        delimiter: _usual_width([row for row, _ in _head(lines, delimiter) if len(row) > 1])[1]
        for delimiter in "\t;,|"
    }
    best = max(agreeing, key=agreeing.__getitem__)
    cells = middle.split()
    words = [cell for cell in cells if not NUMBER.fullmatch(cell)]
    spaced = len(cells) > max(1, 2 * len(words)) and all(map(_WORD.fullmatch, words))
    return best if agreeing[best] else " " if spaced else ","


def find_header(
    lines: list[str], delimiter: str, options: ReadOptions, notes: list[str]
) -> tuple[list[str], bool, int, int]:
    """The columns' names, whether the file gives them, and how many rows and lines lie above the data."""
    head = _head(lines, delimiter)
    rows = [row for row, _ in head]
    filled = [number for number, row in enumerate(rows) if count_filled(row)]
    if not filled:
        raise ValueError("it is empty")
    width = _usual_width(rows)[0]
    asked = [options.id_column, options.label_column, options.text_column, *options.vector_patterns]
    given = {fold(name) for name in asked if name and not name.isdigit()}
    usual = {fold(name) for role in ROLES for name in options.usual_names(role)}
    known = given.union(usual, VECTOR_NAMES)
    start = filled[0]
    if delimiter == " " and rows[start][0] == "#":  # As numpy.savetxt starts a header.
        rows[start] = rows[start][1:] if len(rows[start]) == width + 1 else ["#"]
    elif options.header is not False:
        is_quoted = all(line.startswith('"') for line in lines[start : start + 2])
        ids = {fold(name) for name in (options.id_column or "", *options.usual_names("id"))}
        if _lacks_first_name([rows[number] for number in filled], delimiter, is_quoted, known, ids):
            rows[start] = ["", *rows[start]]
            width = len(rows[start])
    if options.skip_rows is None and options.header is not False:
        start = _first_row_of_table(rows, filled[:_MOST_ROWS_ABOVE], width, given, known)
        if start != filled[0]:
            notes.append(f"Skipped {start} row(s) above the table. To choose how many, pass --skip-rows.")
    has_header = options.header
    if has_header is None:
        has_header = _has_name(rows[start], given) or _is_header(rows[start:], known)
        is_doubtful = _is_data(rows[start]) or not _has_name(rows[start], known)
        if has_header and is_doubtful and any(map(NUMBER.fullmatch, rows[start])):
            notes.append("Took the first row for the columns' names. If it is an item, pass --no-header.")
    cells = rows[start] if has_header else [str(column + 1) for column in range(width)]
    n_above = start + has_header
    return _distinct_names(cells), has_header, n_above, head[n_above - 1][1] if n_above else 0


def _head(lines: list[str], delimiter: str) -> list[tuple[Row, int]]:
    """The first rows, each with the number of lines up to its end."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    return list(islice(((row, reader.line_num) for row in reader), _HEAD_ROWS))


def _usual_width(rows: list[Row]) -> tuple[int, int]:
    """The commonest number of cells in a row that is not blank, and how many rows have it."""
    widths = Counter(len(row) for row in rows if any(map(str.strip, row)))
    return max(widths.items(), key=lambda entry: entry[::-1], default=(0, 0))


def _first_row_of_table(
    rows: list[Row], filled: list[int], width: int, given: set[str], known: set[str]
) -> int:
    """Pass over titles, export details and rows of group names, but never over a row that may be an item."""
    start = next((number for number in filled if not _is_title(rows[number], width, known)), filled[0])
    if _has_name(rows[start], given or known):
        return start
    if _is_data(rows[start], least=3):
        # Names just above wider data are a header, and bare decimal commas have split the numbers.
        is_header = start and 1 < len(rows[start - 1]) == count_filled(rows[start - 1])
        return start - 1 if is_header else start
    groups_columns = len(set(rows[start])) < len(rows[start])
    for number in filled[filled.index(start) + 1 :]:
        stands_apart = number - 1 not in filled or (groups_columns and number == start + 1)
        if _has_name(rows[number], known if stands_apart else given) and not _is_data(rows[number]):
            return number
    return start


def _is_header(rows: list[Row], known: set[str]) -> bool:
    """Beside numbers, a usual name heads a column only if it is no class and they could be a scale."""
    first = rows[0]
    if not _is_data(first):
        return True
    headings = known.difference(TEXT_NAMES, VECTOR_NAMES)
    named = [column for column, cell in enumerate(first) if fold(cell) in headings]
    recurs = any(row != first and row[at : at + 1] == [first[at]] for at in named for row in rows)
    fractions = [float(cell) for cell in first if re.fullmatch(r"-?\d+\.\d+", cell)]
    is_scale = sorted(fractions) in (fractions, fractions[::-1])
    return len(named) > 1 or (bool(named) and is_scale and not recurs)


def _lacks_first_name(
    rows: list[Row], delimiter: str, is_quoted: bool, known: set[str], ids: set[str]
) -> bool:
    """Whether the header is one cell short because R's ``write.table`` put a name before each row.

    A stray comma or a forgotten last name looks much the same, and must not shift the columns.
    """
    header, *below = rows
    if not below or any(len(row) != len(header) + 1 for row in below) or not any(row[-1] for row in below):
        return False
    names = [row[0] for row in below]
    if len(header) < 2 or any(map(NUMBER.fullmatch, header)) or len(set(names)) < len(names):
        return False
    if is_quoted and delimiter != ",":
        return not _has_name(below[0], known) or any(map(NUMBER.fullmatch, below[0]))
    if (delimiter == "," and not is_quoted) or not any(map(NUMBER.fullmatch, below[0])):
        return False
    if names == [str(number + 1) for number in range(len(names))]:
        return not _has_name(header[:1], ids)
    return not (_has_name(header[:1], known) or any(map(NUMBER.fullmatch, names)))


def _has_name(row: Row, names: set[str]) -> bool:
    return not names.isdisjoint(map(fold, row))


def _is_title(row: Row, width: int, known: set[str]) -> bool:
    n_filled = count_filled(row)
    n_names = len(known.intersection(map(fold, row)))
    if n_filled >= width or _is_index_header(row) or n_names > (len(row) != width):
        return False
    return (len(row) <= 2 or 2 * n_filled <= width + 1) and not _is_data(row, least=3)


def _is_index_header(row: Row) -> bool:
    """pandas and R leave the first name blank."""
    return not row[0] and count_filled(row) == len(row) - 1


def _is_data(row: Row, least: int = 1) -> bool:
    """Whether a row holds numbers that are not names, as pandas' ``0,1,2`` and a run of years are."""
    numbers = [cell.strip() for cell in row if NUMBER.fullmatch(cell)]
    if len(numbers) < least or row == ["", "0"]:
        return False
    counts_up = len(numbers) > 1 and all(number.isdigit() and len(number) < 9 for number in numbers)
    counts_up = counts_up and all(int(after) == int(before) + 1 for before, after in pairwise(numbers))
    return not (counts_up and (numbers[0] == "0" or len(numbers) < len(row)))


def _distinct_names(cells: Row) -> list[str]:
    names = [cell.strip() or f"Unnamed: {column}" for column, cell in enumerate(cells)]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise ValueError(
            f"{count} columns are named {name!r}; rename one, or pass --skip-rows or --no-header if that "
            "row is not the header"
        )
    return names
