"""GloVe's and word2vec's text files: a word and its numbers on each line. A quote or comma is just a word."""

import re
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from fewbits.io.options import ReadOptions
from fewbits.io.sheet import Sheet
from fewbits.io.text_files import open_text, read_chunk, read_head

_COUNTS = re.compile(r"\d+ \d+\s*")
_WORD_AND_NUMBERS = re.compile(r'(?!"\S*" )\S+( -?\d[-+.\de]*){4,}\s*')


def holds_word_vectors(lines: list[str]) -> bool:
    """Whether the first lines of a file are such. Words that repeat are labels, in a table."""
    lines = [line for line in _without_counts(lines) if line.strip()]
    words = [line.partition(" ")[0] for line in lines]
    is_worded = 2 * sum(word.isalpha() for word in words) > len(words) == len(set(words))
    return is_worded and all(map(_WORD_AND_NUMBERS.fullmatch, lines))


def read_word_vectors(path: Path, options: ReadOptions, notes: list[str]) -> Iterator[Sheet]:
    """The words as the names of rows, and the numbers as one column of lists."""
    with open_text(path, options.encoding, notes) as file:
        lines, first = _without_counts(read_head(file)), 1
        while lines:
            if rows := {n: line.partition(" ") for n, line in enumerate(lines, first) if line.strip()}:
                words, _, vectors = zip(*rows.values(), strict=True)
                columns = {"Unnamed: 0": pa.array(words), "vector": pa.array(vectors)}
                yield Sheet(columns, list(rows), has_header=False)
            first += len(lines)
            lines = text.removesuffix("\n").split("\n") if (text := read_chunk(file)) else []


def _without_counts(lines: list[str]) -> list[str]:
    """word2vec's first line, which counts the words and the numbers, is made blank."""
    return ["", *lines[1:]] if lines and _COUNTS.fullmatch(lines[0]) else lines
