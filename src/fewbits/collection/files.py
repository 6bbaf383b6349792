"""Files into a collection, read in the same way as the files before them."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fewbits.collection.columns import worth_remembering
from fewbits.collection.photos import Photos
from fewbits.collection.writing import Writer
from fewbits.io.images import absolute
from fewbits.io.items import Items, Reading
from fewbits.io.reader import read_batches
from fewbits.io.values import composed

if TYPE_CHECKING:
    from fewbits.collection import Added, Collection


def read_for(collection: "Collection", path: str | os.PathLike[str], **options: Any) -> Reading:
    """`fewbits.io.read_batches`, with the collection's earlier columns, and inputs in the form it takes.

    The reading's `columns` are only those that `add_file` would make the collection remember.
    """
    known = collection.columns
    reading = read_batches(path, like=known, **options)
    reading.columns = worth_remembering(reading.columns, known, options)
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
    batches: Iterator[Items] = reading.in_steps("Reading" if progress else None)
    if label is not None:
        batches = (replace(batch, labels=[composed(label.strip())] * len(batch)) for batch in batches)
    if isinstance(reading.first.inputs[0], Path):
        photos = Photos(absolute(reading.path), labelled=label is not None or reading.has_label_file)
        return collection._add(photos.noting(batches), metadata, reading.columns, photos.write)
    rows = ((batch.ids, batch.inputs, batch.labels) for batch in batches)
    return collection._add(rows, metadata, reading.columns, Writer.add)
