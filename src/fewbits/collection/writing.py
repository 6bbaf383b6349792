"""Every change to a collection. Each does its learning and encoding first, and only then writes.

Until it writes, a transaction keeps out other writers but no reader.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits.codes import code_shape
from fewbits.collection.ids import Ids, parse_ids
from fewbits.collection.label_sets import LabelSets, stored_form
from fewbits.collection.learning import Chunks, encode_live, learn, with_spans
from fewbits.collection.results import Added
from fewbits.collection.snapshot import Mirror, Roster
from fewbits.collection.sources import copy_live_sources
from fewbits.collection.staging import NewItems, Spool
from fewbits.collection.store import MAX_ROWS, NUMBER, STREAMS, VECTOR_TYPES, Store
from fewbits.frozen import FrozenEncoder
from fewbits.persistence import to_bytes
from fewbits.progress import progress_bar
from fewbits.validation import check_integer, row_blocks

_MIN_ROWS_TO_RECLAIM = 1024


@dataclass
class Writer:
    """The steps of one write transaction."""

    store: Store
    mirror: Mirror
    auto_refresh: bool
    progress: bool

    def add(self, new: NewItems, former_rows: NDArray[Any] | None = None) -> Added:
        """Each item replaces the one with its id and, if that is not -1, the one in its former row."""
        if not len(new.ids.ids):
            self._draw_fresh_ids(new)
        rows = self.mirror.find(self.store, new.ids.ids)
        rows = rows[None] if former_rows is None else np.stack([rows, former_rows])
        n_replaced = int(np.count_nonzero(rows.max(axis=0) >= 0))
        refreshed = len(new) > 0 and self._change(np.unique(rows[rows >= 0]), new)
        return Added(new.ids.ids, len(new) - n_replaced, n_replaced, refreshed)

    def delete(self, ids: Ids) -> int:
        rows = self.mirror.find(self.store, ids)
        deleted = np.unique(rows[rows >= 0])
        if len(deleted):
            self._change(deleted, NewItems())
        return len(deleted)

    def refresh(self) -> None:
        if not self.store.head.learns:
            raise ValueError(f"{self.store.database.path} has a frozen encoder, so it cannot refresh")
        self._change(np.zeros(0, np.int32), NewItems(), refresh=True)

    def compact(self) -> None:
        roster = self.mirror.catalogue(self.store).roster
        self._drop_deleted(self.mirror, refresh=self.store.head.learns and not self._would_unlearn(roster))

    def _would_unlearn(self, roster: Roster) -> bool:
        """Whether the encoder is still the user's own, with label bits that these items could not teach."""
        given = None if self.store.head.n_refreshes else self.mirror.encoder(self.store)
        return given is not None and given.label_bits > 0 and int(np.count_nonzero(roster.class_sizes)) < 2

    def _draw_fresh_ids(self, new: NewItems) -> None:
        """Name the items by the next numbers that no item has. None is ever given out twice."""
        head = self.store.head
        while missing := len(new) - len(new.ids.ids):
            numbers = range(head.next_id, head.next_id + min(max(missing, 1 << 10), 1 << 18))
            candidates = parse_ids(map(str, numbers))
            free = np.flatnonzero(self.mirror.find(self.store, candidates) < 0)[:missing]
            chosen = np.zeros(len(numbers), bool)
            chosen[free] = True
            new.ids.extend(candidates.bytes_of(chosen))
            head.next_id += int(free[-1]) + 1 if len(free) else len(numbers)

    def _change(self, deleted: NDArray[Any], new: NewItems, *, refresh: bool = False) -> bool:
        """Delete some rows and append new items, refreshing if that is asked for or due. Says if it was."""
        head = self.store.head
        roster, encoder = self.mirror.catalogue(self.store).roster, self.mirror.encoder(self.store)
        if len(new) and head.n_features not in (0, new.n_features):
            raise ValueError(f"vectors must have {head.n_features} features, got {new.n_features}")
        head.n_features = head.n_features or new.n_features
        check_integer("the number of items", head.n_rows + len(new), 0, MAX_ROWS)
        head.n_changes += len(new) or len(deleted)
        n_items = head.n_items + len(new) - len(deleted)
        due = self.auto_refresh and head.n_changes >= head.size_at_refresh
        refresh = (refresh or due or encoder is None) and head.learns and n_items > 0
        new_sets, numbers = _number_label_sets(roster, new)
        if refresh:
            roster = _changed_roster(roster, deleted, new_sets, numbers)
            if self._would_unlearn(roster):
                refresh, head.size_at_refresh, head.n_changes = False, n_items, 0

        with Spool(self.store.database.folder) as codes:
            if refresh:
                encoder = self._relearn(roster, new, codes)
                self.store.restart("encoder", to_bytes(encoder))
                self.store.restart("codes")
            elif encoder:
                for chunk in self._counted("Encoding", new.vectors, len(new)):
                    codes.append(encoder.encode(chunk))
            for chunk in codes:
                self.store.append("codes", chunk)

        if head.keep_vectors and len(new):
            self._widen_vectors(new.vector_type)
            for chunk in self._counted("Writing", new.vectors, len(new)):
                self.store.append("vectors", chunk.astype(self.store.head.vector_dtype, copy=False))
        self.store.append("ids", new.ids.ids.data)
        self.store.append("label_sets", stored_form(new_sets))
        self.store.append("labels", numbers)
        self.store.append("deleted", deleted.astype(NUMBER))

        # Otherwise a stream of replacements would grow the file, and every search and refresh, without end.
        if self.auto_refresh and self.store.head.n_deleted > max(n_items, _MIN_ROWS_TO_RECLAIM):
            self._drop_deleted(Mirror(self.store.database, private=True), refresh=False)
        return refresh

    def _drop_deleted(self, mirror: Mirror, *, refresh: bool) -> None:
        """Write the live items into new pages, and nothing else."""
        before, head = mirror.catalogue(self.store), self.store.head
        roster = before.roster
        with Spool(self.store.database.folder) as new_codes:
            if not refresh or not (head.n_rows or head.n_refreshes):
                encoder = mirror.encoder(self.store)
            elif head.n_items:
                encoder = self._relearn(roster, NewItems(), new_codes)
            else:  # The old encoder holds traces of the deleted items, so the next add learns a new one.
                encoder, head.size_at_refresh = None, 0
            old, store = self.store.start_over(), self.store
            copy_streams(old, store, ("recipe", "features", "metadata", "columns"))
            if encoder is None:
                return
            store.append("encoder", to_bytes(encoder))
            kept_sets, numbers = np.unique(roster.set_numbers[roster.alive], return_inverse=True)
            store.append("label_sets", stored_form(roster.label_sets.sets[number] for number in kept_sets))
            store.append("labels", numbers.astype(NUMBER))
            store.append("ids", before.ids.bytes_of(roster.alive))
            copy_live_sources(old, store, roster.alive)
            for span, chunk in with_spans(new_codes if refresh else _code_chunks(old, encoder)):
                store.append("codes", chunk[roster.alive[span]])
        if head.keep_vectors:
            for span, chunk in with_spans(self._counted("Compacting", old.drain_vectors(), head.n_rows)):
                store.append("vectors", chunk[roster.alive[span]])

    def _relearn(self, roster: Roster, new: NewItems, codes: Spool) -> FrozenEncoder:
        """Learn an encoder from the stored and the new vectors, and put all their codes into `codes`."""

        def chunks(activity: str) -> Iterator[NDArray[Any]]:
            vectors = chain(self.store.vector_chunks(), new.vectors)
            return self._counted(activity, vectors, len(roster.alive))

        head = self.store.head
        with progress_bar("Learning", None, self.progress):
            encoder, head.stand_in_reason = learn(self.store, roster, chunks("Sampling"))
        head.size_at_refresh, head.n_changes = int(np.count_nonzero(roster.alive)), 0
        head.n_refreshes += 1
        for chunk in encode_live(encoder, roster.alive, chunks("Encoding")):
            codes.append(chunk)
        return encoder

    def _widen_vectors(self, vector_type: str) -> None:
        """Make the stored type wide enough for this one. That happens at most twice in a file's life."""
        store = self.store
        if VECTOR_TYPES.index(vector_type) <= VECTOR_TYPES.index(store.head.vector_type):
            return
        if not store.head.n_rows:
            store.restart("vectors")
            store.head.vector_type = vector_type
            return
        old = store.start_over()
        store.head.vector_type = vector_type
        copy_streams(old, store, [name for name in STREAMS if name != "vectors"])
        for chunk in self._counted("Widening", old.drain_vectors(), old.head.n_rows):
            store.append("vectors", chunk.astype(store.head.vector_dtype))

    def _counted(self, activity: str, chunks: Chunks, total: int) -> Iterator[NDArray[Any]]:
        return counted(activity, chunks, total, self.progress)


