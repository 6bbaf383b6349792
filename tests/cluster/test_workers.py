"""Real worker processes on loopback, some of which die in the middle of their work."""

import os
import signal

import dask.array as da
import numpy as np
import pytest
from distributed import Client, WorkerPlugin
from numpy.testing import assert_array_equal

import fewbits as fb
from fewbits.dask import Shards, encode, fit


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
