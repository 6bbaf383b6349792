import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

import fewbits as fb


@pytest.fixture(scope="session")
def items(digits):
    """Digits in class order, so that most partitions lack most classes, and some queries."""
    X, y = digits
    order = np.argsort(y[100:], kind="stable") + 100
    return X[order].astype(np.float32), y[order], X[:100], y[:100]


@pytest.fixture(scope="session")
def hasher(items):
    return fb.OnlineHasher(24, label_bits=16, n_anchors=128, random_state=0).fit(*items[:2])


@pytest.fixture
def parquet_folder(items, tmp_path):
    X, y, *_ = items
    folder = tmp_path / "items"
    folder.mkdir()
    (folder / "_SUCCESS").touch()
    for number, rows in enumerate(np.array_split(np.arange(len(X)), 11)):
        table = pa.table({"id": [f"{row:05}" for row in rows], "label": y[rows], "vector": list(X[rows])})
        pyarrow.parquet.write_table(table, folder / f"part.{number}.parquet")
    return folder
