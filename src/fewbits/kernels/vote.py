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
    nearest: Array,
    leads: Array,
) -> None:
    """Find each query's class with the best mean similarity over its k most similar members.

    The first three have shape (n_queries, n_candidates), most similar first. Label set s has the classes
    ``classes[offsets[s]:offsets[s + 1]]``. A member that missed the shortlist counts as the worst one on it.
    A query that is itself an item of the set ``own_sets[query]`` (else -1) is left out of the classes' sizes.
    `nearest` gets the best `closeness` of the winner's k, and `leads` their mean less the best other class's.
    """
    sizes = class_sizes.copy()
    counts, met = np.zeros(len(sizes), np.int64), np.empty(len(sizes), np.int64)
    similar, close, closest = np.empty(len(sizes)), np.empty(len(sizes)), np.empty(len(sizes))
    for query in range(len(sets)):
        own = own_sets[query]
        own_entries = range(offsets[own], offsets[own + 1]) if own >= 0 else range(0, 0)
        for entry in own_entries:
            sizes[classes[entry]] -= 1
        n_met, least = 0, np.inf
        for place in range(sets.shape[1]):
            least = min(least, closeness[query, place])
            for entry in range(offsets[sets[query, place]], offsets[sets[query, place] + 1]):
                number = classes[entry]
                if counts[number] == 0:
                    met[n_met], similar[number], close[number], closest[number] = number, 0, 0, -np.inf
                    n_met += 1
                if counts[number] < k:
                    counts[number] += 1
                    similar[number] += similarities[query, place]
                    close[number] += closeness[query, place]
                    closest[number] = max(closest[number], closeness[query, place])
        winner, rival = met[0], least
        for position in range(n_met):  # By their most similar member, which so settles a tie.
            number = met[position]
            wanted = min(k, sizes[number])
            similar[number] = (similar[number] + (wanted - counts[number]) * similarities[query, -1]) / wanted
            close[number] = (close[number] + (wanted - counts[number]) * least) / wanted
            counts[number] = 0
            if similar[number] > similar[winner]:
                winner, rival = number, max(rival, close[winner])
            elif number != winner:
                rival = max(rival, close[number])
        winners[query], nearest[query], leads[query] = winner, closest[winner], close[winner] - rival
        for entry in own_entries:
            sizes[classes[entry]] += 1
