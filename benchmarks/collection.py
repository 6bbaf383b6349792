"""A collection with all its defaults: quality on real data, search beside faiss, and a million items."""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import faiss
import numpy as np

import fewbits as fb
from benchmarks.timing import best_time
from fewbits.cli.output import print_table
from fewbits.frozen import unit_length

DATA_SETS = ("banking77", "mnist", "cifar10_cnn", "cifar100_cnn")
PARTS = ("quality", "reject", "speed", "peers", "scale")
N_TIMED_QUERIES = 1000


class Split(NamedTuple):
    vectors: np.ndarray
    labels: np.ndarray
    queries: np.ndarray
    truths: np.ndarray


def load(folder: Path, name: str) -> Split:
    with np.load(folder / f"{name}.npz") as data:
        X, y, is_test = data["X"].astype(np.float32) * data.get("scale", 1), data["y"], data["is_test"]
    return Split(X[~is_test].astype(np.float32), y[~is_test], X[is_test].astype(np.float32), y[is_test])


@contextmanager
def filled(vectors: np.ndarray, labels: np.ndarray, batch: int = 100) -> Iterator[fb.Collection]:
    """A reopened collection of these rows, added in their own order. Its ids are the row numbers."""
    with tempfile.TemporaryDirectory() as folder:
        with fb.Collection.create(Path(folder, "items.fewbits")) as shop:
            for start in range(0, len(vectors), batch):
                shop.add(None, vectors[start : start + batch], labels[start : start + batch])
        with fb.Collection.open(shop.path) as shop:
            yield shop


def float_index(vectors: np.ndarray) -> Any:
    index = faiss.IndexFlatIP(vectors.shape[1])
    index.add(unit_length(vectors))
    return index


def recall(found: Any, exact: np.ndarray) -> float:
    return float((np.array(found, int)[:, :, None] == exact[:, None, :]).any(axis=2).mean())


def quality(name: str, data: Split) -> list[Any]:
    vectors, labels, queries, truths = data
    _, exact = float_index(vectors).search(unit_length(queries), 10)
    with filled(vectors, labels) as shop:
        found, learned = shop.search(queries).ids, np.array(shop.search(queries, rank="learned").ids, int)
        answers = np.array(shop.classify(queries).labels, int)
    precisions = [float((labels[rows] == truths[:, None]).mean()) for rows in (learned, exact)]
    accuracies = [float(np.mean(answers == truths)), fb.KNN(5).fit(vectors, labels).score(queries, truths)]
    return [name, recall(found, exact), *precisions, *accuracies]


