"""Real killed processes, real file-size limits, damaged files, and several users at once."""

import itertools
import json
import multiprocessing
import os
import shutil
import signal
import sqlite3
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path, PureWindowsPath

import numpy as np
import pytest

import fewbits as fb
from benchmarks import faults
from fewbits.collection import DamagedFileError, cache, database, store, writing

resource = pytest.importorskip("resource", reason="these tests fork, and set limits as Unix does")
FORK = multiprocessing.get_context("fork")
NEW_IDS = [f"new-{row}" for row in range(700)]
NEW_VECTORS = np.random.default_rng(0).standard_normal((700, faults.N_FEATURES), np.float32)
WRITES = {
    "add": lambda shop: shop.add(NEW_IDS, NEW_VECTORS),
    "refresh": lambda shop: shop.refresh(),
    "compact": lambda shop: shop.compact(),
}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    path = tmp_path_factory.mktemp("faults") / "original.fewbits"
    model = faults.start(path, 10)
    assert faults.contents(path) == model
    return path, model


@pytest.fixture
def model(original, path):
    """What the file at `path` holds to begin with."""
    shutil.copy(original[0], path)
    return original[1]


def start(function, *arguments):
    child = FORK.Process(target=function, args=arguments)
    child.start()
    return child


def status(child):
    child.join(60)
    child.kill()
    return child.exitcode


def after_some_blocks(n_blocks, action):
    """Replace `Table.put` with one that acts after so many blocks, and that writes through to the file."""
    put, calls = database.Table.put, itertools.count(1)

    def failing_put(table, *block):
        put(table, *block)
        table._connection.execute("PRAGMA cache_size = 1")
        table._connection.execute("PRAGMA cache_spill = 1")
        if next(calls) == n_blocks:
            action()

    return failing_put


@pytest.mark.parametrize("write", WRITES)
def test_a_writer_killed_at_any_block_leaves_the_earlier_state(path, model, write):
    def die_in_write(n_blocks):
        database.Table.put = after_some_blocks(n_blocks, lambda: os.kill(os.getpid(), signal.SIGKILL))
        WRITES[write](fb.Collection.open(path))

    before, n_torn = path.read_bytes(), 0
    for n_blocks in (1, 2, 3, 5, 8, 13):
        if status(start(die_in_write, n_blocks)) == 0:
            break
        n_torn += path.read_bytes() != before
        assert faults.contents(path) == model
        assert path.read_bytes() == before
    assert n_torn


def test_writers_killed_at_random_moments_lose_nothing(path):
    counts = faults.kill_writers(path, 6)
    assert sum(count for name, count in counts.items() if name.startswith("killed")) == 6
    assert counts["acknowledged writes kept"] >= 6


@pytest.mark.parametrize("write", WRITES)
def test_a_full_disk_at_any_point_changes_nothing(path, model, write):
    def fill_up():
        shop, before, n_failures = fb.Collection.open(path), path.read_bytes(), 0
        for limit in range(0, 10 * len(before), 19_000):
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
            try:
                WRITES[write](shop)
                break
            except OSError as error:
                assert path.name in str(error)  # noqa: PT017
            resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
            assert len(shop) == len(model)
            assert path.read_bytes() == before
            n_failures += 1
        assert n_failures > 1

    assert status(start(fill_up)) == 0
    assert set(faults.contents(path)) == {*model, *(NEW_IDS if write == "add" else ())}
    assert list(path.parent.iterdir()) == [path]


def test_a_backup_that_fills_the_disk_leaves_no_file(path, model):
    def back_up():
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))
        with pytest.raises(OSError, match=r"copy\.fewbits"):
            fb.Collection.open(path).backup(path.with_name("copy.fewbits"))

    assert status(start(back_up)) == 0
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("write", WRITES)
def test_ctrl_c_leaves_the_file_and_the_object_whole(path, model, write, monkeypatch):
    shop, before = fb.Collection.open(path), path.read_bytes()
    hits = shop.search(NEW_VECTORS[0]).ids
    with monkeypatch.context() as patch:
        patch.setattr(database.Table, "put", after_some_blocks(3, lambda: signal.raise_signal(signal.SIGINT)))
        with pytest.raises(KeyboardInterrupt):
            WRITES[write](shop)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])
    assert shop.search(NEW_VECTORS[0]).ids == hits
    WRITES[write](shop)
    shop.verify()


def add_batches(path, name, n_batches):
    shop = fb.Collection.open(path)
    for batch in range(n_batches):
        shop.add([f"{name}/{batch}/{row}" for row in range(10)], NEW_VECTORS[10 * batch :][:10], [name] * 10)
        if batch % 8 == 7:
            shop.compact() if name == "left" else shop.refresh()


def read_whole_batches(shop):
    """One look. A query that is an item is at distance 0 from it, unless encoders were mixed."""
    hits = shop.search(NEW_VECTORS[0], k=10_000, labels=["left", "right"], rank="learned")
    assert len(hits.ids[0]) % 10 == 0
    assert not hits.ids[0] or hits.distances[0, 0] <= 1
    hits = shop.search(NEW_VECTORS[0], k=1, labels=["left", "right"])
    assert not hits.ids[0] or (hits.ids[0][0].endswith("/0/0") and hits.distances[0, 0] < 1e-6)


