"""`fewbits delete`."""

from pathlib import Path
from typing import Annotated

import typer

from fewbits.cli.collections import CollectionArgument, open_collection, stored_labels
from fewbits.cli.output import JsonOption, counted, print_json, print_note
from fewbits.io.options import listing


def delete(
    collection: CollectionArgument,
    ids: Annotated[list[str] | None, typer.Argument(metavar="IDS...", help="The ids of the items.")] = None,
    ids_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A text file with one id a line.")
    ] = None,
    label: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="Delete every item with this label. Repeatable.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Delete items. To erase every trace of them from the file, run compact afterwards.

    \b
    Examples:
      fewbits delete shop.fewbits 007 a12
      fewbits delete faces.fewbits --label ada
    """
    from fewbits.io.reader import read_lines

    if not (ids or ids_file or label):
        raise ValueError("name the ids to delete, or pass --ids-file or --label")
    wanted = [*(ids or ()), *(read_lines(ids_file) if ids_file else ())]
    with open_collection(collection) as store:
        present = store if len(wanted) < 1000 else set(store)  # Each look-up is a transaction of its own.
        missing = [id_ for id_ in wanted if id_ not in present]
        labelled = set(stored_labels(store, label) if label else ())
        for batch in store.batches() if label else ():
            rows = zip(batch.ids, batch.labels, strict=True)
            wanted += (id_ for id_, labels in rows if not labelled.isdisjoint(labels))
        n_deleted, n_left = store.delete(list(dict.fromkeys(wanted))), len(store)
    if as_json:
        print_json({"deleted": n_deleted, "missing": missing, "items": n_left})
        return
    if missing:
        print_note(f"Not in the collection: {listing(missing)}.")
    print(f"Deleted {counted(n_deleted, 'item')}, which leaves {n_left:,}.")
