import pytest

import fewbits as fb


@pytest.fixture
def score():
    """The tie-aware mAP of every fifth row among all the rows."""

    def score(hasher, X, y):
        codes = hasher.encode(X)
        return fb.metrics.score_retrieval(codes[::5], y[::5], codes, y, n_threads=1).mean_average_precision

    return score
