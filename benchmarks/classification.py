"""kNEC and quantizers beside scikit-learn and NumPy, on the same threads."""

import argparse
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.random_projection import SparseRandomProjection
from threadpoolctl import threadpool_limits

import fewbits as fb
from benchmarks.timing import best_time
from fewbits.cli.output import print_table
from fewbits.threads import count_threads


class Split(NamedTuple):
    train: np.ndarray
    test: np.ndarray
    train_labels: np.ndarray
    test_labels: np.ndarray


def load_split(folder: Path, name: str, seed: int = 0) -> Split:
    """A data set's own split, or random halves of each class. "yaleb-dct" names images and their features."""
    name, _, features = name.partition("-")
    with np.load(folder / f"{name}.npz") as data:
        X, y, is_test = (data["X"] * data.get("scale", 1)).astype(np.float32), data["y"], data.get("is_test")
    if features:
        X = getattr(fb.features, features.upper())().fit_transform(X)
    if is_test is None:
        return Split(*train_test_split(X, y, test_size=0.5, stratify=y, random_state=seed))
    return Split(X[~is_test], X[is_test], y[~is_test], y[is_test])


def time_prediction(name: str, split: Split, n_threads: int) -> None:
    def measure(model: object, train: np.ndarray, test: np.ndarray) -> tuple[float, float, float]:
        model.fit(train, split.train_labels)
        seconds, predicted = best_time(partial(model.predict, test))
        return (
            seconds,
            best_time(partial(model.predict, test[:1]), 0.05)[0],
            np.mean(predicted == split.test_labels),
        )

    peers = {
        f"scikit-learn kNN, {metric}": measure(
            KNeighborsClassifier(algorithm="brute", metric=metric), *split[:2]
        )
        for metric in ("cosine", "euclidean")
    }
    results = [(label, *measured, split.train.nbytes) for label, measured in peers.items()]
    quantizers = fb.BinaryQuantizer(1.0), *map(fb.TernaryQuantizer, (0.1, 0.3, 0.5))
    for quantizer in (None, *quantizers):
        model, rows = fb.KNEC(n_threads=n_threads), split[:2]
        if quantizer:
            rows = quantizer.fit_transform(split.train), quantizer.transform(split.test)
        measured = measure(model, *rows)
        label = f"kNEC, {model.storage_}" + (f" {quantizer.density:g}" if quantizer else "")
        results.append((label, *measured, model.nbytes_))
    fastest = min(seconds for seconds, _, _ in peers.values())
    print_table(
        ["classifier", "ms", "speed", "one query, ms", "accuracy", "memory"],
        [
            [
                label,
                round(1000 * all_),
                f"{fastest / all_:.1f}x",
                f"{1000 * one:.2f}",
                accuracy,
                f"1/{split.train.nbytes / size:.1f}",
            ]
            for label, all_, one, accuracy, size in results
        ],
        f"{name}: {len(split.test):,} queries, {len(split.train):,} exemplars, threads: {n_threads}",
    )


def numpy_encode(
    projection: SparseRandomProjection, mean: np.ndarray, count: int, X: np.ndarray
) -> np.ndarray:
    """Project, centre, cut each row at its `count`-th magnitude by a vectorised partition, and pack."""
    rows = np.ascontiguousarray(projection.transform(X)) - mean
    cut = np.partition(np.abs(rows), -count, axis=1)[:, -count, None]
    return np.stack([np.packbits(rows >= cut, axis=1), np.packbits(rows <= -cut, axis=1)], axis=1)


def time_encoding(splits: dict[str, Split]) -> None:
    lines = []
    for name, split in splits.items():
        width = split.train.shape[1] // 4
        encoder = fb.Encoder(fb.SparseProjection(width, random_state=0), fb.TernaryQuantizer(0.3)).fit(
            split.train
        )
        peer = SparseRandomProjection(width, density=1 / width, dense_output=True).fit(split.train)
        peer.components_ = encoder.steps_[0].components_.tocsr()
        theirs = partial(numpy_encode, peer, encoder.steps_[1].mean_.astype(np.float32), round(0.3 * width))
        for rows in (split.test[:1], split.test[:100], split.test):
            (slow, expected), (fast, codes) = (
                best_time(partial(call, rows), 0.2) for call in (theirs, encoder.encode)
            )
            assert np.unpackbits(codes ^ expected).mean() < 1e-3
            lines.append([name, len(rows), 1000 * slow, 1000 * fast, f"{slow / fast:.1f}x"])
    title = "Sparse projection to a quarter, then packed ternary codes of density 0.3; one thread"
    print_table(["data", "rows", "scikit-learn and NumPy, ms", "fewbits, ms", "speed"], lines, title)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of yaleb, cifar10_conv and banking77")
    parser.add_argument("--threads", type=int, default=count_threads(None))
    arguments = parser.parse_args()
    splits = {name: load_split(arguments.data, name) for name in ("cifar10_conv", "banking77", "yaleb-dct")}
    time_encoding(splits)
    with threadpool_limits(arguments.threads):
        for name in ("cifar10_conv", "banking77"):
            print()
            time_prediction(name, splits[name], arguments.threads)


if __name__ == "__main__":
    main()