def counted(activity: str, chunks: Chunks, total: int, show: bool) -> Iterator[NDArray[Any]]:
    """The same chunks, under a progress bar."""
    with progress_bar(activity, total, show) as advance:
        for chunk in chunks:
            yield chunk
            advance(len(chunk))


def copy_streams(
    source: Store, target: Store, names: Sequence[str], advance: Callable[[int], None] = lambda n_bytes: None
) -> None:
    """Copy whole streams, checking them on the way."""
    for name in names:
        for chunk in source.chunks(name):
            target.append(name, chunk)
            advance(len(chunk))


def _number_label_sets(roster: Roster, new: NewItems) -> tuple[list[Any], NDArray[np.uint32]]:
    """The label sets that the file lacks, and the new items' numbers once those are appended."""
    added = LabelSets()
    known = roster.label_sets.numbers
    numbers = [
        known[labels] if labels in known else roster.n_sets + added.number(labels)
        for labels in new.label_sets.sets
    ]
    return added.sets, np.array(numbers, NUMBER)[new.set_numbers.values]


def _changed_roster(roster: Roster, deleted: NDArray[Any], sets: list[Any], numbers: NDArray[Any]) -> Roster:
    alive = np.concatenate([roster.alive, np.ones(len(numbers), bool)])
    alive[deleted] = False
    all_sets = LabelSets(roster.label_sets.sets + sets)
    return Roster(alive, np.concatenate([roster.set_numbers, numbers]), all_sets, len(all_sets.sets))


def _code_chunks(store: Store, encoder: FrozenEncoder) -> Iterator[NDArray[np.uint8]]:
    n_bytes = math.prod(code_shape(encoder.n_bits, encoder.kind))
    for rows in row_blocks(store.head.n_rows, n_bytes):
        yield store.read_range("codes", rows.start * n_bytes, rows.stop * n_bytes).reshape(-1, n_bytes)
