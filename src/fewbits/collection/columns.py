"""The columns that a collection remembers, so that a later file or data frame is read as the first was."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import NDArray

from fewbits.collection.store import Store
from fewbits.io.options import fold, listing
from fewbits.validation import check_vectors

_OPTIONS = {"id": "id_column", "label": "label_column", "separator": "label_separator"}
_INPUTS = ("text", "vectors", "spare")


def read_columns(store: Store) -> dict[str, Any]:
    return json.loads(store.read("columns").tobytes() or b"{}")


def worth_remembering(
    found: Mapping[str, Any], known: Mapping[str, Any], options: Mapping[str, Any]
) -> dict[str, Any]:
    """Those of a file's columns that are the first in their role, or that an option names."""
    chosen: dict[str, Any] = {}
    for role, option in _OPTIONS.items():
        if options.get(option) == "":
            chosen[role] = ""
        elif found.get(role) and (options.get(option) or role not in known):
            chosen[role] = found[role]
    if options.get("text_column") or options.get("vector_columns") or "vectors" not in known:
        chosen |= {role: found[role] for role in _INPUTS if role in found}
    return chosen


def remember(store: Store, chosen: Mapping[str, Any], known: Mapping[str, Any]) -> None:
    """Store the columns of items that were read when the collection had those `known`."""
    now = read_columns(store)
    if "vectors" in chosen and now.get("vectors") not in (known.get("vectors"), chosen["vectors"]):
        raise ValueError(f"another writer has just chosen the columns of {store.database.path}: try again")
    if (merged := now | dict(chosen)) != now:
        store.restart("columns", json.dumps(merged).encode())


def names_of(X: Any) -> list[str]:
    """The column names of a data frame, or of one row of it. Numbers are no names, as in scikit-learn."""
    names = getattr(X, "column_names", getattr(X, "columns", ()))
    if hasattr(X, "iloc") and X.ndim == 1 and len(X) and not hasattr(X.iloc[0], "__len__"):
        names = X.index
    return list(names) if all(isinstance(name, str) for name in names) else []


def in_order(X: Any, names: list[str], wanted: Sequence[str]) -> NDArray[Any]:
    """A data frame's vectors, with its columns in the order of those `wanted`."""
    vectors = check_vectors(X)
    if names == wanted or len(wanted) < 2:  # A single column holds whole vectors.
        return vectors
    for form in (str, fold):
        places = {form(name): place for place, name in enumerate(names)}
        if len(places) == len(names) and sorted(places) == sorted(map(form, wanted)):
            return vectors[:, [places[form(name)] for name in wanted]]
    raise ValueError(
        f"the vectors have the columns {listing(names)}, but the collection's are {listing(wanted)}: "
        "choose those, or pass an array to go by position"
    )
