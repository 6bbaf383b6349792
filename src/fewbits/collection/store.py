"""The file's contents: a head, and byte streams that only grow or start again.

Streams are cut into checksummed blocks, and the head says exactly which blocks there must be. So a block that
is altered, missing, misplaced or left from another time is always noticed, whatever became of SQLite's pages.
"""

import json
import secrets
import struct
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewbits.collection.database import Database, Mode, Table, journal_of
from fewbits.persistence.atomic import whole_file
from fewbits.persistence.limits import MAX_FEATURES
from fewbits.validation import check_choice, check_integer, row_blocks

STREAMS = (
    "recipe",
    "features",
    "metadata",
    "encoder",
    "label_sets",
    "labels",
    "deleted",
    "ids",
    "codes",
    "vectors",
    "columns",
    "sources",
)
VECTOR_TYPES = ("uint8", "float16", "float32")  # Each holds all the values of those before it.
NUMBER = np.dtype("<u4")
MAX_ROWS = 2**31 - 1

_BLOCK_BYTES = 1 << 14
_CHUNK_BYTES = 1 << 22
_FIRST_KEY = {name: number << 40 for number, name in enumerate(STREAMS, 1)}

Bytes = NDArray[np.uint8]


class Stream(NamedTuple):
    """Which bytes a stream holds. Its generation is drawn at random whenever it starts again."""

    generation: int
    length: int = 0
    checksum: int = 0


def _new_streams() -> dict[str, Stream]:
    return {name: Stream(secrets.randbits(53)) for name in STREAMS}


