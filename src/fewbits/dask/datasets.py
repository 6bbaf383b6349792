"""One file of a dataset as Dask and Spark write it: it may be empty, and its folder may name its label."""

from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

import pyarrow.parquet

from fewbits.io import read_batches
from fewbits.io.items import Reading
from fewbits.io.options import ReadOptions, find_name
from fewbits.io.values import WHOLE_FLOAT, as_labels

_BLANK = "__HIVE_DEFAULT_PARTITION__"


def has_rows(path: Path) -> bool:
    """False for a Parquet file without rows, such as a filter leaves."""
    footer = _footer(path)
    return footer is None or footer.num_rows > 0


def read_part(path: Path, original: str, options: dict[str, Any]) -> Reading:
    """Open the file `original`, or its copy, at `path`. A folder such as ``kind=cat`` counts as a column."""
    pairs = (folder.partition("=") for folder in PurePosixPath(original).parent.parts)
    cells = {unquote(name): unquote(value) for name, equals, value in pairs if equals}
    if not cells or options.get("labels") or (footer := _footer(path)) is None:
        return read_batches(path, **options)
    own, settings = footer.schema.to_arrow_schema().names, ReadOptions(**options)
    names = [*own, *(name for name in cells if name not in own)]
    name = find_name(names, settings.label_column, settings.usual_names("label"))
    if name is None or name in own:
        return read_batches(path, **options)
    text = cells[name].removesuffix(".0") if WHOLE_FLOAT.fullmatch(cells[name]) else cells[name]
    label = as_labels([None if text == _BLANK else text], settings.label_separator)
    reading = read_batches(path, **options | {"label_column": ""})
    reading.columns["label"] = name
    reading.batches = (replace(items, labels=label * len(items)) for items in reading.batches)
    return reading


def _footer(path: Path) -> pyarrow.parquet.FileMetaData | None:
    try:
        return pyarrow.parquet.read_metadata(path)
    except (OSError, ValueError):  # It is in another format, or the reader will name its fault.
        return None
