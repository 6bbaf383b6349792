"""Expected scores over all orders of tied items (He, Cakir, Bargal and Sclaroff, CVPR 2018).

Among the n items at one distance, p are relevant; N items, P of them relevant, are nearer. Place i of the tie
is relevant with chance p / n, and then expects ``P + 1 + (i - 1) * rho`` hits up to it, where
``rho = (p - 1) / (n - 1)``.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import digamma

from fewbits.metrics.counts import DistanceCounts


def expected_precision_sums(counts: DistanceCounts, k: int) -> NDArray[np.float64]:
    """For each query, the expected sum of the precisions at the relevant items among the first `k`."""
    nearer = np.cumsum(counts.totals, axis=1) - counts.totals
    ties = np.nonzero((counts.relevant > 0) & (nearer < k))
    n_tied, n_relevant, n_nearer = counts.totals[ties], counts.relevant[ties], nearer[ties]
    hits_nearer = np.cumsum(counts.relevant, axis=1)[ties] - n_relevant
    n_places = np.minimum(n_tied, k - n_nearer)
    rho = (n_relevant - 1) / np.maximum(n_tied - 1, 1)
    inverse_ranks = digamma(n_nearer + n_places + 1) - digamma(n_nearer + 1)
    sums = n_relevant / n_tied * (rho * n_places + (hits_nearer + 1 - rho * (n_nearer + 1)) * inverse_ranks)
    return np.bincount(ties[0], sums, minlength=len(nearer)).astype(np.float64)


def expected_hits(counts: DistanceCounts, ranks: NDArray[np.int64]) -> NDArray[np.float64]:
    """For each rank, the expected relevant items up to it, summed over the queries."""
    ties = np.nonzero(counts.relevant)
    n_tied = counts.totals[ties]
    n_nearer = np.cumsum(counts.totals, axis=1)[ties] - n_tied
    reached = n_nearer < ranks.max(initial=0)
    n_tied, n_nearer, shares = n_tied[reached], n_nearer[reached], (counts.relevant[ties] / n_tied)[reached]
    return np.array([(shares * np.clip(rank - n_nearer, 0, n_tied)).sum() for rank in ranks])
