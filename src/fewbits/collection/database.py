"""SQLite as a transactional map from integer keys to checksummed blobs.

It uses a rollback journal, not a write-ahead log. Once a commit returns, all of it is in the main file, so a
copy of that file lacks nothing and no damage to a side file can undo it. Each transaction has a connection of
its own, and no connection is carried over a fork.
"""

import errno
import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path, PurePath
from typing import Any, Literal
from urllib.parse import quote

from fewbits.persistence import DamagedFileError, NewerFormatError

FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"fewb")

Mode = Literal["read", "hold", "write", "create"]

_SCHEMA = "CREATE TABLE blocks(key INTEGER PRIMARY KEY, checksum INTEGER, data BLOB)"
# ANALYZE, which database browsers run, leaves tables of statistics that do no harm.
_READ_SCHEMA = "SELECT sql FROM sqlite_master WHERE sql NOT GLOB 'CREATE TABLE sqlite_stat[1-4](*' LIMIT 2"
_POLL_SECONDS = 0.02  # SQLite's own wait for a lock cannot be interrupted, so it is kept short and repeated.
_MAX_BLOB_BYTES = 1 << 27
_WRITE_SETTINGS = (
    "PRAGMA journal_mode = DELETE",
    "PRAGMA synchronous = EXTRA",  # Deleting the journal is the commit, and only EXTRA syncs the folder.
    "PRAGMA fullfsync = ON",  # A plain fsync on macOS stops at the drive's cache.
    "PRAGMA cell_size_check = ON",
    "PRAGMA secure_delete = FAST",  # Every commit cuts free pages off the file, so they need no wiping.
    # Readers go on until 128 MB of changes are waiting. SQLite takes a multiple of 256 here for "off".
    "PRAGMA cache_spill = 32767",
)
# What else SQLite reports of a damaged file. A damaged header can forbid writing.
_DAMAGE = {f"SQLITE_{name}" for name in ("NOTADB", "ERROR", "TOOBIG", "CONSTRAINT", "MISMATCH", "READONLY")}
_CAUSES = {
    "SQLITE_IOERR_WRITE": "is the disk full?",
    "SQLITE_IOERR_FSYNC": "is the disk full?",
    "SQLITE_IOERR_LOCK": "does its file system have locks?",
    "SQLITE_IOERR_RDLOCK": "does its file system have locks?",
    "SQLITE_READONLY_DBMOVED": "it was moved or deleted during the write",
}


def uri_of(file: PurePath) -> str:
    """SQLite's name for an existing file. `as_uri` would make a Windows server the host, which it rejects."""
    return f"file:///{quote(os.fsencode(file.as_posix().removeprefix('/')), safe='/:')}?mode=rw"


def journal_of(path: Path) -> Path:
    return Path(f"{path.resolve()}-journal")


class Table:
    """The table of blocks, within one transaction."""

    def __init__(self, connection: sqlite3.Connection, name: str = "blocks") -> None:
        self._connection, self._name = connection, name
        self._select = f"SELECT checksum, data FROM {name} WHERE key = ?"

    def get(self, key: int) -> tuple[Any, Any]:
        """The checksum and data under `key` as the file has them, or two Nones."""
        return self._connection.execute(self._select, (key,)).fetchone() or (None, None)

    def put(self, key: int, checksum: int, data: memoryview | bytes) -> None:
        self._connection.execute("REPLACE INTO blocks VALUES (?, ?, ?)", (key, checksum, data))

    def remove(self, start: int, stop: int) -> None:
        self._connection.execute(f"DELETE FROM {self._name} WHERE key >= ? AND key < ?", (start, stop))

    def start_over(self) -> "Table":
        """Go on with an empty table. The returned one has the old blocks until the commit."""
        self._connection.execute("PRAGMA secure_delete = ON")  # The new table reuses the old one's pages.
        self._connection.execute("DROP TABLE IF EXISTS old")
        self._connection.execute("ALTER TABLE blocks RENAME TO old")
        self._connection.execute(_SCHEMA)
        return Table(self._connection, "old")

    def first_fault(self, writable: bool) -> str | None:
        """What SQLite finds wrong with its own pages."""
        if writable:
            self._connection.execute("DELETE FROM blocks WHERE 0")  # A damaged header can forbid writing.
        verdict = self._connection.execute("PRAGMA integrity_check(1)").fetchone()[0]
        return None if verdict == b"ok" else verdict.decode(errors="replace")


