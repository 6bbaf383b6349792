import numpy as np
import pytest
from scipy import sparse
from sklearn.utils.estimator_checks import parametrize_with_checks

from fewbits import SparseProjection
from fewbits.quantizers.stages import Scatter


@parametrize_with_checks([SparseProjection(3)])
def test_follows_scikit_learn(estimator, check):
    check(estimator)


@pytest.mark.parametrize("nonzeros", [1, 3, 20])
def test_is_a_product_with_a_matrix_of_so_many_signs_a_feature(rng, nonzeros):
    rows = rng.normal(size=(11, 103)) * (rng.random((11, 103)) < 0.3)
    projection = SparseProjection(20, nonzeros=nonzeros, random_state=0).fit(rows)
    matrix = projection.components_.toarray()
    assert set(np.unique(matrix)) - {0} == {-1, 1}
    assert (np.count_nonzero(matrix, axis=0) == nonzeros).all()
    assert np.count_nonzero(matrix, axis=1).all()
    for given in (rows, sparse.csr_array(rows), sparse.coo_matrix(rows)):
        np.testing.assert_allclose(projection.transform(given), rows @ matrix.T, atol=1e-5)


@pytest.mark.parametrize("shape", [(16, 16, 16), (37, 103, 21), (50, 7, 40), (33, 40, 3), (48, 17, 64)])
def test_a_row_projects_the_same_alone_and_in_a_batch(rng, shape):
    n_rows, n_features, n_components = shape
    rows = rng.normal(size=(n_rows, n_features))
    projection = SparseProjection(n_components, nonzeros=2, random_state=0).fit(rows)
    together = projection.transform(rows)
    np.testing.assert_allclose(together, rows @ projection.components_.toarray().T, atol=1e-5)
    np.testing.assert_array_equal(together, np.vstack([projection.transform([row]) for row in rows]))


def test_preserves_squared_length_on_average(rng):
    row = rng.exponential(size=(1, 200))
    squares = [(SparseProjection(50, random_state=seed).fit_transform(row) ** 2).sum() for seed in range(100)]
    assert np.mean(squares) == pytest.approx((row**2).sum(), rel=0.05)


def test_sparse_input_is_never_made_dense():
    rows = sparse.eye_array(100_000, 1_000_000, format="csr")
    projected = SparseProjection(500_000, dense_output=False, random_state=0).fit_transform(rows)
    assert (projected.shape, projected.nnz) == ((100_000, 500_000), 100_000)


@pytest.mark.parametrize("source", [int, np.random.default_rng, np.random.RandomState])
def test_the_seed_fixes_the_matrix_and_later_batches_keep_it(source):
    first, second = (SparseProjection(4, random_state=source(1)).fit(np.eye(30)) for _ in range(2))
    assert (first.components_ != second.partial_fit(np.eye(30)).components_).nnz == 0


def test_more_nonzeros_than_outputs_are_refused():
    with pytest.raises(ValueError, match="nonzeros must be at most 4"):
        SparseProjection(4, nonzeros=5).fit(np.eye(8))


def test_a_stage_cannot_reach_outside_its_arrays():
    columns, signs = np.array([[0, 2]], np.uint32), np.ones((1, 2))
    with pytest.raises(ValueError, match="below 2"):
        Scatter(columns, signs, 2)
    with pytest.raises(ValueError, match="takes 2 features"):
        Scatter(columns, signs, 3)(np.ones((1, 5), np.float32))
