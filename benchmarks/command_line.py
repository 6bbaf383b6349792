"""The command line as a user runs it: start-up, reading beside pandas, accuracy and peak memory.

    python -m benchmarks.command_line startup reading memory
    python -m benchmarks.command_line accuracy --data FOLDER

FOLDER holds yaleb.npz, cifar10_images.npz, banking77_train.csv and banking77_test.csv. The last three need
the `vision` and `text` extras. `memory` needs 13 GB of free disk.
"""

import argparse
import compileall
import csv
import json
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import fewbits as fb
from benchmarks.timing import best_time
from fewbits.cli.output import print_table

COMMAND = [sys.executable, "-m", "fewbits"]
Rows = Iterator[tuple[Any, ...]]


def run(*arguments: Any) -> str:
    return subprocess.check_output([*COMMAND, *map(str, arguments)], text=True)


def startup(folder: Path, options: argparse.Namespace) -> Rows:
    yield "command", "items", "seconds"
    compileall.compile_dir(Path(fb.__file__).parent, quiet=1)
    yield "--help", "", best_time(partial(run, "--help"), 1)[0]
    rng = np.random.default_rng(0)
    for n_items in (1000, 200_000):
        vectors, store = rng.normal(size=(n_items, 128)).astype(np.float32), folder / f"{n_items}.fewbits"
        np.savez(folder / "items.npz", X=vectors, y=rng.integers(10, size=n_items))
        np.save(folder / "query.npy", vectors[0])
        np.savetxt(folder / "query.csv", vectors[:1], delimiter=",")
        start = time.perf_counter()
        run("add", store, folder / "items.npz")
        yield "add items.npz", n_items, time.perf_counter() - start
        for command, query in (("search", "query.npy"), ("search", "query.csv"), ("classify", "query.npy")):
            yield f"{command} {query}", n_items, best_time(partial(run, command, store, folder / query), 2)[0]


def reading(folder: Path, options: argparse.Namespace) -> Rows:
    import pandas as pd

    yield "10,000 rows of 384", "fewbits, s", "pandas, s", "ratio"
    vectors = np.random.default_rng(0).normal(size=(10_000, 384)).astype(np.float32)
    keys = pd.DataFrame({"id": [f"item {row}" for row in range(len(vectors))], "label": "shoes"})
    wide, narrow = keys.join(pd.DataFrame(vectors).add_prefix("x")), keys.assign(vector=list(vectors))
    wide.to_csv(folder / "columns.csv", index=False)
    wide.to_csv(folder / "decimal-comma.csv", index=False, sep=";", decimal=",")
    wide.to_csv(folder / "quoted.csv", index=False, quoting=csv.QUOTE_NONNUMERIC)
    narrow.assign(vector=vectors.tolist()).to_csv(folder / "lists.csv", index=False)
    narrow.to_json(folder / "lists.jsonl", orient="records", lines=True)
    narrow.to_parquet(folder / "lists.parquet")

    def columns(path: Path, **dialect: str) -> Any:
        return pd.read_csv(path, **dialect).iloc[:, 2:].to_numpy(np.float32)

    peers = {
        "columns.csv": columns,
        "decimal-comma.csv": partial(columns, sep=";", decimal=","),
        "quoted.csv": columns,
        "lists.csv": lambda path: np.array(pd.read_csv(path)["vector"].map(json.loads).tolist(), np.float32),
        "lists.jsonl": lambda path: np.array(pd.read_json(path, lines=True)["vector"].tolist(), np.float32),
        "lists.parquet": lambda path: np.stack(pd.read_parquet(path)["vector"]),
    }
    for name, peer in peers.items():
        np.testing.assert_allclose(fb.io.read(folder / name).vectors, vectors, atol=1e-6)
        ours, theirs = (best_time(partial(read, folder / name))[0] for read in (fb.io.read, peer))
        yield name, ours, theirs, theirs / ours


def accuracy(folder: Path, options: argparse.Namespace) -> Rows:
    yield "data", "options", "accuracy"
    if options.data is None:
        raise SystemExit("accuracy needs --data")
    jobs = [
        ("yaleb", *write_halves(options.data / "yaleb.npz", folder), "--features dct --encoder ternary"),
        ("cifar10_images", *write_halves(options.data / "cifar10_images.npz", folder), "--features cnn"),
        ("banking77", options.data / "banking77_train.csv", options.data / "banking77_test.csv", ""),
    ]
    for name, train, test, choices in jobs:
        run("add", folder / f"{name}.fewbits", train, *choices.split())
        yield (
            name,
            choices,
            json.loads(run("classify", folder / f"{name}.fewbits", test, "--json"))["accuracy"],
        )


def write_halves(path: Path, folder: Path) -> list[Path]:
    """Write an array of images as two folders of PNG files, a random half in each."""
    from PIL import Image

    items, halves = fb.io.read(path), [folder / path.stem / name for name in ("train", "test")]
    for place, row in enumerate(np.random.default_rng(0).permutation(len(items))):
        file = halves[place % 2] / items.labels[row] / f"{row}.png"
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(items.inputs[row]).save(file)
    return halves


def memory(folder: Path, options: argparse.Namespace) -> Rows:
    yield "file", "GB", "rows", "peak memory, GB"
    n_rows = int(options.gigabytes * 1e9 / 4 / options.width)
    for name in ("big.npy", "big.parquet"):
        path, store = folder / name, folder / "big.fewbits"
        write_large(path, n_rows, options.width)
        # Linux counts a parent's memory in its child's peak, so a small process stands between.
        script = "import resource as r, subprocess as s, sys; s.check_output(sys.argv[1:]); "
        script += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
        peak = int(subprocess.check_output([sys.executable, "-c", script, *COMMAND, "add", store, path]))
        yield name, path.stat().st_size / 1e9, n_rows, peak * (1 if sys.platform == "darwin" else 1024) / 1e9
        path.unlink()
        store.unlink()


def write_large(path: Path, n_rows: int, width: int) -> None:
    """Random vectors. The Parquet file has ids, labels and PyArrow's default row groups of a million rows."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    vectors = np.lib.format.open_memmap(path.with_suffix(".npy"), "w+", np.float32, (n_rows, width))
    np.random.default_rng(0).random(dtype=np.float32, out=vectors)
    if path.suffix == ".parquet":
        lists = pa.FixedSizeListArray.from_arrays(vectors.reshape(-1), width)
        table = pa.table({"id": np.arange(n_rows), "label": np.arange(n_rows) % 100, "vector": lists})
        pq.write_table(table.from_batches(table.to_batches(10_000)), path, use_dictionary=False)
        path.with_suffix(".npy").unlink()


def main() -> None:
    parts = {part.__name__: part for part in (startup, reading, accuracy, memory)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--data", type=Path, help="the folder of data sets")
    parser.add_argument("--gigabytes", type=float, default=4, help="the size of the large files")
    parser.add_argument("--width", type=int, default=768, help="the length of their vectors")
    options = parser.parse_args()
    for name in options.parts:
        with TemporaryDirectory() as folder:
            headings, *rows = parts[name](Path(folder), options)
        print_table(headings, rows, name)


if __name__ == "__main__":
    main()
