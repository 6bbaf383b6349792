"""Tables whose cells have types: Parquet and JSON Lines."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from fewbits.io.items import batch_rows
from fewbits.io.options import ReadOptions, fold
from fewbits.io.sheet import Sheet, arrow_buffer
from fewbits.io.text_files import open_text, read_chunk, read_head
from fewbits.io.values import as_text


def read_parquet(path: Path, options: ReadOptions, notes: list[str]) -> Iterator[Sheet]:
    """The rows of a Parquet file. Pages are streamed, so a huge row group does not have to fit in memory."""
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(
        path, pre_buffer=False, buffer_size=1 << 16, page_checksum_verification=True
    ) as file:
        metadata = file.metadata
        if not metadata.num_rows:
            return
        groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
        group = max(groups, key=lambda group: group.num_rows)
        n_values = sum(group.column(number).num_values for number in range(group.num_columns))
        row_size = max(n_values, group.total_byte_size // 8) // group.num_rows
        first = 1
        for batch in file.iter_batches(batch_rows(max(1, row_size)), use_threads=False):
            columns = {
                name: column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
                for name, column in zip(batch.schema.names, batch.columns, strict=True)
            }
            yield Sheet(columns, range(first, first + len(batch)), n_rows=metadata.num_rows)
            first += len(batch)


def read_json(path: Path, options: ReadOptions, notes: list[str]) -> Iterator[Sheet]:
    """The records of a JSON Lines file, or of a file that is one JSON array."""
    spellings: dict[str, str] = {}
    with open_text(path, options.encoding, notes) as file:
        text, first, schema = "".join(read_head(file)), 1, None
        if re.match(r"\s*\[\s*[{\[]", text):
            records = _parse(text + file.read(), 1)
            numbers = range(1, len(records) + 1)
            yield Sheet(_as_columns(records, numbers, spellings), numbers)
            return
        if re.match(r"\s*{\s*\n", text):  # One object, spread over many lines.
            text = json.dumps(_parse(text + file.read(), 1))
        while text:
            n_lines = text.count("\n") + (not text.endswith("\n"))
            if schema and (columns := _parse_regular(text, n_lines, schema)):
                yield Sheet(columns, range(first, first + n_lines))
            elif lines := {
                number: line for number, line in enumerate(text.split("\n"), first) if line.strip()
            }:
                records = [_parse(line, number) for number, line in lines.items()]
                if schema is None and len(records) == 1 and _is_whole_table(records[0]):
                    raise ValueError(
                        "it holds a whole table as one JSON object; save one object for each row, as pandas "
                        'does with to_json(orient="records")'
                    )
                columns = _as_columns(records, list(lines), spellings)
                schema = pa.schema({name: column.type for name, column in columns.items()})
                yield Sheet(columns, list(lines))
            text, first = read_chunk(file), first + n_lines


def _is_whole_table(record: Any) -> bool:
    """Whether a record holds many rows, as with pandas' other values of ``orient``, or a dict of columns."""
    values = list(record.values()) if isinstance(record, dict) else []
    if not values or not all(isinstance(value, list | dict) for value in values):
        return False
    has_rows = any(
        isinstance(value, list) and value and isinstance(value[0], list | dict) for value in values
    )
    return has_rows or all(isinstance(value, dict) for value in values)


def _parse_regular(text: str, n_lines: int, schema: pa.Schema) -> dict[str, pa.Array] | None:
    """Arrow's fast parse, or None unless each line is a record with the keys and types of those before."""
    import pyarrow.json

    if not text.startswith("{"):
        return None
    strictly = pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error")
    try:
        table = pyarrow.json.read_json(pa.BufferReader(arrow_buffer(text)), parse_options=strictly)
        table.validate(full=True)
    except pa.ArrowException:
        return None
    if len(table) != n_lines:
        return None
    return {name: table[name].combine_chunks() for name in table.column_names}


def _parse(text: str, number: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise ValueError(
            f"line {number + error.lineno - 1} is not valid JSON: {error.msg} at character {error.colno}"
        ) from None
    except RecursionError:
        raise ValueError(f"line {number} is nested too deeply") from None


def _as_columns(records: list[Any], numbers: Sequence[int], spellings: dict[str, str]) -> dict[str, pa.Array]:
    """A column for each key, however the records spell it. A bare list is a record with only a vector."""
    columns: dict[str, list[Any]] = {}
    by_key: dict[str, list[Any]] = {}
    for row, record in enumerate(records):
        if not isinstance(record, dict | list):
            raise ValueError(f"line {numbers[row]} must be a JSON object or a list of numbers")
        for key, value in record.items() if isinstance(record, dict) else [("vector", record)]:
            if key not in by_key:
                by_key[key] = columns.setdefault(spellings.setdefault(fold(key), key), [None] * len(records))
            by_key[key][row] = value
    return {name: _as_array(values) for name, values in columns.items()}


def _as_array(values: list[Any]) -> pa.Array:
    """An Arrow array. Values of mixed types become text, in which a bad number is found and named later."""
    try:
        return pa.array(values)
    except (pa.ArrowException, OverflowError, UnicodeError):
        if any(isinstance(value, list) for value in values):
            lists = [value if value is None or isinstance(value, list) else [value] for value in values]
            return pa.array([value and list(map(_spell, value)) for value in lists], pa.list_(pa.string()))
        return pa.array(map(_spell, values), pa.string())


def _spell(value: Any) -> str | None:
    # Half of an emoji, as a cut-off message leaves it, is valid JSON but not valid text.
    text = as_text(value) if isinstance(value, float) else value
    return None if text is None else str(text).encode(errors="replace").decode()
