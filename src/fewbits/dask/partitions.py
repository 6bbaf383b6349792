"""The input of a job, as partitions that workers read for themselves."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import dask
import dask.array as da
import fsspec
import numpy as np
from dask.delayed import Delayed
from dask.utils import natural_sort_key
from fsspec.implementations.local import LocalFileSystem
from numpy.typing import NDArray

from fewbits.dask.datasets import has_rows, read_part
from fewbits.dask.tasks import shared
from fewbits.io.formats import FORMATS
from fewbits.labels import parse_labels
from fewbits.validation import check_vectors


class Batch(NamedTuple):
    ids: list[str]
    vectors: NDArray[Any]
    labels: Any


@dataclass(frozen=True)
class FilePartition:
    """One file, read in batches with the `options` of `fewbits.io.read`."""

    filesystem: fsspec.AbstractFileSystem
    path: str
    options: dict[str, Any]

    def batches(self) -> Iterator[Batch]:
        with self._local_path() as path:
            for items in read_part(path, self.path, self.options) if has_rows(path) else ():
                yield Batch(items.ids, items.vectors, items.labels)

    def fingerprint(self) -> str | None:
        """Text that changes whenever the rows may have."""
        if self.options.get("labels"):
            return None
        return repr((self.path, self.filesystem.ukey(self.path), sorted(self.options.items())))

    def columns(self) -> dict[str, Any] | None:
        """The columns that are used, or None if there are no rows."""
        with self._local_path() as path:
            return read_part(path, self.path, self.options).columns if has_rows(path) else None

    @contextmanager
    def _local_path(self) -> Iterator[Path]:
        if isinstance(self.filesystem, LocalFileSystem):
            yield Path(self.path)
            return
        with TemporaryDirectory() as folder:
            copy = Path(folder, PurePosixPath(self.path).name)
            self.filesystem.get_file(self.path, copy)
            yield copy


@dataclass(frozen=True)
class ArrayPartition:
    """One block of rows. Without ids, an item is named by its row number."""

    first_row: int
    vectors: NDArray[Any]
    labels: Any
    ids: Any

    def batches(self) -> Iterator[Batch]:
        stop = self.first_row + len(self.vectors)
        try:
            vectors = check_vectors(self.vectors)
        except ValueError as error:
            raise ValueError(f"in the block that starts at row {self.first_row}: {error}") from None
        ids = range(self.first_row, stop) if self.ids is None else self.ids
        if len(vectors):
            yield Batch(list(map(str, ids)), vectors, self.labels)

    def fingerprint(self) -> str | None:
        """None: nothing tells whether an array's source has changed."""
        return None

    def __sizeof__(self) -> int:
        return self.vectors.nbytes  # Dask spills and places tasks by this.


Partition = FilePartition | ArrayPartition


def plan_partitions(
    X: Any, y: Any, ids: Any, options: dict[str, Any], storage_options: dict[str, Any] | None
) -> list[Delayed]:
    """A task for each partition. Plan again for each pass, so that no pass keeps the input for the next."""
    if isinstance(X, str | os.PathLike):
        if y is not None or ids is not None:
            raise ValueError("files carry their own ids and labels: name them by id_column and label_column")
        return _plan_files(os.fspath(X), options, storage_options or {})
    if options:
        raise ValueError(f"{', '.join(options)} can only be given for files, not for an array")
    return _plan_blocks(X, y, ids)


def _plan_files(url: str, settings: dict[str, Any], storage_options: dict[str, Any]) -> list[Delayed]:
    filesystem, root = fsspec.url_to_fs(url, **storage_options)
    if filesystem.isdir(root):
        found = {path.removeprefix(root.rstrip("/")): path for path in filesystem.find(root)}
        # Spark and Dask keep their bookkeeping and unfinished files under such names.
        paths = [path for name, path in found.items() if "/_" not in name and "/." not in name]
        paths = [path for path in paths if FORMATS.get(PurePosixPath(path).suffix.lower()) == "parquet"]
    else:
        paths = [root] if filesystem.exists(root) else filesystem.glob(root)
    if not paths:
        raise FileNotFoundError(f"there are no Parquet files at {url}")
    if len(paths) > 1 and settings.get("labels"):
        raise ValueError("one file of labels cannot serve several files of vectors: use a label column")
    files = [FilePartition(filesystem, path, settings) for path in sorted(paths, key=natural_sort_key)]
    if (columns := dask.delayed(_first_columns)(shared(files)).compute()) is None:
        raise ValueError(f"the files at {url} have no rows")
    return [shared(replace(file, options={"like": columns, **settings})) for file in files]


def _first_columns(files: list[FilePartition]) -> dict[str, Any] | None:
    return next((columns for file in files if (columns := file.columns()) is not None), None)


def _plan_blocks(X: Any, y: Any, ids: Any) -> list[Delayed]:
    if not isinstance(X, da.Array) or X.ndim != 2:
        raise ValueError(f"X must be a 2-D Dask array or a path, got {type(X).__name__} {np.shape(X)}")
    if np.isnan(X.shape).any():
        raise ValueError("the sizes of X's chunks are unknown: call X.compute_chunk_sizes() first")
    if not len(X):
        raise ValueError("X has no rows")
    starts = np.cumsum([0, *X.chunks[0]]).tolist()

    def cut(name: str, column: Any, convert: Callable[[Any], Any] = np.asarray) -> list[Any]:
        if column is None:
            return [None] * X.numblocks[0]
        if len(column) != len(X):
            raise ValueError(f"{name} has {len(column):,} rows, but X has {len(X):,}")
        if isinstance(column, da.Array):
            return list(column.rechunk((X.chunks[0], *column.shape[1:])).to_delayed().ravel())
        rows = convert(column) if hasattr(column, "__array__") else column
        return [shared(rows[start : start + size]) for start, size in zip(starts, X.chunks[0], strict=False)]

    labels = cut("y", y, lambda column: parse_labels(column, len(X)))
    blocks = zip(starts, cut("X", X), labels, cut("ids", ids), strict=False)
    return [dask.delayed(ArrayPartition)(*block) for block in blocks]
