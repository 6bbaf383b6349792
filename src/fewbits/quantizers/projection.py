"""Very sparse random projection, which keeps sparse features sparse."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from fewbits.codes import MAX_BITS
from fewbits.estimator import check_features, check_rows
from fewbits.frozen import Stage
from fewbits.quantizers.blocks import transform_in_blocks
from fewbits.quantizers.stages import Scatter
from fewbits.validation import check_flag, check_integer, make_generator


class SparseProjection(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """``y = R x``, where each column of R has `nonzeros` entries of +1 or -1.

    The outputs are cut into `nonzeros` bands, and the features are dealt out at random, evenly, within each
    band. So no output is left empty while there are enough features. Time is linear in the input's entries,
    or in its non-zeros if it is a SciPy sparse matrix.

    Parameters
    ----------
    n_components : int, default 256
        The number of outputs.
    nonzeros : int, default 1
        How many outputs each feature is added to.
    dense_output : bool, default True
        If False, sparse input gives sparse output. Quantizers need it dense.
    random_state : None, int, Generator or RandomState

    Examples
    --------
    >>> projection = SparseProjection(2, random_state=0).fit(np.eye(4))
    >>> np.abs(projection.transform(np.eye(4))).sum(axis=0).tolist()
    [2.0, 2.0]
    """

    stage_: Scatter

    def __init__(
        self,
        n_components: int = 256,
        *,
        nonzeros: int = 1,
        dense_output: bool = True,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.nonzeros = nonzeros
        self.dense_output = dense_output
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Draw the matrix for the width of `X`."""
        n_components = check_integer("n_components", self.n_components, maximum=MAX_BITS)
        nonzeros = check_integer("nonzeros", self.nonzeros, maximum=n_components)
        check_flag("dense_output", self.dense_output)
        rng = make_generator(self.random_state)
        self._check(X, reset=True)
        columns = np.empty((nonzeros, self.n_features_in_), np.uint32)
        for band, outputs in enumerate(np.array_split(rng.permutation(n_components), nonzeros)):
            columns[band] = outputs[rng.permutation(self.n_features_in_) % len(outputs)]
        self.stage_ = Scatter(columns, rng.choice(np.array([-1, 1], np.float32), columns.shape), n_components)
        return self

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Draw the matrix at the first batch, and keep it after."""
        if not hasattr(self, "stage_"):
            return self.fit(X)
        self._check(X, reset=False)
        return self

    def transform(self, X: Any) -> Any:
        """The projected rows, as float32."""
        stage = self.to_stage()
        if not sparse.issparse(X):
            return transform_in_blocks(self, X, stage)
        projected = self._check(X, reset=False) @ self.components_.T
        return projected.toarray() if self.dense_output else projected

    def to_stage(self) -> Stage:
        """The fixed map from rows to projections."""
        check_is_fitted(self)
        return self.stage_

    @property
    def components_(self) -> sparse.csc_array:
        """R, of shape (n_components, n_features)."""
        columns, signs = self.stage_.columns, self.stage_.signs
        starts = np.arange(0, columns.size + 1, len(columns))
        shape = (self.stage_.n_components, columns.shape[1])
        return sparse.csc_array((signs.T.flatten(), columns.T.flatten(), starts), shape=shape)

    def _check(self, X: Any, *, reset: bool) -> Any:
        if sparse.issparse(X):
            return validate_data(self, X, reset=reset, accept_sparse="csr", dtype=np.float32)
        rows = check_rows(X, self, allow_empty=not reset)
        check_features(X, self, reset=reset)
        return rows

    @property
    def _n_features_out(self) -> int:
        return self.stage_.n_components

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
