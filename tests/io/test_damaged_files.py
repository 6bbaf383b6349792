"""Damaged and hostile files give a ValueError at once, and run nothing."""

import io
import pickle
import tracemalloc
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
from sample_files import WRITERS

import fewbits as fb

FUZZED = [name for name in WRITERS if name.endswith(("vecs", "bin", "npy", "npz", "h5", "csv", "jsonl"))]


def mutations(content, rng, count):
    for _ in range(count):
        changed = bytearray(content)
        for _ in range(rng.integers(1, 4)):
            place = rng.integers(min(len(changed), rng.choice([8, 128, 10**6])) or 1)
            size = rng.choice([1, 1, 4, 10**6])
            changed[place : place + size] = rng.bytes(rng.choice([0, min(size, 4), min(size, 4)]))
        yield bytes(changed)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", FUZZED)
def test_a_mutated_file_gives_finite_rows_or_an_error_that_names_it(tmp_path, rng, name):
    path = tmp_path / name
    WRITERS[name](path)
    for content in mutations(path.read_bytes(), rng, 100):
        path.write_bytes(content)
        try:
            items = fb.io.read(path)
        except ValueError as error:
            assert str(error).startswith(str(path))  # noqa: PT017
        else:
            assert len(items.ids) == len(items.vectors) > 0
            assert np.isfinite(items.vectors).all()


@pytest.mark.parametrize("name", ["items.fvecs", "items.bvecs", "items.fbin", "items.npy"])
def test_every_cut_inside_a_row_is_noticed(tmp_path, name):
    WRITERS[name](tmp_path / name)
    content = (tmp_path / name).read_bytes()
    for size in range(len(content)):
        if not (name.endswith("vecs") and size and size % (len(content) // 12) == 0):
            (tmp_path / name).write_bytes(content[:size])
            with pytest.raises(ValueError, match=name):
                fb.io.read(tmp_path / name)


def npy_header(shape, kind="<f4"):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(file, {"descr": kind, "fortran_order": False, "shape": shape})
    return file.getvalue()


def npz_of(path, content):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("X.npy", content)


def hollow_hdf5(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("X", (10**12, 100), "f4", chunks=(10, 100))


ABSURD = {
    "wide.fvecs": lambda path: path.write_bytes(np.int32([2**31 - 1, 0]).tobytes()),
    "negative.bvecs": lambda path: path.write_bytes(np.int32([-4, 0]).tobytes()),
    "zero.fvecs": lambda path: path.write_bytes(bytes(400)),
    "uneven.fvecs": lambda path: path.write_bytes(np.int32([1, 0, 3, 0, 0, 0]).tobytes()),
    "long.fbin": lambda path: path.write_bytes(np.uint32([2**32 - 1, 2**32 - 1, 0]).tobytes()),
    "hollow.fbin": lambda path: path.write_bytes(np.uint32([2**32 - 1, 0]).tobytes()),
    "long.npy": lambda path: path.write_bytes(npy_header((10**12, 100))),
    "hollow.npy": lambda path: path.write_bytes(npy_header((10**12, 0))),
    "long.npz": lambda path: npz_of(path, npy_header((10**12, 100))),
    "hollow.h5": hollow_hdf5,
}


@pytest.mark.parametrize("name", ABSURD)
def test_an_absurd_header_is_refused_before_memory_is_taken(tmp_path, name):
    ABSURD[name](tmp_path / name)
    read = fb.io.read
    tracemalloc.start()
    with pytest.raises(ValueError, match=rf"{name}: .*(claims|between 1 and)"):
        read(tmp_path / name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000_000


class LeavesAMark:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "labels.npz", "bare.npy"])
def test_a_pickle_is_never_run(tmp_path, name):
    trap = np.array([LeavesAMark(tmp_path / "ran")] * 2)
    np.save(tmp_path / "a.npy", trap)
    np.savez(tmp_path / "a.npz", X=trap)
    np.savez(tmp_path / "labels.npz", X=np.eye(2), y=trap)
    (tmp_path / "bare.npy").write_bytes(pickle.dumps(trap))
    with pytest.raises(ValueError, match=r"pickled|magic"):
        fb.io.read(tmp_path / name)
    assert not (tmp_path / "ran").exists()


def test_hdf5_does_not_read_another_file(tmp_path):
    (tmp_path / "other").write_bytes(bytes(16))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("X", (4, 4), "u1", external=[(tmp_path / "other", 0, 16)])
    with pytest.raises(ValueError, match="another file"):
        fb.io.read(tmp_path / "a.h5")


@pytest.mark.parametrize("ending", ["parquet", "npz", "h5", "mat", "csv.gz"])
def test_a_file_of_another_format_is_named(tmp_path, ending):
    (tmp_path / f"a.{ending}").write_text("id,x\n" * 100)
    with pytest.raises(ValueError, match=f"a.{ending}: "):
        fb.io.read(tmp_path / f"a.{ending}")
