"""Which image file each item came from. It is kept by row, so it ends with its item."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewbits.collection.store import Store


class Source(NamedTuple):
    """The real paths of the folder that was added and of the image, and a digest of the image's bytes."""

    root: str
    path: str
    digest: str


def read_sources(store: Store, alive: NDArray[np.bool_]) -> dict[int, Source]:
    """The source of each live row that has one."""
    lines = store.read("sources").tobytes().splitlines()
    try:
        return {row: Source(*source) for row, *source in json.loads(b"[%s]" % b",".join(lines)) if alive[row]}
    except (ValueError, TypeError, IndexError, RecursionError) as error:
        raise store.database.damaged(error) from error


def append_sources(store: Store, sources: Mapping[Any, Source]) -> None:
    lines = (json.dumps([int(row), *source]) + "\n" for row, source in sources.items())
    store.append("sources", "".join(lines).encode())


def copy_live_sources(old: Store, new: Store, alive: NDArray[np.bool_]) -> None:
    """Copy them for a store that has only the live rows."""
    sources = read_sources(old, alive)
    rows = np.searchsorted(np.flatnonzero(alive), list(sources))
    append_sources(new, dict(zip(rows, sources.values(), strict=True)))
