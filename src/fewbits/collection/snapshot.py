"""What a process keeps of the file in memory, and how it catches up with writers."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fewbits.codes import code_shape
from fewbits.collection.cache import VectorCache
from fewbits.collection.database import Database
from fewbits.collection.ids import Ids, IdTable
from fewbits.collection.label_sets import LabelSet, LabelSets
from fewbits.collection.store import NUMBER, Bytes, Head, Store, Stream, open_store
from fewbits.frozen import Chain, FrozenEncoder, Linear, SideBySide
from fewbits.growing import GrowingArray
from fewbits.index import Index
from fewbits.labels import Labels, parse_labels
from fewbits.persistence import DamagedFileError, NewerFormatError, from_bytes

Held = TypeVar("Held")

_MASKS_KEPT = 4


@dataclass(frozen=True, eq=False)
class Roster:
    """Which rows are live, and their labels: row i has ``label_sets.sets[set_numbers[i]]``."""

    alive: NDArray[np.bool_]
    set_numbers: NDArray[np.uint32]
    label_sets: LabelSets  # Later writes may append to it.
    n_sets: int
    _masks: dict[frozenset[str], NDArray[np.bool_]] = field(default_factory=dict, init=False)

    @cached_property
    def set_labels(self) -> Labels:
        """The class numbers of each label set."""
        return parse_labels(self.label_sets.sets[: self.n_sets], self.n_sets)

    @cached_property
    def class_sizes(self) -> NDArray[np.int64]:
        """How many live rows each class has."""
        labels = self.set_labels
        set_sizes = np.bincount(self.set_numbers[self.alive], minlength=self.n_sets)
        return np.bincount(labels.classes, set_sizes[labels.rows], len(labels.names)).astype(np.int64)

    @cached_property
    def labelled(self) -> NDArray[np.bool_]:
        """The live rows that have a label."""
        return self.alive & (self.set_labels.counts > 0)[self.set_numbers]

    def labels_at(self, rows: NDArray[np.integer]) -> list[LabelSet]:
        return [self.label_sets.sets[number] for number in self.set_numbers[rows].tolist()]

    def having_any(self, names: set[str]) -> NDArray[np.bool_]:
        """The live rows with any of these labels. A mask costs as much as a search, so some are kept."""
        key = frozenset(names)
        if (mask := self._masks.get(key)) is None:
            if len(self._masks) >= _MASKS_KEPT:
                self._masks.clear()
            mask = self._masks[key] = self._mask(names)
        return mask

    def _mask(self, names: set[str]) -> NDArray[np.bool_]:
        labels = self.set_labels
        wanted_classes = np.array([name in names for name in labels.names], bool)
        wanted_sets = np.zeros(self.n_sets, bool)
        wanted_sets[labels.rows[wanted_classes[labels.classes]]] = True
        return self.alive & wanted_sets.take(self.set_numbers)


@dataclass(frozen=True, eq=False)
class Catalogue:
    """The items of one committed state, which later writes do not change."""

    head: Head
    ids: Ids
    roster: Roster


@dataclass(frozen=True, eq=False)
class Snapshot(Catalogue):
    """A catalogue with all that a search needs. Its codes all come from its encoder."""

    encoder: FrozenEncoder
    index: Index
    cache: VectorCache

    @cached_property
    def shortlist_encoder(self) -> FrozenEncoder:
        """The encoder with zeros for its label bits, which a shortlist ignores and which cost the most."""
        encoder = self.encoder
        last = encoder.stages[-1] if encoder.stages else None
        if not (self.index.prefix_bits and isinstance(last, SideBySide)):
            return encoder
        width = Chain(encoder.stages[:-1]).output_width(encoder.n_features)
        if last.stages[0].output_width(width) != encoder.label_bits:
            return encoder
        zeros = Linear(np.zeros((width, encoder.label_bits), np.float32))
        return replace(encoder, stages=(*encoder.stages[:-1], SideBySide((zeros, *last.stages[1:]))))


def new_index(encoder: FrozenEncoder) -> Index:
    """An index that can skip the label bits, if there are other bits to go by."""
    prefix_bits = encoder.label_bits if encoder.label_bits < encoder.n_bits else 0
    return Index(encoder.n_bits, kind=encoder.kind, prefix_bits=prefix_bits)


class Mirror:
    """Follows the file, reading only what was appended. Each method gives the state of its `store`.

    A `private` one is for a single thread. It takes no lock, since a reader may hold that while it waits for
    this very thread to commit.
    """

    def __init__(self, database: Database, cache_bytes: int = 0, *, private: bool = False) -> None:
        self._database, self._cache_bytes = database, cache_bytes
        self._lock: AbstractContextManager[Any] = nullcontext() if private else database.memory_lock
        self.forget()

    def forget(self) -> None:
        self._followed: dict[str, tuple[Stream, Any]] = {}
        self._encoder: tuple[Stream, FrozenEncoder] | None = None
        self._catalogue: Catalogue | None = None
        self._snapshot: Snapshot | None = None
        self._cache: VectorCache | None = None
        self._fingerprint: object = None

    def encoder(self, store: Store) -> FrozenEncoder | None:
        stream = store.head.streams["encoder"]
        if not stream.length and not store.head.n_rows:
            return None
        known = self._encoder
        if known is None or known[0] != stream:
            encoder = from_bytes(store.read("encoder").data, self._database.path)
            if not isinstance(encoder, FrozenEncoder) or encoder.n_features != store.head.n_features:
                raise self._database.damaged("its encoder does not suit its vectors")
            known = self._encoder = stream, encoder
        return known[1]

    def catalogue(self, store: Store) -> Catalogue:
        with self._catching_up():
            if self._catalogue is None or self._catalogue.head.streams != store.head.streams:
                head = replace(store.head, streams=dict(store.head.streams))
                ids = self._id_table(store).ids
                label_sets = self._follow(store, "label_sets", LabelSets, LabelSets.extend)
                set_numbers, n_sets = self._numbers(store, "labels"), len(label_sets.sets)
                if len(ids) != head.n_rows or (head.n_rows and set_numbers.max() >= n_sets):
                    raise ValueError("its ids and labels do not match")
                alive = np.ones(head.n_rows, bool)
                alive[self._numbers(store, "deleted")] = False
                self._catalogue = Catalogue(head, ids, Roster(alive, set_numbers, label_sets, n_sets))
            return self._catalogue

    def snapshot(self, store: Store) -> Snapshot | None:
        """None until there is an encoder, and so an item."""
        with self._catching_up():
            if self._snapshot is None or self._snapshot.head.streams != store.head.streams:
                self._snapshot = None
                if (encoder := self.encoder(store)) is None:
                    return None
                items, index = self.catalogue(store), self._index(store, encoder)
                if self._cache is None or not self._cache.suits(items.head):
                    self._cache = VectorCache(self._database, items.head, self._cache_bytes)
                self._snapshot = Snapshot(items.head, items.ids, items.roster, encoder, index, self._cache)
            return self._snapshot

    def latest(self) -> Snapshot | None:
        """The snapshot of the file as it is now, with no transaction if nothing has changed."""
        with self._lock:
            fingerprint = self._database.fingerprint()  # Taken first, so a commit in between is not missed.
            if fingerprint != self._fingerprint or self._snapshot is None:
                with open_store(self._database, "read") as store:
                    self.snapshot(store)
                self._fingerprint = fingerprint
            return self._snapshot

    def find(self, store: Store, ids: Ids) -> NDArray[np.int32]:
        """The row of the live item with each id, or -1."""
        with self._lock:
            alive = self.catalogue(store).roster.alive
            rows = self._id_table(store).find(ids)
        known = np.flatnonzero(rows >= 0)
        rows[known[~alive[rows[known]]]] = -1
        return rows

    @contextmanager
    def _catching_up(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except (DamagedFileError, NewerFormatError):
                raise
            except (ValueError, TypeError, IndexError, RecursionError) as error:
                raise self._database.damaged(error) from error

    def _id_table(self, store: Store) -> IdTable:
        return self._follow(store, "ids", IdTable, IdTable.extend)

    def _numbers(self, store: Store, name: str) -> NDArray[np.uint32]:
        def extend(numbers: GrowingArray, data: Bytes) -> None:
            numbers.extend(data.view(NUMBER))

        return self._follow(store, name, lambda: GrowingArray(np.uint32), extend).values

    def _index(self, store: Store, encoder: FrozenEncoder) -> Index:
        def extend(index: Index, data: Bytes) -> None:
            index.add(data.reshape(-1, *code_shape(index.n_bits, index.kind)))

        # The codes start again whenever the encoder changes.
        index = self._follow(store, "codes", lambda: new_index(encoder), extend)
        if len(index) != store.head.n_rows:
            raise ValueError("its codes and its items differ in number")
        return index.snapshot()

    def _follow(
        self, store: Store, name: str, start: Callable[[], Held], extend: Callable[[Held, Bytes], None]
    ) -> Held:
        """The object that holds a stream, brought up to date."""
        now = store.head.streams[name]
        # It is taken out meanwhile, so that an error or Ctrl-C leaves nothing half-extended.
        followed: tuple[Any, Any] = self._followed.pop(name, (None, None))
        seen, held = followed
        if seen != now:
            data = None if seen is None else store.read_since(name, seen)
            if data is None:
                if seen and seen.generation == now.generation:  # An older copy has taken the file's place.
                    self._cache = None
                held, data = start(), store.read(name)
            extend(held, data)
        self._followed[name] = now, held
        return held
