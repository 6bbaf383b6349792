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


def test_a_copy_gives_the_same_codes_after_set_params(rng):
    X = rng.normal(size=(5, 20))
    quantizer = fb.TernaryQuantizer(0.5).fit(X).set_params(density=0.1)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(quantizer)).encode(X), quantizer.encode(X))


@pytest.mark.parametrize(
    "encoder",
    [fb.TernaryQuantizer(), fb.Encoder(fb.SparseProjection(3), fb.BinaryQuantizer()), fb.QuantizerCV([1])],
    ids=repr,
)
def test_columns_in_another_order_are_refused(rng, encoder):
    table = pd.DataFrame(rng.random((5, 3)), columns=["a", "b", "c"])
    assert len(encoder.fit(table, [0, 0, 1, 1, 1]).encode(table)) == 5
    with pytest.raises(ValueError, match="same order"):
        encoder.encode(table[["c", "b", "a"]])


def test_quantizers_of_other_columns_do_not_merge():
    one, other = (
        fb.TernaryQuantizer().fit(pd.DataFrame(np.eye(2), columns=[*names])) for names in ("ab", "ba")
    )
    with pytest.raises(ValueError, match="names or their order"):
        one.merge(other)


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (fb.TernaryQuantizer, "with_mean"),
        (fb.SparseProjection, "dense_output"),
        (fb.LSC, "affine"),
        (fb.SparseProjection, "random_state"),
        (fb.QuantizerCV, "random_state"),
    ],
)
def test_text_is_neither_a_flag_nor_a_seed(kind, name):
    with pytest.raises(ValueError, match=name):
        kind(**{name: "no"}).fit(np.eye(2), [0, 1])
