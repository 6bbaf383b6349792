"""Files into a collection, read in the same way as the files before them."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fewbits.io.images import absolute, name_as_text
from fewbits.io.items import Items, Reading
from fewbits.io.reader import read_batches
from fewbits.io.values import composed

if TYPE_CHECKING:
    from fewbits.collection import Added, Collection

_ROOT = "images/"


def read_for(collection: "Collection", path: str | os.PathLike[str], **options: Any) -> Reading:
    """`fewbits.io.read_batches`, with the collection's earlier columns, and inputs in the form it takes."""
    reading = read_batches(path, like=collection.metadata.get("columns", {}), **options)
    takes, first = collection.takes, reading.first
    if takes == "vectors" and not isinstance(first.inputs, list):
        reading.batches = (replace(batch, inputs=batch.vectors) for batch in reading.batches)
    elif first.kind != takes:
        raise ValueError(f"{path} holds {first.kind}, but the collection takes {takes}")
    return reading


def add_file(
    collection: "Collection",
    source: str | os.PathLike[str] | Reading,
    *,
    label: str | None = None,
    metadata: Mapping[str, Any] | None = None,
    progress: bool = False,
    **options: Any,
) -> "Added":
    """Add a whole file or folder of images, or none of it, in bounded memory.

    `label` is given to every item, and `metadata` joins the collection's. The
    other keywords are those of `fewbits.io.read`.
    """
    if isinstance(source, Reading) and options:
        raise ValueError(f"{source.path} is already open: give {', '.join(options)} to read_for")
    if label is not None and not label.strip():
        raise ValueError("the label is blank; to add items without labels, pass --label-column ''")
    reading = source if isinstance(source, Reading) else read_for(collection, source, **options)
    metadata = dict(metadata or {})
    if reading.columns:  # A file that lacks a column does not make the collection forget it.
        named = {role: name for role, name in reading.columns.items() if name}
        metadata["columns"] = collection.metadata.get("columns", {}) | named
    batches: Iterator[Items] = reading.in_steps("Reading" if progress else None)
    if isinstance(reading.first.inputs[0], Path):
        name, root = _find_root(image_roots(collection), absolute(reading.path))
        metadata[_ROOT + name] = str(root)
        is_part = root != absolute(reading.path) and not reading.has_label_file
        batches = (_under_root(batch, name, root, relabel=is_part) for batch in batches)
    if label is not None:
        batches = (replace(batch, labels=[composed(label.strip())] * len(batch)) for batch in batches)
    return collection.add_batches(
        ((batch.ids, batch.inputs, batch.labels) for batch in batches), metadata=metadata
    )


def image_roots(collection: "Collection") -> dict[str, Path]:
    """The folders and single images that were added, by the name that their ids start with."""
    entries = collection.metadata.items()
    return {key.removeprefix(_ROOT): Path(root) for key, root in entries if key.startswith(_ROOT)}


def _find_root(roots: dict[str, Path], path: Path) -> tuple[str, Path]:
    """The known folder that holds `path`; or else `path` itself, under a name that no other has."""
    for name, root in roots.items():
        if path.is_relative_to(root):
            return name, root
    own = name_as_text(path.name)
    names = chain([own], (f"{own}~{number}" for number in count(2)))
    return next(name for name in names if name not in roots), path


def _under_root(batch: Items, name: str, root: Path, *, relabel: bool) -> Items:
    """Images get the id, and with `relabel` the label, that adding their whole root would give them."""
    parts = [[name_as_text(part) for part in image.relative_to(root).parts] for image in batch.inputs]
    if relabel:
        batch = replace(batch, labels=[composed(names[0]) if len(names) > 1 else None for names in parts])
    return replace(batch, ids=["/".join([name, *names]) for names in parts])