def rejection(data: Split, seed: int) -> list[Any]:
    """Leave out a quarter of the classes. The float threshold rejects as many known test items as we do."""
    vectors, labels, queries, truths = data
    classes = np.unique(labels)
    left_out = np.random.default_rng(seed).choice(classes, len(classes) // 4, replace=False)
    kept, unknown = ~np.isin(labels, left_out), np.isin(truths, left_out)
    with filled(vectors[kept], labels[kept]) as shop:
        rejected = np.array([label is None for label in shop.classify(queries, reject=0.05).labels])
    cosines = float_index(vectors[kept]).search(unit_length(queries), 1)[0][:, 0]
    threshold = np.quantile(cosines[~unknown], rejected[~unknown].mean())
    return [seed, rejected[~unknown].mean(), rejected[unknown].mean(), np.mean(cosines[unknown] < threshold)]


def speed(name: str, data: Split, n_rows: int) -> list[Any]:
    vectors, queries = data.vectors[:n_rows], data.queries[:N_TIMED_QUERIES]
    peer, unit_queries = float_index(vectors), unit_length(queries)
    theirs, (_, exact) = best_time(lambda: peer.search(unit_queries, 10), 1)
    their_one, _ = best_time(lambda: [peer.search(query[None], 10) for query in unit_queries[:20]], 0.2)
    with filled(vectors, data.labels[:n_rows], batch=n_rows) as shop:
        ours, hits = best_time(lambda: shop.search(queries), 1)
        our_one, _ = best_time(lambda: [shop.search(query) for query in queries[:20]], 0.2)
        classifying, _ = best_time(lambda: shop.classify(queries))
    rates = [round(len(queries) / seconds) for seconds in (ours, theirs, classifying)]
    return [
        name,
        len(vectors),
        recall(hits.ids, exact),
        *rates[:2],
        theirs / ours,
        their_one / our_one,
        rates[2],
    ]


def peers(name: str, data: Split) -> Iterator[list[Any]]:
    """Speed against recall, for codes that are re-ranked on the float vectors."""
    vectors, queries = unit_length(data.vectors), unit_length(data.queries[:N_TIMED_QUERIES])
    _, exact = float_index(vectors).search(queries, 10)
    with filled(data.vectors, data.labels, batch=len(vectors)) as shop:
        for shortlist in (100, 300, 1000):
            seconds, hits = best_time(partial(shop.search, queries, shortlist=shortlist), 0.3)
            yield [name, "fewbits", 32, shortlist, recall(hits.ids, exact), round(len(queries) / seconds)]
    n_bits = min(256, vectors.shape[1])
    for factory in (f"ITQ{n_bits},LSH", "RR,RaBitQfs"):
        base = faiss.index_factory(vectors.shape[1], factory)
        peer = faiss.IndexRefineFlat(base)
        peer.train(vectors[:: max(1, len(vectors) // 10_000)].copy())
        peer.add(vectors)
        for shortlist in (30, 100, 300, 1000):
            peer.k_factor = shortlist / 10
            seconds, (_, rows) = best_time(partial(peer.search, queries, 10), 0.3)
            n_bytes = faiss.downcast_index(base.index).code_size
            yield [
                name,
                f"faiss {factory}",
                n_bytes,
                shortlist,
                recall(rows, exact),
                round(len(queries) / seconds),
            ]


def scale(n_items: int) -> list[Any]:
    generator = np.random.default_rng(0)
    centres = generator.standard_normal((100, 128), np.float32)

    def draw(n_rows: int) -> tuple[np.ndarray, np.ndarray]:
        labels = generator.integers(100, size=n_rows)
        return centres[labels] + generator.standard_normal((n_rows, 128), np.float32), labels

    def seconds(call: Callable[..., Any], *arguments: Any) -> float:
        start = time.perf_counter()
        call(*arguments)
        return time.perf_counter() - start

    with tempfile.TemporaryDirectory() as folder:
        path, batch = Path(folder, "items.fewbits"), 10_000
        with fb.Collection.create(path) as shop:
            adding = sum(
                seconds(shop.add, [f"item-{row}" for row in range(start, start + batch)], *draw(batch))
                for start in range(0, n_items, batch)
            )
        opening, _ = best_time(lambda: fb.Collection.open(path).search(centres[0], rank="learned"))
        cold, _ = best_time(lambda: fb.Collection.open(path).search(centres[0]))
        with fb.Collection.open(path) as shop:
            shop.search(draw(200)[0])
            query = statistics.median(seconds(shop.search, each) for each in draw(200)[0])
            one = statistics.median(seconds(shop.add, [f"late-{n}"], *draw(1)) for n in range(100))
            verifying, found = seconds(shop.verify), shop.audit(n_queries=300).recall
        milliseconds = [f"{1000 * each:.1f}" for each in (opening, cold, query, one, verifying)]
        size = path.stat().st_size // n_items
        return [n_items, adding, round(n_items / adding), *milliseconds, size, found]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=f"the folder with {', '.join(DATA_SETS)} as .npz")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--sets", nargs="+", choices=DATA_SETS, default=DATA_SETS)
    parser.add_argument("--rows", nargs="+", type=int, default=[1000, 3000, 10_000, 60_000], help="for speed")
    parser.add_argument("--items", nargs="+", type=int, default=[100_000, 1_000_000], help="for scale")
    options = parser.parse_args()
    sets = {name: load(options.data, name) for name in options.sets} if options.parts != ["scale"] else {}
    with filled(np.eye(200), np.arange(200) % 2) as shop:  # No timing includes imports or compiling.
        shop.search(np.eye(200), shortlist=10)

    if "quality" in options.parts:
        headings = ["data", "recall@10", "learned precision@10", "float", "accuracy", "float kNN"]
        print_table(headings, [quality(name, data) for name, data in sets.items()], "Quality")
    if "reject" in options.parts:
        rows = [rejection(load(options.data, "banking77"), seed) for seed in range(5)]
        print_table(["draw", "known rejected", "unknown rejected", "by float cosine"], rows, "reject=0.05")
    if "speed" in options.parts:
        headings = ["data", "items", "recall@10", "queries/s", "faiss", "ratio", "one a call", "classify/s"]
        rows = [speed(name, data, n_rows) for name, data in sets.items() for n_rows in options.rows]
        print_table(headings, rows, "Top 10 beside faiss's exact float index")
    if "peers" in options.parts:
        rows = [row for name, data in sets.items() for row in peers(name, data)]
        print_table(["data", "index", "code bytes", "shortlist", "recall@10", "queries/s"], rows, "Re-ranked")
    if "scale" in options.parts:
        timings = ["add s", "items/s", "open ms", "+ cold query", "query", "add one", "verify"]
        headings = ["items", *timings, "bytes", "recall@10"]
        print_table(headings, map(scale, options.items), "128 features, in batches of 10,000")


if __name__ == "__main__":
    main()