@dataclass
class Head:
    """The small record that every transaction reads first."""

    keep_vectors: bool
    auto_refresh: bool
    n_features: int = 0
    vector_type: str = VECTOR_TYPES[0]
    next_id: int = 0
    n_refreshes: int = 0
    size_at_refresh: int = 0
    n_changes: int = 0
    stand_in_reason: str | None = None
    streams: dict[str, Stream] = field(default_factory=_new_streams)

    @property
    def n_rows(self) -> int:
        """How many items were written, those since deleted or replaced included."""
        return self.streams["labels"].length // NUMBER.itemsize

    @property
    def n_deleted(self) -> int:
        return self.streams["deleted"].length // NUMBER.itemsize

    @property
    def n_items(self) -> int:
        return self.n_rows - self.n_deleted

    @property
    def learns(self) -> bool:
        return self.streams["recipe"].length > 0

    @property
    def vector_dtype(self) -> np.dtype[Any]:
        return np.dtype(self.vector_type).newbyteorder("<")

    @property
    def vector_bytes(self) -> int:
        return self.n_features * self.vector_dtype.itemsize

    @property
    def vectors_per_block(self) -> int:
        return max(1, _BLOCK_BYTES // max(1, self.vector_bytes))


class Store:
    """The head and the streams, within one transaction."""

    def __init__(self, database: Database, table: Table, head: Head | None = None) -> None:
        self.database, self.table = database, table
        self.head = head or self._read_head()

    def read(self, name: str) -> Bytes:
        """A whole stream."""
        data = self.read_range(name, 0, self.head.streams[name].length)
        self._check_whole(name, zlib.crc32(data.data))
        return data

    def read_since(self, name: str, seen: Stream) -> Bytes | None:
        """What has been appended to the stream as it was `seen`, or None if it no longer begins that way."""
        now = self.head.streams[name]
        if now.generation != seen.generation or now.length < seen.length:
            return None
        data = self.read_range(name, seen.length, now.length)
        return data if zlib.crc32(data.data, seen.checksum) == now.checksum else None

    def read_range(self, name: str, start: int, stop: int) -> Bytes:
        size = self._block_bytes(name)
        data = bytearray()
        for block in self.read_blocks(name, range(start // size, -(-stop // size))):
            data += block
        return np.frombuffer(data, np.uint8)[start % size :][: stop - start]

    def read_blocks(self, name: str, numbers: Iterable[int]) -> Iterator[bytes]:
        stream, size = self.head.streams[name], self._block_bytes(name)
        for number in numbers:
            key = _FIRST_KEY[name] + number
            checksum, data = self.table.get(key)
            whole = isinstance(data, bytes) and len(data) == min(size, stream.length - number * size)
            if not whole or checksum != _checksum(key, stream.generation, data):
                raise self.database.damaged(f"block {number} of its {name} fails its checksum")
            yield data

    def chunks(self, name: str) -> Iterator[Bytes]:
        """A whole stream, a few megabytes at a time."""
        length, checksum = self.head.streams[name].length, 0
        for start in range(0, length, _CHUNK_BYTES):
            chunk = self.read_range(name, start, min(start + _CHUNK_BYTES, length))
            checksum = zlib.crc32(chunk.data, checksum)
            yield chunk
        self._check_whole(name, checksum)

    def vector_chunks(self) -> Iterator[NDArray[Any]]:
        """The vectors of all rows, a few megabytes at a time."""
        head = self.head
        for rows in row_blocks(head.n_rows, head.n_features):
            data = self.read_range("vectors", rows.start * head.vector_bytes, rows.stop * head.vector_bytes)
            yield data.view(head.vector_dtype).reshape(-1, head.n_features)

    def drain_vectors(self) -> Iterator[NDArray[Any]]:
        """`vector_chunks`, freeing their pages on the way, so that a copy takes no more room."""
        first, n_rows = _FIRST_KEY["vectors"], 0
        for chunk in self.vector_chunks():
            n_rows += len(chunk)
            self.table.remove(first, first + n_rows // self.head.vectors_per_block)
            yield chunk

    def vector_blocks(self, numbers: Iterable[int]) -> Iterator[NDArray[Any]]:
        dtype, n_features = self.head.vector_dtype, self.head.n_features
        for data in self.read_blocks("vectors", numbers):
            yield np.frombuffer(data, dtype).reshape(-1, n_features)

    def vectors_at(self, rows: NDArray[np.integer]) -> NDArray[np.float32]:
        """The vectors of some rows, in the order given."""
        vectors = np.empty((len(rows), self.head.n_features), np.float32)
        order = np.argsort(rows)
        blocks, places = np.divmod(rows[order], self.head.vectors_per_block)
        numbers, starts = np.unique(blocks, return_index=True)
        bounds = [*starts.tolist(), len(rows)]
        for position, block in enumerate(self.vector_blocks(numbers.tolist())):
            part = slice(bounds[position], bounds[position + 1])
            vectors[order[part]] = block[places[part]]
        return vectors

    def append(self, name: str, values: bytes | NDArray[Any]) -> None:
        if isinstance(values, np.ndarray):
            values = np.ascontiguousarray(values).reshape(-1).view(np.uint8)
        data = memoryview(values)  # type: ignore[arg-type]
        if not data:
            return
        stream, size = self.head.streams[name], self._block_bytes(name)
        first, used = divmod(stream.length, size)
        tail = next(self.read_blocks(name, [first])) if used else b""
        for number, start in enumerate(range(-used, len(data), size), first):
            key = _FIRST_KEY[name] + number
            block = tail + data[: size - used] if start < 0 else data[start : start + size]
            self.table.put(key, _checksum(key, stream.generation, block), block)
        self.head.streams[name] = Stream(
            stream.generation, stream.length + len(data), zlib.crc32(data, stream.checksum)
        )

    def restart(self, name: str, data: bytes = b"") -> None:
        """Replace a stream's contents."""
        self.table.remove(_FIRST_KEY[name], _FIRST_KEY[name] + (1 << 40))
        self.head.streams[name] = _new_streams()[name]
        self.append(name, data)

    def start_over(self) -> "Store":
        """Empty all streams, so that none of their pages survives the commit. Returns the old contents."""
        old = Store(self.database, self.table.start_over(), self.head)
        self.head = replace(self.head, streams=_new_streams())
        return old

    def write_head(self) -> None:
        data = json.dumps(vars(self.head)).encode()
        self.table.put(0, _checksum(0, 0, data), data)

    def _read_head(self) -> Head:
        checksum, data = self.table.get(0)
        if not isinstance(data, bytes) or checksum != _checksum(0, 0, data):
            raise self.database.damaged("its head fails its checksum")
        try:
            head = Head(**json.loads(data))
            head.streams = {name: Stream(*head.streams[name]) for name in STREAMS}
            check_integer("n_features", head.n_features, min(head.n_rows, 1), MAX_FEATURES)
            check_choice("vector_type", head.vector_type, VECTOR_TYPES)
            n_bytes = self.database.n_bytes
            for name, stream in head.streams.items():
                check_integer("a generation", stream.generation, 0, 2**53)
                check_integer(f"the length of its {name}", stream.length, 0, n_bytes)
            if head.streams["vectors"].length != head.keep_vectors * head.n_rows * head.vector_bytes:
                raise ValueError("its vectors and its items differ in number")
        except (ValueError, TypeError, KeyError, RecursionError) as error:
            raise self.database.damaged(error) from error
        return head

    def _block_bytes(self, name: str) -> int:
        if name != "vectors":
            return _BLOCK_BYTES
        return max(1, self.head.vectors_per_block * self.head.vector_bytes)

    def _check_whole(self, name: str, checksum: int) -> None:
        if checksum != self.head.streams[name].checksum:
            raise self.database.damaged(f"the blocks of its {name} do not belong together")


def _checksum(key: int, generation: int, data: bytes | memoryview) -> int:
    return zlib.crc32(data, zlib.crc32(struct.pack("<QQ", key, generation)))


@contextmanager
def open_store(database: Database, mode: Mode) -> Iterator[Store]:
    """One transaction. That of a writer ends by storing the head."""
    with database.transaction(mode) as table:
        store = Store(database, table)
        yield store
        if mode == "write":
            store.write_head()


@contextmanager
def new_file(path: Path, source: Path | None = None) -> Iterator[Path]:
    """A scratch file that becomes the collection `path` once it is whole."""
    journal = journal_of(path)
    if journal.exists() and not path.exists():  # SQLite would play it back into the new file.
        raise FileExistsError(
            f"{journal} belongs to an earlier collection: move it with that one, or delete it"
        )
    with whole_file(path, overwrite=False, source=source) as scratch:
        yield scratch


@contextmanager
def create_store(path: Path, head: Head, source: Path | None = None) -> Iterator[Store]:
    """Fill a new file, whose streams start empty. It is as private as its `source`."""
    with new_file(path, source) as scratch:
        database = Database(scratch, timeout=0)
        database.path = path  # Errors name the file that the user asked for.
        with database.transaction("create") as table:
            store = Store(database, table, replace(head, streams=_new_streams()))
            yield store
            store.write_head()
