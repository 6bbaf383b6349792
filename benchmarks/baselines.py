"""The figures of docs/baselines.md that take more than one `fewbits evaluate` command.

python -m benchmarks.baselines times|ablation|authors|figure DATA_FOLDER
python -m benchmarks.baselines scale
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import fewbits as fb
from benchmarks.timing import best_time
from fewbits.cli.output import print_table
from fewbits.experiments.evaluation import PAPER_BITS
from fewbits.experiments.methods import resolve_methods
from fewbits.experiments.report import Figure
from fewbits.experiments.report.drawing import draw

QUERIES_PER_CLASS = {"mnist": 100, "cifar10_cnn": 100, "cifar100_cnn": 20}
TERMS = {
    "Both terms": "",
    "No similarity term": "similarity_weight=0",
    "No codebook term": "codebook_weight=0",
    "Neither": "codebook_weight=0,similarity_weight=0",
    "Ridge regression onto the codebook": "quantization_weight=0",
}
WEIGHTS = {
    "codebook_weight": (0.1, 10),
    "similarity_weight": (1e-6, 100),
    "quantization_weight": (0.02, 2),
    "ridge": (0.2, 20),
    "similar_weight": (0.3, 5),
    "dissimilar_weight": (0, 1),
}
AUTHORS = (
    "sketchhash:sketch_size=200",
    "frosh:sketch_size=64,block_size=4096",
    "okh:alpha=0.2,squared_width=true",
    "okh:n_models=2",
    "adapthash:alpha=0.9,learning_rate=1",
    "osh:n_draws=1",
    "osh:n_draws=1,loss=boosted",
    "mihash:exact_gradient=false,learning_rate=1",
    "hmoh:shuffle_codebook=false",
    "bsodh:script_pull=true",
    "bsodh:order=WEB",
)
PICTURED = {
    "OnlineHasher": "online",
    "HMOH": "hmoh",
    "DSBOH": "dsboh",
    "BSODH": "bsodh",
    "ITQ": "itq",
    "LSH": "lsh",
}


def evaluate(folder: Path, name: str, methods: object, bits: object = 32, **options: object):
    data = fb.io.read(folder / f"{name}.npz")
    queries = QUERIES_PER_CLASS[name]
    return fb.experiments.evaluate(
        data.vectors, data.labels, methods, bits, queries_per_class=queries, **options
    )


def times(folder: Path, resume: Path | None) -> None:
    """Training on 20,000 mnist rows in batches of 2,000, and beside it faiss's ITQ, the only peer."""
    import faiss

    data = np.load(folder / "mnist.npz")
    X, y = data["X"][:20_000].astype(np.float32), data["y"][:20_000]

    def train(hasher: object) -> None:
        for start in range(0, len(X), 2000):
            hasher.partial_fit(X[start : start + 2000], y[start : start + 2000])
        hasher.freeze()

    def rows() -> Iterator[list[object]]:
        for method in resolve_methods("all"):
            trainings = (lambda bits=bits, method=method: train(method.build(bits, 0)) for bits in (32, 64))
            yield [method.name, *(best_time(training)[0] for training in trainings)]
        trainings = (
            lambda bits=bits: faiss.ITQTransform(X.shape[1], bits, True).train(X) for bits in (32, 64)
        )
        yield ["faiss ITQ", *(best_time(training)[0] for training in trainings)]

    print_table(["Method", "32 bits", "64 bits"], rows(), "Training seconds")


def ablation(folder: Path, resume: Path | None) -> None:
    """DSBOH at 32 bits, without each term and with each weight moved, in both of its forms."""
    changes = TERMS | {f"{name}={value:g}": f"{name}={value}" for name in WEIGHTS for value in WEIGHTS[name]}
    columns = {}
    for name, memory in [("mnist", "all"), ("mnist", "batch"), ("cifar100_cnn", "all")]:
        methods = {row: f"dsboh:memory={memory},{change}".strip(",") for row, change in changes.items()}
        columns[f"{name}, {memory}"] = evaluate(folder, name, methods, resume=resume)
    rows = [[row, *(result.measure(row, 32) for result in columns.values())] for row in changes]
    print_table(["DSBOH", *columns], rows, "mAP")


def authors(folder: Path, resume: Path | None) -> None:
    """The authors' settings and the variants, on mnist at 32 bits."""
    result = evaluate(folder, "mnist", AUTHORS, resume=resume)
    print_table(["Method", "mAP"], [[method, result.measure(method, 32)] for method in result.methods])


def figure(folder: Path, resume: Path | None) -> None:
    """Write docs/mnist.png: two panels of the report on mnist."""
    result = evaluate(folder, "mnist", PICTURED, PAPER_BITS, resume=resume)
    by_length, _, precision_and_recall, _ = result.report().figures
    canvas = draw(Figure("", [by_length.panels[0], precision_and_recall.panels[1]]))
    canvas.savefig(Path(__file__).parents[1] / "docs/mnist.png", dpi=90)


def scale(folder: Path | None, resume: Path | None) -> None:
    """One run of DSBOH at the size of Places205, on Gaussian classes."""
    generator = np.random.default_rng(0)
    y = generator.integers(205, size=2_500_000)
    X = generator.standard_normal((len(y), 128), np.float32)
    X += generator.standard_normal((205, 128), np.float32)[y] * np.float32(0.5)
    rows = []
    for bits, convention in ((32, "tie-aware"), (128, "tie-aware"), (32, "paper")):
        start = time.perf_counter()
        result = fb.experiments.evaluate(
            X, y, "dsboh", bits, queries_per_class=20, stream_rows=100_000, runs=1, convention=convention
        )
        scores = result.trials[0].scores
        rows.append(
            [bits, convention, scores["map_at_k"], scores["train_seconds"], time.perf_counter() - start]
        )
    print_table(["Bits", "Convention", "mAP@1000", "Training seconds", "All seconds"], rows)


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (times, ablation, authors, figure, scale)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("folder", type=Path, nargs="?", default=Path(), help="holds mnist.npz and the others")
    parser.add_argument("--resume", type=Path, help="a journal of finished trials")
    arguments = parser.parse_args()
    jobs[arguments.job](arguments.folder, arguments.resume)
