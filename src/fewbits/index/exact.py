"""`Index`: exact search over packed codes in memory."""

import threading
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fewbits.codes import KINDS, MAX_BITS, Codes, Kind, check_codes, code_shape
from fewbits.index.merge import RaggedHits
from fewbits.index.scan import Scan
from fewbits.index.sliced import SlicedCodes
from fewbits.kernels.similarity import COSINE, HAMMING, INNER, PEARSON
from fewbits.validation import check_choice, check_integer, check_number, read_only

_MEASURES = {"cosine": COSINE, "inner": INNER, "pearson": PEARSON, "hamming": HAMMING}
_ANY_DISTANCE = 2 * MAX_BITS


class Index:
    """Exact nearest neighbours among packed binary or ternary codes.

    Results are ordered by distance and then by insertion order, whatever the CPU or the number of threads.
    Any number of threads may search and add at once: a search sees a batch whole or not at all.

    Parameters
    ----------
    n_bits
        The number of positions in a code.
    kind
        "binary" or "ternary".
    metric
        "hamming" counts the bits that differ, as int32; a ternary +1 against -1 counts 2. "cosine" is
        ``1 - cosine`` as float32, with a binary code taken as 0 and 1, and a zero code at distance 1.
    prefix_bits
        The number of leading positions that a search with ``skip_prefix=True`` ignores, such as an encoder's
        label bits.

    Examples
    --------
    >>> index = Index(n_bits=8)
    >>> index.add([[0b11110000], [0b11111111], [0b11100000]])
    >>> distances, rows = index.search([[0b11110000]], k=2)
    >>> distances.tolist(), rows.tolist()
    ([[0, 1]], [[0, 2]])
    """

    def __init__(
        self,
        n_bits: int,
        *,
        kind: Kind = "binary",
        metric: Literal["hamming", "cosine"] = "hamming",
        prefix_bits: int = 0,
    ) -> None:
        check_choice("kind", kind, KINDS)
        check_choice("metric", metric, ("hamming", "cosine"))
        self.n_bits = check_integer("n_bits", n_bits, maximum=MAX_BITS)
        self.prefix_bits = check_integer("prefix_bits", prefix_bits, 0, self.n_bits)
        self.kind, self.metric = kind, metric
        masks = np.ones((2 if prefix_bits else 1, self.n_bits), bool)
        masks[-1, : self.prefix_bits] = False
        self._sliced = SlicedCodes.empty(np.tile(np.packbits(masks, axis=1), 2 if kind == "ternary" else 1))
        self._add_lock = threading.Lock()

    def __len__(self) -> int:
        return self._sliced.n_rows

    def __repr__(self) -> str:
        return f"<Index of {len(self):,} {self.kind} codes of {self.n_bits} bits, by {self.metric} distance>"

    def __getstate__(self) -> tuple[Any, ...]:
        # As packed codes, since the sliced layout suits one kind of CPU.
        return self.n_bits, self.kind, self.metric, self.prefix_bits, self.codes()

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        n_bits, kind, metric, prefix_bits, codes = state
        Index.__init__(self, n_bits, kind=kind, metric=metric, prefix_bits=prefix_bits)
        self.add(codes)

    @property
    def nbytes(self) -> int:
        """The memory that the index holds, with its room to grow."""
        return self._sliced.blocks.nbytes

    def add(self, codes: ArrayLike) -> None:
        """Append a copy of `codes`. Their rows are numbered on from ``len(index)``."""
        flat = self._flatten(codes)
        with self._add_lock:
            self._sliced = self._sliced.append(flat)

    def snapshot(self) -> "Index":
        """The index as it is now, in constant time. Later adds to either do not reach the other.

        An `allow` mask made for a snapshot stays valid while another thread adds to the original.
        """
        twin = object.__new__(Index)
        vars(twin).update(
            vars(self), _sliced=self._sliced._replace(borrowed=True), _add_lock=threading.Lock()
        )
        return twin

    def codes(self, rows: ArrayLike | None = None) -> Codes:
        """The packed codes of `rows`, or of all rows."""
        sliced = self._sliced
        wanted = np.arange(sliced.n_rows) if rows is None else _check_numbers("rows", rows, sliced.n_rows)
        codes = sliced.read(wanted.astype(np.int64).ravel())
        return codes.reshape(*wanted.shape, *code_shape(self.n_bits, self.kind))

    def search(
        self,
        queries: ArrayLike,
        k: int = 10,
        *,
        allow: ArrayLike | None = None,
        n_threads: int | None = None,
        skip_prefix: bool = False,
    ) -> tuple[NDArray[Any], NDArray[np.int64]]:
        """The distances and rows of each query's `k` nearest codes.

        Both have shape ``(n_queries, min(k, matching items))``. `allow` is a boolean mask with an entry for
        each item. `n_threads` defaults to every CPU, and small searches use one.
        """
        k = check_integer("k", k)
        scan = self._scan(queries, allow, n_threads, skip_prefix)
        shape = (len(scan.queries), min(k, scan.n_matching))
        if self.metric == "cosine":
            distances, rows = scan.similar(shape[1], self.kind == "ternary", COSINE, base=1.0)
        else:
            _, distances, rows = scan.nearest(shape[1] or 1, _ANY_DISTANCE)
        return distances.reshape(shape), rows.reshape(shape)

    def search_radius(
        self,
        queries: ArrayLike,
        radius: float,
        *,
        allow: ArrayLike | None = None,
        n_threads: int | None = None,
        skip_prefix: bool = False,
    ) -> RaggedHits:
        """Offsets, distances and rows of every code at a distance of `radius` or less from each query.

        The hits of query i are ``rows[offsets[i]:offsets[i + 1]]``. The options are those of `search`.
        """
        radius = min(check_number("radius", radius), _ANY_DISTANCE)
        scan = self._scan(queries, allow, n_threads, skip_prefix)
        if self.metric == "cosine":
            return scan.within_cosine(radius, self.kind == "ternary")
        return scan.nearest(scan.n_matching + 1, int(radius))

    def most_similar(
        self,
        queries: ArrayLike,
        k: int,
        *,
        groups: ArrayLike | None = None,
        n_groups: int = 1,
        similarity: str = "cosine",
        allow: ArrayLike | None = None,
        n_threads: int | None = None,
        skip_prefix: bool = False,
    ) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
        """The similarities and rows of each query's `k` most similar codes in every group, in one scan.

        `groups` gives each item a number below `n_groups`, such as its class. `similarity` is "cosine",
        "inner", "pearson" or "hamming" (minus the distance), whatever the index's metric. Both results have
        shape ``(n_queries, n_groups, k)``; the places that a small group cannot fill hold -inf and row -1.
        """
        k, n_groups = check_integer("k", k), check_integer("n_groups", n_groups)
        check_choice("similarity", similarity, _MEASURES)
        sliced = self._sliced
        if groups is not None or n_groups > 1:
            groups = _check_numbers("groups", groups, n_groups).astype(np.int32)
            _check_one_each("groups", groups, sliced.n_rows)
        scan = self._scan(queries, allow, n_threads, skip_prefix, sliced)
        ternary, measure = self.kind == "ternary", _MEASURES[similarity]
        costs, rows = scan.similar(k, ternary, measure, groups=groups, n_groups=n_groups)
        return 0 - costs, rows

    def _flatten(self, codes: ArrayLike) -> Codes:
        """Checked codes with one row each: a ternary code's two planes lie end to end."""
        packed = check_codes(codes, self.n_bits, self.kind)
        return packed if packed.ndim == 2 else packed.reshape(-1, 2 * packed.shape[2])

    def _scan(
        self,
        queries: ArrayLike,
        allow: ArrayLike | None,
        n_threads: int | None,
        skip_prefix: bool,
        sliced: SlicedCodes | None = None,
    ) -> Scan:
        sliced = sliced or self._sliced
        if allow is not None:
            allow = np.asarray(allow)
            if allow.dtype != bool and allow.size:
                raise ValueError(f"allow must be a boolean mask, got {allow.dtype}")
            _check_one_each("allow", allow, sliced.n_rows)
        mask_number = len(sliced.masks) - 1 if skip_prefix else 0
        return Scan(sliced, read_only(self._flatten(queries)), allow, mask_number, n_threads)


def _check_one_each(name: str, values: NDArray[Any], n_items: int) -> None:
    if values.shape != (n_items,):
        raise ValueError(
            f"{name} must have one entry for each of the {n_items:,} items, got shape {values.shape}"
        )


def _check_numbers(name: str, values: Any, stop: int) -> NDArray[Any]:
    numbers = np.asarray(values)
    if numbers.size and (numbers.dtype.kind not in "iu" or numbers.min() < 0 or numbers.max() >= stop):
        raise ValueError(f"{name} must be integers from 0 to {stop - 1}")
    return numbers
