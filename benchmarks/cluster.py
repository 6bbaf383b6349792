"""Two worker processes on loopback: agreement with one machine, and a job five times their memory."""

import argparse
import resource
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet
from distributed import Client
from sklearn.base import clone

import fewbits as fb
from fewbits.cli.output import print_facts, print_table
from fewbits.dask import Shards, encode, fit

N_WORKERS, N_FEATURES, N_CLASSES, FILE_ROWS = 2, 768, 100, 100_000


def compare_with_one_machine(data: Path, folder: Path) -> None:
    items = fb.io.read(data / "mnist.npz")
    X, y = items.vectors, np.array(items.labels)
    order = np.argsort(y[1000:21_000], kind="stable") + 1000  # Each partition holds one or two classes.
    queries, labels, X, y = X[:1000], y[:1000], X[order], y[order]
    blocks, alone = da.from_array(X, (2500, -1)), fb.OnlineHasher(32, random_state=0).fit(X, y)
    [spawned] = alone.spawn(1)
    same_bits = np.mean(fit(spawned, blocks, y).transform(X) == clone(spawned).fit(X, y).transform(X))
    apart = fit(alone, blocks, y)
    scores = [fb.metrics.score_retrieval(h.encode(queries), labels, h.encode(X), y) for h in (alone, apart)]
    encode(apart, blocks, folder, y)
    index = fb.Index(32)
    index.add(apart.encode(X))
    with Shards(folder) as shards:
        hits, scored = shards.search(queries, 100), shards.score(queries, labels)
    print_facts(
        {
            "bits that agree, same anchors": f"{same_bits:.5%}",
            "mAP, one machine": f"{scores[0].mean_average_precision:.4f}",
            "mAP, cluster with its own anchors": f"{scores[1].mean_average_precision:.4f}",
            "same hits": np.array_equal(
                (hits.distances, hits.rows), index.search(apart.encode(queries), 100)
            ),
            "same scores": scored.mean_average_precision == scores[1].mean_average_precision,
        }
    )


def draw(n_rows: int, seed: Any) -> tuple[np.ndarray, np.ndarray]:
    centres = np.random.default_rng(0).random((N_CLASSES, N_FEATURES), np.float32)
    generator = np.random.default_rng(seed)
    y = generator.integers(N_CLASSES, size=n_rows)
    return centres[y] + 4 * generator.random((n_rows, N_FEATURES), np.float32) - 2.5, y


def write_file(number: int, folder: Path) -> int:
    schema = pa.schema({"id": pa.string(), "label": pa.int64(), "vector": pa.list_(pa.float32(), N_FEATURES)})
    path = folder / f"{number}.parquet"
    with pyarrow.parquet.ParquetWriter(path, schema, compression="none", use_dictionary=False) as writer:
        for start in range(0, FILE_ROWS, 10_000):
            X, y = draw(10_000, [1, number, start])
            ids = [f"{number}-{row}" for row in range(start, start + len(y))]
            writer.write_batch(
                pa.record_batch(
                    [ids, y, pa.FixedSizeListArray.from_arrays(X.ravel(), N_FEATURES)], schema=schema
                )
            )
    return path.stat().st_size


def run_large_job(client: Client, folder: Path, memory: float, multiple: float) -> None:
    n_files = int(np.ceil(multiple * N_WORKERS * memory / (4 * N_FEATURES * FILE_ROWS)))
    (source := folder / "input").mkdir()
    n_bytes, n_rows = (
        sum(client.gather(client.map(write_file, range(n_files), folder=source))),
        n_files * FILE_ROWS,
    )
    rows = []

    def sent() -> int:
        return psutil.net_io_counters(pernic=True)["lo"].bytes_sent

    def timed(name: str, call: Callable[[], Any]) -> Any:
        start, before = time.perf_counter(), sent()
        result = call()
        seconds = time.perf_counter() - start
        rows.append([name, seconds, 1e6 * N_WORKERS * seconds / n_rows, (sent() - before) / 1e6])
        return result

    hasher = timed("fit", lambda: fit(fb.OnlineHasher(random_state=0), source))
    timed("encode", lambda: encode(hasher, source, folder / "shards"))
    queries, labels = draw(1000, 2)
    shards = timed(
        "open and search once", lambda: (opened := Shards(folder / "shards"), opened.search(queries[0]))[0]
    )
    shards.classify(queries[0]), shards.score(queries[:1], labels[:1])  # These may compile.
    timed("search, 1 query", lambda: shards.search(queries[0]))
    timed("search, 1,000 queries", lambda: shards.search(queries))
    answers = timed("classify, 1,000 queries", lambda: shards.classify(queries))
    timed("score, 1,000 queries", lambda: shards.score(queries, labels))
    size = f"{n_bytes / 1e9:.1f} GB, {n_bytes / N_WORKERS / memory:.1f}x the workers' memory"
    title = f"{n_rows:,} rows of {N_FEATURES} in {n_files} files: {size}"
    print_table(["step", "seconds", "core-µs a row", "MB over loopback"], rows, title)
    print_facts(
        {
            "accuracy": float(np.mean(np.array(answers.labels, int) == labels)),
            "bytes an item on disk": sum(path.stat().st_size for path in (folder / "shards").iterdir())
            / n_rows,
            "client's peak MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1000,
        }
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with mnist.npz")
    parser.add_argument("--memory", type=float, default=1e9, help="each worker's limit in bytes")
    parser.add_argument(
        "--multiple", type=float, default=5, help="the input over the total limit; 0 skips it"
    )
    options = parser.parse_args()
    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with (
        tempfile.TemporaryDirectory() as folder,
        Client(n_workers=N_WORKERS, memory_limit=int(options.memory), **settings) as client,
    ):
        if options.multiple:
            run_large_job(client, Path(folder), options.memory, options.multiple)
        compare_with_one_machine(options.data, Path(folder, "mnist"))


if __name__ == "__main__":
    main()
