"""The shapes that the arrays of a loaded object must have, if they are to fit one another."""

from contextlib import suppress
from operator import attrgetter
from typing import Any

import numpy as np

from fewbits.frozen import Stage
from fewbits.persistence.limits import checked_width

# For each class and its subclasses, the axes of each attribute. Axes of one name have one size.
# A number stands for itself, a stage for its output's width, and a container for its length.
# Parameters are left out, since `set_params` can change them after a fit.
_AXES = {
    "BaseEstimator": {"n_features_in_": "features"},
    "StreamingEncoder": {"_solution.encoder.n_features": "features", "_solution.encoder.n_bits": "bits"},
    "MagnitudeQuantizer": {"total_": "features"},
    "RunningScatter": {"mean": "features", "scatter": "features features"},
    "HadamardCodebook": {"words": "classes bits", "row_order": "order", "alignment": "order bits"},
    "Reservoir": {"rows": "rows features", "labels": "rows"},
    "Sample": {"rows": "rows features", "labels": "rows", "keys": "rows"},
    "LabelSums": {"moments.mean": "width", "class_sums": "classes width", "class_counts": "classes"},
    "SharpenedVote": {"scores.offset": "classes", "codewords": "classes bits"},
    "FeatureMap": {
        "n_features": "features",
        "n_bits": "bits",
        "features": "width",
        "geometry_alone": "bits",
        "geometry_beside_labels": "geometry",
    },
    "OnlineHasher": {
        "summary_.feature_map.n_features": "features",
        "summary_.sample.rows": "rows features",
        "summary_.sample.labels.names": "classes",
        "summary_.sums.features": "width",
        "summary_.sums.class_sums": "classes width",
    },
    "DSBOHState": {
        "target": "features bits",
        "gram": "features features",
        "moments.mean": "features",
        "class_counts": "classes",
        "class_codes": "classes bits",
        "class_rows": "summed features",
        "codebook.words": "words bits",
        "intercept": "bits",
    },
    "DSBOH": {"state_.target": "features bits"},
    "Baseline": {
        "moments_.mean": "features",
        "reservoir_.rows": "rows features",
        "codebook_.words": "classes bits",
    },
    "LinearBaseline": {"weights_": "bits features"},
    "OSH": {"codewords_": "classes bits"},
    "OKH": {"features_": "width", "weights_": "bits width+1"},
    "HMOH": {
        "features_": "width",
        "weights_": "bits width",
        "dated_steps_": "bits width",
        "tie_order_": "bits",
    },
    "ITQ": {"first_rotation_": "axes bits"},
    "SketchHash": {"sketch_": "rows features"},
    "FROSH": {"chosen_": "chosen", "compressed_": "chosen features"},
    "BSODH": {
        "class_counts_": "classes",
        "code_sums_": "classes bits",
        "first_codes_": "classes bits",
        "code_gram_": "bits bits",
        "last_rows_": "rows features",
        "last_classes_": "rows",
    },
    "ExemplarClassifier": {
        "_labels": "classes",
        "classes_": "classes",
        "_order": "classes",
        "_class_counts": "classes",
        "exemplars_.width": "features",
    },
}


def check_shapes(value: Any) -> None:
    """Raise ValueError unless the attributes of `value` agree on the size of each axis."""
    sizes: dict[str, int] = {}
    for cls in reversed(type(value).__mro__):
        for path, axes in _AXES.get(cls.__name__, {}).items():
            if (part := find(value, path)) is None:
                continue
            shape, names = _shape(part, sizes), axes.split()
            if len(shape) != len(names) or not all(
                _fits(size, name, sizes) for size, name in zip(shape, names, strict=True)
            ):
                raise ValueError(
                    f"{type(value).__name__}.{path} has the shape {shape}, unlike the rest of it"
                )


def find(value: Any, path: str) -> Any:
    """The attribute at a dotted path, or None if it is not there, as before a fit."""
    with suppress(AttributeError):
        return attrgetter(path)(value)
    return None


def _shape(part: Any, sizes: dict[str, int]) -> tuple[int, ...]:
    if isinstance(part, np.ndarray):
        return part.shape
    if isinstance(part, Stage):
        return (checked_width(part, sizes["features"]),)
    return (int(part) if isinstance(part, int | np.integer) else len(part),)


def _fits(size: int, axis: str, sizes: dict[str, int]) -> bool:
    name, _, extra = axis.partition("+")
    size -= int(extra or 0)
    return sizes.setdefault(name, size) == size
