"""Which columns of a table hold the ids, the labels and the vectors or text."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import pyarrow as pa

from fewbits.io.options import TEXT_NAMES, VECTOR_NAMES, ReadOptions, find_name, fold, listing
from fewbits.io.sheet import Sheet

_SAMPLE_ROWS = 20
_ROW_COUNTER = re.compile(r"unnamed: \d+|index( level \d+)?|ids?|.+ id")
_NUMBERED = re.compile(r"(.*?)(\d+)(\W*)")
# Loose on purpose: a column of "(2.5)" or "12 kg" is refused at its first cell, not quietly left out.
_NUMERIC = re.compile(
    r"[-+(\u2212$€£]{0,2}[.,]?\d[\d.,'\s]*(e[-+]?\d+)?([-)%]|\s\S{1,3})?|nan", re.IGNORECASE
)
_LIST = re.compile(r"[\[{(]\s*[-+.\d][^a-df-z]{0,40}|([-+]?[\d.]+(e[-+]?\d+)?[\s,;]+){3}", re.IGNORECASE)


@dataclass(frozen=True)
class Columns:
    """The names of the columns in use. `vectors` is empty if there is a `text` column.

    `spare` are those that continue the vectors' series, as x2 does x0 and x1, but were not chosen.
    """

    id: str | None
    label: str | None
    text: str | None
    vectors: list[str]
    spare: list[str]


def choose_columns(sheet: Sheet, options: ReadOptions, notes: list[str]) -> Columns:
    """Follow the options, and fill in what they leave open from the names and the first cells."""
    names = list(sheet.columns)
    named = {find_name(names, name or "") for name in (options.id_column, options.label_column)}
    text = find_name(names, options.text_column)
    vectors = _match(names, options.vector_patterns, named)
    if text and vectors:
        raise ValueError("pass either --text-column or --vector-columns, not both")
    free = [name for name in names if name not in {*named, text, *vectors}]
    id_ = find_name(names if options.id_column else free, options.id_column, options.usual_names("id"))
    label = find_name(
        names if options.label_column else free, options.label_column, options.usual_names("label")
    )
    free = [name for name in free if name not in (id_, label)]
    if not (text or vectors):
        text, vectors = _as_before(free, options.like)
    if not (text or vectors):
        vectors = _guess_vectors(sheet, free)
        is_list = len(vectors) == 1 and holds_lists(sheet.columns[vectors[0]])
        if options.like.get("text") or (len(vectors) < 2 and not is_list):
            text, vectors = find_name(free, None, TEXT_NAMES), []
        if not (text or vectors):
            raise ValueError(
                f"found neither vectors nor text among the columns {listing(names)}; pass --text-column or "
                "--vector-columns, or --delimiter or --skip-rows if those are not the columns"
            )
        used = {text, *vectors}
        unused = [name for name in free if name not in used and not fold(name).startswith("unnamed:")]
        if unused or (len(vectors) > 1 and _series(vectors) != vectors):
            source = f"text from {text!r}" if text else f"vectors from {listing(vectors)}"
            notes.append(f"Took {source}, and left out {listing(unused)}." if unused else f"Took {source}.")
    return Columns(id_, label, text, vectors, _rest_of_series(free, vectors))


def _as_before(names: list[str], like: Mapping[str, Any]) -> tuple[str | None, list[str]]:
    """The earlier file's text column or vector columns, if this file has them."""
    by_key = {fold(name): name for name in names}
    wanted = like.get("vectors", [])
    missing = [name for name in wanted if fold(name) not in by_key]
    if 0 < len(missing) < len(wanted):
        raise ValueError(
            f"it lacks {listing(missing)}, which the earlier vectors have; or pass --vector-columns"
        )
    text = by_key.get(fold(like["text"])) if like.get("text") else None
    exact = set(names)
    vectors = [] if missing else [name if name in exact else by_key[fold(name)] for name in wanted]
    spare = set(map(fold, like.get("spare", ())))
    if more := [name for name in _rest_of_series(names, vectors) if fold(name) not in spare]:
        raise ValueError(f"it has {listing(more)}, which the earlier vectors lack; or pass --vector-columns")
    return text, vectors


def _rest_of_series(names: list[str], vectors: list[str]) -> list[str]:
    """If the vectors are a numbered series, its other members among `names`."""
    if len(vectors) < 2 or len(_series(vectors)) < len(vectors):
        return []
    chosen = set(vectors)
    series = _series([*vectors, *(name for name in names if name not in chosen)])
    return [name for name in series if name not in chosen] if vectors[0] in series else []


def _match(names: list[str], patterns: list[str], taken: set[str | None]) -> list[str]:
    chosen: list[str] = []
    exact = set(names)
    for pattern in patterns:
        if pattern in exact:
            chosen.append(pattern)
        elif "*" in pattern or "?" in pattern:
            found = [name for name in names if name not in taken and fnmatchcase(fold(name), fold(pattern))]
            if not found:
                raise ValueError(f"no column matches {pattern!r}; there are {listing(names)}")
            chosen += _series(found) if len(_series(found)) == len(found) else found
        else:
            chosen.append(find_name(names, pattern) or pattern)
    return chosen


def _guess_vectors(sheet: Sheet, names: list[str]) -> list[str]:
    """The one column of lists; else a numbered series, if that is most of the numbers; else all of them."""
    if lists := [name for name in names if holds_lists(sheet.columns[name])]:
        chosen = lists[0] if len(lists) == 1 else find_name(lists, None, VECTOR_NAMES)
        if chosen is None:
            raise ValueError(f"the columns {listing(lists)} all hold lists; pass --vector-columns")
        return [chosen]
    names = [name for name in names if not _ROW_COUNTER.fullmatch(fold(name))]
    numeric = [name for name in names if _holds_numbers(sheet.columns[name])]
    series = _series(names)
    n_shared = len(set(series).intersection(numeric))
    if 2 * n_shared <= len(numeric) or n_shared < 2:
        return numeric
    # A damaged column of x0, x1, ... is an error. Without a header, all columns are numbered.
    return numeric if series[0] == "1" and len(series) > n_shared else series


def _series(names: list[str]) -> list[str]:
    """The longest run of names like x0, x1, ..., in order of their numbers."""
    series = defaultdict(list)
    for name in names:
        if match := _NUMBERED.fullmatch(fold(name)):
            series[match[1], match[3]].append((int(match[2]), name))
    longest: list[tuple[int, str]] = max(series.values(), key=len, default=[])
    return [name for _, name in sorted(longest)]


def is_text(kind: pa.DataType) -> bool:
    """Whether an Arrow type is one of the kinds of string."""
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def is_number(kind: pa.DataType) -> bool:
    """Whether an Arrow type is one of the kinds of number."""
    types = pa.types
    return types.is_floating(kind) or types.is_integer(kind) or types.is_decimal(kind)


def holds_lists(column: pa.Array) -> bool:
    """Whether the cells are lists of numbers, as such or written out."""
    if isinstance(column, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray):
        return _holds_numbers(column[:1].flatten() if column[0].is_valid else column.flatten())
    return is_text(column.type) and _mostly(column, _LIST.match)


def _holds_numbers(column: pa.Array) -> bool:
    return is_number(column.type) or (is_text(column.type) and _mostly(column, _NUMERIC.fullmatch))


def _mostly(column: pa.Array, test: Callable[[str], object]) -> bool:
    cells = [cell.strip() for cell in column[:_SAMPLE_ROWS].to_pylist() if cell and cell.strip()]
    return bool(cells) and 2 * sum(1 for cell in cells if test(cell)) >= len(cells)
