import numpy as np
import pytest
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler
from sklearn.random_projection import GaussianRandomProjection
from sklearn.utils.estimator_checks import parametrize_with_checks

from fewbits import BinaryQuantizer, Encoder, SparseProjection, Sparsifier, TernaryQuantizer
from fewbits.codes import pack


@parametrize_with_checks(
    [Encoder(SparseProjection(3, random_state=0), TernaryQuantizer())],
    expected_failed_checks=lambda _: {
        "check_do_not_raise_errors_in_init_or_set_params": "it passes the variadic argument by name"
    },
)
def test_follows_scikit_learn(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "leading",
    [
        (),
        (Sparsifier(0.5), SparseProjection(12, random_state=0)),
        (Normalizer(), GaussianRandomProjection(12, random_state=0)),
        (PCA(12),),
        (PCA(12, whiten=True),),
    ],
)
@pytest.mark.parametrize(("last", "kind"), [(TernaryQuantizer(), "ternary"), (BinaryQuantizer(), "binary")])
def test_gives_the_codes_of_a_pipeline_of_its_steps(rng, leading, last, kind):
    rows = rng.exponential(size=(60, 30))
    encoder = Encoder(*leading, last).fit(rows)
    expected = make_pipeline(*leading, last).fit(rows).transform(rows)
    np.testing.assert_array_equal(encoder.transform(rows), expected)
    np.testing.assert_array_equal(encoder.freeze().encode(rows), pack(expected, kind))


def test_streamed_and_sparse_rows_give_the_same_codes(rng):
    rows = rng.integers(0, 3, (60, 30))
    steps = SparseProjection(12, random_state=0), TernaryQuantizer()
    streamed = Encoder(*steps).partial_fit(sparse.csr_array(rows[:7])).partial_fit(rows[7:])
    np.testing.assert_array_equal(
        streamed.encode(sparse.csr_array(rows)), Encoder(*steps).fit(rows).encode(rows)
    )


def test_a_grid_search_reaches_the_steps(digits):
    model = make_pipeline(
        Encoder(SparseProjection(random_state=0), TernaryQuantizer()), KNeighborsClassifier()
    )
    search = GridSearchCV(model, {"encoder__sparseprojection__n_components": [2, 48]}, cv=2)
    search.fit(digits[0][:300], digits[1][:300])
    assert search.best_estimator_[0].freeze().n_bits == 48


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ((), "last step"),
        ((SparseProjection(2),), "last step"),
        ((StandardScaler(), TernaryQuantizer()), "StandardScaler.. cannot be a leading step"),
        ((Normalizer("l1"), TernaryQuantizer()), "cannot be a leading step"),
    ],
)
def test_steps_that_cannot_be_frozen_are_refused(steps, message):
    with pytest.raises(ValueError, match=message):
        Encoder(*steps).fit(np.eye(4))


def test_a_large_offset_leaves_the_codes_of_principal_components(digits):
    X = digits[0][:300]
    plain, shifted = (
        Encoder(PCA(8, svd_solver="full"), TernaryQuantizer()).fit(rows) for rows in (X, X + 1e6)
    )
    np.testing.assert_array_equal(shifted.encode(X + 1e6), pack(shifted.transform(X + 1e6), "ternary"))
    np.testing.assert_array_equal(shifted.encode(X + 1e6), plain.encode(X))
