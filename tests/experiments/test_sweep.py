import json

import numpy as np
import pytest
from scipy import stats
from sklearn.pipeline import make_pipeline

from fewbits import KNEC, KNN, LSC, BinaryQuantizer, Sparsifier, TernaryQuantizer
from fewbits.experiments import sweep
from fewbits.experiments.quantizer_sweep import feature_histogram


@pytest.fixture
def small(digits):
    return digits[0][:300], digits[1][:300]


def test_each_cell_is_the_score_of_the_pipeline_that_it_names(small):
    X, y = small
    is_test = np.arange(300) % 3 == 0
    classifiers = {"knec": KNEC(), "knn": KNN(), "lsc": LSC(), "lsc-affine": LSC(affine=True)}
    codes = {"real": (Sparsifier, 256), "ternary": (TernaryQuantizer, 16), "binary": (BinaryQuantizer, 8)}
    result = sweep(X, y, is_test=is_test, densities=[1, 0.1], classifiers=list(classifiers))
    assert (len(result.rows), result.n_train, result.n_test) == (24, 200, 100)
    for row in result.rows:
        quantizer, size = codes[row.code]
        model = make_pipeline(quantizer(row.density), classifiers[row.classifier]).fit(
            X[~is_test], y[~is_test]
        )
        assert (row.accuracy, row.bytes_per_item) == (model.score(X[is_test], y[is_test]), size)


def test_projections_are_drawn_several_times_and_follow_the_seed(small):
    options = {"densities": [0.5], "codes": ["ternary"], "classifiers": ["svm"], "nonzeros": [1, 4]}
    first, again = (sweep(*small, projections=["sparse", "gaussian"], **options) for _ in range(2))
    assert first.rows == again.rows
    assert [(row.projection, row.nonzeros) for row in first.rows] == [
        ("sparse", 1),
        ("sparse", 4),
        ("gaussian", None),
    ]
    for row in first.rows:
        assert (len(row.accuracies), row.bytes_per_item) == (5, 4)
        assert 0.5 < min(row.accuracies) < max(row.accuracies)


def test_every_class_keeps_a_training_row_and_unlabelled_rows_are_left_out(rng):
    y = ["a"] * 4 + ["b"] * 2 + ["c", None]
    result = sweep(rng.normal(size=(8, 6)), y, test_share=0.9, classifiers=["knec"])
    assert (result.n_train, result.n_test, result.n_classes) == (3, 4, 3)


def test_the_histogram_holds_every_value_and_their_kurtosis(rng):
    X = rng.standard_t(3, (500, 40)) + np.arange(40)
    histogram, centred = feature_histogram(X), (X - X.mean(axis=0)).ravel()
    assert histogram.kurtosis == pytest.approx(stats.kurtosis(centred, fisher=False))
    assert histogram.shares.sum() == pytest.approx(1)
    assert histogram.shares[50] == pytest.approx(np.mean(abs(centred) < 0.1 * centred.std()))


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([0, 0, 0, 0], {}, "two classes"),
        (None, {}, "two classes"),
        ([0, [0, 1], 1, 1], {}, "row 1 has 2"),
        ([0, 0, 1, 1], {"is_test": [0, 2]}, "4 booleans"),
        ([0, 0, 1, 1], {"densities": [50]}, "at most 1"),
        ([0, 0, 1, 1], {"classifiers": ["tree"]}, "'knec'"),
    ],
)
def test_bad_input_is_named(y, options, message):
    with pytest.raises(ValueError, match=message):
        sweep(np.eye(4), y, **options)


def test_the_command_prints_tables_and_json_and_writes_a_page(run, small, tmp_path):
    X, y = small
    np.savez(
        tmp_path / "digits.npz", X=X.reshape(-1, 8, 8).astype(np.uint8), y=y, is_test=np.arange(300) < 50
    )
    command = (
        "sweep",
        tmp_path / "digits.npz",
        "--features",
        "dct",
        "--densities",
        "1,0.3",
        "--classifiers",
        "kNEC",
    )
    status, tables, _ = run(*command, "--projections", "none,sparse", "--report", tmp_path / "page.html")
    assert status == 0
    assert "250 training and 50 test rows" in tables
    assert "Sparse projection to 16" in (tmp_path / "page.html").read_text(encoding="utf-8")
    rows = json.loads(run(*command, "--json")[1])["rows"]
    assert len(rows) == 6
    assert all(f"{row['accuracy']:.3f}" in tables for row in rows)
    status, _, error = run(*command, "--nonzeros", "1.5")
    assert (status, error) == (2, "Error: --nonzeros must be whole numbers with commas between, got '1.5'\n")
