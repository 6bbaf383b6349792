"""Labels from a second file: beside their ids, or in the order of the rows."""

import csv
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fewbits.io.arrays import ARRAY_LABEL_NAMES, array_labels, class_names_of, open_arrays
from fewbits.io.formats import TABLES, format_of
from fewbits.io.headers import UNDIVIDED
from fewbits.io.images import name_as_text
from fewbits.io.items import Items, RowLabels
from fewbits.io.options import ID_NAMES, ReadOptions, find_name, listing
from fewbits.io.values import as_labels, as_tuple, composed

_KEY_NAMES = (*ID_NAMES, "filename", "file name", "file", "image", "path")


@dataclass(frozen=True)
class LabelFile:
    """The labels of a second file, their ids if it has any, and what people should hear about it."""

    name: str
    labels: list[RowLabels]
    ids: list[str] | None = None
    notes: Sequence[str] = ()

    def attach(self, batches: Iterator[Items], has_ids: bool) -> Iterator[Items]:
        """The batches with these labels, matched by id if both have ids. Rows without ids take these."""
        return self._by_id(batches, self.ids) if self.ids and has_ids else self._in_order(batches)

    def _in_order(self, batches: Iterator[Items]) -> Iterator[Items]:
        n_rows = 0
        for batch in batches:
            if isinstance(batch.inputs[0], Path) and len(batch) > 1:
                raise ValueError(
                    f"a folder has no order, so {self.name} must name each image; pass --id-column"
                )
            n_rows += len(batch)
            if n_rows > len(self.labels):
                n_rows += sum(map(len, batches))
                break
            rows = slice(n_rows - len(batch), n_rows)
            yield replace(batch, ids=self.ids[rows] if self.ids else batch.ids, labels=self.labels[rows])
        if n_rows != len(self.labels):
            fault = f"it has {n_rows:,} rows, but {self.name} has labels for {len(self.labels):,}"
            if len(self.labels) == n_rows + 1:
                fault += "; if its first line is a heading, pass it as --label-column"
            raise ValueError(fault)

    def _by_id(self, batches: Iterator[Items], ids: list[str]) -> Iterator[Items]:
        by_id: dict[str, list[str]] = {}
        for id_, labels in zip(ids, self.labels, strict=True):  # An id on several rows has several labels.
            by_id.setdefault(_key(id_), []).extend(as_tuple(labels))
        by_file_name: dict[str, list[str]] = {}
        for key in by_id:
            by_file_name.setdefault(key.rpartition("/")[2], []).append(key)
        for batch in batches:
            found = []
            for id_, item in zip(batch.ids, batch.inputs, strict=True):
                keys = _names_of_image(item, id_, by_file_name) if isinstance(item, Path) else [_key(id_)]
                if (match := next((key for key in keys if key in by_id), None)) is None:
                    raise ValueError(f"{self.name} has no row for {id_!r}; a blank label there means none")
                found.append(by_id[match])
            yield replace(batch, labels=as_labels(found, None))


def _key(id_: str) -> str:
    return composed(id_).replace("\\", "/").removeprefix("./")


def _names_of_image(path: Path, id_: str, by_file_name: dict[str, list[str]]) -> list[str]:
    """``/data/photos/cat/1.jpg`` down to ``1.jpg`` and ``1``, then its path before the folder was moved."""
    parts, id_ = _key(name_as_text(str(path))).split("/"), _key(id_)
    moved = [key for key in by_file_name.get(parts[-1], []) if key.endswith(f"/{id_}")]
    tails = ("/".join(parts[start:]) for start in range(len(parts)))
    return [*tails, Path(id_).stem, *(moved if len(moved) == 1 else [])]


def read_label_file(path: Path, options: ReadOptions) -> LabelFile:
    """Read a table with a label column, a list of one label a line, or an array."""
    if format_of(path) in TABLES:
        return _read_table(path, options)
    if format_of(path) == "images":
        raise ValueError("--labels takes a table, a list or an array, not a folder or an image")
    with open_arrays(path) as arrays:
        values = arrays[_choose(list(arrays), options)].whole()
        values = values.ravel() if values.ndim == 2 and 1 in values.shape else values
        return LabelFile(path.name, array_labels(values, class_names_of(arrays), options.label_separator))


def _choose(names: list[str], options: ReadOptions) -> str:
    name = find_name(names, options.label_column or None, [*options.usual_names("label"), *ARRAY_LABEL_NAMES])
    if name is None and len(names) != 1:
        raise ValueError(f"pass --label-column to name the labels among {listing(names)}")
    return name or names[0]


def _read_table(path: Path, options: ReadOptions) -> LabelFile:
    from fewbits.io.column_kinds import find_row_names
    from fewbits.io.columns import find_role
    from fewbits.io.tables import read_sheets

    own = ReadOptions(
        id_column=options.id_column,
        label_column=options.label_column or None,
        encoding=options.encoding,
        like={"label": options.like.get("label") or None},
    )
    notes: list[str] = []
    first, sheets, cells = read_sheets(path, own, notes)
    names = [name for name in first.columns if not name.startswith("Unnamed: ")]
    key_names = [own.id_column] if own.id_column else options.usual_names("id")
    key = None
    if own.id_column != "":
        key = find_name(names, None, [*key_names, *_KEY_NAMES]) or find_row_names(first)
    is_named = (
        key or own.label_column or find_name(names, None, [*own.usual_names("label"), *ARRAY_LABEL_NAMES])
    )
    is_list = len(first.columns) == 1 or (path.suffix.lower() == ".txt" and first.delimiter != "\t")
    if first.delimiter and is_list and not is_named:
        bare = ReadOptions(header=False, delimiter=UNDIVIDED, encoding=options.encoding)
        names, notes = ["1"], []
        first, sheets, cells = read_sheets(path, bare, notes)
    names = [name for name in names if name != key]
    label = (len(names) > 1 and find_role(names, "label", own)) or _choose(names, own)
    if not key and (others := [name for name in names if name != label]):
        notes.append(f"Matched its rows in order. To match them by {listing(others, 3)}, pass --id-column.")
    ids: list[str] = []
    by_row: dict[int, RowLabels] = {}
    for sheet in sheets:
        ids += cells.ids(sheet, key) if key else []
        by_row.update(
            zip(sheet.row_numbers, cells.labels(sheet, label, options.label_separator), strict=True)
        )
    if first.delimiter and len(first.columns) == 1 and not key:
        by_row |= dict.fromkeys(_rows_of_empty_quotes(path, options.encoding))
    labels = [by_row[row] for row in sorted(by_row)]
    return LabelFile(path.name, labels, ids if key else None, [f"{path.name}: {note}" for note in notes])


def _rows_of_empty_quotes(path: Path, encoding: str | None) -> list[int]:
    """In one column, ``""`` is how a missing value is told from a blank line."""
    from fewbits.io.text_files import open_text

    with open_text(path, encoding, []) as file:
        return [number for number, row in enumerate(csv.reader(file), 1) if row == [""]]
