"""Compare hashing methods under the protocol of the online hashing papers."""

import os
from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from importlib.metadata import version
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fewbits.experiments.journal import Journal, fingerprint
from fewbits.experiments.methods import Method, resolve_methods
from fewbits.experiments.protocol import Protocol, draw_split
from fewbits.experiments.results import Evaluation, Trial
from fewbits.experiments.trial import Run, Scores
from fewbits.labels import parse_labels
from fewbits.progress import progress_bar
from fewbits.threads import count_threads
from fewbits.validation import check_integer, check_vectors

PAPER_BITS = (8, 16, 32, 48, 64, 128)
MAX_EVALUATED_BITS = 8192


def evaluate(
    X: ArrayLike,
    y: Any,
    methods: Any = None,
    bits: int | Iterable[int] = PAPER_BITS,
    *,
    resume: str | os.PathLike[str] | None = None,
    n_threads: int | None = None,
    progress: bool = True,
    **settings: Any,
) -> Evaluation:
    """Stream labelled rows to each method, encode the database afresh, and score retrieval by label.

    Parameters
    ----------
    X : array of shape (rows, features)
    y : labels, one entry a row
        Two rows are relevant to each other if they share a label.
    methods : one method, a list of them, or a dict of them by name
        A method is a name such as ``"dsboh:memory=batch"``, ``"my_module:MyHasher"`` or ``"all"``, a class,
        or an estimator whose parameters are copied. The default is DSBOH and OnlineHasher. A class takes
        `n_bits`, learns by `partial_fit` or `fit`, and gives packed codes by `encode` or signs by
        `transform`.
    bits : int or list of int
        The code lengths.
    resume : path
        A file that keeps each finished trial. Trials that are already in it are not run again.
    n_threads : int
        Threads for scoring. The default is one for each CPU.
    progress : bool
        Show progress, if standard error is a terminal.
    **settings
        The fields of `Protocol`, such as `runs`, `queries_per_class` or `order`.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> result = evaluate(X, y, ["lsh", "dsboh"], bits=32, queries_per_class=10)
    >>> result.measure("dsboh", 32).mean > result.measure("lsh", 32).mean
    True
    """
    protocol, chosen = Protocol(**settings), resolve_methods(methods)
    wanted = bits if isinstance(bits, Iterable) else [bits]
    lengths = sorted({check_integer("bits", n_bits, maximum=MAX_EVALUATED_BITS) for n_bits in wanted})
    if not (chosen and lengths):
        raise ValueError("an evaluation needs at least one method and one code length")
    vectors, n_threads = check_vectors(X), count_threads(n_threads)
    labels = parse_labels(y, len(vectors))
    if len(labels.names) < 2:
        raise ValueError(f"an evaluation needs labels of at least two classes, got {len(labels.names)}")
    journal = None if resume is None else Journal(resume)
    # The number of runs changes no trial, so a later call can add runs.
    shared = journal and [
        version("fewbits"),
        fingerprint(vectors, labels.offsets, labels.classes),
        asdict(replace(protocol, runs=1)),
    ]

    trials: list[Trial] = []
    refusals: dict[str, str] = {}
    pairs = [(method, n_bits) for n_bits in lengths for method in chosen]
    with progress_bar("Trials", protocol.runs * len(pairs), progress) as advance:
        for number in range(protocol.runs):
            run = Run(vectors, labels, protocol, draw_split(labels, protocol, number), n_threads)
            for method, n_bits in pairs:
                conditions = journal and [shared, method.identity(), n_bits, number]
                scores = journal.get(conditions) if journal else None
                if scores is None and method.name not in refusals:
                    title = f"{method.name}, {n_bits} bits"
                    with progress_bar(title, len(run.split.stream), progress) as step:
                        scores = _attempt(run, method, n_bits, step, refusals)
                    if journal and scores:
                        journal.add(conditions, scores)
                if scores:
                    trials.append(Trial(method.name, n_bits, number, scores))
                advance(1)

    sizes = {
        "rows": len(vectors),
        "features": vectors.shape[1],
        "classes": len(labels.names),
        "most_labels_a_row": int(np.max(labels.counts)),
        "queries": len(run.split.queries),
        "database": len(run.split.database),
        "stream": len(run.split.stream),
    }
    return Evaluation(protocol, sizes, tuple(trials), refusals)


def _attempt(
    run: Run, method: Method, n_bits: int, advance: Callable[[int], None], refusals: dict[str, str]
) -> Scores | None:
    """Run a trial. If a method that was not asked for by name refuses the data, note why and go on."""
    try:
        return run.trial(method, n_bits, advance)
    except ValueError as error:
        if not method.optional:
            raise ValueError(f"method {method.name} at {n_bits} bits: {error}") from error
        refusals[method.name] = str(error)
        return None
