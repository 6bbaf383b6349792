"""Read any supported file or folder, whole or in batches."""

import csv
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from fewbits.io.arrays import read_arrays
from fewbits.io.formats import TABLES, format_of
from fewbits.io.images import read_images
from fewbits.io.items import Items, Reading, concatenate
from fewbits.io.label_files import read_label_file
from fewbits.io.options import ROLES, ReadOptions

# What the libraries raise, besides ValueError, on a damaged file.
_DAMAGE = (OSError, EOFError, KeyError, RuntimeError, csv.Error, zipfile.BadZipFile, zlib.error)


def read(path: str | os.PathLike[str], **options: Any) -> Items:
    """Read a whole file, or a folder of images. `ReadOptions` lists the keywords.

    >>> path = getfixture("tmp_path") / "items.csv"
    >>> _ = path.write_text("sku;kind;x0;x1\\n007;shoes;0,5;2\\n")
    >>> items = read(path, id_column="sku", label_column="kind")
    >>> items.ids, items.labels, items.vectors.tolist()
    (['007'], ['shoes'], [[0.5, 2.0]])
    """
    return concatenate(list(read_batches(path, **options)))


def read_batches(path: str | os.PathLike[str], **options: Any) -> Reading:
    """Open a file to iterate over it in batches of some megabytes. A fault is raised when it is reached."""
    path, settings = Path(path), ReadOptions(**options)
    if settings.label_separator is None:
        settings = replace(settings, label_separator=settings.like.get("separator"))
    declined = {role: "" for role in ROLES if settings.column(role) == ""}
    label_file = None
    if settings.labels is not None:
        with _naming(Path(settings.labels)):
            label_file = read_label_file(Path(settings.labels), settings)
        settings = replace(settings, label_column="")
        if settings.id_column and label_file.ids:  # The data itself need not have that column.
            like = {**settings.like, "id": settings.id_column, "id_is_a_hint": True}
            settings = replace(settings, id_column=None, like=like)
    with _naming(path):
        reading = _open(path, settings)
        _ = reading.first  # Only now does a file of arrays know its size and its ids.
        batches = reading.batches
        if label_file:
            batches = label_file.attach(batches, reading.has_ids)
            reading.notes += label_file.notes
            reading.has_label_file = True
        reading.columns |= declined
        if settings.label_separator:
            reading.columns["separator"] = settings.label_separator
        if settings.split:
            batches, reading.n_rows = _in_split(batches, settings.split), None
    reading.batches, reading.path = _named_batches(batches, path), path
    reading.reopen = partial(read_batches, path, **options)
    return reading


def read_lines(path: Path) -> list[str]:
    """The lines of a text file that are not blank, without the space around them."""
    from fewbits.io.text_files import open_text

    with _naming(path), open_text(path, None, []) as file:
        return [text for line in file if (text := line.strip())]


def _open(path: Path, options: ReadOptions) -> Reading:
    name = format_of(path)
    if name == "images":
        return read_images(path)
    if not path.stat().st_size:
        raise ValueError("it is empty")
    if name in TABLES:
        from fewbits.io.tables import read_table

        return read_table(path, options)
    return read_arrays(path, options)


def _in_split(batches: Iterator[Items], split: str) -> Iterator[Items]:
    n_rows = 0
    for batch in batches:
        if batch.is_test is None:
            raise ValueError("it marks no test rows, so --split does not apply")
        if kept := batch[batch.is_test == (split == "test")]:
            n_rows += len(kept)
            yield kept
    if not n_rows:
        raise ValueError(f"it has no {split} rows")


def _named_batches(batches: Iterator[Items], path: Path) -> Iterator[Items]:
    with _naming(path):
        yield from batches


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Put the file's name on each fault, in the same kind of error whichever library found it."""
    try:
        yield
    except (FileNotFoundError, PermissionError) as error:
        raise type(error)(f"{error.filename or path}: {os.strerror(error.errno or 0)}") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    except _DAMAGE as error:
        raise ValueError(f"{path}: it is damaged or in another format: {error}") from None
