"""The kernel features of OKH and HMOH."""

import numpy as np

from fewbits.frozen import Rows
from fewbits.hashers.kernel_features import mean_squared_distance

ANCHOR_BLOCK_ROWS = 2000


def draw_anchors(rows: Rows, n_anchors: int, generator: np.random.Generator) -> tuple[Rows, float]:
    """Random rows, and the mean squared distance between them and all the rows, or 1 if that is 0."""
    anchors = rows[generator.permutation(len(rows))[:n_anchors]]
    return anchors, mean_squared_distance(rows, anchors) or 1.0
