"""Several steps as one encoder."""

from copy import deepcopy
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer
from sklearn.random_projection import GaussianRandomProjection
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from fewbits.codes import Codes
from fewbits.estimator import check_columns, check_features
from fewbits.frozen import Centre, Chain, FrozenEncoder, Linear, Rows, Stage, UnitLength
from fewbits.quantizers.blocks import transform_in_blocks
from fewbits.quantizers.magnitude import Sparsifier
from fewbits.quantizers.projection import SparseProjection

_LEADING_STEPS = (SparseProjection, Sparsifier, GaussianRandomProjection, PCA, Normalizer)


def _to_stage(step: Any) -> Stage:
    """The fixed form of a fitted leading step."""
    if isinstance(step, Normalizer):
        return UnitLength()
    if isinstance(step, GaussianRandomProjection):
        return Linear(step.components_.T)
    if isinstance(step, PCA):
        scale = np.sqrt(step.explained_variance_) if step.whiten else np.ones(1)
        weights = step.components_.T / np.maximum(scale, np.finfo(scale.dtype).eps)
        centre = Centre(step.mean_)  # First, or a large mean would swamp the products' precision.
        return Chain((centre, Linear(weights, (centre.mean - step.mean_) @ weights)))
    return step.to_stage()


def _apply(step: Any, rows: Any) -> Any:
    """A leading step's output. Dense rows take its fixed form, so that they round as they do in `encode`."""
    return step.transform(rows) if sparse.issparse(rows) else transform_in_blocks(step, rows, _to_stage(step))


class Encoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A chain of steps that ends in a quantizer or hasher, as one encoder that can be frozen and saved.

    The leading steps may be `SparseProjection`, `Sparsifier`, and scikit-learn's `GaussianRandomProjection`,
    `PCA` and `Normalizer`. Steps are copied when fitted, into `steps_`. In a grid search their parameters
    are named as `make_pipeline` names them, such as ``ternaryquantizer__density``.

    >>> from fewbits import TernaryQuantizer
    >>> encoder = Encoder(SparseProjection(16, random_state=0), TernaryQuantizer(density=0.25))
    >>> encoder.fit(np.eye(64)).encode(np.eye(64)).shape
    (64, 2, 2)
    """

    steps_: tuple[Any, ...]

    def __init__(self, *chain: Any, steps: Any = None) -> None:
        if chain and steps is not None:
            raise ValueError("give the steps one by one or as steps=, not both")
        self.steps = chain or steps

    @classmethod
    def _get_param_names(cls) -> list[str]:
        return ["steps"]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """`steps`, and with `deep` each step and its parameters."""
        nested = {}
        if deep and isinstance(self.steps, tuple | list) and self.steps:
            pipeline = make_pipeline(*self.steps)
            nested = {
                name: value
                for name, value in pipeline.get_params().items()
                if name.partition("__")[0] in pipeline.named_steps
            }
        return {"steps": self.steps, **nested}

    def set_params(self, **params: Any) -> Self:
        """Set any of the parameters that `get_params` lists."""
        self.steps = params.pop("steps", self.steps)
        if params:
            self.steps = tuple(step for _, step in make_pipeline(*self.steps).set_params(**params).steps)
        return self

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit each step on the output of the one before."""
        return self._learn(self._new_steps(), "fit", X, y, reset=True)

    @available_if(lambda self: all(hasattr(step, "partial_fit") for step in self.steps))
    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Pass one more batch through the steps. A batch that is refused changes nothing."""
        if not hasattr(self, "steps_"):
            return self._learn(self._new_steps(), "partial_fit", X, y, reset=True)
        # The last step may yet refuse the batch, after the leading ones have learned from it.
        return self._learn((*deepcopy(self.steps_[:-1]), self.steps_[-1]), "partial_fit", X, y, reset=False)

    def freeze(self) -> FrozenEncoder:
        """An immutable encoder for the rows so far. Later learning does not change its codes."""
        check_is_fitted(self)
        last = self.steps_[-1].freeze()
        stages = (*map(_to_stage, self.steps_[:-1]), *last.stages)
        return replace(last, n_features=self.n_features_in_, stages=stages)

    def encode(self, X: Any) -> Codes:
        """Packed codes. `X` may be a SciPy sparse matrix if the first step takes one."""
        if not sparse.issparse(X):
            encoder = self.freeze()
            check_columns(X, self)
            return encoder.encode(X)
        rows = self._lead(X)
        return self.steps_[-1].encode(rows)

    def transform(self, X: Any) -> Rows:
        """Unpacked codes, as the last step gives them."""
        rows = self._lead(X)
        return self.steps_[-1].transform(rows)

    def _new_steps(self) -> tuple[Any, ...]:
        if not (isinstance(self.steps, tuple | list) and self.steps and hasattr(self.steps[-1], "encode")):
            raise ValueError(f"an Encoder's last step must be a quantizer or a hasher, got {self.steps!r}")
        for step in self.steps[:-1]:
            if not isinstance(step, _LEADING_STEPS) or getattr(step, "norm", "l2") != "l2":
                raise ValueError(
                    f"{step!r} cannot be a leading step of an Encoder, which takes "
                    f"{', '.join(kind.__name__ for kind in _LEADING_STEPS)} (l2); put feature extractors and "
                    "other steps in a Pipeline, or give a collection its extractor as features="
                )
        return tuple(clone(step) for step in self.steps)

    def _learn(self, steps: tuple[Any, ...], method: str, X: Any, y: Any, *, reset: bool) -> Self:
        rows = X
        for step in steps[:-1]:
            rows = _apply(getattr(step, method)(rows), rows)
        getattr(steps[-1], method)(rows, y)
        if reset:
            check_features(X, self, reset=True)
        self.steps_ = steps
        return self

    def _lead(self, X: Any) -> Any:
        check_is_fitted(self)
        for step in self.steps_[:-1]:
            X = _apply(step, X)
        return X

    @property
    def _n_features_out(self) -> int:
        return self.freeze().n_bits

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        if isinstance(self.steps, tuple | list) and self.steps:
            tags.input_tags.sparse = isinstance(self.steps[0], SparseProjection)
            tags.target_tags.required = get_tags(self.steps[-1]).target_tags.required
        return tags
