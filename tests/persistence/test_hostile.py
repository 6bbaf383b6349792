"""Damaged and hostile files are refused at once, and none runs code."""

import io
import json
import pickle
import tracemalloc
import zipfile

import numpy as np
import pytest
from sklearn.base import clone

import fewbits as fb
from fewbits.persistence import DamagedFileError, from_bytes, to_bytes


def npy(array=None, shape=None):
    file = io.BytesIO()
    if shape is None:
        np.save(file, array)
    else:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
    return file.getvalue()


def archive(model, *arrays, version=1, compression=zipfile.ZIP_STORED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", compression) as zipped:
        manifest = model if isinstance(model, str) else json.dumps({"version": version, "model": model})
        zipped.writestr("fewbits.json", manifest)
        for number, array in enumerate(arrays):
            zipped.writestr(f"{number}.npy", array)
    return file.getvalue()


def instance(name, **fields):
    return {"type": "object", "class": name, "fields": fields}


def encoder(n_features, *stages):
    return instance("FrozenEncoder", n_features=n_features, stages={"type": "tuple", "items": list(stages)})


FIRST, SECOND = ({"type": "array", "number": number} for number in range(2))
SCATTER = [npy(np.full((1, 1), 9, np.uint32)), npy(np.ones((1, 1), np.float32))]
HOSTILE = {
    "a foreign class": archive(instance("Popen", args="true")),
    "a dotted name": archive(instance("os.system")),
    "a replaced method": archive(instance("OnlineHasher", freeze=1)),
    "a classifier that skips its checks": archive(
        {"type": "object", "class": "KNEC", "state": {"type": "dict", "keys": ["predict"], "values": [1]}}
    ),
    "a pickled array": archive(FIRST, npy(np.array([print], object))),
    "a pickle": pickle.dumps(print),
    "an array of a petabyte": archive(FIRST, npy(shape=(10**15,))),
    "an empty array of a petabyte": archive(
        encoder(1, instance("Linear", weights=FIRST)), npy(shape=(0, 10**15))
    ),
    "an array used twice": archive([FIRST, FIRST], npy(np.ones(9))),
    "a compression bomb": archive(FIRST, npy(np.zeros(10**6)), compression=zipfile.ZIP_DEFLATED),
    "endless nesting": archive('{"version": 1, "model": ' + "[" * 100_000),
    "absurd features": archive(encoder(10**12)),
    "absurd bits": archive(instance("OnlineHasher", n_bits=10**12)),
    "an absurd index": archive(
        {"type": "object", "class": "Index", "state": [10**12, "binary", "hamming", 0, []]}
    ),
    "absurd width": archive(encoder(1 << 22, instance("SideBySide", stages=[instance("UnitLength")] * 999))),
    "a mean that broadcasts": archive(
        encoder(1 << 22, instance("Centre", mean=FIRST)), npy(np.ones((9999, 1)))
    ),
    "stages that do not fit": archive(encoder(3, instance("Linear", weights=FIRST)), npy(np.ones((4, 8)))),
    "a column out of bounds": archive(
        encoder(1, instance("Scatter", columns=FIRST, signs=SECOND, n_components=2)), *SCATTER
    ),
    "someone else's arrays": npy(np.ones(3)),
    "nothing": b"",
}


@pytest.mark.parametrize("name", HOSTILE)
def test_refused_in_little_memory(name, tmp_path):
    (path := tmp_path / "hostile.npz").write_bytes(HOSTILE[name])
    fb.OnlineHasher, fb.Index, fb.SparseProjection  # noqa: B018 (importing is not what is measured)
    tracemalloc.start()
    try:
        with pytest.raises(DamagedFileError, match=r"hostile\.npz"):
            fb.load(path)
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()


def test_a_classifier_whose_classes_are_out_of_bounds():
    model = fb.KNEC().fit([[0.5, 1], [1, 0.5]], ["a", "b"])
    model.exemplars_.classes[1] = 10**6
    with pytest.raises(DamagedFileError, match="exemplars"):
        from_bytes(to_bytes(model), "model")


LEARNERS = [
    fb.baselines.MIHash(8),
    fb.baselines.HMOH(8),
    fb.baselines.BSODH(8),
    fb.OnlineHasher(8),
    fb.DSBOH(8),
]


@pytest.mark.parametrize("hasher", LEARNERS, ids=repr)
@pytest.mark.parametrize(("field", "number"), [("classes", 10**9), ("classes", -1), ("offsets", 10**6)])
def test_waiting_labels_that_are_out_of_bounds(hasher, field, number):
    model = clone(hasher).partial_fit(np.eye(4), list("abab"))
    getattr(model.batcher_.pieces[0][1], field)[1] = number
    with pytest.raises(DamagedFileError, match=r"class number|labels"):
        from_bytes(to_bytes(model), "model")


def test_a_hasher_that_knows_fewer_labels_than_its_rows_have():
    model = fb.OnlineHasher(8).partial_fit(np.eye(4), list("abcd"))
    model.labels_ = ("a",)
    with pytest.raises(DamagedFileError, match="labels"):
        from_bytes(to_bytes(model), "model")


@pytest.mark.parametrize(
    "model", [fb.KNEC(), fb.baselines.MIHash(8), fb.baselines.BSODH(8, batch_size=250)], ids=repr
)
def test_no_array_may_be_cut_short_or_lengthened(model, rng):
    whole = zipfile.ZipFile(io.BytesIO(to_bytes(model.fit(rng.normal(size=(260, 3)), np.arange(260) % 4))))
    manifest, *arrays = map(whole.read, whole.namelist())
    for number, data in enumerate(arrays):
        array = np.load(io.BytesIO(data))
        for changed in (array[:1], np.concatenate([array, array])):
            with pytest.raises(DamagedFileError):
                from_bytes(
                    archive(manifest.decode(), *arrays[:number], npy(changed), *arrays[number + 1 :]), "m"
                )


def test_pairs_without_classes_and_a_second_fit_are_no_damage(rng):
    X = rng.normal(size=(2000, 3))
    for hasher in (fb.baselines.HMOH(8, n_anchors=5), fb.baselines.OKH(8, n_anchors=5)):
        hasher.fit(X, np.arange(2000) % 2).set_params(n_bits=4).fit(np.eye(4), list("abab"))
        from_bytes(to_bytes(hasher.set_params(n_bits=16)), "model")
    from_bytes(to_bytes(hasher.partial_fit_pairs(np.eye(4), np.eye(4), [1, 0, 1, 1])), "model")


def test_a_newer_format_says_to_upgrade():
    with pytest.raises(ValueError, match=r"model has format version 2.*upgrade"):
        from_bytes(archive(None, version=2), "model")


def test_any_flip_or_cut_gives_the_same_encoder_or_an_error(rng):
    X = rng.normal(size=(9, 6))
    whole = to_bytes(
        fb.Encoder(fb.SparseProjection(5, random_state=0), fb.TernaryQuantizer()).fit(X).freeze()
    )
    refused = 0
    for position in range(len(whole)):
        damaged = bytearray(whole)
        damaged[position] ^= rng.integers(1, 256)
        try:
            assert to_bytes(from_bytes(damaged, "model")) == whole
        except DamagedFileError:
            refused += 1
        with pytest.raises(DamagedFileError):
            from_bytes(whole[:position], "model")
    assert refused > len(whole) * 0.7


def test_a_manifest_with_any_value_swapped_gives_an_encoder_or_an_error(rng):
    X = rng.normal(size=(20, 6))
    whole = zipfile.ZipFile(
        io.BytesIO(to_bytes(fb.OnlineHasher(16, label_bits=8).fit(X, [0, 1] * 10).freeze()))
    )
    manifest, *arrays = map(whole.read, whole.namelist())
    tree = json.loads(manifest)["model"]

    def places(node):
        for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
            yield node, key
            yield from places(node[key])

    for node, key in list(places(tree)):
        kept = node[key]
        for node[key] in (None, -1, 10**18, 0.5, "x", [], {}, FIRST):
            try:
                loaded = from_bytes(archive(tree, *arrays), "model")
            except DamagedFileError:
                continue
            assert len(loaded.encode(X)) == 20
        node[key] = kept
