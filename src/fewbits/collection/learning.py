"""Learning a new encoder from the live items. Only this imports scikit-learn, and only when it runs."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits.codes import Codes, code_shape
from fewbits.collection.label_sets import LabelSet
from fewbits.collection.snapshot import Roster
from fewbits.collection.store import Store
from fewbits.frozen import FrozenEncoder, Rows
from fewbits.persistence import from_bytes, to_bytes

_SAMPLE_ROWS = 1 << 15
_SAMPLE_VALUES = 1 << 25
_MIN_SAMPLE_ROWS = 1 << 11
_MAX_CLASSES = 1 << 12  # More would leave each too few rows of the sample, and slow the encoder.
_ASSUMED_TRAINING_ROWS = 10_000

Chunks = Iterable[NDArray[Any]]
"""The vectors of consecutive rows, from row 0."""


def default_estimator() -> Any:
    from fewbits.hashers import OnlineHasher

    return OnlineHasher(random_state=0)


def split_encoder(encoder: Any) -> tuple[bytes, FrozenEncoder | None, int]:
    """A user's encoder as the recipe to learn by, the encoder to start with, and the rows behind that one."""
    if isinstance(encoder, FrozenEncoder):
        return b"", encoder, 0
    from sklearn.base import clone
    from sklearn.exceptions import NotFittedError

    estimator = default_estimator() if encoder is None else encoder
    if isinstance(estimator, type) or not (hasattr(estimator, "encode") and hasattr(estimator, "freeze")):
        raise ValueError(f"encoder must be a hasher, a quantizer or an Encoder, got {encoder!r}")
    getattr(estimator, "_check_parameters", lambda: None)()
    recipe = to_bytes(clone(estimator))
    try:
        frozen = estimator.freeze()
    except NotFittedError:
        return recipe, None, 0
    return recipe, frozen, int(getattr(estimator, "n_samples_seen_", _ASSUMED_TRAINING_ROWS))


def read_recipe(store: Store) -> Any:
    """A new, unfitted estimator."""
    return from_bytes(store.read("recipe").data, store.database.path)


def learn(store: Store, roster: Roster, chunks: Chunks) -> tuple[FrozenEncoder, str | None]:
    """An encoder learned from a sample of the live rows, and the reason if it is only a stand-in.

    Some estimators need labels, or many rows. Until they have them, random rotations stand in.
    """
    n_features = store.head.n_features
    rows = stratified_sample(roster, min(_SAMPLE_ROWS, max(_MIN_SAMPLE_ROWS, _SAMPLE_VALUES // n_features)))
    vectors, labels = gather(chunks, rows, n_features), _commonest(roster.labels_at(rows))
    estimator = read_recipe(store)
    try:
        return _fit(estimator, vectors, labels), None
    except ValueError as error:
        if store.head.stand_in_reason is None:
            # What fails on ample made-up data has a bad parameter, which no later item would cure.
            made_up = np.random.default_rng(0).random((_MIN_SAMPLE_ROWS, n_features), np.float32)
            estimator.fit(made_up, np.arange(len(made_up)) % 2)
        return default_estimator().fit(vectors).freeze(), str(error)


def _commonest(labels: list[LabelSet]) -> list[LabelSet]:
    """The same labels less the rarest, if there are too many."""
    counts = Counter(chain.from_iterable(labels))
    if len(counts) <= _MAX_CLASSES:
        return labels
    kept = dict(counts.most_common(_MAX_CLASSES))
    return [tuple(name for name in names if name in kept) for names in labels]


def _fit(estimator: Any, vectors: Rows, labels: list[LabelSet]) -> FrozenEncoder:
    """Fit on all the labels or, if the estimator needs exactly one a row, on each labelled row's first."""
    labelled = [row for row, names in enumerate(labels) if names]
    if not labelled:
        return estimator.fit(vectors).freeze()
    if any(len(names) != 1 for names in labels):
        with suppress(ValueError):
            return estimator.fit(vectors, labels).freeze()
        vectors = vectors[labelled]
    return estimator.fit(vectors, [labels[row][0] for row in labelled]).freeze()


def stratified_sample(roster: Roster, size: int) -> NDArray[np.int64]:
    """At most `size` live rows in random order, shared among the label sets as evenly as can be."""
    from fewbits.hashers.sample import ranks_within

    generator = np.random.default_rng(0)
    rows = generator.permutation(np.flatnonzero(roster.alive))
    if len(rows) <= size:
        return rows
    numbers = roster.set_numbers[rows]
    size_ranks = np.argsort(np.argsort(-np.bincount(numbers), kind="stable"))
    strata = np.minimum(size_ranks, _MAX_CLASSES).astype(np.uint16)[numbers]  # The rarest sets share one.
    turns = ranks_within(strata)
    last_turn = np.searchsorted(np.bincount(turns).cumsum(), size)
    chosen = np.concatenate([rows[turns < last_turn], rows[turns == last_turn]])
    return generator.permutation(chosen[:size])


def gather(chunks: Chunks, rows: NDArray[np.int64], n_features: int) -> Rows:
    """The vectors of these rows, in the order given."""
    vectors = np.empty((len(rows), n_features), np.float32)
    order = np.argsort(rows)
    ascending = rows[order]
    for span, chunk in with_spans(chunks):
        part = slice(*np.searchsorted(ascending, [span.start, span.stop]))
        vectors[order[part]] = chunk[ascending[part] - span.start]
    return vectors


def encode_live(encoder: FrozenEncoder, alive: NDArray[np.bool_], chunks: Chunks) -> Iterator[Codes]:
    """The codes of each chunk, with zeros for the deleted rows."""
    for span, chunk in with_spans(chunks):
        codes = np.zeros((len(chunk), *code_shape(encoder.n_bits, encoder.kind)), np.uint8)
        live = slice(None) if alive[span].all() else alive[span]
        codes[live] = encoder.encode(chunk[live])
        yield codes


def with_spans(chunks: Chunks) -> Iterator[tuple[slice, NDArray[Any]]]:
    """Each chunk with the rows that it covers."""
    start = 0
    for chunk in chunks:
        yield slice(start, start + len(chunk)), chunk
        start += len(chunk)
