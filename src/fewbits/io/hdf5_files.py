"""HDF5 and MATLAB files as named arrays. From version 7.3 on, a MATLAB file is HDF5."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from fewbits.io.array_files import MAX_COMPRESSION, Arrays, Stored, check_size


@contextmanager
def open_hdf5(path: Path) -> Iterator[Arrays]:
    """The data sets of an HDF5 file. `visititems` follows no link to another file."""
    arrays: Arrays = {}
    limit = MAX_COMPRESSION * path.stat().st_size

    def take(name: str, node: Any) -> None:
        if not isinstance(node, h5py.Dataset) or node.shape is None or name.startswith("#"):
            return
        if node.external or node.is_virtual:
            raise ValueError(f"its array {name!r} points to data in another file")
        check_size(node.nbytes, limit)
        if "MATLAB_class" in node.attrs:
            arrays[name] = _matlab_array(node)
        else:
            arrays[name] = (
                Stored(node.shape, node.dtype, node.__getitem__) if node.ndim else Stored.of(node[()])
            )

    with h5py.File(path, "r") as file:
        file.visititems(take)
        yield arrays


def _matlab_array(node: h5py.Dataset) -> Stored:
    """MATLAB writes column by column, text as UTF-16 numbers, and a cell array as references."""
    kind = node.attrs["MATLAB_class"]
    if kind in (b"char", "char"):
        return Stored.of(np.array([_characters(row) for row in np.atleast_2d(node[()].T)]))
    if kind in (b"cell", "cell"):
        cells = [node.file[reference] for reference in node[()].ravel()]
        return Stored.of(np.array([_cell(cell) for cell in cells], dtype=object))
    return Stored(node.shape[::-1], node.dtype, lambda rows: node[..., rows].T)


def _cell(node: Any) -> Any:
    if not isinstance(node, h5py.Dataset) or node.attrs.get("MATLAB_empty"):
        return None
    values = node[()].ravel()
    return _characters(values) if node.attrs.get("MATLAB_class") in (b"char", "char") else values.tolist()


def _characters(codes: NDArray[Any]) -> str:
    return codes.astype("<u2").tobytes().decode("utf-16-le")


@contextmanager
def open_matlab(path: Path) -> Iterator[Arrays]:
    """The variables of a MATLAB file. Before version 7.3 the format can only be read whole."""
    if h5py.is_hdf5(path):
        with open_hdf5(path) as arrays:
            yield arrays
        return
    from scipy.io import loadmat

    try:
        variables = loadmat(path)
    except Exception as error:  # SciPy lets a dozen kinds of error out of a damaged file.
        raise ValueError(f"it is not a readable MATLAB file: {error}") from None
    yield {name: _old_array(value) for name, value in variables.items() if not name.startswith("__")}


def _old_array(value: Any) -> Stored:
    if hasattr(value, "tocsr"):
        matrix = value.tocsr()
        return Stored(matrix.shape, matrix.dtype, lambda rows: matrix[rows].toarray())
    if value.dtype == object:
        cells = (np.ravel(cell).tolist() for cell in value.ravel())
        value = np.fromiter((cell[0] if len(cell) == 1 else cell or None for cell in cells), object)
    return Stored.of(value)
