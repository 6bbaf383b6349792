"""Where compiled kernels are kept between runs.

Numba's own cache numbers its files in an index that it writes first, so processes that compile at once, or
one that is killed, can leave an entry pointing at another kernel. It also misses an edit to a callee in
another file. Here a file is named by all that it was compiled from, and there is no index.
"""

import hashlib
import logging
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import IndexDataCacheFile


@cache
def _digest_sources() -> str:
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    return hashlib.sha256(sources).hexdigest()


@cache
def _announce_compiling() -> None:
    logging.getLogger("fewbits").warning(
        "Compiling fewbits' kernels for this CPU, which takes a few seconds."
    )


class _Entries(IndexDataCacheFile):
    def _name(self, key: Any) -> str:
        origin = repr((key, numba.__version__, _digest_sources()))
        return f"{Path(self._index_name).stem}.{hashlib.sha256(origin.encode()).hexdigest()[:24]}.nbc"

    def load(self, key: Any) -> Any:
        with suppress(OSError, EOFError):
            return self._load_data(self._name(key))
        _announce_compiling()
        return None

    def save(self, key: Any, data: Any) -> None:
        with suppress(OSError):  # A full disk costs only the next run's time.
            self._save_data(self._name(key), data)


def enable_caching(compiled: Any) -> None:
    """Cache a Numba function on disk. Where no folder is writable, each process compiles for itself."""
    with suppress(RuntimeError):
        compiled.enable_caching()
        store = compiled._cache
        store._cache_file = _Entries(store.cache_path, store._impl.filename_base, None)
