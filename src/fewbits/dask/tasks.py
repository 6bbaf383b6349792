"""Building and running Dask graphs."""

import pickle
from collections.abc import Callable, Sequence
from typing import Any

import dask
from dask.base import get_scheduler
from dask.delayed import Delayed
from dask.sizeof import sizeof
from distributed import Client, as_completed

from fewbits.estimator import StreamingEncoder
from fewbits.frozen import FrozenEncoder
from fewbits.hashers.sample import Sample
from fewbits.metrics import DistanceCounts
from fewbits.progress import progress_bar

_FAN_IN = 8


@sizeof.register((DistanceCounts, FrozenEncoder, Sample, StreamingEncoder))
def _pickled_size(value: Any) -> int:
    """Dask places and spills results by their size, and would take these for a few bytes."""
    return len(pickle.dumps(value))


def shared(value: Any) -> Delayed:
    """A value that many tasks use. It travels once, and Dask does not look inside it."""
    return dask.delayed(value, traverse=False)


def reduce_in_tree(combine: Callable[..., Any], parts: Sequence[Delayed], *arguments: Any) -> Delayed:
    """``combine(parts, *arguments)``, a few neighbours at a time, so that the order of the parts holds."""
    while len(parts) > 1:
        groups = [parts[start : start + _FAN_IN] for start in range(0, len(parts), _FAN_IN)]
        parts = [dask.delayed(combine)(list(group), *arguments) for group in groups]
    return parts[0]


def compute(results: Sequence[Delayed], activity: str, progress: bool) -> list[Any]:
    """The results in order, under a progress bar if asked. The first error ends the job."""
    client = getattr(get_scheduler(), "__self__", None)  # Dask's settings may pass over an open client.
    if not (progress and isinstance(client, Client)):
        return list(dask.compute(*results))
    futures = client.compute(list(results))
    try:
        with progress_bar(activity, len(futures) if len(futures) > 1 else None) as advance:
            for _ in as_completed(futures, with_results=True):
                advance(1)
        return client.gather(futures)
    finally:
        client.cancel(futures)  # Else they would run on for as long as an error's traceback holds them.
