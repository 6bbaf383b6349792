"""Real worker processes on loopback, some of which die in the middle of their work."""

import json
import os
import signal

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client, WorkerPlugin, futures_of
from numpy.testing import assert_array_equal

import fewbits as fb
from fewbits.dask import Shards, encode, fit
from fewbits.dask.tasks import compute


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with Client(**options) as client:
        yield client


def kill_one_worker_during(client, task_name, witness):
    class Killer(WorkerPlugin):
        def transition(self, key, start, finish, **details):
            if finish == "memory" and str(key).startswith(task_name) and not witness.exists():
                witness.touch()
                os.kill(os.getpid(), signal.SIGKILL)

    client.register_plugin(Killer(), name=task_name)


def test_a_killed_worker_changes_no_answer(client, items, hasher, parquet_folder, tmp_path):
    X, y, queries, _ = items
    [spawned] = hasher.spawn(1)
    kill_one_worker_during(client, "_learn", tmp_path / "fit")
    fitted = fit(spawned, da.from_array(X, (150, -1)), y, progress=True)
    assert (tmp_path / "fit").exists()
    assert np.mean(fitted.transform(X) == spawned.fit(X, y).transform(X)) >= 0.999

    encode(fitted, parquet_folder, tmp_path / "out", progress=True)
    index = fb.Index(24)
    index.add(fitted.encode(X))
    kill_one_worker_during(client, "_call", tmp_path / "search")
    with Shards(tmp_path / "out") as shards:
        hits = shards.search(queries, 30)
    assert (tmp_path / "search").exists()
    assert_array_equal((hits.distances, hits.rows), index.search(fitted.encode(queries), 30))


def test_shards_are_checked_when_opened_and_loaded_again_when_forgotten(client, items, hasher, tmp_path):
    encode(hasher, da.from_array(items[0][:9]), tmp_path)
    shards = Shards(tmp_path)
    expected = shards.search(items[2]).ids
    client.cancel(futures_of(shards._shards))  # As a restart does.
    assert shards.search(items[2]).ids == expected
    (tmp_path / "part-00000.parquet").write_bytes(b"torn")
    with pytest.raises(ValueError, match="damaged"):
        Shards(tmp_path)


def test_a_failed_job_under_a_progress_bar_stops(client):
    with pytest.raises(ZeroDivisionError) as held:
        compute([dask.delayed(divmod)(1, 0), dask.delayed(abs)(-1)], "Failing", progress=True)
    [futures] = [entry.locals["futures"] for entry in held.traceback if entry.name == "compute"]
    assert all(future.cancelled() for future in futures)


def test_a_progress_bar_keeps_to_the_chosen_scheduler(client):
    with dask.config.set(scheduler="synchronous"):
        assert compute([dask.delayed(os.getpid)()], "Asking", progress=True) == [os.getpid()]


def test_the_commands_give_the_same_results(client, items, parquet_folder, tmp_path, run):
    def ask(*arguments, cluster=("--scheduler", client.scheduler.address)):
        status, out, err = run("cluster", *arguments, *cluster, "--json")
        assert status == 0, err
        return json.loads(out)

    X, y, queries, labels = items
    saved, shards, query_file = tmp_path / "encoder.npz", tmp_path / "shards", tmp_path / "queries.npz"
    np.savez(query_file, X=queries, y=labels)
    assert (
        ask("fit", parquet_folder, saved, "--encoder", "online:n_anchors=128", "--bits", 32)["classes"] == 10
    )
    assert ask("encode", parquet_folder, saved, shards) == {"items": len(X)}

    encoder, index = fb.load(saved), fb.Index(32)
    index.add(encoder.encode(X))
    found = ask("search", shards, query_file, "-k", 3)["results"]
    rows = [[int(hit["id"]) for hit in each["hits"]] for each in found]
    assert_array_equal(rows, index.search(encoder.encode(queries), 3)[1])
    assert ask("classify", shards, query_file)["accuracy"] > 0.9
    expected = fb.metrics.score_retrieval(encoder.encode(queries), labels, index.codes(), y)
    scores = ask("score", shards, query_file, cluster=("--workers", 1))
    assert scores["mean_average_precision"] == expected.mean_average_precision


def test_a_command_needs_a_cluster(run, parquet_folder, tmp_path):
    status, _, err = run("cluster", "fit", parquet_folder, tmp_path / "encoder.npz")
    assert (status, err) == (2, "Error: pass either --scheduler ADDRESS or --workers N\n")
