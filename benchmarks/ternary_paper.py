"""The figures of docs/ternary-paper.md and the accuracies of docs/classification.md."""

import argparse
from pathlib import Path

import numpy as np
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fewbits as fb
from benchmarks.classification import Split, load_split
from fewbits.cli.output import print_table
from fewbits.cli.reports import show_report
from fewbits.experiments.report import Measure

SWEPT = ("yaleb-dct", "yaleb-dwt", "cifar10_conv", "cifar10_cnn")
DENSITIES = (1.0, 0.3, 0.1)
MOST_ROWS = 10_000, 2000  # The sizes of cifar10_conv, so that the two CIFAR-10 sets compare.


def accuracy(split: Split, *steps: object) -> float:
    model = make_pipeline(*steps).fit(split.train, split.train_labels)
    return model.score(split.test, split.test_labels)


def load_capped(folder: Path, name: str) -> Split:
    split = load_split(folder, name)
    return Split(*(part[:most] for part, most in zip(split, MOST_ROWS * 2, strict=True)))


def faces(folder: Path) -> None:
    """One half of these faces differs from the next by 0.005, so the headline is a mean over splits."""
    runs = []
    for seed in range(10):
        split, signs = load_split(folder, "yaleb-dct", seed), fb.TernaryQuantizer(1.0)
        codes = [fb.Sparsifier(1.0)], [signs], [fb.SparseProjection(2016, random_state=seed), signs]
        runs.append([accuracy(split, *steps, fb.KNEC()) for steps in codes])
    headings = ["real", "ternary", "ternary after a sparse projection to 2,016"]
    print_table(headings, [map(Measure.of, np.transpose(runs))], "yaleb, DCT, kNEC, 10 random halves")


def selection(folder: Path) -> None:
    lines = []
    for name in ("yaleb-dct", "cifar10_conv", "banking77"):
        split = load_split(folder, name)
        chosen = fb.QuantizerCV().fit(split.train, split.train_labels)
        tested = {
            f"{kind} {density:g}": accuracy(split, quantizer(density), fb.KNEC())
            for kind, quantizer in (("binary", fb.BinaryQuantizer), ("ternary", fb.TernaryQuantizer))
            for density in chosen.densities
        }
        choice, best = f"{chosen.kind_} {chosen.density_:g}", max(tested, key=tested.get)
        lines.append(
            [name, choice, tested[choice], best, tested[best], accuracy(split, fb.Sparsifier(1.0), fb.KNEC())]
        )
    print_table(["data", "QuantizerCV", "accuracy", "best on test", "accuracy", "real"], lines)


def sweeps(folder: Path) -> None:
    for name in SWEPT:
        split = load_capped(folder, name)
        X, y = np.vstack([split.train, split.test]), np.concatenate([split.train_labels, split.test_labels])
        is_test = np.arange(len(X)) >= len(split.train)
        skew = stats.skew((split.train - split.train.mean(axis=0)).ravel())
        print(f"\n== {name}: skew {skew:.1f}", flush=True)
        show_report(fb.experiments.sweep(X, y, is_test=is_test, densities=DENSITIES).report(), None)
        projected = fb.experiments.sweep(
            X,
            y,
            is_test=is_test,
            densities=(1.0, 0.1),
            classifiers=["knec"],
            projections=["sparse", "gaussian"],
            nonzeros=(1, 2, 4, 16) if name == "yaleb-dct" else (1,),
        )
        show_report(projected.report(), None)


def variants(folder: Path) -> None:
    lines = []
    for name in SWEPT:
        split = load_capped(folder, name)
        for density in (0.3, 0.1):
            codes = (
                fb.TernaryQuantizer(density),
                fb.TernaryQuantizer((density / 2,) * 2),
                fb.BinaryQuantizer(density),
            )
            lines.append([name, density, *(accuracy(split, code, fb.KNEC()) for code in codes)])
    print_table(["data", "density", "ternary", "ternary, half for each sign", "binary"], lines, "kNEC")


def head(folder: Path) -> None:
    split = load_split(folder, "cifar10_cnn")
    codes = fb.Sparsifier(1.0), fb.Sparsifier(0.1), fb.TernaryQuantizer(0.1), fb.BinaryQuantizer(0.1)
    lines = [[repr(code), accuracy(split, code, fb.KNEC())] for code in codes]
    lines.append(
        ["logistic regression", accuracy(split, StandardScaler(), LogisticRegression(C=0.01, max_iter=500))]
    )
    print_table(["model", "accuracy"], lines, "All of cifar10_cnn")


def main() -> None:
    parts = {part.__name__: part for part in (faces, selection, variants, head, sweeps)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, help="the folder of yaleb, cifar10_conv, cifar10_cnn and banking77"
    )
    parser.add_argument("--only", choices=parts)
    arguments = parser.parse_args()
    for name in [arguments.only] if arguments.only else parts:
        parts[name](arguments.data)
        print(flush=True)


if __name__ == "__main__":
    main()
