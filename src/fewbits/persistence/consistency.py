"""What a loaded object must satisfy. Kernels and SciPy follow its row and class numbers unchecked."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits.frozen import FrozenEncoder
from fewbits.labels import Labels
from fewbits.persistence.limits import check_encoder
from fewbits.persistence.shapes import check_shapes, find
from fewbits.validation import check_integer


def check_loaded(value: Any) -> None:
    """Raise ValueError for an object that no real use of fewbits could have made. Its parts have passed."""
    check_shapes(value)
    if isinstance(value, FrozenEncoder):
        check_encoder(value)
    elif isinstance(value, Labels):
        _check_labels(value)
    elif type(value).__name__ in ("Reservoir", "Sample"):
        _check_classes(value.labels.classes, len(value.labels.names))
    elif hasattr(value, "get_params"):
        for name in (*value._get_param_names(), "n_features_in_"):
            size = getattr(value, name, None)
            if name != "random_state" and type(size) is int:
                check_integer(name, size, -1, 2**31)
        if hasattr(value, "exemplars_"):
            _check_classifier(value)
        if hasattr(value, "batcher_"):
            _check_hasher(value)


def _check_classes(classes: NDArray[Any], n_classes: int, lowest: int = 0) -> None:
    if classes.dtype.kind != "i" or classes.ndim != 1 or ((classes < lowest) | (classes >= n_classes)).any():
        raise ValueError(f"it holds a class number that is not one of its {n_classes:,} classes")


def _check_labels(labels: Labels) -> None:
    offsets = labels.offsets
    _check_classes(labels.classes, len(labels.names), lowest=-1)
    in_order = offsets.dtype.kind == "i" and offsets.ndim == 1 and (offsets[:-1] <= offsets[1:]).all()
    if not (in_order and offsets[0] == 0 and offsets[-1] == len(labels.classes)):
        raise ValueError("its labels do not divide into rows")


def _check_hasher(hasher: Any) -> None:
    batcher, name = hasher.batcher_, type(hasher).__name__
    check_integer(
        "the number of waiting rows", batcher.n_waiting, 0, check_integer("a batch", batcher.size) - 1
    )
    held = [find(hasher, "reservoir_.labels"), find(hasher, "summary_.sample.labels")]
    names = [labels.names for labels in held if labels is not None]
    for rows, labels in batcher.pieces:
        if rows.shape != (len(labels), hasher.n_features_in_):
            raise ValueError(f"it has labels for {len(labels):,} waiting rows of shape {rows.shape}")
        _check_classes(labels.classes, len(labels.names), lowest=-1 if name == "OKH" else 0)  # For its pairs.
        names.append(labels.names)
    if batcher.n_waiting != sum(len(rows) for rows, _ in batcher.pieces):
        raise ValueError("it miscounts its waiting rows")
    # Batches are joined under the names of the last, so each must know all the classes of those before.
    if any(later[: len(earlier)] != earlier for earlier, later in pairwise([*names, hasher.labels_])):
        raise ValueError("the labels of its rows are not those that it has learned")
    if name == "BSODH":
        _check_classes(hasher.last_classes_, len(hasher.labels_))


def _check_classifier(classifier: Any) -> None:
    exemplars, n_classes = classifier.exemplars_, len(classifier._labels)
    sizes = np.bincount(np.clip(exemplars.classes, -1, n_classes), minlength=n_classes)
    index, shape = exemplars._index, (len(exemplars), classifier.n_features_in_)
    if exemplars.storage == "float":
        stored = exemplars._floats.values.shape, exemplars._moments.values.shape
        rows_fit = index is None and stored == (shape, (len(exemplars), 2))
    else:
        kinds_fit = (index.kind == "ternary") == (exemplars.storage == "ternary")
        rows_fit = kinds_fit and (len(index), index.n_bits) == shape
    each_once = np.array_equal(np.sort(classifier._order), np.arange(n_classes))
    if not (rows_fit and each_once and np.array_equal(sizes, classifier._class_counts)):
        raise ValueError("a classifier's exemplars do not match its classes")
