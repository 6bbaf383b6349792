"""One trial: stream one run's rows to one method at one code length, then score its codes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

import fewbits
from fewbits.codes import Codes
from fewbits.experiments.methods import Method, Snapshot
from fewbits.experiments.neighbours import neighbour_recall, true_neighbours
from fewbits.experiments.protocol import Protocol, RowNumbers, Split
from fewbits.hashers.moments import indicators
from fewbits.labels import Labels

if TYPE_CHECKING:
    from fewbits.metrics import RetrievalScores

Scores = dict[str, Any]
_WARM_UP_ROWS = 8


@dataclass
class Run:
    """The data and split that all trials of a run share."""

    X: NDArray[Any]
    labels: Labels
    protocol: Protocol
    split: Split
    n_threads: int | None

    def trial(self, method: Method, n_bits: int, advance: Callable[[int], None]) -> Scores:
        """The scores of one method, as numbers and lists. `advance` hears of the rows that it has learned."""
        protocol, seed = self.protocol, self.split.method_seed
        if method.is_ours:  # Compiling is not training.
            method.build(n_bits, seed).fit(*self._batch(self.split.stream[:_WARM_UP_ROWS]))
        trigger = None
        if protocol.trigger is not None:
            trigger = fewbits.baselines.ReencodingTrigger(threshold=protocol.trigger, random_state=seed)
        hasher = method.build(n_bits, seed)
        checkpoints, along_stream, seconds = self._checkpoints(), [], 0.0
        for batch in self._batches():
            seconds += self._learn(hasher, batch, wanted=trigger is not None or batch.stop in checkpoints)
            if trigger:
                trigger.update(Snapshot(hasher, n_bits), *self._batch(self.split.stream[batch]))
            if batch.stop in checkpoints[:-1]:
                along_stream.append(self._mean_average_precision(Snapshot(hasher, n_bits).freeze()))
            advance(batch.stop - batch.start)

        frozen = hasher.freeze() if hasattr(hasher, "freeze") else hasher
        scores = {"train_seconds": seconds} | self._final_scores(Snapshot(frozen, n_bits))
        if protocol.checkpoints:
            along_stream.append(scores["map"])
            scores |= {"rows_seen": checkpoints, "map_by_rows_seen": along_stream}
            scores["map_along_stream"] = float(np.mean(along_stream))
        if trigger:
            scores["reencodings"] = trigger.n_reencodings_
            scores["reencodings_saved"] = trigger.n_checks_ - trigger.n_reencodings_
            scores["map_lost"] = scores["map"] - self._mean_average_precision(trigger.encoder_)
        return scores

    def _batches(self) -> Iterator[slice]:
        n_rows, size = len(self.split.stream), self.protocol.batch_size
        return (slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size))

    def _checkpoints(self) -> list[int]:
        """The rows seen at each checkpoint. The last is the end of the stream."""
        ends = [batch.stop for batch in self._batches()]
        count = min(max(self.protocol.checkpoints, 1), len(ends))
        return [ends[number * len(ends) // count - 1] for number in range(1, count + 1)]

    def _batch(self, rows: RowNumbers) -> tuple[NDArray[np.float32], NDArray[Any]]:
        """Rows as any estimator takes them: class numbers, or an indicator matrix for multi-label data."""
        X, labels = self.X[rows].astype(np.float32, copy=False), self.labels[rows]
        if not self._multi_label:
            return X, labels.classes
        return X, indicators(labels, len(labels.names)).astype(np.int8).toarray()

    def _learn(self, hasher: Any, batch: slice, *, wanted: bool) -> float:
        """Teach one batch and return the seconds that count as training.

        An offline hasher is fitted afresh on all rows so far, when its codes are `wanted`. Only its last fit
        counts, as only the last solve of an online hasher does.
        """
        online, last = hasattr(hasher, "partial_fit"), batch.stop == len(self.split.stream)
        if not (online or wanted):
            return 0.0
        X, y = self._batch(self.split.stream[batch if online else slice(batch.stop)])
        start = perf_counter()
        (hasher.partial_fit if online else hasher.fit)(X, y)
        if last and hasattr(hasher, "freeze"):
            hasher.freeze()
        return perf_counter() - start if online or last else 0.0

    def _final_scores(self, encoder: Snapshot) -> Scores:
        query_codes, codes = self._encode(encoder)
        overall = self._score(query_codes, codes)
        scores: Scores = {
            "map": float(overall.mean_average_precision),
            "map_at_k": float(overall.mean_average_precision_at_k),
            "precision_within_radius": float(overall.precision_within_radius),
            "area_under_curve": float(overall.area_under_curve),
            "dropped": int(overall.n_dropped),
            "dropped_at_k": int(overall.n_dropped_at_k),
            "ranks": list(overall.precision_at),
            "precision_by_rank": [float(value) for value in overall.precision_at.values()],
            "precision_by_radius": np.asarray(overall.precision).tolist(),
            "recall_by_radius": np.asarray(overall.recall).tolist(),
        }
        if self.protocol.unseen:
            for name, chosen in (("map_seen", ~self.split.unseen), ("map_unseen", self.split.unseen)):
                if chosen.any():
                    scores[name] = float(self._score(query_codes, codes, chosen).mean_average_precision)
        if self.protocol.neighbours:
            scores["neighbour_recall"] = neighbour_recall(
                query_codes, codes, encoder.n_bits, self._neighbours, self.protocol.shortlist, self.n_threads
            )
        return scores

    def _mean_average_precision(self, encoder: Snapshot) -> float:
        return float(self._score(*self._encode(encoder)).mean_average_precision)

    def _encode(self, encoder: Snapshot) -> tuple[Codes, Codes]:
        codes = encoder.encode(self.X)
        return codes[self.split.queries], codes[self.split.database]

    def _score(self, query_codes: Codes, codes: Codes, chosen: Any = slice(None)) -> "RetrievalScores":
        return fewbits.metrics.score_retrieval(
            query_codes[chosen],
            self.labels[self.split.queries[chosen]],
            codes,
            self._database_labels,
            k=self.protocol.k,
            radius=self.protocol.radius,
            convention=self.protocol.convention,
            n_threads=self.n_threads,
        )

    @cached_property
    def _multi_label(self) -> bool:
        return bool(self.labels.counts.max() > 1)

    @cached_property
    def _database_labels(self) -> Labels:
        return self.labels[self.split.database]

    @cached_property
    def _neighbours(self) -> RowNumbers:
        return true_neighbours(self.X, self.split, self.protocol.neighbours)
