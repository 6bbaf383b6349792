"""Finished trials on disk, so that an interrupted evaluation goes on where it stopped."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits.validation import row_blocks

_HEADER = b'{"fewbits": "evaluation journal"}\n'


def fingerprint(*arrays: NDArray[Any]) -> str:
    """A digest of the arrays' types, shapes and values."""
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(f"{array.dtype} {array.shape}".encode())
        for rows in row_blocks(len(array), array[:1].size):
            digest.update(np.ascontiguousarray(array[rows]).data)
    return digest.hexdigest()


class Journal:
    """JSON Lines, one line a trial, under a digest of all that the trial's result depends on.

    Other data or settings give other digests, so one file can serve many evaluations and never mixes them.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = Path(path)
        self._scores: dict[str, dict[str, Any]] = {}
        with self._path.open("a+b") as file:
            file.seek(0)
            start = file.read(len(_HEADER))
            if not _HEADER.startswith(start):
                raise ValueError(f"{path} is not a journal of an evaluation: name a new file to resume from")
            line = b"\n"
            for line in file:
                with suppress(ValueError, KeyError, TypeError):  # A line cut short is a trial to run again.
                    entry = json.loads(line)
                    self._scores[entry["key"]] = entry["scores"]
            file.write(_HEADER[len(start) :] if line.endswith(b"\n") else b"\n")

    def get(self, conditions: Any) -> dict[str, Any] | None:
        """The stored scores of a trial under these conditions, if any."""
        return self._scores.get(_key(conditions))

    def add(self, conditions: Any, scores: dict[str, Any]) -> None:
        """Append a finished trial."""
        with self._path.open("a", encoding="ascii", newline="") as file:
            file.write(json.dumps({"key": _key(conditions), "scores": scores}) + "\n")


def _key(conditions: Any) -> str:
    def describe(value: Any) -> str:
        return fingerprint(np.atleast_1d(value)) if isinstance(value, np.ndarray) else repr(value)

    return hashlib.sha256(json.dumps(conditions, default=describe).encode()).hexdigest()
