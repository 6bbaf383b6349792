"""One small data set, and a writer for each format. A writer returns the options that its file needs."""

import json

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import scipy.io

VECTORS = np.random.default_rng(0).integers(0, 128, (12, 5)).astype(np.float32)
IDS = ["007", "7", "o'brien/é.jpg", *(f"item {row}" for row in range(9))]
LABELS = ["007", "7", "café"] * 4

_ROWS = list(zip(IDS, LABELS, VECTORS.tolist(), strict=True))
_RECORDS = [{"id": id_, "label": label, "embedding": vector} for id_, label, vector in _ROWS]
_NAMES = [f"x{column}" for column in range(5)]


def write_matlab_73(path, variables):
    """As MATLAB's ``save -v7.3`` lays a file out."""
    with h5py.File(path, "w", userblock_size=512) as file:

        def put(name, values, kind):
            file[name] = values
            file[name].attrs["MATLAB_class"] = np.bytes_(kind)
            return file[name].ref

        for name, value in variables.items():
            if isinstance(value, list):
                texts = [np.frombuffer(text.encode("utf-16-le"), "<u2")[:, None] for text in value]
                cells = [put(f"#refs#/{name}{row}", text, "char") for row, text in enumerate(texts)]
                put(name, np.array([cells], h5py.ref_dtype), "cell")
            else:
                put(name, value.T.astype(float), "double")


def _text(content):
    return lambda path: path.write_text(content, encoding="utf-8")


def _columns(delimiter):
    rows = [["id", "label", *_NAMES], *([id_, label, *map(str, vector)] for id_, label, vector in _ROWS)]
    return _text("".join(delimiter.join(row) + "\n" for row in rows))


def _hdf5(path):
    with h5py.File(path, "w") as file:
        file["embeddings"], file["ids"], file["labels"] = VECTORS, IDS, LABELS


def _vecs(dtype):
    width = np.int32(5).tobytes()
    return lambda path: path.write_bytes(b"".join(width + row.astype(dtype).tobytes() for row in VECTORS))


def _bin(dtype):
    return lambda path: path.write_bytes(np.uint32([12, 5]).tobytes() + VECTORS.astype(dtype).tobytes())


def _with_options(write, second_file=False):
    def writer(path):
        write(path)
        if not second_file:
            return {}
        path.with_name("labels.txt").write_text("\n".join(LABELS), encoding="utf-8")
        return {"labels": path.with_name("labels.txt")}

    return writer


_WHOLE = {
    "columns.csv": _columns(","),
    "columns.tsv": _columns("\t"),
    "list.csv": _text(
        "id,label,v\n" + "".join(f'{id_},{label},"{vector}"\n' for id_, label, vector in _ROWS)
    ),
    "list.jsonl": _text("".join(json.dumps(record) + "\n" for record in _RECORDS)),
    "array.json": _text(json.dumps(_RECORDS, indent=1)),
    "list.parquet": lambda path: pq.write_table(pa.Table.from_pylist(_RECORDS), path),
    "columns.parquet": lambda path: pq.write_table(
        pa.table({"id": IDS, "label": LABELS, **dict(zip(_NAMES, VECTORS.T, strict=True))}), path
    ),
    "arrays.npz": lambda path: np.savez_compressed(path, X=VECTORS, y=LABELS, ids=IDS),
    "arrays.h5": _hdf5,
    "version5.mat": lambda path: scipy.io.savemat(
        path, {"X": VECTORS, "y": np.array(LABELS, object), "id": IDS}
    ),
    "version73.mat": lambda path: write_matlab_73(path, {"X": VECTORS, "y": LABELS, "id": IDS}),
}
_BARE = {
    "items.npy": lambda path: np.save(path, VECTORS),
    "items.txt": lambda path: np.savetxt(path, VECTORS),
    "items.fvecs": _vecs("<f4"),
    "items.bvecs": _vecs("u1"),
    "items.ivecs": _vecs("<i4"),
    "items.fbin": _bin("<f4"),
    "items.u8bin": _bin("u1"),
    "items.i8bin": _bin("i1"),
}
WRITERS = {name: _with_options(write, name in _BARE) for name, write in (_WHOLE | _BARE).items()}
