"""Trees of alike queries, in which a parent holds the planes that both of its children pick.

A scan adds those planes once. That saves over a quarter of the work on random queries, and more on alike
ones.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits.kernels.jit import inner_loop, subroutine
from fewbits.kernels.packed import count_under

Array = NDArray[Any]

_LEAST_SHARED = 12  # Fewer planes would not pay for a parent's step.


@inner_loop
def _find_partner(nodes: Array, node: int, waiting: Array, start: int, stop: int) -> tuple[int, int]:
    """The place in ``waiting[start:stop]`` that shares the most planes with `node`, and how many."""
    best, most = start, 0
    for place in range(start, stop):
        n_shared = count_under(nodes[node], nodes[waiting[place]])
        if n_shared > most:
            best, most = place, n_shared
    return best, most


@subroutine
def grow_trees(picked: Array, n_candidates: int) -> tuple[Array, Array, Array]:
    """Join the rows of `picked`, and then their parents, each with the best of the next `n_candidates`.

    Returns each node's planes, with the queries first; its two children, or -1 for a query; and the roots.
    """
    n_nodes, n_bytes = picked.shape
    nodes, children = np.empty((2 * n_nodes, n_bytes), np.uint8), np.empty((2 * n_nodes, 2), np.int64)
    waiting, roots, n_roots = np.empty(2 * n_nodes, np.int64), np.empty(n_nodes, np.int64), 0
    for node in range(n_nodes):
        waiting[node], children[node, 0] = node, -1
        for byte in range(n_bytes):
            nodes[node, byte] = picked[node, byte]
    place = 0
    while place < n_nodes:
        node, place = waiting[place], place + 1
        best, most = _find_partner(nodes, node, waiting, place, min(place + n_candidates, n_nodes))
        if most < _LEAST_SHARED:
            roots[n_roots], n_roots = node, n_roots + 1
            continue
        partner, waiting[best] = waiting[best], waiting[place]
        for byte in range(n_bytes):
            nodes[n_nodes, byte] = nodes[node, byte] & nodes[partner, byte]
        children[n_nodes, 0], children[n_nodes, 1], waiting[n_nodes] = node, partner, n_nodes
        place, n_nodes = place + 1, n_nodes + 1
    return nodes[:n_nodes], children, roots[:n_roots]