def test_two_processes_write_while_a_third_reads_and_backs_up(path, model):
    shop = fb.Collection.open(path)
    read_whole_batches(shop)
    writers = [start(add_batches, path, name, 20) for name in ("left", "right")]
    for number in itertools.count():
        read_whole_batches(shop)
        if number % 10 == 0:
            shop.backup(copy := path.with_name(f"{number}.fewbits"))
            assert (len(faults.contents(copy)) - len(model)) % 10 == 0
        if not any(writer.is_alive() for writer in writers):
            break
    assert [status(writer) for writer in writers] == [0, 0]
    assert len(faults.contents(path)) == len(shop) == len(model) + 400


def test_threads_share_a_collection_and_a_child_forks_from_among_them(path, model):
    shop = fb.Collection.open(path)
    with ThreadPoolExecutor(4) as pool:
        writers = [pool.submit(add_batches, path, name, 10) for name in ("left", "right")]
        readers = [pool.submit(read_whole_batches, shop) for _ in range(40)]
        children = [start(lambda name: shop.add([name], NEW_VECTORS[-1]), f"child-{n}") for n in range(3)]
        for task in writers + readers:
            task.result()
    assert [status(child) for child in children] == [0, 0, 0]
    assert len(faults.contents(path)) == len(model) + 203


def test_readers_go_on_during_a_refresh_and_other_writers_wait(path, model, monkeypatch):
    learning, released, learn = threading.Event(), threading.Event(), writing.learn

    def slow_learn(*arguments):
        learning.set()
        released.wait(60)
        return learn(*arguments)

    monkeypatch.setattr(writing, "learn", slow_learn)
    shop, impatient = fb.Collection.open(path), fb.Collection.open(path, timeout=0)
    with ThreadPoolExecutor(1) as pool:
        adding = pool.submit(WRITES["add"], shop)
        learning.wait(60)
        try:
            assert len(shop.search(NEW_VECTORS[0], k=10_000).ids[0]) == len(impatient) == len(model)
            with pytest.raises(TimeoutError, match=path.name):
                impatient.delete(["anything"])
        finally:
            released.set()
        assert adding.result().refreshed


def test_a_search_outlives_a_compaction_in_its_midst(path, model, monkeypatch):
    expected, cosines = (
        fb.Collection.open(path).search(NEW_VECTORS[:3], shortlist=999),
        cache.VectorCache.cosines,
    )

    def compact_first(*arguments):
        monkeypatch.undo()
        fb.Collection.open(path).compact()
        return cosines(*arguments)

    monkeypatch.setattr(cache.VectorCache, "cosines", compact_first)
    assert fb.Collection.open(path).search(NEW_VECTORS[:3], shortlist=999).ids == expected.ids


def test_a_copy_of_the_file_alone_has_every_finished_write(path, model):
    shop = fb.Collection.open(path)
    shop.add(["last"], NEW_VECTORS[0])
    assert list(path.parent.iterdir()) == [path]
    assert set(faults.contents(shutil.copy(path, path.with_name("copy")))) == {*model, "last"}
    with pytest.raises(FileExistsError):
        shop.backup(path)


def test_an_open_collection_notices_that_an_older_copy_took_its_place(path, model, original):
    shop = fb.Collection.open(path)
    shop.add(["a"], NEW_VECTORS[0])
    assert shop.search(NEW_VECTORS[0], k=1).ids == [["a"]]
    shutil.copy(original[0], path)
    fb.Collection.open(path).add(["b", "c"], NEW_VECTORS[1:3])
    assert shop.search(NEW_VECTORS[1:3], k=1).ids == [["b"], ["c"]]
    assert "a" not in shop


def test_flipped_bytes_give_the_right_answer_or_name_the_file(path):
    assert faults.flip_bytes(path, 60)["flips reported"] > 30


@pytest.mark.parametrize("share", [0, 0.001, 0.3, 0.9])
def test_a_truncated_file_is_refused(path, model, share):
    os.truncate(path, int(path.stat().st_size * share))
    with pytest.raises(DamagedFileError, match=path.name):
        fb.Collection.open(path)


