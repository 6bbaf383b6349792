"""An export as SQL for PostgreSQL, whose text arrives exactly.

It uses INSERT, not COPY: if a COPY fails to start, psql runs the data after it as commands.
"""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TextIO

_ROWS_PER_STATEMENT = 1000
_ESCAPES = str.maketrans({"\\": "\\\\", "'": "''", "\n": "\\n", "\r": "\\r"})

Row = tuple[str, tuple[str, ...], str]


def write_table(file: TextIO, name: str, rows: Iterator[Row], n_bits: int) -> None:
    """One transaction that makes the table and fills it with ``(id, labels, digits of the code)``."""
    table = '"{}"'.format(name.replace('"', '""'))
    file.write("SET client_encoding = 'UTF8';\nBEGIN;\n")
    columns = f"id text PRIMARY KEY, labels text[] NOT NULL, code bit({n_bits}) NOT NULL"
    file.write(f"CREATE TABLE {table} ({columns});\n")
    while values := ",\n".join(map(_values, islice(rows, _ROWS_PER_STATEMENT))):
        file.write(f"INSERT INTO {table} VALUES\n{values};\n")
    file.write("COMMIT;\n")


def _values(row: Row) -> str:
    id_, labels, digits = row
    return f"({_text(id_)}, {_array(labels)}, B'{digits}')"


def _array(texts: Iterable[str]) -> str:
    return f"ARRAY[{', '.join(map(_text, texts))}]::text[]"


def _text(text: str) -> str:
    """A literal that means the same under every setting of the server."""
    if "\0" in text:
        raise ValueError(f"PostgreSQL's text cannot hold the zero character in {text!r}")
    return f"E'{text.translate(_ESCAPES)}'"
