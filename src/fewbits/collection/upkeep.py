"""Making, describing, checking and copying a whole file."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fewbits.collection import extracting
from fewbits.collection.database import FORMAT_VERSION
from fewbits.collection.learning import read_recipe, split_encoder
from fewbits.collection.results import Info
from fewbits.collection.snapshot import Mirror
from fewbits.collection.store import STREAMS, Head, Store, create_store
from fewbits.collection.writing import copy_streams
from fewbits.persistence import to_bytes
from fewbits.progress import progress_bar


def create(path: Path, encoder: Any, features: Any, keep_vectors: bool, auto_refresh: bool) -> None:
    recipe, frozen, n_learned = split_encoder(encoder)
    if not keep_vectors and frozen is None:
        raise ValueError("keep_vectors=False needs a fitted encoder, as there are no vectors to learn from")
    head = Head(keep_vectors, auto_refresh, frozen.n_features if frozen else 0, size_at_refresh=n_learned)
    extractor = extracting.stored_form(features)
    with create_store(path, head) as store:
        store.append("recipe", recipe if keep_vectors else b"")
        store.append("encoder", to_bytes(frozen) if frozen else b"")
        store.append("features", extractor)


def read_metadata(store: Store) -> dict[str, Any]:
    return json.loads(store.read("metadata").tobytes() or b"{}")


def merge_metadata(store: Store, metadata: Mapping[str, Any]) -> None:
    try:
        text = json.dumps(read_metadata(store) | dict(metadata))
    except TypeError as error:
        raise ValueError(f"metadata must be a dict of JSON values: {error}") from None
    store.restart("metadata", text.encode())


def describe(store: Store, mirror: Mirror, extractor: Any, auto_refresh: bool) -> Info:
    head, roster, encoder = store.head, mirror.catalogue(store).roster, mirror.encoder(store)
    learner = " ".join(repr(read_recipe(store) if head.learns else encoder).split())
    if head.stand_in_reason is not None:
        learner = f"random rotations, until {learner} can learn: {head.stand_in_reason}"
    sizes = zip(map(str, roster.set_labels.names), roster.class_sizes.tolist(), strict=True)
    until_refresh = max(1, head.size_at_refresh - head.n_changes)
    return Info(
        path=str(store.database.path),
        format_version=FORMAT_VERSION,
        n_items=head.n_items,
        n_deleted=head.n_deleted,
        n_features=head.n_features or None,
        n_bits=encoder.n_bits if encoder else None,
        kind=encoder.kind if encoder else None,
        label_bits=encoder.label_bits if encoder else None,
        encoder=learner,
        features=None if extractor is None else repr(extractor),
        keep_vectors=head.keep_vectors,
        auto_refresh=auto_refresh,
        vector_type=head.vector_type if head.keep_vectors and head.n_rows else None,
        n_refreshes=head.n_refreshes,
        changes_until_refresh=until_refresh if auto_refresh and head.learns else None,
        file_bytes=store.database.n_bytes,
        labels={name: size for name, size in sizes if size},
    )


def verify(store: Store, progress: bool) -> None:
    """Check every block, that the streams agree with each other, and SQLite's own pages."""
    with progress_bar("Verifying", _n_bytes(store), progress) as advance:
        for name in STREAMS:
            for chunk in store.chunks(name):
                advance(len(chunk))
    Mirror(store.database, private=True).snapshot(store)
    if fault := store.table.first_fault(store.database.writable):
        raise store.database.damaged(fault)


def back_up(store: Store, path: Path, progress: bool) -> None:
    """Write a new file with the same contents. Damage stops it, and so is never copied."""
    with (
        create_store(path, store.head, store.database.file) as copy,
        progress_bar("Copying", _n_bytes(store), progress) as advance,
    ):
        copy_streams(store, copy, STREAMS, advance)


def _n_bytes(store: Store) -> int:
    return sum(stream.length for stream in store.head.streams.values())
