"""Encoding partitions into a folder of shards."""

import json
import os
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import dask
import pyarrow as pa

from fewbits.dask.folder import ENCODER, MANIFEST, Folder, Manifest, Part, digest_of, part_name, receipt_name
from fewbits.dask.partitions import Partition, plan_partitions
from fewbits.dask.tasks import compute, shared
from fewbits.frozen import FrozenEncoder
from fewbits.io.code_tables import write_code_table
from fewbits.labels import parse_labels
from fewbits.persistence import to_bytes


def encode(
    encoder: Any,
    X: Any,
    path: str | os.PathLike[str],
    y: Any = None,
    *,
    ids: Any = None,
    overwrite: bool = False,
    progress: bool = False,
    storage_options: dict[str, Any] | None = None,
    **options: Any,
) -> int:
    """Write the ids, labels and codes of each partition of `X` to Parquet, and return the number of items.

    `encoder` is fitted or frozen, and is saved in the folder too. `X`, `y` and `options` are as in `fit`;
    `ids` goes with an array, whose items are otherwise named by their row numbers. `storage_options` go to
    fsspec. An interrupted job can be run again, and then skips the input files that it had finished. A
    finished folder is replaced only with `overwrite`, once all the new parts are written.
    """
    frozen = encoder.freeze() if hasattr(encoder, "encode") else None
    if not isinstance(frozen, FrozenEncoder):
        raise ValueError(f"expected a fitted or frozen encoder, got {encoder!r}")
    saved, folder = to_bytes(frozen), Folder(path, storage_options)
    partitions = plan_partitions(X, y, ids, options, storage_options)
    folder.claim()
    is_finished = MANIFEST in folder.names()
    if is_finished and not overwrite:
        raise FileExistsError(f"{folder.url} already holds finished shards; pass overwrite to replace them")
    target = folder.replacement() if is_finished else folder
    target.write(ENCODER, saved)

    job = (shared(frozen), digest_of(saved), shared(target), shared(folder) if is_finished else None)
    tasks = [
        dask.delayed(_encode_part)(partition, number, *job) for number, partition in enumerate(partitions)
    ]
    parts = compute(tasks, "Encoding", progress)
    names = {ENCODER, *(name(number) for number in range(len(parts)) for name in (part_name, receipt_name))}
    if is_finished:
        folder.take(target, names)
    folder.keep_only(names)
    folder.write_manifest(Manifest(digest_of(saved), parts))
    return sum(part.n_rows for part in parts)


def _encode_part(
    partition: Partition,
    number: int,
    encoder: FrozenEncoder,
    encoder_digest: str,
    folder: Folder,
    replaced: Folder | None,
) -> Part:
    fingerprint = partition.fingerprint()
    source = fingerprint and digest_of(ascii((encoder_digest, fingerprint)).encode())
    if found := _earlier_part(folder, number, source):
        return found[0]
    found = _earlier_part(replaced, number, source) if replaced else None
    part, data = found or _new_part(partition, encoder, source)
    folder.write(part_name(number), data)
    folder.write(receipt_name(number), json.dumps(asdict(part)).encode())
    return part


def _earlier_part(folder: Folder, number: int, source: str | None) -> tuple[Part, bytes] | None:
    """The receipt and contents of a part, if it is whole and was made from `source`."""
    with suppress(OSError, ValueError, TypeError):
        part = Part(**json.loads(folder.read(receipt_name(number))))
        if source and part.source == source:
            return part, folder.read(part_name(number), part.digest)
    return None


def _new_part(partition: Partition, encoder: FrozenEncoder, source: str | None) -> tuple[Part, pa.Buffer]:
    names: dict[str, None] = {}

    def rows(ids: list[str], vectors: Any, y: Any) -> tuple[Any, ...]:
        labels = parse_labels(y, len(ids)).as_text()
        names.update(dict.fromkeys(map(str, labels.names)))
        return ids, labels.tuples(), encoder.encode(vectors)

    sink = pa.BufferOutputStream()
    n_rows = write_code_table(sink, (rows(*batch) for batch in partition.batches()), encoder)
    data = sink.getvalue()
    return Part(source, digest_of(data), n_rows, list(names)), data
