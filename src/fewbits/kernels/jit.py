"""The decorators that compile every kernel."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba

from fewbits.kernels.cache import enable_caching


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile at first use, release the GIL, and cache on disk. `options` go to `numba.njit`.

    Kernels are serial: Numba's own threads do not survive `fork` or two callers at once.
    """
    if function is None:
        return partial(kernel, **options)
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    enable_caching(compiled)
    return compiled


# For functions that only kernels call: with no Python wrapper they compile in half the time.
subroutine = partial(kernel, no_cpython_wrapper=True)

# For those that also allocate nothing: they count no references, which would slow a hot loop.
inner_loop = partial(subroutine, _nrt=False)
