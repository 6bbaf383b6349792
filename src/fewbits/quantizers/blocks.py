"""A stage as an estimator's `transform`."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from fewbits.estimator import check_features, check_rows
from fewbits.frozen import Rows, Stage
from fewbits.validation import row_blocks


def transform_in_blocks(
    estimator: BaseEstimator, X: ArrayLike, stage: Stage, *, clip_negative: bool = False
) -> Rows:
    """Check `X` against a fitted estimator, and map it through `stage` with bounded temporaries."""
    rows = check_rows(X, estimator, allow_empty=True)
    check_features(X, estimator)
    width = stage.output_width(rows.shape[1])
    result = np.empty((len(rows), width), np.float32)
    for block in row_blocks(len(rows), max(width, rows.shape[1])):
        values = stage(np.ascontiguousarray(rows[block], np.float32))
        result[block] = values > 0 if clip_negative else values
    return result
