"""kNEC over a shortlist of candidates, each of which may have several classes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits.kernels.jit import kernel

Array = NDArray[Any]


@kernel
def best_classes(
    similarities: Array,
    closeness: Array,
    sets: Array,
    own_sets: Array,
    offsets: Array,
    classes: Array,
    class_sizes: Array,
    k: int,
    winners: Array,
    scores: Array,
) -> None:
    """Find each query's class with the best mean similarity over its k nearest, and their mean `closeness`.

    The first three have shape (n_queries, n_candidates), best first. Label set s has the classes
    ``classes[offsets[s]:offsets[s + 1]]``. A member that missed the shortlist counts as the last one on it.
    A query that is itself an item of the set ``own_sets[query]`` (else -1) is left out of the classes' sizes.
    """
    sizes = class_sizes.copy()
    counts, totals = np.zeros(len(sizes), np.int64), np.zeros((len(sizes), 2))
    met = np.empty(len(sizes), np.int64)
    for query in range(len(sets)):
        own = own_sets[query]
        own_entries = range(offsets[own], offsets[own + 1]) if own >= 0 else range(0, 0)
        for entry in own_entries:
            sizes[classes[entry]] -= 1
        n_met = 0
        for place in range(sets.shape[1]):
            for entry in range(offsets[sets[query, place]], offsets[sets[query, place] + 1]):
                number = classes[entry]
                if counts[number] == 0:
                    met[n_met] = number
                    n_met += 1
                if counts[number] < k:
                    counts[number] += 1
                    totals[number, 0] += similarities[query, place]
                    totals[number, 1] += closeness[query, place]
        best = -np.inf
        for position in range(n_met):  # By their nearest member, which so settles a tie.
            number = met[position]
            wanted = min(k, sizes[number])
            mean = (totals[number, 0] + (wanted - counts[number]) * similarities[query, -1]) / wanted
            if mean > best:
                best, winners[query], scores[query] = mean, number, totals[number, 1] / counts[number]
            counts[number], totals[number, 0], totals[number, 1] = 0, 0, 0
        for entry in own_entries:
            sizes[classes[entry]] += 1
