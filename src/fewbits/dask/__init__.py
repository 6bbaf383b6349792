"""Fit, encode, search and score on a Dask cluster (the extra `dask`).

Everything runs on the current `dask.distributed.Client`, or on Dask's local threads if there is none. Dask
does the scheduling and the retries; each task calls the single-machine code.
"""

from fewbits.validation import import_extra

import_extra("distributed", "dask")

from fewbits.dask.encoding import encode  # noqa: E402
from fewbits.dask.fitting import fit  # noqa: E402
from fewbits.dask.shards import Answers, Hits, Shards  # noqa: E402

__all__ = ["Answers", "Hits", "Shards", "encode", "fit"]
