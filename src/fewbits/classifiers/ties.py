"""The one rule for classes whose scores tie."""

import numpy as np
from numpy.typing import NDArray

from fewbits.classifiers.floats import Neighbours


def break_ties(
    scores: NDArray[np.float64], neighbours: Neighbours, classes: NDArray[np.int32] | None = None
) -> None:
    """Lift each tie's winner by the least possible step, so that no answer depends on the classes' names.

    The winner has the most similar exemplar, or else the earliest. `classes` holds each exemplar's class
    number; without it, the neighbours are grouped by class.
    """
    leads = scores == scores.max(axis=1, keepdims=True)
    if not (tied := np.flatnonzero(np.count_nonzero(leads, axis=1) > 1)).size:
        return
    similarities, rows = neighbours
    k = rows.shape[2]
    similarities, rows = similarities[tied].reshape(len(tied), -1), rows[tied].reshape(len(tied), -1)
    owners = np.indices(rows.shape)[1] // k if classes is None else classes[rows]
    leading = (rows >= 0) & np.take_along_axis(leads[tied], owners, axis=1)
    nearest = similarities == np.where(leading, similarities, -np.inf).max(axis=1, keepdims=True)
    places = np.where(leading & nearest, rows, np.iinfo(rows.dtype).max).argmin(axis=1)
    winners = owners[np.arange(len(tied)), places]
    scores[tied, winners] = np.nextafter(scores[tied, winners], np.inf)