class _Watcher:
    """An idle connection to one version of the file. Timestamps are coarse, but this sees every commit."""

    def __init__(self, uri: str, identity: tuple[int, ...]) -> None:
        self.identity = identity
        self.connection = sqlite3.connect(
            uri, timeout=0, isolation_level=None, check_same_thread=False, uri=True
        )
        self.close = weakref.finalize(self, self.connection.close)


class Database:
    """One file. `memory_lock` also guards whatever its owner keeps in memory about the file."""

    def __init__(self, path: Path, timeout: float) -> None:
        self.path = path
        self.file = path.absolute()
        self._uri = uri_of(self.file)
        self._timeout = timeout
        self.write_lock, self.memory_lock = threading.RLock(), threading.RLock()
        self._watcher: _Watcher | None = None
        with _registry_lock:
            _databases.add(self)

    @property
    def folder(self) -> Path:
        return self.file.parent

    @property
    def n_bytes(self) -> int:
        return self.file.stat().st_size

    @property
    def writable(self) -> bool:
        return os.access(self.file, os.W_OK) and os.access(self.folder, os.W_OK)

    def damaged(self, reason: object) -> DamagedFileError:
        """The error to raise for this file."""
        return DamagedFileError(f"{self.path} is damaged or is not a fewbits collection: {reason}")

    def fingerprint(self) -> object:
        """A value that differs from an earlier one if the file has changed since. It needs no transaction."""
        with self.memory_lock, suppress(OSError, sqlite3.Error, UnicodeDecodeError):
            status = self.file.stat()
            identity = status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns
            if self._watcher is None or self._watcher.identity != identity:
                self.stop_watching()
                self._watcher = _Watcher(self._uri, identity)
                # If another program set a write-ahead log, an idle connection keeps writers from ending it.
                if self._watcher.connection.execute("PRAGMA journal_mode").fetchall() == [("wal",)]:
                    self.stop_watching()
                    return object()
            return self._watcher, self._watcher.connection.execute("PRAGMA data_version").fetchall()
        return object()

    def stop_watching(self) -> None:
        if self._watcher is not None:
            self._watcher.close()
            self._watcher = None

    @contextmanager
    def transaction(self, mode: Mode) -> Iterator[Table]:
        """Run a block against one state of the file, and commit what it wrote if it succeeds.

        A "read" must be brief: a writer waits for it, and new readers wait for that writer. A "hold" is a
        long read. It makes writers queue before they start, so that other readers go on. That takes write
        access; without it, a "hold" is only a "read".
        """
        try:
            with self.memory_lock if mode == "read" else self.write_lock, self._connect() as connection:
                self._wait_for(lambda: self._begin(connection, mode))
                yield Table(connection)
                if mode in ("write", "create"):
                    connection.execute("DROP TABLE IF EXISTS old")
                    self._wait_for(lambda: connection.execute("COMMIT"))
        except sqlite3.Error as error:
            if mode == "write":
                self._recover()
            raise self._explain(error) from error

    def _connect(self) -> closing[sqlite3.Connection]:
        connection = sqlite3.connect(self._uri, timeout=_POLL_SECONDS, isolation_level=None, uri=True)
        connection.text_factory = bytes
        connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _MAX_BLOB_BYTES)
        return closing(connection)

    def _begin(self, connection: sqlite3.Connection, mode: Mode) -> None:
        connection.rollback()  # An earlier try may have stopped at a lock.
        if mode == "create":
            connection.executescript(
                "PRAGMA page_size = 4096; PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = OFF; BEGIN;"
                f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT_VERSION}; {_SCHEMA}"
            )
            return
        try:
            if mode == "write":
                self._check_identity(connection)  # The settings must not touch some other program's file.
                for setting in _WRITE_SETTINGS:
                    connection.execute(setting)
            try:
                connection.execute("BEGIN" if mode == "read" else "BEGIN IMMEDIATE")
            except sqlite3.OperationalError as error:
                if mode != "hold" or _code(error) != sqlite3.SQLITE_READONLY:
                    raise
                connection.execute("BEGIN")
            self._check_identity(connection)
        except UnicodeDecodeError as error:  # SQLite's message quotes the damaged schema.
            raise self.damaged("its schema is unreadable") from error

    def _check_identity(self, connection: sqlite3.Connection) -> None:
        if connection.execute("PRAGMA application_id").fetchall() != [(APPLICATION_ID,)]:
            raise self.damaged("it lacks the mark of one")
        [(version,)] = connection.execute("PRAGMA user_version").fetchall()
        if version > FORMAT_VERSION:
            raise NewerFormatError(self.path, version, FORMAT_VERSION)
        # With no view or trigger, no SQL from the file is ever run.
        if connection.execute(_READ_SCHEMA).fetchall() != [(_SCHEMA.encode(),)]:
            raise self.damaged("its schema was changed")

    def _wait_for(self, attempt: Any) -> None:
        deadline = time.monotonic() + self._timeout
        while True:
            try:
                attempt()
            except sqlite3.OperationalError as error:
                if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() >= deadline:
                    raise
                time.sleep(0.001)
            else:
                return

    def _recover(self) -> None:
        """After a failed write SQLite leaves the rollback to the next reader, so be that reader."""
        with suppress(sqlite3.Error), self.memory_lock, self._connect() as connection:
            connection.execute("PRAGMA application_id")

    def _explain(self, error: sqlite3.Error) -> Exception:
        read_only = self.file.exists() and not self.writable
        unfinished = read_only and journal_of(self.file).exists()
        match _code(error):
            case sqlite3.SQLITE_BUSY:
                return TimeoutError(f"{self.path} was still locked by another user after {self._timeout:g} s")
            case sqlite3.SQLITE_FULL:
                return OSError(errno.ENOSPC, "The disk is full, and nothing was changed", str(self.path))
            case sqlite3.SQLITE_READONLY | sqlite3.SQLITE_IOERR | sqlite3.SQLITE_CANTOPEN if unfinished:
                return PermissionError(
                    f"{self.path} has an unfinished write: to undo it, open it once with write access to it "
                    "and its folder"
                )
            case sqlite3.SQLITE_READONLY | sqlite3.SQLITE_PERM if read_only:
                return PermissionError(f"cannot write to {self.path}: it or its folder is read-only")
            case sqlite3.SQLITE_CANTOPEN if not self.file.exists():
                return FileNotFoundError(f"there is no collection at {self.path}")
            case sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_IOERR if self.file.is_dir():
                return IsADirectoryError(f"{self.path} is a folder, not a collection")
            case sqlite3.SQLITE_CANTOPEN:
                return OSError(
                    f"cannot open {self.path} or its journal: check its and its folder's permissions"
                )
        name = getattr(error, "sqlite_errorname", "SQLITE_ERROR")
        if name.startswith("SQLITE_CORRUPT") or name in _DAMAGE:
            return self.damaged(error)
        return OSError(f"cannot read or write {self.path}: {error} ({_CAUSES.get(name, name)})")


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


_databases: weakref.WeakSet[Database] = weakref.WeakSet()
_registry_lock = threading.RLock()
_held_over_fork = ExitStack()


def _finish_transactions() -> None:
    """A child forked in mid-transaction would inherit SQLite's record of locks that it does not hold."""
    _registry_lock.acquire()
    _held_over_fork.callback(_registry_lock.release)
    databases = list(_databases)
    for lock in [each.write_lock for each in databases] + [each.memory_lock for each in databases]:
        _held_over_fork.enter_context(lock)
    for database in databases:
        database.stop_watching()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_finish_transactions,
        after_in_parent=_held_over_fork.close,
        after_in_child=_held_over_fork.close,
    )
