"""Which columns of a table hold the ids, the labels and the vectors or text."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from fewbits.io.column_kinds import counts_rows, find_row_names, holds_lists, holds_numbers
from fewbits.io.options import ROLES, VECTOR_NAMES, ReadOptions, find_name, fold, listing
from fewbits.io.sheet import Sheet

_COUNTER_NAME = re.compile(r"#|unnamed: [\d.]+|index|(index )?level \d+|ids?|.+ id")
_CAMEL_CASE_ID = re.compile(r".*[a-z]I[dD]")
_NUMBERED = re.compile(r"(.*?)(\d+)(\W*)")


@dataclass(frozen=True)
class Columns:
    """The names of the columns in use. `vectors` is empty if there is a `text` column.

    `spare` are all the others: a later file may have them too, and they stay out of use.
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
    if not (text or vectors) and sheet.has_header:
        text, vectors = _as_before(_without(names, *named), options.like)
    free = _without(names, *named, text, *vectors)
    id_, label = (
        find_role(names if options.column(role) else free, role, options) for role in ("id", "label")
    )
    if not id_ and options.id_column is None and not options.like.get("id"):
        id_ = row_names if (row_names := find_row_names(sheet)) in free else None
    free = _without(free, id_, label)
    if not (text or vectors):
        text, vectors = _guess_inputs(sheet, free, options)
        unused = [name for name in _without(free, text, *vectors) if not name.startswith("Unnamed:")]
        if unused or (len(vectors) > 1 and _series(vectors) != vectors):
            source = f"text from {text!r}" if text else f"vectors from {listing(vectors)}"
            notes.append(f"Took {source}, and left out {listing(unused)}." if unused else f"Took {source}.")
    return Columns(id_, label, text, vectors, _without(free, text, *vectors))


def find_role(names: list[str], role: str, options: ReadOptions) -> str | None:
    """The column that an option names; else the earlier file's; else one with a usual name."""
    earlier = options.like.get(role)
    if options.column(role) is not None or not earlier or options.like.get(f"{role}_is_a_hint"):
        return find_name(names, options.column(role), options.usual_names(role))
    if found := find_name(names, None, [earlier, f"{earlier}s", earlier.removesuffix("s")]):
        return found
    spare = set(map(fold, options.like.get("spare", ())))
    if other := find_name([name for name in names if fold(name) not in spare], None, ROLES[role]):
        to_decline = "" if role == "text" else f", or --{role}-column '' for none"
        raise ValueError(
            f"it has no column {earlier!r}, as earlier files do; pass --{role}-column {other!r} to use that "
            f"one{to_decline}"
        )
    return None


def _without(names: list[str], *taken: str | None) -> list[str]:
    unwanted = set(taken)
    return [name for name in names if name not in unwanted]


def _guess_inputs(sheet: Sheet, names: list[str], options: ReadOptions) -> tuple[str | None, list[str]]:
    """The text column or the vector columns, where neither an option nor an earlier file names them."""
    # A lone column cannot be mistaken for another.
    text = find_role(names, "text", options if len(sheet.columns) > 1 else ReadOptions())
    vectors = [] if options.like.get("text") else _guess_vectors(sheet, _without(names, text))
    if len(vectors) == 1 and not holds_lists(sheet.columns[vectors[0]]):
        vectors = []
    if not (text or vectors):
        raise ValueError(
            f"found neither vectors nor text among the columns {listing(list(sheet.columns))}; pass "
            "--text-column or --vector-columns, or --delimiter or --skip-rows if those are not the columns"
        )
    if not vectors:
        return text, []
    has_own_order = len(vectors) == 1 or _series(vectors) == vectors
    earlier, spare = options.like.get("vectors"), set(map(fold, options.like.get("spare", ())))
    if earlier and sheet.has_header and not (has_own_order and spare.isdisjoint(map(fold, vectors))):
        raise ValueError(
            f"it has {listing(vectors)}, where earlier files have {listing(earlier)}; rename them, or pass "
            "--vector-columns with the names in the earlier order"
        )
    if text and not has_own_order:
        raise ValueError(
            f"the items could be the text in {text!r} or the numbers in {listing(vectors)}; pass "
            "--text-column or --vector-columns"
        )
    return None, vectors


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
    names = [
        name for name in names if not (_COUNTER_NAME.fullmatch(fold(name)) or _CAMEL_CASE_ID.fullmatch(name))
    ]
    numeric = [name for name in names if holds_numbers(sheet.columns[name])]
    if not sheet.has_header:  # All its columns are numbered, and only the first is likely to be an index.
        return _without(numeric, "1") if counts_rows(sheet.column("1")) else numeric
    series = _series(names)
    n_shared = len(set(series).intersection(numeric))
    if 2 * n_shared > len(numeric) and n_shared > 1:
        return series  # With its damaged columns, which are then reported.
    return [name for name in numeric if not counts_rows(sheet.columns[name])]


def _series(names: list[str]) -> list[str]:
    """The longest run of names like x0, x1, ..., in order of their numbers."""
    series = defaultdict(list)
    for name in names:
        if match := _NUMBERED.fullmatch(fold(name)):
            series[match[1], match[3]].append((int(match[2]), name))
    longest: list[tuple[int, str]] = max(series.values(), key=len, default=[])
    return [name for _, name in sorted(longest)]
