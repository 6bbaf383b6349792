"""Bytes into text."""

import gzip
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TextIO

import chardet

# Allowed to name any code page, a detector misreads a third of short tables.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252")
_SAMPLE_BYTES = 1 << 23
_HEAD_CHARACTERS = 1 << 17
_HEAD_LINES = 50

CHUNK_CHARACTERS = 1 << 24


@contextmanager
def open_text(path: Path, encoding: str | None, notes: list[str]) -> Iterator[TextIO]:
    """Open a text file, which may be gzipped. Line ends of every kind are read as ``\\n``."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    if encoding is None:
        with opener(path, "rb") as file:
            sample = file.read(_SAMPLE_BYTES)
        found = chardet.detect(sample, max_bytes=_SAMPLE_BYTES, include_encodings=_ENCODINGS)["encoding"]
        # chardet names nothing for control characters, and ASCII may last only as far as the sample.
        encoding = "utf-8" if found is None or found == "ascii" else found
        if not encoding.lower().startswith("utf"):
            notes.append(f"Read as {encoding}. If letters look wrong, pass --encoding.")
    try:
        text = opener(path, "rt", encoding=encoding)
    except LookupError:
        raise ValueError(f"there is no encoding named {encoding!r}") from None
    try:
        with text:
            yield text
    except UnicodeError:
        raise ValueError(f"it is not {encoding} text; pass --encoding, such as cp1252 or cp932") from None


def read_head(file: TextIO) -> list[str]:
    """Enough of the first lines to tell how the rest is written."""
    lines = file.readlines(min(_HEAD_CHARACTERS, CHUNK_CHARACTERS))
    if sum(map(len, lines)) < CHUNK_CHARACTERS:
        lines += islice(file, max(0, _HEAD_LINES - len(lines)))
    return [line.removeprefix("\ufeff") for line in lines]


def read_chunk(file: TextIO) -> str:
    """The next few megabytes of whole lines."""
    return file.read(CHUNK_CHARACTERS) + file.readline()
