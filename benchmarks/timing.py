"""The one way that benchmarks take a time."""

import time
from collections.abc import Callable
from typing import Any


def best_time(call: Callable[[], Any], budget: float = 0.5, least_runs: int = 2) -> tuple[float, Any]:
    """The least seconds that `call` takes, and its result.

    By default it runs at least twice, since a first call may compile, and then for `budget` seconds.
    """
    times: list[float] = []
    while len(times) < least_runs or sum(times[least_runs - 1 :]) < budget:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result