def test_other_files_and_missing_paths_are_named_and_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "other.db")) as other:
        other.execute("CREATE TABLE blocks(x)")
    (tmp_path / "notes.txt").write_text("Not a collection. " * 100)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    for name in ("other.db", "notes.txt", "missing", "no/folder", "."):
        with pytest.raises(
            (DamagedFileError, FileNotFoundError, IsADirectoryError), match=Path(tmp_path, name).name
        ):
            fb.Collection.open(tmp_path / name)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_a_journal_without_its_file_is_not_played_into_a_new_one(path):
    Path(f"{path}-journal").write_bytes(b"left behind")
    with pytest.raises(FileExistsError, match="earlier collection"):
        fb.Collection.create(path)


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("PRAGMA user_version = 2", "upgrade fewbits"),
        ("CREATE TRIGGER t AFTER INSERT ON blocks BEGIN DELETE FROM blocks; END", "schema was changed"),
        ("DELETE FROM blocks WHERE key = (SELECT max(key) FROM blocks)", "of its vectors fails"),
        ("UPDATE blocks SET data = 'text' WHERE key = 0", "head fails"),
    ],
)
def test_changes_made_behind_its_back(path, model, sql, message):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(sql)
    with pytest.raises(ValueError, match=f"{path.name}.*{message}"):
        fb.Collection.open(path).backup(path.with_name("copy"))
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    "claim", [{"n_features": 10**12}, {"vector_type": "object"}, {"streams": 5}, "length"]
)
def test_an_absurd_head_is_refused_at_once(path, model, claim):
    with closing(sqlite3.connect(path)) as connection, connection:
        head = json.loads(connection.execute("SELECT data FROM blocks WHERE key = 0").fetchone()[0])
        if claim == "length":
            head["streams"]["codes"][1] = 10**15
        data = json.dumps(head if claim == "length" else head | claim).encode()
        connection.execute("REPLACE INTO blocks VALUES (0, ?, ?)", (store._checksum(0, 0, data), data))
    with pytest.raises(DamagedFileError, match=path.name):
        fb.Collection.open(path)


def test_a_read_only_folder_can_be_read(original):
    def read(path):
        fb.Collection.open(path).search(NEW_VECTORS[0])  # Loads all the code while that is still allowed.
        if os.getuid() == 0:  # Permissions do not bind root.
            os.setuid(65534)
        shop = fb.Collection.open(path)
        shop.verify()
        assert len(shop.search(NEW_VECTORS[0]).ids[0]) == 10
        with pytest.raises(PermissionError, match=path.name):
            shop.delete(list(original[1])[:1])

    with tempfile.TemporaryDirectory() as folder:
        path = Path(shutil.copy(original[0], folder))
        path.chmod(0o444)
        path.parent.chmod(0o555)
        assert status(start(read, path)) == 0


def test_an_unfinished_write_in_a_read_only_folder_says_what_it_needs(original):
    def die_in_write(path):
        database.Table.put = after_some_blocks(5, lambda: os.kill(os.getpid(), signal.SIGKILL))
        fb.Collection.open(path, auto_refresh=False).add(NEW_IDS, NEW_VECTORS)

    def read(path):
        open_collection = fb.Collection.open
        if os.getuid() == 0:
            os.setuid(65534)
        with pytest.raises(PermissionError, match="unfinished write"):
            open_collection(path)

    with tempfile.TemporaryDirectory() as folder:
        path = Path(shutil.copy(original[0], folder))
        status(start(die_in_write, path))
        path.chmod(0o444)
        path.parent.chmod(0o555)
        assert status(start(read, path)) == 0


@pytest.mark.parametrize("sql", ["ANALYZE", "PRAGMA journal_mode = WAL"])
def test_what_a_database_browser_does_is_harmless(path, model, sql):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(sql)
    shop = fb.Collection.open(path, timeout=0.1)
    shop.search(NEW_VECTORS[0])
    shop.add(["last"], NEW_VECTORS[0])
    shop.compact()
    assert list(path.parent.iterdir()) == [path]
    assert set(faults.contents(path)) == {*model, "last"}


def test_a_file_moved_during_a_write_is_not_called_damaged(path, model):
    shop = fb.Collection.open(path)

    with pytest.raises(OSError, match="moved or deleted"), store.open_store(shop._database, "write"):
        path.rename(path.with_name("moved"))


def test_a_windows_server_is_part_of_the_path_for_sqlite():
    assert database.uri_of(PureWindowsPath(r"\\nas\share\a b")) == "file:////nas/share/a%20b?mode=rw"
    assert database.uri_of(PureWindowsPath(r"C:\a")) == "file:///C:/a?mode=rw"


def test_a_waiting_reader_does_not_block_a_large_write_of_its_own_object(path, model, monkeypatch):
    shop, readers = fb.Collection.open(path, timeout=5), []

    def start_reading():
        readers.append(pool.submit(len, shop))
        time.sleep(0.05)

    monkeypatch.setattr(writing, "_MIN_ROWS_TO_RECLAIM", 0)
    monkeypatch.setattr(database.Table, "put", after_some_blocks(2, start_reading))
    with ThreadPoolExecutor(1) as pool:
        shop.delete(list(model)[1:])
        assert readers[0].result() == 1


def test_a_reader_notices_a_commit_within_one_tick_of_the_clock_and_a_renamed_file(path, model, original):
    reader, item_id = fb.Collection.open(path), next(iter(model))
    assert next(iter(reader)) == item_id
    before = path.stat()
    fb.Collection.open(path).delete([item_id])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert next(iter(reader)) != item_id
    Path(shutil.copy(original[0], path.with_name("restored"))).replace(path)
    assert next(iter(reader)) == item_id
