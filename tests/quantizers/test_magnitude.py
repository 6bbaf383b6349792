import subprocess
import sys

import numpy as np
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from fewbits import BinaryQuantizer, Sparsifier, TernaryQuantizer
from fewbits.codes import pack
from fewbits.quantizers.stages import KeepLargest


def largest(magnitudes, count):
    kept = np.zeros(magnitudes.shape, bool)
    np.put_along_axis(kept, np.argsort(-magnitudes, axis=1, kind="stable")[:, :count], True, axis=1)
    return kept & (magnitudes > 0)


@parametrize_with_checks([TernaryQuantizer(), BinaryQuantizer(threshold=0.1), Sparsifier()])
def test_follows_scikit_learn(estimator, check):
    check(estimator)


@pytest.mark.parametrize("width", [1, 7, 64, 333])
@pytest.mark.parametrize("scale", [1e-42, 1.0, 1e30])
def test_selection_matches_a_stable_sort(rng, width, scale):
    smooth, tied = rng.normal(size=(20, width)), rng.integers(-2, 3, (20, width))
    rows = (np.vstack([smooth, tied, -np.zeros(width)]) * scale).astype(np.float32)
    for count in {0, 1, width // 3, width - 1, width, width + 1}:
        np.testing.assert_array_equal(KeepLargest((count,))(rows), np.sign(rows) * largest(abs(rows), count))
        by_sign = 1 * largest(rows, count) - largest(-rows, count // 2)
        np.testing.assert_array_equal(KeepLargest((count, count // 2))(rows), by_sign)


@pytest.mark.parametrize(
    ("options", "keep"),
    [
        ({"density": 0.3}, lambda x: largest(abs(x), 15)),
        ({"density": 0.001}, lambda x: largest(abs(x), 1)),
        ({"density": (0.2, 0.1)}, lambda x: largest(x, 10) | largest(-x, 5)),
        ({"threshold": 0.5}, lambda x: abs(x) > 0.5),
        ({"threshold": (1.0, 0.25)}, lambda x: (x > 1) | (x < -0.25)),
    ],
)
def test_the_three_codes_follow_their_definitions(rng, options, keep):
    train, rows = rng.exponential(size=(2, 40, 50)).astype(np.float32)
    centred = rows - train.mean(axis=0, dtype=np.float64).astype(np.float32)
    real = centred * keep(centred)
    for quantizer, expected, kind in [
        (Sparsifier, real, "ternary"),
        (TernaryQuantizer, np.sign(real), "ternary"),
        (BinaryQuantizer, real > 0, "binary"),
    ]:
        fitted = quantizer(**options).fit(train)
        np.testing.assert_array_equal(fitted.transform(rows), expected)
        np.testing.assert_array_equal(fitted.encode(rows), pack(expected, kind))


def test_batches_and_merges_give_the_mean_of_all_rows(rng):
    rows = rng.integers(0, 256, (90, 20), dtype=np.uint8)
    whole = TernaryQuantizer().fit(rows)
    streamed = TernaryQuantizer().partial_fit(rows[:1]).partial_fit(rows[1:])
    first = TernaryQuantizer().fit(rows[:10])
    frozen, before = first.freeze(), first.encode(rows)
    for quantizer in (streamed, first.merge(TernaryQuantizer().fit(rows[10:]))):
        np.testing.assert_allclose(quantizer.mean_, rows.mean(axis=0))
        np.testing.assert_array_equal(quantizer.encode(rows), whole.encode(rows))
    np.testing.assert_array_equal(frozen.encode(rows), before)


@pytest.mark.parametrize(
    ("other", "width"), [(TernaryQuantizer(0.1), 4), (BinaryQuantizer(), 4), (TernaryQuantizer(), 5)]
)
def test_merge_refuses_a_different_quantizer(other, width):
    with pytest.raises(ValueError, match="cannot merge"):
        TernaryQuantizer().fit(np.eye(4)).merge(other.fit(np.eye(width)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"density": 0}, "above 0"),
        ({"density": 30}, "at most 1"),
        ({"density": (0.1, 0.1, 0.1)}, "finite number"),
        ({"threshold": (1, -1)}, "at least 0"),
        ({"density": 0.5, "threshold": 1}, "not both"),
    ],
)
def test_bad_parameters_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        TernaryQuantizer(**options).fit(np.eye(4))


def test_a_bad_row_is_named_and_nothing_is_learned():
    quantizer = TernaryQuantizer().fit(np.eye(2))
    with pytest.raises(ValueError, match="row 1 has NaN"):
        quantizer.partial_fit([[1, 2], [np.nan, 0]])
    assert quantizer.mean_.tolist() == [0.5, 0.5]


def test_layout_and_type_do_not_change_codes(rng):
    rows = rng.integers(0, 100, (30, 40)).astype(np.float32)
    quantizer = TernaryQuantizer(with_mean=False).fit(rows)
    read_only = np.broadcast_to(rows, rows.shape)
    strided = np.repeat(rows, 2, axis=1)[:, ::2]
    for same in (np.asfortranarray(rows), read_only, strided, rows.astype(np.float16), rows.tolist()):
        np.testing.assert_array_equal(quantizer.encode(same), quantizer.encode(rows))


def test_features_of_0_and_1_keep_distinct_codes(rng):
    rows = rng.integers(0, 2, (50, 64))
    assert len(np.unique(BinaryQuantizer().fit(rows).encode(rows), axis=0)) == 50


def test_frozen_stages_and_extractors_load_without_scikit_learn():
    modules = (
        "fewbits.quantizers.stages, fewbits.features.filters, fewbits.features.cnn, fewbits.features.text"
    )
    program = f"import sys, {modules}; print({{'sklearn', 'torch'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"
