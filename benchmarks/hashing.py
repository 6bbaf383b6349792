"""The figures of docs/hashers.md.

python -m benchmarks.hashing lengths|streams|geometry|small|times DATA_FOLDER [--data mnist ...]
"""

import argparse
import pickle
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from sklearn import datasets
from sklearn.base import clone

import fewbits as fb
from benchmarks.timing import best_time
from fewbits.cli.output import print_table
from fewbits.experiments.evaluation import PAPER_BITS
from fewbits.experiments.methods import BUILT_IN

QUERIES_PER_CLASS = {"mnist": 100, "cifar10_cnn": 100, "cifar100_cnn": 20, "banking77": 10, "yeast": 20}


def load(folder: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    with np.load(folder / f"{name}.npz") as data:
        return (data["X"] * data.get("scale", 1)).astype(np.float32), data["Y" if "Y" in data else "y"]


def evaluator(folder: Path, name: str) -> partial:
    return partial(fb.experiments.evaluate, *load(folder, name), queries_per_class=QUERIES_PER_CLASS[name])


def lengths(folder: Path, names: list[str], runs: int) -> None:
    """mAP at each length beside the best of all the other methods."""
    for name in names:
        others = ["hmoh", "itq"] if name == "yeast" else [method for method in BUILT_IN if method != "online"]
        result = evaluator(folder, name)(["online", *others], runs=runs)
        rows = []
        for bits in PAPER_BITS:
            best, method = max((result.measure(method, bits).mean, method) for method in others)
            rows.append([bits, result.measure("online", bits).mean, best, method])
        print_table(["bits", "OnlineHasher", "best other", "which"], rows, name)


def streams(folder: Path, names: list[str], runs: int) -> None:
    """mAP at 32 bits as the stream's order, batch size and scale change."""
    for name in names:
        (X, y), run = load(folder, name), partial(evaluator(folder, name), bits=32, runs=runs)
        methods = ["online"] if y.ndim > 1 else ["online", "dsboh", "dsboh:memory=batch"]
        results = {"shuffled": run(methods), "class by class": run(methods, order="class")}
        rows = [[key, *(result.measure(m, 32).mean for m in methods)] for key, result in results.items()]
        print_table(["stream", *methods], rows, name)
        variants = {"as they are": run, "one row a call": partial(run, batch_size=1)} | {
            f"scaled by {scale:g}": partial(fb.experiments.evaluate, X * scale, y, **run.keywords)
            for scale in (1e3, 1e-3)
        }
        rows = [[key, call("online", runs=1).measure("online", 32).mean] for key, call in variants.items()]
        print_table(["first run's rows", "online"], rows)


def geometry(folder: Path, names: list[str], runs: int) -> None:
    """The default code beside ITQ on classes never trained on, and the geometry bits as a shortlist."""
    for name in names:
        run, methods = partial(evaluator(folder, name), runs=runs), ["online:label_bits=64", "itq"]
        result = run(methods, 256, unseen=0.25)
        rows = [
            [m, *(result.measure(m, 256, key).mean for key in ("map_seen", "map_unseen"))] for m in methods
        ]
        print_table(["256 bits", "trained classes", "other classes"], rows, name)
        methods = ["online:label_bits=0", "itq", "lsh"]
        result = run(methods, 192, neighbours=10, shortlist=400, runs=1)
        rows = [[method, result.measure(method, 192, "neighbour_recall").mean] for method in methods]
        print_table(["192 bits", "true top 10 among 400"], rows)


def small_sets() -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    for name in ("digits", "wine", "breast_cancer"):
        yield name, *getattr(datasets, f"load_{name}")(return_X_y=True)
    generator = np.random.default_rng(1)
    yield "60 blobs in a plane", *datasets.make_blobs(12_000, centers=60, cluster_std=0.3, random_state=1)
    X, y = datasets.make_classification(
        6000, 200, n_informative=12, n_classes=8, class_sep=1.5, random_state=1
    )
    yield "200 features in mixed units, most of them noise", X * np.exp(2 * generator.normal(size=200)), y
    y = generator.integers(20, size=6000)
    yield "300 features of 0 and 1", generator.random((6000, 300)) < generator.random((20, 300))[y] / 5, y
    y = generator.integers(1000, size=25_000)
    yield (
        "1,000 classes",
        generator.normal(size=(1000, 128))[y] + 1.5 * generator.normal(size=(len(y), 128)),
        y,
    )


def small(folder: Path, names: list[str], runs: int) -> None:
    """mAP at 32 bits on scikit-learn's data sets and made-up ones."""
    methods, rows = ["online", "hmoh", "dsboh"], []
    for name, X, y in small_sets():
        queries = min(20, 2000 // len(set(y)))
        result = fb.experiments.evaluate(X, y, methods, 32, queries_per_class=queries, runs=runs)
        rows.append([name, *(result.measure(method, 32).mean for method in methods)])
    print_table(["data", *methods], rows)


def stream(hasher: fb.OnlineHasher | fb.DSBOH, X: np.ndarray, y: np.ndarray, batch_size: int) -> object:
    hasher = clone(hasher)
    for start in range(0, len(X), batch_size):
        hasher.partial_fit(X[start : start + batch_size], y[start : start + batch_size])
    hasher.freeze()
    return hasher


def times(folder: Path, names: list[str], runs: int) -> None:
    """Training on mnist, the size of the learned state, and encoding beside its bare matrix products."""
    X, y = load(folder, "mnist")
    first, ordered = slice(20_000), np.argsort(y[:20_000], kind="stable")
    cases = {
        "DSBOH, 64 bits": (fb.DSBOH(64), first, 2000),
        "OnlineHasher, 32 bits": (fb.OnlineHasher(32), first, 2000),
        "OnlineHasher, 256 bits": (fb.OnlineHasher(), first, 2000),
        "OnlineHasher, 32 bits, class by class": (fb.OnlineHasher(32), ordered, 2000),
        "OnlineHasher, 32 bits, one row a call": (fb.OnlineHasher(32), first, 1),
        "OnlineHasher, 32 bits, 68,000 rows": (fb.OnlineHasher(32), slice(68_000), 2000),
    }
    rows = []
    for name, (hasher, chosen, batch_size) in cases.items():
        seconds, fitted = best_time(partial(stream, hasher, X[chosen], y[chosen], batch_size))
        rows.append([name, seconds, len(pickle.dumps(fitted)) / 1e6])
    print_table(["20,000 mnist rows", "seconds", "state, MB"], rows)
    rows = [time_encoding(n_classes) for n_classes in (10, 100, 1000)]
    print_table(["classes, 128 features", "fit, s", "encoded rows a second", "share of bare products"], rows)


def time_encoding(n_classes: int, n_rows: int = 100_000, block: int = 2048) -> list[object]:
    generator = np.random.default_rng(0)
    y = generator.integers(n_classes, size=n_rows)
    X = (generator.normal(size=(n_classes, 128))[y] + generator.normal(size=(n_rows, 128))).astype(np.float32)
    start = time.perf_counter()
    encoder = fb.OnlineHasher().fit(X[:32_768], y[:32_768]).freeze()
    fit_seconds = time.perf_counter() - start
    vote = [(1024, n_classes), (n_classes, 64)] if n_classes > 64 else [(1024, 64)]
    rotation, *chain = (generator.random(shape, np.float32) for shape in [(128, 192), (128, 1024), *vote])

    def multiply() -> None:
        for start in range(0, n_rows, block):
            rows = X[start : start + block]
            rows @ rotation
            for matrix in chain:
                rows = rows @ matrix

    seconds, bare = best_time(partial(encoder.encode, X), 1.5)[0], best_time(multiply, 1.5)[0]
    return [n_classes, fit_seconds, f"{n_rows / seconds:,.0f}", f"{bare / seconds:.0%}"]


def main() -> None:
    tables = {table.__name__: table for table in (lengths, streams, geometry, small, times)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("folder", type=Path, help=f"the folder of {', '.join(QUERIES_PER_CLASS)}")
    parser.add_argument("--data", nargs="+", choices=QUERIES_PER_CLASS, default=list(QUERIES_PER_CLASS))
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    tables[arguments.table](arguments.folder, arguments.data, arguments.runs)


if __name__ == "__main__":
    main()
