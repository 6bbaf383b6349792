"""How well codes keep the true nearest neighbours of the vectors."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits.codes import Codes
from fewbits.experiments.protocol import RowNumbers, Split
from fewbits.frozen import unit_length
from fewbits.index import Index
from fewbits.validation import row_blocks


def true_neighbours(X: NDArray[Any], split: Split, n_neighbours: int) -> RowNumbers:
    """For each query, the places in the database of its nearest rows by cosine, in no order."""
    queries = unit_length(X[split.queries].astype(np.float32))
    best = np.empty((len(queries), 0), np.float32)
    places = np.empty((len(queries), 0), np.intp)
    for block in row_blocks(len(split.database), max(X.shape[1], len(queries))):
        cosines = queries @ unit_length(X[split.database[block]].astype(np.float32)).T
        best = np.hstack([best, cosines])
        places = np.hstack([places, np.broadcast_to(np.arange(block.start, block.stop), cosines.shape)])
        if best.shape[1] > n_neighbours:
            kept = np.argpartition(best, -n_neighbours, axis=1)[:, -n_neighbours:]
            best, places = np.take_along_axis(best, kept, 1), np.take_along_axis(places, kept, 1)
    return places


def neighbour_recall(
    query_codes: Codes, codes: Codes, n_bits: int, truth: RowNumbers, shortlist: int, n_threads: int | None
) -> float:
    """The share of the true neighbours that are among each query's first `shortlist` codes."""
    index = Index(n_bits)
    index.add(codes)
    _, found = index.search(query_codes, shortlist, n_threads=n_threads)
    apart = np.arange(len(truth))[:, None] * len(codes)
    return float(np.isin(truth + apart, found + apart).mean())
