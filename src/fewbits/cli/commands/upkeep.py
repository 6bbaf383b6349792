"""`fewbits refresh`, `verify`, `compact`, `backup` and `export`: one call each."""

from pathlib import Path
from typing import Annotated, Any

import typer

from fewbits.cli.collections import CollectionArgument, open_collection
from fewbits.cli.output import JsonOption, counted, print_json, printable
from fewbits.cli.results import OverwriteOption


def refresh(collection: CollectionArgument, as_json: JsonOption = False) -> None:
    """Relearn the encoder from the items now, and encode them again.

    This also happens by itself, each time the changes match the collection's size.

    \b
    Example:
      fewbits refresh shop.fewbits
    """
    with open_collection(collection) as store:
        store.refresh()
        _report(f"Refreshed {counted(len(store), 'item')}.", as_json, items=len(store))


def verify(collection: CollectionArgument, as_json: JsonOption = False) -> None:
    """Check every byte against its checksum. A damaged file exits with status 2.

    \b
    Example:
      fewbits verify shop.fewbits
    """
    with open_collection(collection) as store:
        store.verify()
        _report(f"{collection} is whole: {counted(len(store), 'item')}.", as_json, ok=True, items=len(store))


def compact(collection: CollectionArgument, as_json: JsonOption = False) -> None:
    """Erase every trace of deleted and replaced items, and shrink the file.

    \b
    Example:
      fewbits compact shop.fewbits
    """
    with open_collection(collection) as store:
        before = collection.stat().st_size
        store.compact()
    after = collection.stat().st_size
    _report(f"Compacted from {before:,} to {after:,} bytes.", as_json, bytes_before=before, bytes_after=after)


def backup(
    collection: CollectionArgument,
    copy: Annotated[Path, typer.Argument(metavar="COPY", help="The new file. It must not exist.")],
    as_json: JsonOption = False,
) -> None:
    """Write a whole copy, even while another program is writing.

    \b
    Example:
      fewbits backup shop.fewbits shop-monday.fewbits
    """
    with open_collection(collection) as store:
        store.backup(copy)
    size = copy.stat().st_size
    _report(f"Wrote {copy} ({size:,} bytes).", as_json, path=str(copy), bytes=size)


def export(
    collection: CollectionArgument,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A .npz, .sql, .parquet or .csv file.")],
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Write the ids, labels and packed codes, for faiss (.npz), pgvector (.sql) or others (.parquet, .csv).

    \b
    Example:
      fewbits export shop.fewbits codes.npz
    """
    from fewbits.collection import exports

    with open_collection(collection) as store:
        n_items = exports.export(store, file, overwrite=overwrite, progress=True)
    _report(f"Wrote {counted(n_items, 'item')} to {file}.", as_json, path=str(file), items=n_items)


def _report(sentence: str, as_json: bool, **facts: Any) -> None:
    if as_json:
        print_json(facts)
    else:
        print(printable(sentence))
