"""Stored items, handed back."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from fewbits.collection.cache import RowsMovedError, check_rows_unmoved
from fewbits.collection.database import Database
from fewbits.collection.ids import Ids, parse_ids
from fewbits.collection.results import Items, UnknownIdError
from fewbits.collection.snapshot import Mirror, Snapshot
from fewbits.collection.store import Head, Store, open_store
from fewbits.frozen import Rows


def get(store: Store, mirror: Mirror, ids: Ids) -> Items:
    rows = mirror.find(store, ids)
    if (rows < 0).any():
        raise UnknownIdError(f"{store.database.path} has no item with the id {ids[int(rows.argmin())]!r}")
    if (snapshot := mirror.snapshot(store)) is None:
        return Items([], [], np.empty((0, 0), np.uint8), np.empty((0, 0), np.float32))
    return _items(snapshot, rows, store.vectors_at(rows) if store.head.keep_vectors else None)


def batches(
    database: Database, mirror: Mirror, snapshot: Snapshot | None, size: int, with_vectors: bool
) -> Iterator[Items]:
    if snapshot is None:
        return
    live = np.flatnonzero(snapshot.roster.alive)
    wanted = with_vectors and snapshot.head.keep_vectors
    for start in range(0, len(live), size):
        rows = live[start : start + size]
        try:
            items = _items(snapshot, rows, read_vectors(database, snapshot.head, rows) if wanted else None)
        except RowsMovedError:
            items = _survivors(database, mirror, snapshot, rows)
        if items:
            yield items


def _survivors(database: Database, mirror: Mirror, earlier: Snapshot, rows: NDArray[np.integer]) -> Items:
    """The items of an earlier state that remain, as they are now, with codes from the earlier encoder."""
    with open_store(database, "read") as store:
        now = mirror.catalogue(store)
        rows = mirror.find(store, parse_ids(earlier.ids.take(rows)))
        rows = rows[rows >= 0]
        vectors = store.vectors_at(rows)
    return Items(now.ids.take(rows), now.roster.labels_at(rows), earlier.encoder.encode(vectors), vectors)


def read_vectors(database: Database, head: Head, rows: NDArray[np.integer]) -> Rows:
    """The vectors of some rows of an earlier state."""
    with open_store(database, "read") as store:
        check_rows_unmoved(store, head)
        return store.vectors_at(rows)


def _items(snapshot: Snapshot, rows: NDArray[np.integer], vectors: Rows | None) -> Items:
    return Items(
        snapshot.ids.take(rows), snapshot.roster.labels_at(rows), snapshot.index.codes(rows), vectors
    )
