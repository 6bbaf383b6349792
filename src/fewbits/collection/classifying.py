"""kNEC on what the labels taught, and the threshold for answering "unknown".

The candidates are the nearest codes over all bits. Their similarity to the query is the cosine plus a share
of the agreement of the label bits. The score that can reject an answer uses cosines alone: label bits pull
an item of an unknown class towards some known one, and they flatter the items that they were learned from.

Quantized features can classify better than the features themselves, so with an encoder that has no label bits
the similarity is that of the codes if a sample of the items says so.
"""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits.codes import Codes
from fewbits.collection.database import Database
from fewbits.collection.reading import read_vectors
from fewbits.collection.results import Answers
from fewbits.collection.searching import as_unit, check_width
from fewbits.collection.snapshot import Snapshot
from fewbits.collection.store import Head
from fewbits.frozen import Rows
from fewbits.kernels.vote import best_classes
from fewbits.validation import row_blocks

_LABEL_WEIGHT = 0.15
_LEAD_WEIGHT = 0.3
_CANDIDATES_PER_NEIGHBOUR = 24
_MIN_CANDIDATES = 120
_CALIBRATION_ROWS = 2000
_CALIBRATION_VALUES = 1 << 24
_CALIBRATION_DRIFT = 0.02


class Classifier:
    """Answers from any snapshot of one file, and keeps its calibration while that still holds."""

    def __init__(self, database: Database, n_threads: int) -> None:
        self._database, self._n_threads = database, n_threads
        self._calibration: Calibration | None = None

    def answer(
        self, snapshot: Snapshot | None, queries: NDArray[Any], n_neighbors: int, reject: float | None
    ) -> Answers:
        if snapshot is None or not snapshot.roster.labelled.any():
            raise ValueError(f"{self._database.path} has no labelled items to classify by")
        queries = check_width(queries, snapshot.head)
        threshold, by_codes = None, not snapshot.head.keep_vectors
        if reject or _may_choose(snapshot):
            known = self._calibration
            if known is None or not known.suits(snapshot.head, n_neighbors):
                known = self._calibration = self._calibrate(snapshot, n_neighbors)
            threshold, by_codes = known.threshold(reject) if reject else None, known.by_codes
        codes = snapshot.encoder.encode(queries)
        winners, scores = _vote(snapshot, queries, codes, None, by_codes, n_neighbors, self._n_threads)
        if threshold is not None:
            winners[scores < threshold] = -1
        names: list[Any] = [*snapshot.roster.set_labels.names, None]
        return Answers([names[number] for number in winners.tolist()], scores, threshold)

    def _calibrate(self, snapshot: Snapshot, n_neighbors: int) -> "Calibration":
        head, roster, labels = snapshot.head, snapshot.roster, snapshot.roster.set_labels
        has_company = np.zeros(roster.n_sets, bool)  # The only item of a class would be scored as a stranger.
        has_company[labels.rows[roster.class_sizes[labels.classes] > 1]] = True
        rows = np.flatnonzero(roster.alive & has_company[roster.set_numbers])
        size = min(len(rows), _CALIBRATION_ROWS, max(200, _CALIBRATION_VALUES // head.n_features))
        rows = np.random.default_rng(0).choice(rows, size, replace=False)
        codes, truths = snapshot.index.codes(rows), roster.labels_at(rows)
        vectors = read_vectors(self._database, head, rows) if head.keep_vectors else None

        def trial(by_codes: bool) -> tuple[int, Calibration]:
            winners, scores = _vote(snapshot, vectors, codes, rows, by_codes, n_neighbors, self._n_threads)
            answers = zip(winners.tolist(), truths, strict=True)
            n_right = sum(labels.names[won] in truth for won, truth in answers)
            return n_right, Calibration(head, n_neighbors, by_codes, np.sort(scores))

        ways = (False, True) if _may_choose(snapshot) else (vectors is None,)
        return max(map(trial, ways), key=lambda each: each[0])[1]


def _may_choose(snapshot: Snapshot) -> bool:
    """Whether the stored items can fairly compare codes with vectors: they can if no bit saw their labels."""
    return snapshot.head.keep_vectors and not snapshot.encoder.label_bits


@dataclass(frozen=True)
class Calibration:
    """The sorted scores of a sample of the items, each classified by all the others, in the better way."""

    head: Head
    n_neighbors: int
    by_codes: bool
    scores: Rows

    def suits(self, head: Head, n_neighbors: int) -> bool:
        """Whether the collection has changed too little since to be worth measuring again."""
        n_changes = abs(head.n_rows - self.head.n_rows) + abs(head.n_deleted - self.head.n_deleted)
        same_encoder = head.streams["encoder"] == self.head.streams["encoder"]
        return (
            n_neighbors == self.n_neighbors
            and same_encoder
            and n_changes <= _CALIBRATION_DRIFT * head.n_items
        )

    def threshold(self, reject: float) -> float:
        """The score that a share `reject` of new items of known classes would fall below."""
        scores, place = self.scores, int(reject * (len(self.scores) + 1))
        if not len(scores):
            raise ValueError(
                "reject needs a label with two items or more, to learn how close known items lie"
            )
        if place:
            return float(scores[place - 1])
        # The sample is too small to reach that far, so extend its lower tail as a normal one.
        return min(float(scores[0]), float(scores.mean() + scores.std() * NormalDist().inv_cdf(reject)))


def _vote(
    snapshot: Snapshot,
    vectors: NDArray[Any] | None,
    codes: Codes,
    own_rows: NDArray[np.int64] | None,
    by_codes: bool,
    n_neighbors: int,
    n_threads: int,
) -> tuple[NDArray[np.int64], Rows]:
    """Each query's class number and score.

    Queries that are the items `own_rows` stand for new ones, so they meet neither themselves nor copies.
    """
    roster, labels = snapshot.roster, snapshot.roster.set_labels
    n_candidates = max(_MIN_CANDIDATES, _CANDIDATES_PER_NEIGHBOUR * n_neighbors) + (own_rows is not None)
    own_sets = np.full(len(codes), -1) if own_rows is None else roster.set_numbers[own_rows].astype(np.int64)
    winners, (nearest, leads) = np.empty(len(codes), np.int64), np.empty((2, len(codes)), np.float32)
    for part in row_blocks(len(codes), n_candidates * max(8, codes.shape[-1] // 8)):
        distances, rows = snapshot.index.search(
            codes[part], n_candidates, allow=roster.labelled, n_threads=n_threads
        )
        label_agreement, closeness, similarities = _agreements(snapshot, codes[part], rows, distances)
        if vectors is not None and (own_rows is not None or not by_codes):
            cosines = snapshot.cache.cosines(snapshot.head, as_unit(vectors[part]), rows, n_threads)
            if not by_codes:
                closeness, similarities = cosines, cosines + np.float32(_LABEL_WEIGHT) * label_agreement
            if own_rows is not None:
                copies = (distances == 0) & (cosines == cosines.max(axis=1, keepdims=True))
                closeness, similarities = _demoted(closeness, copies), _demoted(similarities, copies)
        if own_rows is None:
            order = np.argsort(-similarities, kind="stable")
        else:
            itself_last = np.where(rows == own_rows[part, None], np.inf, -similarities)
            order = np.argsort(itself_last, kind="stable")[:, :-1]
        candidates = similarities, closeness, roster.set_numbers[rows]
        ranked = [np.take_along_axis(each, order, 1) for each in candidates]
        classes = labels.offsets, labels.classes, roster.class_sizes
        results = winners[part], nearest[part], leads[part]
        best_classes(*ranked, own_sets[part], *classes, n_neighbors, *results)
    return winners, nearest + np.float32(_LEAD_WEIGHT) * leads


def _demoted(values: Rows, chosen: NDArray[np.bool_]) -> Rows:
    """The chosen values set to the least of their line, as if those candidates had missed the shortlist."""
    return np.where(chosen, values.min(axis=1, keepdims=True), values)


def _agreements(
    snapshot: Snapshot, codes: Codes, rows: NDArray[np.int64], distances: NDArray[np.int32]
) -> tuple[Rows, Rows, Rows]:
    """How far the codes agree, from -1 to 1, in their label bits, their geometry bits and all their bits."""
    index = snapshot.index

    def agreement(differing: NDArray[Any], n_bits: int) -> Rows:
        return (1 - differing * ((2 if index.kind == "binary" else 1) / n_bits)).astype(np.float32)

    overall = agreement(distances, index.n_bits)
    if not index.prefix_bits:
        return overall * (snapshot.encoder.label_bits > 0), overall, overall
    mask = np.packbits(np.ones(index.prefix_bits, bool))
    differing = (index.codes(rows)[..., : len(mask)] ^ codes[:, None, ..., : len(mask)]) & mask
    in_labels = np.bitwise_count(differing).reshape(*rows.shape, -1).sum(axis=-1, dtype=np.int32)
    n_geometry = index.n_bits - index.prefix_bits
    return agreement(in_labels, index.prefix_bits), agreement(distances - in_labels, n_geometry), overall
