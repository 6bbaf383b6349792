"""`Shards`: search, classification and scores over a folder of shards held in the workers' memory."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate, chain
from operator import add
from typing import Any, Literal, Self

import dask
import numpy as np
from dask.delayed import Delayed
from numpy.typing import ArrayLike, NDArray

from fewbits.classifiers.exemplars import similarity_of_signs
from fewbits.classifiers.knec import best_classes
from fewbits.codes import Codes
from fewbits.dask.folder import ENCODER, Folder, part_name
from fewbits.dask.shard import Shard
from fewbits.dask.tasks import reduce_in_tree, shared
from fewbits.frozen import FrozenEncoder
from fewbits.index import Index
from fewbits.index.merge import merge_ranked
from fewbits.labels import parse_filter, parse_labels
from fewbits.metrics import RetrievalScores, score_counts
from fewbits.persistence import from_bytes
from fewbits.quantizers.stages import KeepBeyond, KeepLargest
from fewbits.validation import check_integer, row_blocks


@dataclass(frozen=True, eq=False)
class Hits:
    """One line for each query, nearest first. `rows` count the items from 0, through the parts in order."""

    ids: list[list[str]]
    distances: NDArray[Any]
    labels: list[list[tuple[str, ...]]]
    rows: NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Answers:
    """The best label for each query, and the mean similarity of that class's nearest items."""

    labels: list[str]
    scores: NDArray[np.float64]


class Shards:
    """What `encode` wrote, loaded into the workers. A shard that is lost with its worker is read again.

    Queries are vectors, which the saved `encoder` turns into codes. `metric` is that of `Index`.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        metric: Literal["hamming", "cosine"] = "hamming",
        storage_options: dict[str, Any] | None = None,
    ) -> None:
        folder = Folder(path, storage_options)
        manifest = folder.read_manifest()
        self.path = folder.url
        self.encoder: FrozenEncoder = from_bytes(folder.read(ENCODER, manifest.encoder_digest), self.path)
        self.labels = tuple(dict.fromkeys(chain.from_iterable(part.labels for part in manifest.parts)))
        self._folder, self._parts = folder, manifest.parts
        self._empty_index = Index(self.encoder.n_bits, kind=self.encoder.kind, metric=metric)
        self._shards = self._load()

    def close(self) -> None:
        """Free the workers' memory."""
        self._shards = ()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __len__(self) -> int:
        return sum(part.n_rows for part in self._parts)

    def search(self, queries: ArrayLike, k: int = 10, *, labels: Any = None) -> Hits:
        """What one `Index` of all the items would find, ties included.

        With `labels`, only items that have any of them are found.
        """
        k = min(check_integer("k", k), max(1, len(self)))
        classes = None
        if labels is not None:
            wanted = parse_filter(labels)
            classes = [number for number, name in enumerate(self.labels) if name in wanted]
        blocks = [
            self._over_shards(Shard.search, (codes, k, classes), merge_ranked, k)
            for codes in self._encode(queries, 16 * k)
        ]
        distances, rows, ids, found_labels = map(np.concatenate, zip(*blocks, strict=True))
        return Hits(ids.tolist(), distances, found_labels.tolist(), rows)

    def classify(self, queries: ArrayLike, *, n_neighbors: int = 5) -> Answers:
        """What `KNEC` would answer from the encoder's `transform` of all the items."""
        k = min(check_integer("n_neighbors", n_neighbors), len(self))
        if not self.labels:
            raise ValueError(f"{self.path} has no labelled items to classify by")
        # A hasher's bits stand for -1 and +1, whose cosine follows from Hamming distance.
        signs = not isinstance(self.encoder.stages[-1], KeepLargest | KeepBeyond)
        blocks = []
        for codes in self._encode(queries, len(self.labels) * k):
            arguments = (codes, k, "hamming" if signs else "cosine")
            costs, rows = self._over_shards(Shard.nearest_of_each_class, arguments, merge_ranked, k)
            similarities = similarity_of_signs(-costs, self.encoder.n_bits, "cosine") if signs else -costs
            blocks.append(best_classes((similarities, rows)))
        numbers, scores = map(np.concatenate, zip(*blocks, strict=True))
        return Answers([self.labels[number] for number in numbers], scores)

    def score(self, queries: ArrayLike, labels: Any, **options: Any) -> RetrievalScores:
        """The tie-aware scores of `score_retrieval`, whose `k`, `radius` and `ranks` it takes."""
        codes = self.encoder.encode(queries)
        arguments = (codes, parse_labels(labels, len(codes)).as_text())
        return score_counts(self._over_shards(Shard.count, arguments, _total), **options)

    def _load(self) -> tuple[Delayed, ...]:
        first_rows = list(accumulate((part.n_rows for part in self._parts), initial=0))
        folder, empty, names = shared(self._folder), shared(self._empty_index), shared(self.labels)
        loads = [
            dask.delayed(Shard.load)(folder, part_name(number), part.digest, first_rows[number], empty, names)
            for number, part in enumerate(self._parts)
        ]
        shards = dask.persist(*loads)
        dask.compute(*(shard.first_row for shard in shards))  # Wait, so that a damaged part is refused now.
        return shards

    def _encode(self, queries: ArrayLike, values_a_query: int) -> Iterator[Codes]:
        """Blocks of query codes, so that a shard's answer to one stays small."""
        codes = self.encoder.encode(queries)
        return (codes[rows] for rows in list(row_blocks(len(codes), values_a_query)) or [slice(0)])

    def _over_shards(
        self, method: Callable[..., Any], arguments: tuple[Any, ...], combine: Callable[..., Any], *extra: Any
    ) -> Any:
        if not self._shards:
            raise ValueError(f"the shards of {self.path} are closed")

        def run() -> Any:
            call = shared(arguments)
            parts = [dask.delayed(_call)(method, shard, call) for shard in self._shards]
            return reduce_in_tree(combine, parts, *extra).compute()

        try:
            return run()
        except CancelledError:  # The cluster was restarted, and has forgotten the shards.
            self._shards = self._load()
            return run()


def _call(method: Callable[..., Any], shard: Shard, arguments: tuple[Any, ...]) -> Any:
    return method(shard, *arguments)


def _total(counts: list[Any]) -> Any:
    return reduce(add, counts)
