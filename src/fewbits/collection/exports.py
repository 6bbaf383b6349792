"""A collection's ids, labels and packed codes, in files that other programs read."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fewbits.collection import postgres
from fewbits.io.spreadsheet import write_csv
from fewbits.persistence.atomic import whole_file
from fewbits.progress import progress_bar

if TYPE_CHECKING:
    from fewbits.collection import Collection
    from fewbits.frozen import FrozenEncoder

LABEL_SEPARATOR = "|"


def export(
    collection: "Collection", path: str | os.PathLike[str], *, overwrite: bool = False, progress: bool = False
) -> int:
    """Write every item to a .npz, .parquet, .sql or .csv file, whole or not at all, and count them.

    A ternary code is written as its +1 plane and then its -1 plane, so Hamming distances stay the same.
    """
    path = Path(path)
    writers: dict[str, Callable[..., None]] = {
        ".npz": _write_npz,
        ".parquet": _write_parquet,
        ".sql": partial(_write_sql, table=path.stem),
        ".csv": _write_csv,
    }
    if (write := writers.get(path.suffix.lower())) is None:
        raise ValueError(f"cannot export to {path}: the name must end in .npz, .parquet, .sql or .csv")
    check_destination(collection, path, overwrite)
    if not len(collection) or collection.encoder is None:
        raise ValueError(f"{collection.path} has no items to export")
    n_items = 0

    def batches() -> Iterator[Any]:
        nonlocal n_items
        with progress_bar("Exporting", len(collection), progress) as advance:
            for batch in collection.batches():
                yield batch
                n_items += len(batch.ids)
                advance(len(batch.ids))

    with whole_file(path, overwrite=overwrite, source=collection._database.file) as scratch:
        write(scratch, batches(), collection.encoder)
    return n_items


def check_destination(collection: "Collection", path: Path, overwrite: bool) -> None:
    """Refuse, before any work, to replace a file unasked or the collection at all."""
    if path.exists() and path.samefile(collection._database.file):
        raise ValueError(f"{path} is the collection itself: choose another name")
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} already exists; pass --overwrite to replace it")


def _write_npz(path: Path, batches: Iterator[Any], encoder: "FrozenEncoder") -> None:
    parts = [
        (batch.ids, [LABEL_SEPARATOR.join(labels) for labels in batch.labels], batch.codes)
        for batch in batches
    ]
    ids, labels, codes = (np.concatenate(column) for column in zip(*parts, strict=True))
    with path.open("wb") as file:
        np.savez_compressed(  # NumPy pads every id to the length of the longest.
            file,
            ids=ids,
            labels=labels,
            codes=codes.reshape(len(codes), -1),
            n_bits=encoder.n_bits,
            kind=encoder.kind,
            label_bits=encoder.label_bits,
        )


def _write_parquet(path: Path, batches: Iterator[Any], encoder: "FrozenEncoder") -> None:
    from fewbits.io.code_tables import write_code_table

    write_code_table(path, ((batch.ids, batch.labels, batch.codes) for batch in batches), encoder)


def _write_sql(path: Path, batches: Iterator[Any], encoder: "FrozenEncoder", table: str) -> None:
    n_planes = 2 if encoder.kind == "ternary" else 1
    with path.open("w", encoding="utf-8", newline="") as file:
        postgres.write_table(file, table, _text_rows(batches, encoder), n_planes * encoder.n_bits)


def _write_csv(path: Path, batches: Iterator[Any], encoder: "FrozenEncoder") -> None:
    rows = ((id_, LABEL_SEPARATOR.join(labels), code) for id_, labels, code in _text_rows(batches, encoder))
    write_csv(path, ["id", "labels", "code"], rows)


def _text_rows(batches: Iterator[Any], encoder: "FrozenEncoder") -> Iterator[postgres.Row]:
    for batch in batches:
        for id_, labels, code in zip(batch.ids, batch.labels, batch.codes, strict=True):
            digits = np.unpackbits(code, axis=-1, count=encoder.n_bits) + ord("0")
            yield id_, labels, digits.tobytes().decode()
