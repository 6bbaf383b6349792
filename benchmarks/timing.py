"""The one way that benchmarks take a time."""

import time
from collections.abc import Callable
from typing import Any


def best_time(call: Callable[[], Any], budget: float = 0.5) -> tuple[float, Any]:
    """The least seconds that `call` takes, and its result.

    It runs at least twice, since a first call may compile, and then until `budget` seconds are spent.
    """
    times: list[float] = []
    while len(times) < 2 or sum(times[1:]) < budget:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result
