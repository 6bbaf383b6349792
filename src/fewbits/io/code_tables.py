"""The Parquet table of ids, labels and packed codes, which exports and shards share."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute
import pyarrow.parquet

from fewbits.codes import Codes, code_shape
from fewbits.frozen import FrozenEncoder
from fewbits.labels import Labels


def write_code_table(target: Any, batches: Iterable[tuple[Any, ...]], encoder: FrozenEncoder) -> int:
    """Write batches of ``(ids, tuples of labels, codes)`` to a path or stream, and count the rows."""
    code = pa.binary(math.prod(code_shape(encoder.n_bits, encoder.kind)))
    facts = {"n_bits": str(encoder.n_bits), "kind": encoder.kind, "label_bits": str(encoder.label_bits)}
    schema = pa.schema({"id": pa.string(), "labels": pa.list_(pa.string()), "code": code}, metadata=facts)
    n_rows = 0
    with pyarrow.parquet.ParquetWriter(target, schema) as writer:
        for ids, labels, codes in batches:
            column = pa.Array.from_buffers(code, len(ids), [None, pa.py_buffer(np.ascontiguousarray(codes))])
            writer.write_batch(pa.record_batch([ids, labels, column], schema=schema))
            n_rows += len(ids)
    return n_rows


def read_code_table(data: bytes, names: Sequence[str]) -> tuple[pa.ChunkedArray, Labels, Codes]:
    """The ids, labels and codes of a whole table, whose labels are all among `names`."""
    table = pyarrow.parquet.ParquetFile(pa.BufferReader(data)).read(use_threads=False)
    facts = table.schema.metadata
    shape = code_shape(int(facts[b"n_bits"]), facts[b"kind"].decode())
    codes = np.frombuffer(
        table["code"].combine_chunks().buffers()[1], np.uint8, len(table) * math.prod(shape)
    )
    lists = table["labels"].combine_chunks()
    classes = pyarrow.compute.index_in(lists.flatten(), pa.array(names, pa.string()))
    labels = Labels(tuple(names), np.array(lists.offsets, np.int64), np.array(classes, np.int64))
    return table["id"], labels, codes.reshape(-1, *shape)
