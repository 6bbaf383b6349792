"""`Collection`: checks its arguments, opens the transactions and hands the work on."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

from numpy.typing import NDArray

from fewbits.collection import columns, extracting, reading, searching, upkeep
from fewbits.collection.audit import audit
from fewbits.collection.cache import RowsMovedError
from fewbits.collection.classifying import Classifier
from fewbits.collection.database import Database, Mode
from fewbits.collection.ids import parse_ids
from fewbits.collection.results import Added, Answers, Audit, Hits, Info, Items
from fewbits.collection.snapshot import Mirror, Snapshot
from fewbits.collection.staging import NewItems, Spool
from fewbits.collection.store import Store, open_store
from fewbits.collection.writing import Writer
from fewbits.frozen import FrozenEncoder
from fewbits.threads import count_threads
from fewbits.validation import check_integer, check_number, check_vectors

Result = TypeVar("Result")
AnyPath = str | PathLike[str]


class Collection:
    """Labelled vectors in one file, searched and classified through codes that keep learning.

    Get one from `create` or `open`. Every write is all or nothing, and is on disk when it returns. Threads
    may share a collection, and processes its file.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder, Collection.create(f"{folder}/shop.fewbits") as shop:
    ...     added = shop.add(["boot", "clog", "cap"], [[9, 1], [8, 2], [1, 9]], ["shoe", "shoe", "hat"])
    ...     shop.search([8, 1], k=2).ids, shop.classify([2, 7]).labels
    ([['boot', 'clog']], ['hat'])
    """

    def __init__(
        self,
        path: AnyPath,
        features: Any = None,
        *,
        auto_refresh: bool | None = None,
        cache_bytes: int = 1 << 30,
        n_threads: int | None = None,
        timeout: float = 600,
        progress: bool = False,
    ) -> None:
        self.path = Path(path)
        self._database = Database(self.path, check_number("timeout", timeout))
        self._mirror = Mirror(self._database, check_integer("cache_bytes", cache_bytes, 0))
        self._extraction = extracting.Extraction(features)
        self._n_threads, self._progress = count_threads(n_threads), progress
        self._auto_refresh = auto_refresh
        self._classifier = Classifier(self._database, self._n_threads)
        self._closed = self._takes_vectors = False

    @classmethod
    def create(
        cls,
        path: AnyPath,
        encoder: Any = None,
        features: Any = None,
        *,
        keep_vectors: bool = True,
        auto_refresh: bool = True,
        **options: Any,
    ) -> Self:
        """Make a new file, never over an old one, and open it with the `options` of `open`.

        Parameters
        ----------
        encoder
            Any encoder of fewbits; `OnlineHasher` by default. A refresh fits a fresh copy of it. A fitted one
            serves until then, and a `FrozenEncoder` for good.
        features
            An extractor from `fewbits.features`. The methods then take images or text in place of vectors.
        keep_vectors
            False keeps only codes. It needs a fitted encoder, which stays frozen, and ranks by codes alone.
        auto_refresh
            Refresh once the items added, replaced or deleted since the last refresh match the size then.
        """
        collection = cls(path, features, **options)
        upkeep.create(collection.path, encoder, features, bool(keep_vectors), bool(auto_refresh))
        return collection

    @classmethod
    def open(cls, path: AnyPath, features: Any = None, **options: Any) -> Self:
        """Open an existing file. Its codes are read at the first search.

        Parameters
        ----------
        features
            The extractor again, if it runs a module of your own, which is not saved.
        auto_refresh : bool, optional
            Overrides the choice made at `create`, for this object's writes.
        cache_bytes : int, default 1 GiB
            The most memory to spend on vectors for re-ranking.
        n_threads : int, optional
            Threads for searching; by default one for each CPU.
        timeout : float, default 600
            Seconds to wait for another writer, before raising `TimeoutError`.
        progress : bool, default False
            Show bars for long work on a terminal.
        """
        collection = cls(path, features, **options)
        with collection._store("read") as store:
            if features is not None:
                collection._extraction.extractor(store)
        return collection

    def close(self) -> None:
        """Free the memory. The file is whole after every write, so nothing is lost without this."""
        with self._database.write_lock, self._database.memory_lock:
            self._closed = True
            self._mirror.forget()
            self._database.stop_watching()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<{'closed ' * self._closed}Collection {str(self.path)!r}>"

    def __len__(self) -> int:
        with self._store("read") as store:
            return store.head.n_items

    def __contains__(self, item_id: str) -> bool:
        with self._store("read") as store:
            return bool(self._mirror.find(store, parse_ids([item_id]))[0] >= 0)

    def __iter__(self) -> Iterator[str]:
        return (item_id for items in self.batches() for item_id in items.ids)

    @property
    def encoder(self) -> FrozenEncoder | None:
        """The encoder that made the stored codes, or None before there is one."""
        with self._store("read") as store:
            return self._mirror.encoder(store)

    @property
    def features(self) -> Any:
        """The feature extractor, or None."""
        with self._store("read") as store:
            return self._extraction.extractor(store)

    @property
    def takes(self) -> str:
        """What the methods take: "vectors", "images" or "text"."""
        return "vectors" if (extractor := self.features) is None else getattr(extractor, "takes", "images")

    @property
    def metadata(self) -> dict[str, Any]:
        """A copy of the JSON values that were given to `add` as `metadata`."""
        with self._store("read") as store:
            return upkeep.read_metadata(store)

    @property
    def columns(self) -> dict[str, Any]:
        """The names of the columns that files and data frames are read by, for each role."""
        with self._store("read") as store:
            return columns.read_columns(store)

    def add(self, ids: Any, vectors: Any, labels: Any = None, *, metadata: Any = None) -> Added:
        """Insert items, or replace those with the same ids. With ``ids=None`` they get unused numbers."""
        return self.add_batches([(ids, vectors, labels)], metadata=metadata)

    def add_batches(
        self, batches: Iterable[tuple[Any, Any, Any]], *, metadata: Mapping[str, Any] | None = None
    ) -> Added:
        """`add` many ``(ids, vectors, labels)`` as one write, all or none, in bounded memory."""
        return self._add(batches, metadata, {}, Writer.add)

    def delete(self, ids: Any) -> int:
        """Remove items, and return how many there were. Their bytes stay in the file until `compact`."""
        parsed = parse_ids(ids)
        with self._writer() as writer:
            return writer.delete(parsed)

    def refresh(self) -> None:
        """Learn a new encoder from the live items, and swap it in with their new codes. Readers go on."""
        with self._writer() as writer:
            writer.refresh()

    def compact(self) -> None:
        """Refresh, and rewrite the file without any trace of deleted or replaced items."""
        with self._writer() as writer:
            writer.compact()

    def get(self, ids: Any) -> Items:
        """The items with these ids, in that order. An unknown id raises a `KeyError`."""
        parsed = parse_ids(ids)
        with self._store("read") as store:
            return reading.get(store, self._mirror, parsed)

    def batches(self, size: int = 65536, *, vectors: bool = False) -> Iterator[Items]:
        """All the items as they are now, in the order written. Writers may go on meanwhile.

        If a write erases the old `vectors`, as compaction does, later batches lack the items deleted since,
        and have replaced ones as they then are. All codes are still those of one encoder.
        """
        size = check_integer("size", size)
        return reading.batches(self._database, self._mirror, self._snapshot(), size, vectors)

    def search(
        self,
        queries: Any,
        k: int = 10,
        *,
        labels: Any = None,
        rank: Literal["cosine", "learned"] | None = None,
        shortlist: int | None = None,
    ) -> Hits:
        """The `k` nearest items to each query, or all that match if they are fewer.

        Parameters
        ----------
        labels
            Only items with any of these labels.
        rank
            "cosine", the default, finds the nearest vectors. "learned" finds items of the same kind, by
            Hamming distance over all bits; it is the only ranking of a collection that keeps no vectors.
        shortlist
            How many candidates "cosine" takes from the codes to re-rank. By default more as the items grow.
        """
        request = searching.Request.checked(k, labels, rank, shortlist)
        vectors = self._as_vectors(queries)
        return self._on_snapshot(
            lambda snapshot: searching.search(snapshot, vectors, request, self._n_threads)
        )

    def classify(self, queries: Any, *, reject: float | None = None, n_neighbors: int = 5) -> Answers:
        """The best label for each query, by the mean similarity of each class's `n_neighbors` nearest items.

        With `reject`, a query too far from its best class gets None. The threshold is set to wrongly reject
        about that share of the items of known classes.
        """
        n_neighbors = check_integer("n_neighbors", n_neighbors, maximum=10_000)
        if reject is not None and check_number("reject", reject, 0, 1) == 1:
            raise ValueError("reject must be below 1, got 1")
        vectors = self._as_vectors(queries)
        return self._on_snapshot(
            lambda snapshot: self._classifier.answer(snapshot, vectors, n_neighbors, reject)
        )

    def audit(self, *, k: int = 10, n_queries: int = 1000, shortlist: int | None = None) -> Audit:
        """Measure what compression costs on these items, against exact float search. It changes nothing."""
        request = searching.Request.checked(k, None, None, shortlist)
        n_queries = check_integer("n_queries", n_queries)
        with self._store("hold") as store:
            if (snapshot := self._mirror.snapshot(store)) is None or not store.head.n_items:
                raise ValueError(f"{self.path} has no items to audit")
            return audit(store, snapshot, request, n_queries, self._n_threads, self._progress)

    def info(self) -> Info:
        """The size, settings and labels."""
        with self._store("read") as store:
            extractor = self._extraction.extractor(store)
            return upkeep.describe(store, self._mirror, extractor, self._refreshes_itself(store))

    def verify(self) -> None:
        """Read the whole file, and raise `DamagedFileError` if any of it is damaged."""
        with self._store("hold") as store:
            upkeep.verify(store, self._progress)

    def backup(self, path: AnyPath) -> None:
        """Write a checked copy of one state to a new file. Writers wait, and readers go on."""
        with self._store("hold") as store:
            upkeep.back_up(store, Path(path), self._progress)

    def _add(
        self,
        batches: Iterable[tuple[Any, Any, Any]],
        metadata: Mapping[str, Any] | None,
        chosen_columns: dict[str, Any],
        write: Callable[[Writer, NewItems], Added],
    ) -> Added:
        """Stage the items with no lock on the file, then `write` them under it."""
        with self._store("read") as store:
            saved = extractor = self._extraction.extractor(store)
            n_features, known = store.head.n_features, columns.read_columns(store)
        with Spool(self._database.folder) as spool:
            new = NewItems(spool, n_features)
            for ids, inputs, labels in batches:
                if extractor is not None:
                    inputs, extractor = extracting.extract(extractor, inputs)
                elif names := columns.names_of(inputs):
                    wanted = known.get("vectors") or chosen_columns.setdefault("vectors", names)
                    inputs = columns.in_order(inputs, names, wanted)
                new.take(ids, inputs, labels)
            new.check_distinct()
            with self._writer() as writer:
                if chosen_columns and len(new):
                    columns.remember(writer.store, chosen_columns, known)
                added = write(writer, new)
                if extractor is not saved:
                    self._extraction.settle(writer.store, extractor)
                if metadata:
                    upkeep.merge_metadata(writer.store, metadata)
        return added

    def _check_open(self) -> None:
        if self._closed:
            raise ValueError(f"the collection {self.path} is closed")

    def _store(self, mode: Mode) -> AbstractContextManager[Store]:
        self._check_open()
        return open_store(self._database, mode)

    @contextmanager
    def _writer(self) -> Iterator[Writer]:
        with self._store("write") as store:
            yield Writer(store, self._mirror, self._refreshes_itself(store), self._progress)

    def _refreshes_itself(self, store: Store) -> bool:
        return bool(store.head.auto_refresh if self._auto_refresh is None else self._auto_refresh)

    def _snapshot(self) -> Snapshot | None:
        self._check_open()
        return self._mirror.latest()

    def _on_snapshot(self, work: Callable[[Snapshot | None], Result]) -> Result:
        """Work with no lock on the file or, if a compaction gets in the way, again with writers held off."""
        with suppress(RowsMovedError):
            return work(self._snapshot())
        with self._store("hold") as store:
            return work(self._mirror.snapshot(store))

    def _as_vectors(self, queries: Any) -> NDArray[Any]:
        if not self._takes_vectors:
            if (extractor := self.features) is not None:
                return extracting.extract(extractor, queries)[0]
            self._takes_vectors = True
        if names := columns.names_of(queries):
            return columns.in_order(queries, names, self.columns.get("vectors", ()))
        return check_vectors(queries)
