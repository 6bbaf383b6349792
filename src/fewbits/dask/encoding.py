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
    finished folder is replaced only with `overwrite`.
    """
    frozen = encoder.freeze() if hasattr(encoder, "encode") else None
    if not isinstance(frozen, FrozenEncoder):
        raise ValueError(f"expected a fitted or frozen encoder, got {encoder!r}")
    saved, folder = to_bytes(frozen), Folder(path, storage_options)
    partitions = plan_partitions(X, y, ids, options, storage_options)
    folder.claim()
    if MANIFEST in folder.names():
        if not overwrite:
            raise FileExistsError(
                f"{folder.url} already holds finished shards; pass overwrite to replace them"
            )
        folder.keep_only(folder.names() - {MANIFEST})
    folder.write(ENCODER, saved)

    job = (shared(frozen), digest_of(saved), shared(folder))
    tasks = [
        dask.delayed(_encode_part)(partition, number, *job) for number, partition in enumerate(partitions)
    ]
    parts = compute(tasks, "Encoding", progress)
    folder.keep_only({ENCODER, *(name(n) for n in range(len(parts)) for name in (part_name, receipt_name))})
    folder.write_manifest(Manifest(digest_of(saved), parts))
    return sum(part.n_rows for part in parts)


def _encode_part(
    partition: Partition, number: int, encoder: FrozenEncoder, encoder_digest: str, folder: Folder
) -> Part:
    fingerprint = partition.fingerprint()
    source = fingerprint and digest_of(ascii((encoder_digest, fingerprint)).encode())
    with suppress(OSError, ValueError, TypeError):  # Without a receipt that holds, the part is made again.
        earlier = Part(**json.loads(folder.read(receipt_name(number))))
        if source and earlier.source == source:
            folder.read(part_name(number), earlier.digest)
            return earlier

    names: dict[str, None] = {}

    def rows(ids: list[str], vectors: Any, y: Any) -> tuple[Any, ...]:
        labels = parse_labels(y, len(ids)).as_text()
        names.update(dict.fromkeys(map(str, labels.names)))
        return ids, labels.tuples(), encoder.encode(vectors)

    sink = pa.BufferOutputStream()
    n_rows = write_code_table(sink, (rows(*batch) for batch in partition.batches()), encoder)
    data = sink.getvalue()
    part = Part(source, digest_of(data), n_rows, list(names))
    folder.write(part_name(number), data)
    folder.write(receipt_name(number), json.dumps(asdict(part)).encode())
    return part
