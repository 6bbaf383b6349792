"""The ids and labels of image files. One file is one item, by whichever way it is added.

An image replaces the item that came from its real path, or one with its bytes whose file is gone.
"""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np

from fewbits.collection.results import Added
from fewbits.collection.snapshot import Catalogue
from fewbits.collection.sources import Source, append_sources, read_sources
from fewbits.collection.staging import NewItems
from fewbits.collection.store import Store
from fewbits.collection.writing import Writer
from fewbits.io.images import name_as_text
from fewbits.io.items import Items
from fewbits.io.options import listing
from fewbits.io.values import composed


@dataclass
class Photos:
    """The images of one add, from the folder or file `path`. With `labelled`, the user gave their labels."""

    path: Path
    labelled: bool
    images: list[Path] = field(default_factory=list)
    files: list[tuple[str, str]] = field(default_factory=list)  # Real paths and digests.

    def noting(self, batches: Iterable[Items]) -> Iterator[tuple[None, Any, Any]]:
        """The batches without ids, since those depend on what the collection holds once it is locked."""
        for batch in batches:
            yield None, batch.inputs, batch.labels
            self.images += batch.inputs
            self.files += map(_identify, batch.inputs)

    def write(self, writer: Writer, new: NewItems) -> Added:
        stored = writer.mirror.catalogue(writer.store)
        sources = read_sources(writer.store, stored.roster.alive)
        old_ids = _ids_at(stored, sources)
        names = {source.root: old_ids[row].partition("/")[0] for row, source in sources.items()}
        rows = _earlier_rows(self.files, sources)

        root, down = _find_root(self.path, names)
        parts = [[*map(name_as_text, (down / image.relative_to(self.path)).parts)] for image in self.images]
        own_ids = {old_ids[row] for row in rows if row >= 0}
        own_name = name_as_text((root if down.parts else self.path).name)
        ids = _choose_ids(root, own_name, parts, names, own_ids, set(old_ids.values()) - own_ids)

        labels: list[Any] | None = None
        if not self.labelled:
            if down.parts:
                self._check_one_reading(root, down)
            labels = [composed(path[0]) if len(path) > 1 else None for path in parts]
            for place, row in enumerate(rows):
                # Its folder says nothing new, so the labels that it was given stand.
                if row >= 0 and (labels[place] is None or old_ids[row].split("/")[1:] == parts[place]):
                    labels[place] = stored.roster.labels_at(np.array([row]))[0]
        new.rename(ids, labels)
        added = writer.add(new, np.array(rows))
        first_row = writer.store.head.n_rows - len(new)
        new_sources = (Source(str(root), *file) for file in self.files)
        append_sources(writer.store, dict(enumerate(new_sources, first_row)))
        return added

    def _check_one_reading(self, root: Path, down: Path) -> None:
        """Nothing tells ``photos/cat/2024/1.jpg`` from ``data/train/cat/1.jpg``."""
        below = [image.relative_to(self.path).parts for image in self.images]
        if all(len(parts) > 1 for parts in below):
            raise ValueError(
                f"{self.path} is part of {root}, whose subfolders are labels already. To label these images "
                f"so, pass --label {down.parts[0]!r}; to label them "
                f"{listing(sorted({parts[0] for parts in below}), 3)}, first delete the items of {root.name}"
            )


def files_by_id(store: Store, stored: Catalogue) -> dict[str, Path]:
    """Where each item's image was when it was added."""
    sources = read_sources(store, stored.roster.alive)
    return {id_: Path(sources[row].path) for row, id_ in _ids_at(stored, sources).items()}


def _ids_at(stored: Catalogue, rows: Iterable[int]) -> dict[int, str]:
    return dict(zip(rows, stored.ids.take(np.fromiter(rows, np.int64)), strict=True))


def _identify(image: Path) -> tuple[str, str]:
    """A link to one image counts as a copy, since that is how an image is put in two classes."""
    with image.open("rb") as file:
        return str(image.parent.resolve() / image.name), hashlib.file_digest(file, "sha256").hexdigest()[:32]


def _earlier_rows(files: list[tuple[str, str]], sources: dict[int, Source]) -> list[int]:
    """The row that each file already has, or -1. No row is given twice."""
    by_path, moved = defaultdict(list), defaultdict(list)
    digests = {digest for _, digest in files}
    for row, source in reversed(sources.items()):
        by_path[source.path].append(row)
        if source.digest in digests and not os.path.lexists(source.path):
            moved[source.digest].append(row)
    return [(by_path[path] or moved[digest] or [-1]).pop() for path, digest in files]


def _find_root(path: Path, known: dict[str, str]) -> tuple[Path, Path]:
    """The outermost known folder that holds `path`, or else `path` itself; and the way down from there."""
    real = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
    for way in (path, real):
        for folder in reversed(way.parents):
            if str(root := folder.resolve()) in known:
                return root, way.relative_to(folder)
    return real, Path()


def _choose_ids(
    root: Path,
    own_name: str,
    parts: list[list[str]],
    names: dict[str, str],
    own_ids: set[str],
    other_ids: set[str],
) -> list[str]:
    """Ids that no other file has. A folder keeps its name, and takes over that of the folder it once was."""
    taken = set(names.values()) - {id_.partition("/")[0] for id_ in own_ids}
    numbered = chain([own_name], (f"{own_name}~{number}" for number in count(2)))
    free = (name for name in numbered if name not in taken)
    candidates = chain([names[str(root)]], free) if str(root) in names else free
    trials = (["/".join([name, *path]) for path in parts] for name in candidates)
    return next(ids for ids in trials if other_ids.isdisjoint(ids))
