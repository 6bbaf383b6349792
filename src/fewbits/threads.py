"""Threads for kernels that release the GIL.

Each call starts its own threads. No pool outlives it, so users' own threads and `fork` are safe.
"""

import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from fewbits.validation import check_integer

Task = TypeVar("Task")
Result = TypeVar("Result")


def count_threads(n_threads: int | None) -> int:
    """The number of threads to use. None means one for each CPU that this process may run on."""
    if n_threads is not None:
        return check_integer("n_threads", n_threads)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_in_threads(function: Callable[[Task], Result], tasks: Sequence[Task], n_threads: int) -> list[Result]:
    """``[function(task) for task in tasks]``. Ctrl-C or an error stops it after the tasks in progress."""
    if n_threads == 1 or len(tasks) <= 1:
        return [function(task) for task in tasks]
    results: list[Any] = [None] * len(tasks)
    waiting = deque(range(len(tasks)))

    def work() -> None:
        try:
            while True:
                try:
                    number = waiting.popleft()
                except IndexError:
                    return
                results[number] = function(tasks[number])
        finally:
            waiting.clear()

    # The caller works too: it starts at once, where a new thread may take a millisecond to get a core.
    n_others = min(n_threads, len(tasks)) - 1
    with ThreadPoolExecutor(n_others) as pool:
        others = [pool.submit(work) for _ in range(n_others)]
        work()
    for other in others:
        other.result()
    return results
