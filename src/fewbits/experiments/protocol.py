"""The retrieval protocol of the online hashing papers: which rows are queried, stored and streamed."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from fewbits.labels import Labels
from fewbits.validation import check_choice, check_integer, check_number

RowNumbers = NDArray[np.intp]


@dataclass(frozen=True, kw_only=True)
class Protocol:
    """How methods are trained and scored. The defaults are those of the DSBOH paper.

    Parameters
    ----------
    queries_per_class : int
        Rows of each class that are set aside as queries, but never more than half of the class. All other
        rows are the database.
    stream_rows : int
        How many labelled rows of the database are streamed, once each. Fewer if there are not so many.
    batch_size : int
        Rows for each call of `partial_fit`.
    runs : int
        Each run has its own split and its own seed for the methods. All methods share them.
    order : "shuffled" or "class"
        With "class", the stream brings one class after another.
    unseen : float
        The share of the classes that is kept out of the stream. Their queries are also scored apart.
    checkpoints : int
        Also measure mAP after this many batches, evenly spaced along the stream.
    neighbours, shortlist : int
        Also measure how many of a query's true nearest `neighbours`, by cosine, are among its first
        `shortlist` codes. 0 neighbours leaves that out.
    trigger : float or None
        Also run a `ReencodingTrigger` with this threshold after each batch.
    k, radius, convention
        As in `fewbits.metrics.score_retrieval`.
    random_state : int
    """

    queries_per_class: int = 100
    stream_rows: int = 20_000
    batch_size: int = 2000
    runs: int = 3
    order: Literal["shuffled", "class"] = "shuffled"
    unseen: float = 0.0
    checkpoints: int = 0
    neighbours: int = 0
    shortlist: int = 100
    trigger: float | None = None
    k: int = 1000
    radius: int = 2
    convention: Literal["tie-aware", "paper"] = "tie-aware"
    random_state: int = 0

    def __post_init__(self) -> None:
        checked: dict[str, float] = {"unseen": check_number("unseen", self.unseen, maximum=1)}
        for name in ("queries_per_class", "stream_rows", "batch_size", "runs", "shortlist", "k"):
            checked[name] = check_integer(name, getattr(self, name))
        for name in ("checkpoints", "neighbours", "radius", "random_state"):
            checked[name] = check_integer(name, getattr(self, name), 0)
        if self.trigger is not None:
            checked["trigger"] = check_number("trigger", self.trigger, -np.inf)
        check_choice("order", self.order, ("shuffled", "class"))
        check_choice("convention", self.convention, ("tie-aware", "paper"))
        vars(self).update(checked)  # Plain Python numbers, which JSON can hold.


@dataclass(frozen=True)
class Split:
    """The rows of one run. `unseen` marks the queries that have a class which the stream lacks."""

    queries: RowNumbers
    database: RowNumbers
    stream: RowNumbers
    unseen: NDArray[np.bool_]
    method_seed: int


def draw_split(labels: Labels, protocol: Protocol, run: int) -> Split:
    """Draw the split of a run. The database is shuffled, so that its order breaks ties at random.

    A row with several labels counts under one of them, drawn at random. A row with none is only stored.
    """
    generator = np.random.default_rng([protocol.random_state, run])
    method_seed = int(generator.integers(1 << 31))
    shuffled = generator.permutation(len(labels))
    class_order = generator.permutation(len(labels.names))
    counts = labels.counts
    labelled = shuffled[counts[shuffled] > 0]
    strata = np.full(len(labels), -1)
    strata[labelled] = labels.classes[labels.offsets[labelled] + generator.integers(counts[labelled])]

    queries = _first_of_each_class(labelled, strata[labelled], protocol.queries_per_class)
    if not len(queries):
        raise ValueError("no class has two rows, so no query could find anything: check the labels")
    stored = np.ones(len(labels), bool)
    stored[queries] = False

    withheld = np.zeros(len(labels), bool)
    n_unseen = max(1, round(protocol.unseen * len(class_order))) if protocol.unseen else 0
    withheld[labels.rows[np.isin(labels.classes, class_order[:n_unseen])]] = True
    stream = labelled[(stored & ~withheld)[labelled]][: protocol.stream_rows]
    if not len(stream):
        raise ValueError(f"unseen={protocol.unseen:g} leaves no row to train on")
    if protocol.order == "class":
        stream = stream[np.argsort(np.argsort(class_order)[strata[stream]], kind="stable")]
    return Split(queries, shuffled[stored[shuffled]], stream, withheld[queries], method_seed)


def _first_of_each_class(rows: RowNumbers, classes: NDArray[np.int64], most: int) -> RowNumbers:
    sizes = np.bincount(classes)
    order = np.argsort(classes, kind="stable")
    places = np.arange(len(rows)) - np.repeat(sizes.cumsum() - sizes, sizes)
    return rows[order[places < np.repeat(np.minimum(most, sizes // 2), sizes)]]
