"""What a loaded object must satisfy, so that a small file cannot ask for a huge amount of memory."""

from typing import Any

import numpy as np

from fewbits.codes import KINDS, MAX_BITS
from fewbits.frozen import Centre, Chain, FrozenEncoder, Linear, SideBySide, Stage
from fewbits.validation import check_choice, check_integer

MAX_FEATURES = 1 << 24
_MAX_TOTAL_WIDTH = 1 << 26


def check_loaded(value: Any) -> None:
    """Raise ValueError for an object that no real use of fewbits could have made."""
    if isinstance(value, FrozenEncoder):
        _check_encoder(value)
    elif hasattr(value, "get_params"):
        for name in (*value._get_param_names(), "n_features_in_"):
            size = getattr(value, name, None)
            if name != "random_state" and type(size) is int:
                check_integer(name, size, -1, 2**31)
        if hasattr(value, "exemplars_"):
            _check_classifier(value)


def _check_classifier(classifier: Any) -> None:
    """Its kernels index by class number and row, with no check on bounds."""
    exemplars, n_classes = classifier.exemplars_, len(classifier._labels)
    sizes = np.bincount(np.clip(exemplars.classes, -1, n_classes), minlength=n_classes)
    if exemplars._index is None:
        shapes = exemplars._floats.values.shape, exemplars._moments.values.shape
    else:
        shapes = (len(exemplars._index), exemplars._index.n_bits), (len(exemplars), 2)
    rows_fit = shapes == ((len(exemplars), classifier.n_features_in_), (len(exemplars), 2))
    if not (rows_fit and np.array_equal(sizes, classifier._class_counts) and len(sizes) == n_classes):
        raise ValueError("a classifier's exemplars do not match its classes")


def _check_encoder(encoder: FrozenEncoder) -> None:
    check_choice("kind", encoder.kind, KINDS)
    n_features = check_integer("n_features", encoder.n_features, maximum=MAX_FEATURES)
    widths: list[int] = []
    chain = Chain(encoder.stages)
    n_bits = check_integer("n_bits", _checked_width(chain, n_features, widths), maximum=MAX_BITS)
    check_integer("label_bits", encoder.label_bits, 0, n_bits)
    check_integer("the stages' total width", sum(widths), maximum=_MAX_TOTAL_WIDTH)
    with np.errstate(all="ignore"):
        if chain(np.zeros((1, n_features), np.float32)).shape != (1, n_bits):
            raise ValueError("the encoder's stages do not fit together")


def _checked_width(stage: Stage, width: int, widths: list[int]) -> int:
    """A stage's output width. That of every stage within it is appended to `widths`."""
    if isinstance(stage, Chain):
        for inner in stage.stages:
            width = _checked_width(inner, width, widths)
    elif isinstance(stage, SideBySide):
        width = sum(_checked_width(inner, width, widths) for inner in stage.stages)
    else:
        width = stage.output_width(width)
        if isinstance(stage, Centre | Linear):
            shift: Any = stage.mean if isinstance(stage, Centre) else stage.offset
            if np.shape(shift) not in ((), (1,), (width,)):  # Any other shape would broadcast.
                raise ValueError(f"a stage of width {width} has an offset of shape {np.shape(shift)}")
    widths.append(check_integer("a stage's width", width, maximum=MAX_FEATURES))
    return width
