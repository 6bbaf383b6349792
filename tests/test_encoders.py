import pickle

import numpy as np
import pandas as pd
import pytest

import fewbits as fb


def test_a_frozen_encoder_stays_read_only_through_pickling(digits):
    encoder = fb.TernaryQuantizer().fit(digits[0]).freeze()
    copy = pickle.loads(pickle.dumps(encoder))
    np.testing.assert_array_equal(copy.encode(digits[0]), encoder.encode(digits[0]))
    with pytest.raises(ValueError, match="read-only"):
        copy.stages[0].mean[0] = 1


def test_columns_in_another_order_are_refused(rng):
    table = pd.DataFrame(rng.random((5, 3)), columns=["a", "b", "c"])
    quantizer = fb.TernaryQuantizer().fit(table)
    assert quantizer.encode(table).shape == (5, 2, 1)
    with pytest.raises(ValueError, match="same order"):
        quantizer.encode(table[["c", "b", "a"]])
