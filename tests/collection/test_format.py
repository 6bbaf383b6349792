"""Files of each format version still open, and docs/file-format.md is enough to read them."""

import io
import json
import shutil
import sqlite3
import struct
import zipfile
import zlib
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import fewbits as fb
from fewbits.collection.database import FORMAT_VERSION

FIXTURES = Path(__file__).with_name("fixtures")
VECTORS = np.sin(np.arange(12 * 6, dtype=np.float32) ** 2).reshape(12, 6).round(3)
IDS = ["007", "7", "o'brien/é.jpg", *"defghijkl"]
LABELS = [(), ("a", "b"), *[("a",), ("b",)] * 5]


def write_fixture(path):
    """Run this once for each new format version, and keep the old files."""
    with fb.Collection.create(path, fb.OnlineHasher(24, label_bits=8, random_state=0)) as shop:
        shop.add(["gone", *IDS], [np.ones(6), *VECTORS], ["c", *LABELS], metadata={"made": "for tests"})
        shop.delete(["gone"])
        fb.save(shop.encoder, path.with_suffix(".npz"))


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_each_version_opens_and_goes_on_learning(version, path):
    shop = fb.Collection.open(shutil.copy(FIXTURES / f"version-{version}.fewbits", path))
    shop.verify()
    items = shop.get(IDS)
    assert (list(shop), items.labels, shop.metadata) == (IDS, LABELS, {"made": "for tests"})
    np.testing.assert_allclose(items.vectors, VECTORS, atol=1e-3)
    for encoder in (shop.encoder, fb.load(FIXTURES / f"version-{version}.npz")):
        assert np.array_equal(encoder.encode(items.vectors), items.codes)
    assert shop.add(None, -VECTORS, ["new"] * 12).refreshed
    assert shop.search(VECTORS, k=1).ids == [[each] for each in IDS]


def test_the_documented_format_is_the_real_one(path):
    write_fixture(path)
    for file in (path, shutil.copy(FIXTURES / f"version-{FORMAT_VERSION}.fewbits", path.with_name("old"))):
        with closing(sqlite3.connect(file)) as connection:
            assert connection.execute("PRAGMA application_id").fetchone() == (0x66657762,)
            blocks = connection.execute("SELECT key, checksum, data FROM blocks ORDER BY key").fetchall()
        head, streams = json.loads(blocks[0][2]), {}
        names = [
            "recipe",
            "features",
            "metadata",
            "encoder",
            "label_sets",
            "labels",
            "deleted",
            "ids",
            "codes",
        ]
        for number, name in enumerate([*names, "vectors"], 1):
            generation, length, whole_checksum = head["streams"][name]
            own = [block for block in blocks if block[0] >> 40 == number]
            assert all(
                crc == zlib.crc32(struct.pack("<QQ", key, generation) + data) for key, crc, data in own
            )
            streams[name] = b"".join(data for _, _, data in own)
            assert (len(streams[name]), zlib.crc32(streams[name])) == (length, whole_checksum)
        label_sets = [tuple(json.loads(line)) for line in streams["label_sets"].splitlines()]
        assert np.frombuffer(streams["deleted"], "<u4").tolist() == [0]
        assert [label_sets[number] for number in np.frombuffer(streams["labels"], "<u4")[1:]] == LABELS
        assert [each.decode() for each in streams["ids"].split(b"\xff")[1:-1]] == IDS
        vectors = np.frombuffer(streams["vectors"], head["vector_type"]).reshape(-1, head["n_features"])
        np.testing.assert_allclose(vectors[1:], VECTORS, atol=1e-3)
        assert len(streams["codes"]) == 13 * 3
        manifest = json.loads(zipfile.ZipFile(io.BytesIO(streams["encoder"])).read("fewbits.json"))
        assert manifest["model"]["fields"]["label_bits"] == 8
