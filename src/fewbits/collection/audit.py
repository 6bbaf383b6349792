"""What compression costs, measured by setting some items aside as queries.

A trial encoder learns from the other items alone, so none is scored by an encoder that saw its label.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits.codes import code_shape
from fewbits.collection.classifying import Classifier
from fewbits.collection.label_sets import LabelSet
from fewbits.collection.learning import encode_live, learn
from fewbits.collection.results import Audit
from fewbits.collection.searching import Request, as_unit, rank_cosine, rank_learned
from fewbits.collection.snapshot import Roster, Snapshot, new_index
from fewbits.collection.store import Store
from fewbits.collection.writing import counted
from fewbits.frozen import Rows

_VOTERS = 5
_TIE = 1e-6  # Distances this close differ only by rounding.


def audit(
    store: Store, snapshot: Snapshot, request: Request, n_queries: int, n_threads: int, progress: bool
) -> Audit:
    head, index, ids = snapshot.head, snapshot.index, snapshot.ids
    in_memory = (index, ids.data, ids.starts, snapshot.roster.alive, snapshot.roster.set_numbers)
    sizes = Audit(
        n_items=head.n_items,
        k=request.k,
        code_bytes=math.prod(code_shape(index.n_bits, index.kind)),
        memory_bytes=sum(each.nbytes for each in in_memory) / head.n_items,
        disk_bytes=store.database.n_bytes / head.n_items,
        float_bytes=4 * head.n_features,
    )
    if not head.keep_vectors or head.n_items < 2:
        return sizes

    def chunks(activity: str) -> Iterator[NDArray[Any]]:
        return counted(activity, store.vector_chunks(), head.n_rows, progress)

    n_queries = max(1, min(n_queries, head.n_items // 5))
    live = np.flatnonzero(snapshot.roster.alive)
    held_out = np.random.default_rng(0).choice(live, n_queries, replace=False)
    queries, truths = store.vectors_at(held_out), snapshot.roster.labels_at(held_out)
    trial = _without(store, snapshot, held_out, chunks)
    roster, k = trial.roster, min(request.k, head.n_items - n_queries)
    shortlist = request.n_candidates(head.n_items - n_queries)

    exact_cosines, exact_rows, voters = _exact_search(queries, roster, k, chunks("Searching exactly"))
    distances, _ = rank_cosine(trial, queries, request, roster.alive, n_threads)
    recall = float(np.mean(distances <= 1 - exact_cosines[:, -1:] + _TIE))
    result = replace(sizes, n_queries=n_queries, k=k, shortlist=shortlist, recall=recall)
    if not (any(truths) and roster.labelled.any()):
        return result

    def precision(rows: NDArray[np.int64]) -> float:
        return _share_right(truths, [roster.labels_at(line) for line in rows])

    def accuracy(answers: list[Any]) -> float:
        return _share_right(truths, [[(answer,)] for answer in answers])

    votes = [
        Counter(name for names in roster.labels_at(line[line >= 0]) for name in names) for line in voters
    ]
    float_answers = [vote.most_common(1)[0][0] for vote in votes]  # A tie goes to the nearest.
    result = replace(result, float_precision=precision(exact_rows), float_accuracy=accuracy(float_answers))
    if not head.learns and trial.encoder.label_bits:  # The user's own encoder may have seen these labels.
        return result
    return replace(
        result,
        accuracy=accuracy(Classifier(store.database, n_threads).answer(trial, queries, _VOTERS, None).labels),
        learned_precision=precision(rank_learned(trial, queries, request, roster.alive, n_threads)[1]),
    )


def _without(
    store: Store, snapshot: Snapshot, rows: NDArray[np.int64], chunks: Callable[[str], Iterator[NDArray[Any]]]
) -> Snapshot:
    """The collection as it would be after deleting these rows and refreshing."""
    alive = snapshot.roster.alive.copy()
    alive[rows] = False
    roster = replace(snapshot.roster, alive=alive)
    if not snapshot.head.learns:
        return replace(snapshot, roster=roster)
    encoder, _ = learn(store, roster, chunks("Sampling"))
    index = new_index(encoder)
    for codes in encode_live(encoder, alive, chunks("Encoding")):
        index.add(codes)
    return replace(snapshot, roster=roster, encoder=encoder, index=index)


def _exact_search(
    queries: Rows, roster: Roster, k: int, chunks: Iterator[NDArray[Any]]
) -> tuple[Rows, NDArray[np.int64], NDArray[np.int64]]:
    """The cosines and rows of the k nearest live vectors, and the rows of the nearest labelled ones."""
    from fewbits.classifiers.floats import TILE_ROWS, most_similar, row_moments

    tiles = (
        as_unit(chunk[row : row + TILE_ROWS]) for chunk in chunks for row in range(0, len(chunk), TILE_ROWS)
    )
    groups = roster.alive.astype(np.int32) + roster.labelled  # Deleted, unlabelled, labelled.
    with_moments = ((tile, row_moments(tile)) for tile in tiles)
    cosines, rows = most_similar(queries, with_moments, len(groups), max(k, _VOTERS), groups, 3, "cosine")
    live_cosines, live_rows = cosines[:, 1:].reshape(len(queries), -1), rows[:, 1:].reshape(len(queries), -1)
    order = np.lexsort((live_rows, -live_cosines))[:, :k]
    return (
        np.take_along_axis(live_cosines, order, 1),
        np.take_along_axis(live_rows, order, 1),
        rows[:, 2, :_VOTERS],
    )


def _share_right(truths: list[LabelSet], found: list[list[Any]]) -> float:
    """Over the queries that have labels, the share of what was found that has one of them."""
    pairs = zip(map(set, truths), found, strict=True)
    return float(np.mean([not truth.isdisjoint(labels) for truth, line in pairs if truth for labels in line]))
