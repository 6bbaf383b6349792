"""What a user can say about a file. Nothing heavy is imported here, so the command's help stays quick."""

import os
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

# The names that a column or array is taken by when no option names one, best first.
ID_NAMES = ("id", "ids")
LABEL_NAMES = ("label", "labels", "class", "category", "target")
TEXT_NAMES = ("text",)
ROLES = {"id": ID_NAMES, "label": LABEL_NAMES, "text": TEXT_NAMES}
VECTOR_NAMES = ("embedding", "embeddings", "vector", "vectors", "features")


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The keywords of `read` and `read_batches`. A column's name also serves for an array's.

    Attributes
    ----------
    id_column, label_column, text_column
        Names, in any letter case. An empty name means that the file has no such column.
    vector_columns
        Names or patterns such as ``"x*"``: several columns of numbers, or one of lists.
    labels
        A second file that holds the labels, in the same order or beside their ids.
    label_separator
        What divides several labels in one cell, such as ``"|"``.
    split
        ``"train"`` or ``"test"``, for a file that marks its test rows.
    delimiter, decimal, encoding, skip_rows, header
        How a text table is written. Each is worked out from the file unless it is given.
    like
        The `Reading.columns` of an earlier file. They are used, in their order, where this file has them,
        and no column of another name takes their place unasked.
    """

    id_column: str | None = None
    label_column: str | None = None
    text_column: str | None = None
    vector_columns: str | Sequence[str] | None = None
    labels: str | os.PathLike[str] | None = None
    label_separator: str | None = None
    split: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    skip_rows: int | None = None
    header: bool | None = None
    like: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.split not in (None, "train", "test"):
            raise ValueError(f"the split must be 'train' or 'test', got {self.split!r}")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"the decimal mark must be '.' or ',', got {self.decimal!r}")
        if self.delimiter in ("tab", "\\t"):
            object.__setattr__(self, "delimiter", "\t")
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise ValueError(f"the delimiter must be one character or 'tab', got {self.delimiter!r}")
        if self.skip_rows is not None and self.skip_rows < 0:
            raise ValueError(f"the number of rows to skip must be at least 0, got {self.skip_rows}")
        for role in ROLES:
            if self.column(role) is None and self.like.get(role) == "":
                object.__setattr__(self, f"{role}_column", "")

    def column(self, role: str) -> str | None:
        """The option for the ``"id"``, ``"label"`` or ``"text"`` column."""
        return getattr(self, f"{role}_column")

    def usual_names(self, role: str) -> list[str]:
        """The names to try for a role if no option names its column."""
        return [name for name in (self.like.get(role), *ROLES[role]) if name]

    @property
    def vector_patterns(self) -> list[str]:
        """`vector_columns` as a list. One string may hold several names with commas between them."""
        columns = self.vector_columns or []
        return columns.split(",") if isinstance(columns, str) else list(columns)


@lru_cache(maxsize=1 << 13)  # A wide table's names are compared many times over.
def fold(name: str) -> str:
    """The form in which names are compared: letter case, spacing and look-alike characters do not count.

    Nor does the ``#`` that `numpy.savetxt` puts before a header.
    """
    plain = unicodedata.normalize("NFKC", name).casefold().replace("_", " ")
    return " ".join(plain.removeprefix("#").split() or plain.split())


def find_name(names: Sequence[str], wanted: str | None, defaults: Iterable[str] = ()) -> str | None:
    """The one of `names` that an option asks for; without the option, the first default that is there."""
    if wanted == "":
        return None
    if wanted in names:
        return wanted
    folded = [fold(name) for name in names]
    for candidate in defaults if wanted is None else [wanted]:
        if matches := [name for name, key in zip(names, folded, strict=True) if key == fold(candidate)]:
            if len(matches) > 1:
                raise ValueError(f"{candidate!r} could mean any of {listing(matches)}; name one exactly")
            return matches[0]
    if wanted is not None:
        raise ValueError(f"there is nothing named {wanted!r}, only {listing(names)}")
    return None


def listing(names: Sequence[str], most: int = 8) -> str:
    """A few names for a message."""
    shown = ", ".join(repr(name[:60]) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
