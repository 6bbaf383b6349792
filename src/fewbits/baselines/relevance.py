"""Which rows share a label."""

import numpy as np
from numpy.typing import NDArray

from fewbits.hashers.moments import indicators
from fewbits.labels import Labels


def share_a_label(left: Labels, right: Labels) -> NDArray[np.bool_]:
    """For every row of `left` and every row of `right`. Their class numbers must agree."""
    n_classes = max(len(left.names), len(right.names))
    return (indicators(left, n_classes) @ indicators(right, n_classes).T).toarray() > 0


def similar_pairs(labels: Labels) -> NDArray[np.bool_]:
    """For rows 0 and 1, rows 2 and 3, and so on. A last row with no partner is left out."""
    pairs = labels.rows // 2
    order = np.lexsort((labels.classes, pairs))
    repeated = (np.diff(pairs[order]) == 0) & (np.diff(labels.classes[order]) == 0)
    similar = np.zeros(len(labels) // 2, bool)
    similar[pairs[order][1:][repeated]] = True
    return similar
