"""Time and peak memory of each feature at some rows and at ten times as many."""

import argparse
import tempfile
import tracemalloc
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import make_blobs

import fewbits as fb
from benchmarks.timing import best_time
from fewbits.cli.output import print_table

Job = tuple[str, Callable[[], Any]]


def jobs(n_rows: int, folder: Path) -> Iterator[Job]:
    """Calls on `n_rows` rows of 64 features and 20 classes. The queries stay 200."""
    X, y = make_blobs(n_rows, 64, centers=20, cluster_std=12, random_state=0)
    X, queries, labels = X.astype(np.float32), X[:200], y[:200]
    hasher = fb.OnlineHasher(random_state=0).fit(X[:2000], y[:2000])
    codes, index = hasher.encode(X), fb.Index(256)
    index.add(codes)
    yield "Index.add", lambda: fb.Index(256).add(codes)
    yield "Index.search", lambda: index.search(codes[:200])
    yield "score_retrieval", lambda: fb.metrics.score_retrieval(codes[:200], labels, codes, y)
    yield "OnlineHasher.fit", lambda: fb.OnlineHasher(random_state=0).fit(X, y)
    yield "OnlineHasher.encode", lambda: hasher.encode(X)
    yield "DSBOH.fit", lambda: fb.DSBOH(32, random_state=0).fit(X, y)
    for name in fb.baselines.__all__:
        if name != "ReencodingTrigger":
            yield f"{name}.fit", lambda name=name: getattr(fb.baselines, name)(32, random_state=0).fit(X, y)
    ternary = fb.Encoder(fb.SparseProjection(32, random_state=0), fb.TernaryQuantizer())
    yield "projection and ternary codes", lambda: ternary.fit(X).encode(X)
    yield "QuantizerCV.fit", lambda: fb.QuantizerCV().fit(X, y)
    yield "DCT", lambda: fb.features.DCT().fit_transform(X.reshape(-1, 8, 8))
    yield "DWT", lambda: fb.features.DWT().fit_transform(X.reshape(-1, 8, 8))
    signs = np.sign(X)
    for model in (fb.KNEC(), fb.KNN(), fb.LSC()):
        yield f"{model}, floats", lambda model=model: model.fit(X, y).predict(queries)
        yield f"{model}, codes", lambda model=model: model.fit(signs, y).predict(signs[:200])
    np.savetxt(folder / "rows.csv", X, "%.4f", ",")
    yield "io.read, CSV", lambda: fb.io.read(folder / "rows.csv")

    def fill() -> fb.Collection:
        collection = fb.Collection.create(Path(tempfile.mkdtemp(dir=folder), "rows.fewbits"))
        collection.add(None, X, y)
        return collection

    collection = fill()
    yield "Collection.add", fill
    yield "Collection.search", lambda: collection.search(queries)
    yield "Collection.classify", lambda: collection.classify(queries)
    for name in ("audit", "verify", "compact"):
        yield f"Collection.{name}", getattr(collection, name)


def measure(n_rows: int) -> dict[str, tuple[float, float]]:
    """Seconds and megabytes. The peak counts NumPy's and Numba's arrays, but not Arrow's or SQLite's own."""
    figures = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, call in jobs(n_rows, Path(folder)):
            tracemalloc.start()
            call()
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            figures[name] = best_time(call, budget=0.1, least_runs=1)[0], peak / 1e6
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000)
    n_rows = parser.parse_args().rows
    measure(2000)  # Compiling would count towards the peaks.
    small, large = measure(n_rows), measure(10 * n_rows)
    rows = [
        [
            name,
            1000 * small[name][0],
            1000 * seconds,
            f"{seconds / small[name][0]:.1f}x",
            round(small[name][1], 1),
            peak,
        ]
        for name, (seconds, peak) in large.items()
    ]
    print_table(
        ["feature", "ms", "ms at 10x", "growth", "peak MB", "peak MB at 10x"], rows, f"{n_rows:,} rows"
    )


if __name__ == "__main__":
    main()
