"""Accuracy by code, density, classifier and projection: the experiments of the ternary quantization paper."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer
from sklearn.random_projection import GaussianRandomProjection
from sklearn.svm import LinearSVC

from fewbits.classifiers import KNEC, KNN, LSC
from fewbits.classifiers.base import SIMILARITIES
from fewbits.codes import MAX_BITS
from fewbits.experiments.sweep_result import CLASSIFIER_NAMES, Histogram, SweepResult, SweepRow
from fewbits.frozen import Rows
from fewbits.labels import parse_labels
from fewbits.progress import progress_bar
from fewbits.quantizers import SparseProjection, Sparsifier
from fewbits.validation import check_choice, check_integer, check_number, check_vectors, row_blocks

PROJECTIONS = ("none", "sparse", "gaussian")

# Each code from the real one of the same density, and its bytes for so many positions.
_CODES: dict[str, tuple[Callable[[Rows], NDArray[Any]], Callable[[int], int]]] = {
    "real": (lambda real: real, lambda width: 4 * width),
    "ternary": (np.sign, lambda width: 2 * -(-width // 8)),
    "binary": (lambda real: real > 0, lambda width: -(-width // 8)),
}
_HISTOGRAM_EDGES = np.linspace(-10.1, 10.1, 102)
_MAX_GAUSSIAN_ENTRIES = 1 << 29


def sweep(
    X: ArrayLike,
    y: Any,
    *,
    is_test: ArrayLike | None = None,
    test_share: float = 0.5,
    densities: Sequence[float] = (1.0, 0.5, 0.3, 0.2, 0.1),
    codes: Sequence[str] = tuple(_CODES),
    classifiers: Sequence[str] = ("knec", "knn", "lsc", "svm"),
    projections: Sequence[str] = ("none",),
    n_components: int | None = None,
    nonzeros: Sequence[int] = (1,),
    code_densities: Sequence[float] = (1.0,),
    draws: int = 5,
    n_neighbors: int = 5,
    similarity: str = "cosine",
    svm_c: float = 1.0,
    n_threads: int | None = None,
    random_state: int = 0,
    progress: bool = True,
) -> SweepResult:
    """Measure test accuracy for every combination of the settings.

    Features are centred on the training mean, and each row keeps its largest magnitudes, at each of the
    `densities`. With no projection, the codes are made from those. Otherwise they are projected first, and
    the codes keep the largest outputs, at each of the `code_densities`. Rows with no label are left out.

    Parameters
    ----------
    is_test : boolean array, optional
        The test rows. By default, `test_share` of each class, drawn at random.
    codes : any of "real", "ternary" and "binary"
    classifiers : any of "knec", "knn", "lsc", "lsc-affine" and "svm"
        The SVM is linear, with penalty `svm_c`, on rows scaled to length 1.
    projections : any of "none", "sparse" and "gaussian"
        Each is drawn `draws` times, to `n_components` (by default a quarter of the features). The sparse
        one is tried with each count of `nonzeros` a column.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> result = sweep(*load_digits(return_X_y=True), densities=[0.5], classifiers=["knec"])
    >>> [(row.code, row.bytes_per_item, row.accuracy > 0.9) for row in result.rows]
    [('real', 256, True), ('ternary', 16, True), ('binary', 8, True)]
    """
    vectors = check_vectors(X)
    n_features = vectors.shape[1]
    width = max(1, n_features // 4) if n_components is None else n_components
    width = check_integer("n_components", width, maximum=MAX_BITS)
    densities = _densities("densities", densities)
    code_densities = _densities("code_densities", code_densities)
    codes = _choices("codes", codes, _CODES)
    classifiers = _choices("classifiers", classifiers, CLASSIFIER_NAMES)
    matrices = _matrices(projections, nonzeros, n_features, width)
    check_choice("similarity", similarity, SIMILARITIES)
    options = {
        "n_neighbors": check_integer("n_neighbors", n_neighbors),
        "similarity": similarity,
        "n_threads": n_threads,
    }
    svm_c, draws = check_number("svm_c", svm_c, exclusive=True), check_integer("draws", draws)
    rng = np.random.default_rng(check_integer("random_state", random_state, 0))
    order, classes, n_train = _split(y, len(vectors), is_test, test_share, rng)
    vectors, seeds = vectors[order], rng.integers(1 << 31, size=draws).tolist()
    models = {name: _classifier(name, options, svm_c) for name in classifiers}

    def real_codes() -> Iterator[tuple[tuple[str, int | None, float, float | None], Rows]]:
        for density in densities:
            features = Sparsifier(density).fit(vectors[:n_train]).transform(vectors)
            for projection, filled in matrices:
                if projection == "none":
                    yield (projection, None, density, None), features
                    continue
                for seed in seeds:
                    projected = _projection(width, filled, seed).fit_transform(features)
                    for kept in code_densities:  # Centring again would fill the zeros of a sparse projection.
                        real = Sparsifier(kept, with_mean=False).fit_transform(projected)
                        yield (projection, filled, density, kept), real

    accuracies = defaultdict(list)
    n_variants = sum(1 if projection == "none" else draws * len(code_densities) for projection, _ in matrices)
    n_steps = len(densities) * n_variants * len(codes) * len(models)
    with progress_bar("Sweeping", n_steps, progress) as advance:
        for (setting, real), code in ((variant, code) for variant in real_codes() for code in codes):
            rows, size = _CODES[code][0](real), _CODES[code][1](real.shape[1])
            for name, model in models.items():
                predicted = model.fit(rows[:n_train], classes[:n_train]).predict(rows[n_train:])
                row = SweepRow(*setting, code, name, size, accuracies=())
                accuracies[row].append(float(np.mean(predicted == classes[n_train:])))
                advance(1)
    return SweepResult(
        rows=tuple(replace(row, accuracies=tuple(values)) for row, values in accuracies.items()),
        histogram=feature_histogram(vectors[:n_train]),
        n_train=n_train,
        n_test=len(vectors) - n_train,
        n_features=n_features,
        n_components=width,
        n_classes=len(np.unique(classes)),
        n_neighbors=int(n_neighbors),
        similarity=similarity,
    )


def feature_histogram(vectors: NDArray[Any]) -> Histogram:
    """The distribution of all the entries of `vectors`, after each feature is centred."""
    mean, blocks = vectors.mean(axis=0, dtype=np.float64), list(row_blocks(*vectors.shape))
    variance = sum(np.square(vectors[rows] - mean).sum() for rows in blocks) / vectors.size
    counts, fourth_powers, limit = np.zeros(len(_HISTOGRAM_EDGES) - 1), 0.0, _HISTOGRAM_EDGES[-1]
    for rows in blocks:
        standard = (vectors[rows] - mean) / (np.sqrt(variance) or 1)
        fourth_powers += np.square(np.square(standard)).sum()
        counts += np.histogram(standard.clip(-limit, limit), len(counts), (-limit, limit))[0]
    return Histogram(_HISTOGRAM_EDGES.copy(), counts / vectors.size, float(fourth_powers / vectors.size))


def _distinct(name: str, values: Any) -> list[Any]:
    distinct = list(dict.fromkeys(np.atleast_1d(values).tolist()))
    if not distinct:
        raise ValueError(f"{name} must have at least one entry")
    return distinct


def _densities(name: str, values: Any) -> list[float]:
    return [check_number(name, value, 0, 1, exclusive=True) for value in _distinct(name, values)]


def _choices(name: str, values: Any, known: Any) -> list[str]:
    for value in (chosen := _distinct(name, values)):
        check_choice(f"each of the {name}", value, known)
    return chosen


def _matrices(projections: Any, nonzeros: Any, n_features: int, width: int) -> list[tuple[str, int | None]]:
    """Each projection, with its non-zeros a column if it is sparse."""
    names = _choices("projections", projections, PROJECTIONS)
    if "gaussian" in names and n_features * width > _MAX_GAUSSIAN_ENTRIES:
        raise ValueError(
            f"a Gaussian matrix may have {_MAX_GAUSSIAN_ENTRIES:,} entries, not {n_features:,} by {width:,}: "
            "ask for fewer components"
        )
    counts = [check_integer("nonzeros", count, maximum=width) for count in _distinct("nonzeros", nonzeros)]
    return [(name, count) for name in names for count in (counts if name == "sparse" else [None])]


def _projection(width: int, nonzeros: int | None, seed: int) -> Any:
    if nonzeros is None:
        return GaussianRandomProjection(width, random_state=seed)
    return SparseProjection(width, nonzeros=nonzeros, random_state=seed)


def _classifier(name: str, options: dict[str, Any], svm_c: float) -> Any:
    if name == "svm":  # The tolerance is LIBLINEAR's own default for this solver.
        return make_pipeline(Normalizer(), LinearSVC(C=svm_c, dual=True, tol=0.1, random_state=0))
    if name == "lsc-affine":
        return LSC(affine=True, **options)
    return {"knec": KNEC, "knn": KNN, "lsc": LSC}[name](**options)


def _split(
    y: Any, n_rows: int, is_test: ArrayLike | None, test_share: float, rng: np.random.Generator
) -> tuple[NDArray[np.intp], NDArray[np.int64], int]:
    """The labelled rows with the training ones first, their classes, and how many are for training."""
    labels = parse_labels(y, n_rows)
    if (several := np.flatnonzero(labels.counts > 1)).size:
        raise ValueError(
            f"a sweep needs one label a row, but row {several[0]} has {labels.counts[several[0]]}"
        )
    rows, classes = labels.rows, labels.classes
    if is_test is None:
        share = check_number("test_share", test_share, 0, 1, exclusive=True)
        tested = np.zeros(len(rows), bool)
        for members in np.split(np.argsort(classes, kind="stable"), np.bincount(classes).cumsum()[:-1]):
            tested[rng.permutation(members)[: min(round(share * len(members)), len(members) - 1)]] = True
    else:
        mask = np.asarray(is_test)
        if mask.dtype != bool or mask.shape != (n_rows,):
            raise ValueError(f"is_test must be {n_rows} booleans, got {mask.dtype} of shape {mask.shape}")
        tested = mask[rows]
    if not tested.any() or len(np.unique(classes[~tested])) < 2:
        raise ValueError("a sweep needs labelled test rows, and training rows of at least two classes")
    order = np.argsort(tested, kind="stable")
    return rows[order], classes[order], int(np.count_nonzero(~tested))
