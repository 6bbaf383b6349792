"""Files of named arrays, opened without reading the data: npy, npz, fvecs and its kin, fbin."""

import math
import tokenize
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from fewbits.io.items import batch_rows

_VALUE_TYPES = {
    ".fvecs": "<f4",
    ".ivecs": "<i4",
    ".bvecs": "u1",
    ".fbin": "<f4",
    ".u8bin": "u1",
    ".i8bin": "i1",
}
# Deflate cannot shrink data more than 1,032 times.
MAX_COMPRESSION = 2000


@dataclass(frozen=True)
class Stored:
    """An array on disk. `read` takes a slice of its rows, with both ends given."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[slice], NDArray[Any]]

    @classmethod
    def of(cls, array: NDArray[Any]) -> "Stored":
        """An array that is already in memory."""
        array = np.atleast_1d(array)
        return cls(array.shape, array.dtype, array.__getitem__)

    def whole(self) -> NDArray[Any]:
        """All the rows."""
        return self.read(slice(0, self.shape[0]))


Arrays = dict[str, Stored]


def check_size(claimed: int, available: int) -> None:
    """Refuse a header that claims more than the file can hold, before anything is allocated."""
    if not 0 <= claimed <= available:
        raise ValueError(f"it is cut short or damaged: its header claims {claimed:,} bytes of data")


@contextmanager
def open_npy(path: Path) -> Iterator[Arrays]:
    """The one array of an npy file."""
    with path.open("rb") as file:
        yield {"X": _npy_array(file, path.stat().st_size, path)}


@contextmanager
def open_npz(path: Path) -> Iterator[Arrays]:
    """The arrays of an npz file. `numpy.load` would read each of them whole."""
    with zipfile.ZipFile(path) as archive:
        limit = MAX_COMPRESSION * path.stat().st_size
        yield {
            member.filename.removesuffix(".npy"): _npy_array(
                archive.open(member), min(member.file_size, limit)
            )
            for member in archive.infolist()
            if member.filename.endswith(".npy")
        }


def _npy_array(file: IO[bytes], n_bytes: int, path: Path | None = None) -> Stored:
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    try:
        shape, column_major, dtype = read_header(file)
    except (SyntaxError, TypeError, tokenize.TokenError):
        raise ValueError("the header of an array in it is damaged") from None
    shape, start = shape or (1,), file.tell()
    if not dtype.hasobject:
        check_size(math.prod(shape) * max(1, dtype.itemsize) if min(shape) >= 0 else -1, n_bytes - start)

    def read(rows: slice) -> NDArray[Any]:
        if dtype.hasobject:
            raise ValueError(
                "an array in it holds pickled objects, which could run code; save it with .astype(str)"
            )
        if column_major and path:  # A fresh map each time, or the pages read would count as our memory.
            return np.array(np.memmap(path, dtype, "r", start, shape, "F")[rows], order="C")
        row_bytes = math.prod(shape[1:]) * dtype.itemsize
        file.seek(start + rows.start * row_bytes)
        data = file.read((rows.stop - rows.start) * row_bytes)
        return np.frombuffer(data, dtype).reshape(rows.stop - rows.start, *shape[1:])

    if column_major and not path and not dtype.hasobject:
        return Stored.of(np.frombuffer(file.read(), dtype).reshape(shape, order="F"))
    return Stored(shape, dtype, read)


@contextmanager
def open_vecs(path: Path) -> Iterator[Arrays]:
    """fvecs, ivecs and bvecs: each row is its length as an int32, then its values."""
    dtype, n_bytes = np.dtype(_VALUE_TYPES[path.suffix.lower()]), path.stat().st_size
    (width,) = _read_header(path, "<i4", 1)
    batch_rows(width)
    record = np.dtype([("width", "<i4"), ("values", dtype, (width,))])
    if n_bytes % record.itemsize:
        raise ValueError(
            f"it is cut short or damaged: {n_bytes:,} bytes are not whole rows of {width:,} values"
        )

    def read(rows: slice) -> NDArray[Any]:
        records = np.fromfile(path, record, rows.stop - rows.start, offset=rows.start * record.itemsize)
        if (wrong := np.flatnonzero(records["width"] != width)).size:
            claimed = records["width"][wrong[0]]
            raise ValueError(
                f"row {rows.start + wrong[0]} claims {claimed:,} values, but row 0 has {width:,}"
            )
        return np.ascontiguousarray(records["values"])

    yield {"X": Stored((n_bytes // record.itemsize, width), dtype, read)}


@contextmanager
def open_bin(path: Path) -> Iterator[Arrays]:
    """fbin, u8bin and i8bin: the numbers of rows and of columns as uint32, then the values."""
    dtype, n_bytes = np.dtype(_VALUE_TYPES[path.suffix.lower()]), path.stat().st_size - 8
    n_rows, width = _read_header(path, "<u4", 2)
    if n_rows * width * dtype.itemsize != n_bytes:
        raise ValueError(
            f"it is cut short or damaged: its header claims {n_rows:,} rows of {width:,} values, but "
            f"{n_bytes:,} bytes follow"
        )

    def read(rows: slice) -> NDArray[Any]:
        count, offset = (rows.stop - rows.start) * width, 8 + rows.start * width * dtype.itemsize
        return np.fromfile(path, dtype, count, offset=offset).reshape(-1, width)

    yield {"X": Stored((n_rows, width), dtype, read)}


def _read_header(path: Path, dtype: str, count: int) -> list[int]:
    header = np.fromfile(path, dtype, count).tolist()
    if len(header) < count:
        raise ValueError("it is too short to hold a header")
    return header
