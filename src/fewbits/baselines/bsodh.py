"""Balanced similarity for online discrete hashing."""

from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits.baselines.base import LinearBaseline
from fewbits.frozen import Rows, Stage
from fewbits.hashers.codebook import signs
from fewbits.hashers.moments import class_sums, pad_rows, solve_ridge
from fewbits.hashers.similarity import Matrix, similarity_product, update_new_codes, update_old_codes
from fewbits.labels import Labels
from fewbits.validation import check_choice, check_flag, check_integer, check_number


class BSODH(LinearBaseline):
    """Discrete codes that keep a balanced similarity to all earlier rows, for one label a row.

    For a batch X with codes B, the earlier codes E and the balanced similarity S between the two, it lowers
    ``|BE' - n_bits S|^2 + quantization_weight |XW - B|^2 + ridge |W|^2`` by one step in each of B, E and W.
    W fits the last batch alone, and the classes that a batch lacks all get one code: it needs large,
    shuffled batches.

    S is never formed, which changes only the cost. The first batch only supplies E, as the authors have it,
    but a stream that ends there is also learned from. A short last batch is filled up from the one before,
    so that a few rows cannot undo W. Rows are centred on the mean so far. The paper's order of steps is
    reconstructed.

    Parameters
    ----------
    n_bits : int
    quantization_weight, ridge : float
        The authors' ridge is 0.3 for MNIST and 0.6 for CIFAR-10. For Places205 the two are 0.8 and 0.9.
    similar_weight : float
        S within a class. For Places205, 1.
    dissimilar_weight : float or None
        Minus S between classes. None is the authors' 0.2 for up to ten classes, and shares the same total
        among more: with 100 classes, 0.2 each gives codes no better than chance. For Places205 they have 0.
    batch_size : int
        The stream is cut into batches of this size, whatever the calls. For Places205, 10,000.
    order : "BEW" or "WEB"
        The steps of the authors' script, or of their paper.
    script_pull : bool
        The B step pulls towards ``n_bits SE + quantization_weight XW``. With True it is ``n_bits^2 SE + XW``,
        as in the authors' script.
    random_state : None, int or NumPy generator
    """

    _labels_a_row = "one"

    def __init__(
        self,
        n_bits: int = 32,
        *,
        quantization_weight: float = 0.5,
        ridge: float = 0.3,
        similar_weight: float = 1.2,
        dissimilar_weight: float | None = None,
        batch_size: int = 2000,
        order: str = "BEW",
        script_pull: bool = False,
        random_state: Any = None,
    ) -> None:
        self.n_bits = n_bits
        self.quantization_weight = quantization_weight
        self.ridge = ridge
        self.similar_weight = similar_weight
        self.dissimilar_weight = dissimilar_weight
        self.batch_size = batch_size
        self.order = order
        self.script_pull = script_pull
        self.random_state = random_state

    def _check_parameters(self) -> None:
        super()._check_parameters()
        for name in ("quantization_weight", "ridge"):
            check_number(name, getattr(self, name), exclusive=True)
        check_number("similar_weight", self.similar_weight)
        if self.dissimilar_weight is not None:
            check_number("dissimilar_weight", self.dissimilar_weight)
        check_integer("batch_size", self.batch_size)
        check_choice("order", self.order, ("BEW", "WEB"))
        check_flag("script_pull", self.script_pull)

    def _block_size(self) -> int:
        return self.batch_size

    def _start(self) -> None:
        super()._start()
        # E is known by each class's count, sum and first code, and by its Gram matrix.
        self.class_counts_ = np.zeros(0, np.int64)
        self.code_sums_, self.first_codes_ = np.zeros((2, 0, self.n_bits))
        self.code_gram_ = np.zeros((self.n_bits, self.n_bits))
        self.last_rows_, self.last_classes_ = np.zeros((0, self.n_features_in_), np.float32), np.zeros(0, int)

    def _learn_block(self, rows: Rows, labels: Labels) -> None:
        self.moments_.add(rows)
        self.last_classes_ = np.concatenate([self.last_classes_[len(rows) :], labels.classes])
        self.last_rows_ = np.concatenate([self.last_rows_[len(rows) :], rows])
        self._learn_last_batch()

    def _stages(self) -> tuple[Stage, ...]:
        finished = self
        if self.moments_.count <= self.batch_size:
            finished = deepcopy(self)
            finished._learn_last_batch()
        return LinearBaseline._stages(finished)

    def _learn_last_batch(self) -> None:
        rows, classes = self.moments_.standardise(self.last_rows_), self.last_classes_
        n_classes = max(len(self.class_counts_), int(classes.max()) + 1)
        self.class_counts_, self.code_sums_, self.first_codes_ = (
            pad_rows(state, n_classes) for state in (self.class_counts_, self.code_sums_, self.first_codes_)
        )
        known = self.class_counts_[classes, None] > 0
        codes = np.where(known, self.first_codes_[classes], signs(rows @ self.weights_.T))
        for step in self.order if self.class_counts_.any() else "":
            if step == "B":
                codes = self._update_new_codes(rows, classes, codes)
            elif step == "E":
                self._update_old_codes(classes, codes)
            else:
                ridge = self.ridge / self.quantization_weight
                projection = solve_ridge(rows.T @ rows, ridge, rows.T @ codes.astype(np.float32))
                self.weights_ = projection.T.astype(np.float32)
        self._append(classes, codes)

    def _balance(self) -> tuple[float, float]:
        if self.dissimilar_weight is None:
            return self.similar_weight, 0.2 / max(1, (len(self.class_counts_) - 1) / 9)
        return self.similar_weight, self.dissimilar_weight

    def _update_new_codes(self, rows: Rows, classes: NDArray[np.int64], codes: Matrix) -> Matrix:
        similarity = similarity_product(self.code_sums_, *self._balance())[classes]
        weights = (self.n_bits**2, 1) if self.script_pull else (self.n_bits, self.quantization_weight)
        pull = weights[0] * similarity + weights[1] * (rows @ self.weights_.T)
        return update_new_codes(codes, pull, self.code_gram_)

    def _update_old_codes(self, classes: NDArray[np.int64], codes: Matrix) -> None:
        sums = class_sums(codes, classes, len(self.class_counts_))
        self.first_codes_ = update_old_codes(sums, *self._balance())
        self.code_sums_ = self.class_counts_[:, None] * self.first_codes_
        self.code_gram_ = self.code_sums_.T @ self.first_codes_

    def _append(self, classes: NDArray[np.int64], codes: Matrix) -> None:
        present, first_rows, counts = np.unique(classes, return_index=True, return_counts=True)
        new = self.class_counts_[present] == 0
        self.first_codes_[present[new]] = codes[first_rows[new]]
        self.class_counts_[present] += counts
        self.code_sums_ += class_sums(codes, classes, len(self.class_counts_))
        self.code_gram_ += codes.T @ codes
