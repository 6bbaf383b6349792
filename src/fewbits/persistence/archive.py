"""The saved form: an uncompressed zip of one JSON manifest and numbered ``.npy`` arrays."""

import io
import json
import math
import zipfile
from os import PathLike
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from fewbits.persistence.atomic import whole_file
from fewbits.persistence.tree import ARRAY_KINDS, flatten, rebuild

FORMAT_VERSION = 1

_MANIFEST = "fewbits.json"


class DamagedFileError(ValueError):
    """A file is damaged, or is not what it was taken for."""


class NewerFormatError(ValueError):
    """A file was written by a later version of fewbits."""

    def __init__(self, name: object, version: int = 0, known: int = 0) -> None:
        reason = f" has format version {version}, but this fewbits reads up to {known}: upgrade fewbits"
        super().__init__(f"{name}{reason if version else ''}")


def save(model: Any, path: str | PathLike[str]) -> None:
    """Save a frozen encoder or extractor, or an estimator with all that it has learned.

    An earlier file at `path` is replaced only once the new one is whole and on disk.

    >>> import tempfile, fewbits as fb
    >>> hasher = fb.OnlineHasher(n_bits=16, random_state=0).fit(np.eye(4))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fb.save(hasher, f"{folder}/hasher.npz")
    ...     fb.load(f"{folder}/hasher.npz").partial_fit(np.eye(4), list("abab")).labels_
    ('a', 'b')
    """
    if isinstance(model, str | PathLike):
        raise ValueError("save takes the model first and the path second")
    with whole_file(Path(path), overwrite=True) as scratch, scratch.open("wb") as file:
        _write(model, file)


def load(path: str | PathLike[str]) -> Any:
    """Load what `save` wrote. Only fewbits' own classes are built, and no code from the file is run."""
    with Path(path).open("rb") as file:
        return _read(file, path)


def to_bytes(model: Any) -> bytes:
    """The contents of the file that `save` would write."""
    file = io.BytesIO()
    _write(model, file)
    return file.getvalue()


def from_bytes(data: bytes | memoryview, name: object) -> Any:
    """The inverse of `to_bytes`. Errors blame the file called `name`."""
    return _read(io.BytesIO(data), name)


def _write(model: Any, file: IO[bytes]) -> None:
    arrays: list[NDArray[Any]] = []
    manifest = {"version": FORMAT_VERSION, "model": flatten(model, arrays)}
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest, allow_nan=False))
        for number, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=True) as member:
                little_endian = array.astype(array.dtype.newbyteorder("<"), copy=False)
                np.lib.format.write_array(member, little_endian, version=(1, 0), allow_pickle=False)


def _read(file: IO[bytes], name: object) -> Any:
    try:
        n_bytes = file.seek(0, io.SEEK_END)
        with zipfile.ZipFile(file) as archive:
            members = archive.infolist()
            if _MANIFEST not in archive.namelist():
                raise ValueError(f"it has no {_MANIFEST}")
            if any(member.compress_type != zipfile.ZIP_STORED for member in members):
                raise ValueError("it is compressed")
            if sum(max(member.file_size, member.compress_size) for member in members) > n_bytes:
                raise ValueError("it claims to hold more bytes than it has")
            manifest = json.loads(archive.read(_MANIFEST))
            if manifest["version"] > FORMAT_VERSION:
                raise NewerFormatError(name, manifest["version"], FORMAT_VERSION)
            arrays = {number: _read_array(archive, f"{number}.npy") for number in range(len(members) - 1)}
        return rebuild(manifest["model"], arrays)
    except (NewerFormatError, ImportError):
        raise
    except Exception as error:  # Constructors and parsers meet arbitrary values here, and fail in any way.
        reason = error if isinstance(error, ValueError | zipfile.BadZipFile) else repr(error)
        raise DamagedFileError(f"{name} is damaged or was not saved by fewbits: {reason}") from error


def _read_array(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    member = io.BytesIO(archive.read(name))  # This checks its CRC.
    np.lib.format.read_magic(member)
    shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(member)
    data = member.getvalue()
    if dtype.kind not in ARRAY_KINDS or not dtype.itemsize:
        raise ValueError(f"it holds an array of {dtype}")
    if math.prod(shape) * dtype.itemsize != len(data) - member.tell() or max(shape, default=0) > 2**31:
        raise ValueError(f"an array claims the shape {shape}, but has {len(data) - member.tell()} bytes")
    values = np.frombuffer(data, dtype, offset=member.tell()).astype(dtype.newbyteorder("="))
    return values.reshape(shape, order="F" if fortran_order else "C")
