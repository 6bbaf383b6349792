import numpy as np
import pytest

import fewbits as fb


@pytest.fixture
def path(tmp_path):
    return tmp_path / "shop.fewbits"


@pytest.fixture
def shop(path):
    with fb.Collection.create(path) as shop:
        yield shop


@pytest.fixture
def clusters(rng):
    """Make n rows around 6 centres, with the labels "c0" to "c5"."""
    centres = 2 * rng.normal(size=(6, 24))

    def clusters(n, classes=range(6)):
        chosen = np.resize(np.array(classes), n)
        return (centres[chosen] + rng.normal(size=(n, 24))).astype(np.float32), [f"c{c}" for c in chosen]

    return clusters
