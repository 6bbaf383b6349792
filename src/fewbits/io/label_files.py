"""Labels from a second file: beside their ids, or in the order of the rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from fewbits.io.arrays import ARRAY_LABEL_NAMES, array_labels, class_names_of, open_arrays
from fewbits.io.formats import TABLES, format_of
from fewbits.io.items import Items, RowLabels
from fewbits.io.options import ID_NAMES, ReadOptions, find_name, fold, listing
from fewbits.io.values import as_labels, composed

_KEY_NAMES = (*ID_NAMES, "filename", "file name", "file", "image", "path")


@dataclass(frozen=True)
class LabelFile:
    """The labels of a second file, and their ids if it has any."""

    name: str
    labels: list[RowLabels]
    ids: list[str] | None = None

    def attach(self, batches: Iterator[Items], has_ids: bool) -> Iterator[Items]:
        """The batches with these labels, matched by id if both files have ids."""
        return self._by_id(batches, self.ids) if self.ids and has_ids else self._in_order(batches)

    def _in_order(self, batches: Iterator[Items]) -> Iterator[Items]:
        n_rows = 0
        for batch in batches:
            n_rows += len(batch)
            if n_rows > len(self.labels):
                n_rows += sum(map(len, batches))
                break
            yield replace(batch, labels=self.labels[n_rows - len(batch) : n_rows])
        if n_rows != len(self.labels):
            raise ValueError(f"it has {n_rows:,} rows, but {self.name} has labels for {len(self.labels):,}")

    def _by_id(self, batches: Iterator[Items], ids: list[str]) -> Iterator[Items]:
        by_id: dict[str, list[str]] = {}
        for id_, labels in zip(ids, self.labels, strict=True):  # An id on several rows has several labels.
            by_id.setdefault(composed(id_), []).extend([labels] if isinstance(labels, str) else labels or ())
        for batch in batches:
            found = []
            for id_, item in zip(batch.ids, batch.inputs, strict=True):
                keys = _names_of_image(composed(id_)) if isinstance(item, Path) else [composed(id_)]
                if (key := next((key for key in keys if key in by_id), None)) is None:
                    raise ValueError(f"{self.name} has no row for {id_!r}; a blank label there means none")
                found.append(by_id[key])
            yield replace(batch, labels=as_labels(found, None))


def _names_of_image(id_: str) -> list[str]:
    """``photos/cat/1.jpg``, ``cat/1.jpg``, ``1.jpg`` and ``1``."""
    parts = id_.split("/")
    return [*("/".join(parts[start:]) for start in range(len(parts))), Path(id_).stem]


def read_label_file(path: Path, options: ReadOptions) -> LabelFile:
    """Read a table with a label column, a list of one label a line, or an array."""
    if format_of(path) in TABLES:
        return _read_table(path, options)
    with open_arrays(path) as arrays:
        values = arrays[_choose(list(arrays), options)].whole()
        values = values.ravel() if values.ndim == 2 and 1 in values.shape else values
        return LabelFile(path.name, array_labels(values, class_names_of(arrays), options.label_separator))


def _choose(names: list[str], options: ReadOptions) -> str:
    name = find_name(names, options.label_column, ARRAY_LABEL_NAMES)
    if name is None and len(names) != 1:
        raise ValueError(f"pass --label-column to name the labels among {listing(names)}")
    return name or names[0]


def _read_table(path: Path, options: ReadOptions) -> LabelFile:
    from fewbits.io.tables import read_sheets, texts

    own = ReadOptions(
        id_column=options.id_column, label_column=options.label_column, encoding=options.encoding
    )
    first, sheets = read_sheets(path, replace(own, header=False), [])
    known = {fold(name) for name in (options.label_column or "", *ARRAY_LABEL_NAMES) if name}
    is_bare_list = first.delimiter and len(first.columns) == 1
    if is_bare_list and fold(first.column("1")[0].as_py()) not in known:
        own = ReadOptions()
    else:
        first, sheets = read_sheets(path, own, [])
    names = list(first.columns)
    key = find_name(names, None, [own.id_column] if own.id_column else _KEY_NAMES)
    label = _choose([name for name in names if name != key], own)
    ids, labels = [], []
    for sheet in sheets:
        ids += texts(sheet, key) if key else []
        labels += as_labels(sheet.column(label).to_pylist(), options.label_separator)
    return LabelFile(path.name, labels, ids if key else None)
