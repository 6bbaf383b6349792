"""Discriminative similarity-balanced online hashing."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits.estimator import MAX_LEARNED_BITS, StreamingEncoder, require_labels
from fewbits.frozen import Centre, FrozenEncoder, Linear, Rows
from fewbits.hashers.batches import Batcher
from fewbits.hashers.codebook import HadamardCodebook, signs
from fewbits.hashers.moments import RunningMean, RunningScatter, class_sums, pad_rows, solve_ridge
from fewbits.hashers.similarity import Matrix, similarity_product, update_new_codes, update_old_codes
from fewbits.labels import Label, Labels, parse_labels
from fewbits.validation import check_choice, check_integer, check_number, check_random_state, make_generator


@dataclass
class DSBOHState:
    """All that DSBOH keeps of the stream. Its size depends on the features, bits and classes alone."""

    codebook: HadamardCodebook
    gram: Matrix
    ridge: float
    target: Matrix
    moments: RunningMean | RunningScatter
    class_counts: NDArray[np.int64]
    class_codes: Matrix
    class_rows: Matrix  # The sum of each class's rows; with memory="batch" it stays empty.
    intercept: Matrix | None = None

    def projection(self) -> Matrix:
        """The W step."""
        return solve_ridge(self.gram, self.ridge, self.target)


class DSBOH(StreamingEncoder):
    """Discriminative similarity-balanced online hashing, for one label a row.

    A code is ``sgn((x - mean) W)``. For a batch X with codes B and Hadamard codewords C, the codes E of all
    earlier rows and the balanced similarity S between the two, it lowers ::

        similarity_weight |B E' - n_bits S|^2 + codebook_weight |XW - C|^2
            + quantization_weight |XW - B|^2 + ridge |W|^2

    by rounds of a W step, an E step and a bit-by-bit B step. S is never formed, so time and memory a batch
    stay flat along the stream. The equations and weights are reconstructed from the prose of the paper,
    https://www.hindawi.com/journals/sp/2022/2809222/. B starts at C, and a W step closes each batch.

    Parameters
    ----------
    n_bits : int
        The code length.
    memory : "all" or "batch"
        "batch" is the paper's form: each call is a batch, W is fitted on the last batch alone, and the
        classes that a batch lacks are forgotten. "all" fits W on running sums of all rows and keeps the codes
        of absent classes, so small and class-ordered batches are safe. It also adds the mean target to each
        projection, as a regression's intercept.
    codebook_weight : float
        Pulls projections to the codewords. With 0 the codebook has no part, and B starts at ``sgn(XW)``.
    similarity_weight : float
        Pulls codes to the balanced similarity. With 0 the B step gives ``sgn(XW)``.
    quantization_weight : float
        Pulls projections to the codes. With 0, W is a ridge regression onto the codewords.
    ridge : float
        Shrinks W. Rows are scaled to length 1, so it does not depend on their scale.
    similar_weight, dissimilar_weight : float
        S is `similar_weight` for two rows of one class, and ``-dissimilar_weight`` otherwise.
    batch_size : int
        With "all", the stream is cut into batches of this size, whatever the calls. With "batch", a longer
        call is cut evenly into batches of at most this size.
    n_rounds : int
        Rounds of the three steps for each batch.
    random_state : None, int or NumPy generator

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> DSBOH(32, random_state=0).partial_fit(X[:900], y[:900]).partial_fit(X[900:], y[900:]).encode(X).shape
    (1797, 4)
    """

    def __init__(
        self,
        n_bits: int = 32,
        *,
        memory: str = "all",
        codebook_weight: float = 1.0,
        similarity_weight: float = 1.0,
        quantization_weight: float = 0.2,
        ridge: float = 2.0,
        similar_weight: float = 1.2,
        dissimilar_weight: float = 0.2,
        batch_size: int = 2000,
        n_rounds: int = 1,
        random_state: Any = None,
    ) -> None:
        self.n_bits = n_bits
        self.memory = memory
        self.codebook_weight = codebook_weight
        self.similarity_weight = similarity_weight
        self.quantization_weight = quantization_weight
        self.ridge = ridge
        self.similar_weight = similar_weight
        self.dissimilar_weight = dissimilar_weight
        self.batch_size = batch_size
        self.n_rounds = n_rounds
        self.random_state = random_state

    def _check_parameters(self) -> None:
        check_integer("n_bits", self.n_bits, maximum=MAX_LEARNED_BITS)
        check_choice("memory", self.memory, ("all", "batch"))
        for term in ("codebook", "similarity", "quantization", "similar", "dissimilar"):
            check_number(f"{term}_weight", getattr(self, f"{term}_weight"))
        if not self.codebook_weight + self.quantization_weight:
            raise ValueError(
                "codebook_weight and quantization_weight cannot both be 0: W would have no target"
            )
        check_number("ridge", self.ridge)
        check_integer("batch_size", self.batch_size)
        check_integer("n_rounds", self.n_rounds)
        check_random_state(self.random_state)

    def _read_labels(self, y: Any, n_rows: int, known: tuple[Label, ...]) -> Labels:
        if n_rows:
            require_labels(y, self)
        labels = parse_labels(y, n_rows, known)
        labels.single("DSBOH")
        return labels

    def _start(self) -> None:
        generator, n_features = make_generator(self.random_state), self.n_features_in_
        projection = generator.standard_normal((n_features, self.n_bits))
        self.state_ = DSBOHState(
            codebook=HadamardCodebook.start(self.n_bits, generator),
            gram=np.zeros((n_features, n_features)),
            ridge=1.0,
            target=projection / np.linalg.norm(projection, axis=0),
            moments=(RunningScatter if self.memory == "all" else RunningMean).start(n_features),
            class_counts=np.zeros(0, np.int64),
            class_codes=np.zeros((0, self.n_bits)),
            class_rows=np.zeros((0, n_features)),
        )
        self.batcher_ = Batcher(self.batch_size)

    def _learn(self, X: NDArray[Any], labels: Labels) -> None:
        if self.memory == "all":
            for rows, batch_labels in self.batcher_.push(X, labels):
                self._step(self.state_, rows, batch_labels.classes)
        else:
            n_batches = -(-len(X) // self.batch_size)
            pieces = np.array_split(X, n_batches), np.array_split(labels.classes, n_batches)
            for rows, classes in zip(*pieces, strict=True):
                self._step(self.state_, rows, classes)

    def _solve(self) -> FrozenEncoder:
        state = self.state_
        if waiting := self.batcher_.waiting():
            state = deepcopy(state)
            self._step(state, waiting[0], waiting[1].classes)
        stages = (Centre(state.moments.mean), Linear(state.projection(), state.intercept))
        return FrozenEncoder(self.n_features_in_, stages, label_bits=self.n_bits)

    def _step(self, state: DSBOHState, X: NDArray[Any], classes: NDArray[np.int64]) -> None:
        """Learn from one batch."""
        n_classes = max(len(state.class_counts), int(classes.max()) + 1)
        old_counts = pad_rows(state.class_counts, n_classes)
        new_counts = np.bincount(classes, minlength=n_classes)
        class_codes, codewords = pad_rows(state.class_codes, n_classes), state.codebook.codewords(n_classes)
        rows, gram, old_sums = _absorb(state, X, classes, old_counts)
        codes = codewords[classes] if self.codebook_weight else signs(rows @ state.projection())
        codebook_target = (old_sums + class_sums(rows, classes, n_classes)).T @ codewords
        state.gram = np.multiply(gram, self.codebook_weight + self.quantization_weight, dtype=np.float64)
        # The Gram matrix is summed in float32, and its rounding must not outweigh the ridge.
        state.ridge = max(self.ridge, 1e-6 * float(np.trace(state.gram)), 1e-12)

        def update_target() -> None:
            code_target = rows.T @ codes.astype(np.float32) + old_sums.T @ class_codes
            state.target = self.codebook_weight * codebook_target + self.quantization_weight * code_target

        balance = (self.similar_weight, self.dissimilar_weight)
        renewed = new_counts > 0 if self.memory == "all" else np.ones(n_classes, bool)
        update_target()
        for _ in range(self.n_rounds):
            projected = rows @ state.projection().astype(np.float32)
            class_codes[renewed] = update_old_codes(class_sums(codes, classes, n_classes), *balance)[renewed]
            old_codes = self.similarity_weight * old_counts[:, None] * class_codes
            pull = self.n_bits * similarity_product(old_codes, *balance)[classes]
            pull += self.quantization_weight * projected
            codes = update_new_codes(codes, pull, old_codes.T @ class_codes)
            update_target()
        if isinstance(state.moments, RunningScatter):
            total = self.codebook_weight * (old_counts + new_counts) @ codewords
            total += self.quantization_weight * (old_counts @ class_codes + codes.sum(axis=0))
            weight = (self.codebook_weight + self.quantization_weight) * state.moments.count
            state.intercept = total / weight * _common_scale(state.moments)
        state.class_counts, state.class_codes = old_counts + new_counts, class_codes

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _common_scale(moments: RunningScatter) -> float:
    """Sums cannot follow each row's own length as the mean moves, so all rows share one scale."""
    return float(np.sqrt(np.trace(moments.scatter) / moments.count)) or 1.0


def _absorb(
    state: DSBOHState, X: NDArray[Any], classes: NDArray[np.int64], old_counts: NDArray[np.int64]
) -> tuple[Rows, NDArray[Any], Matrix]:
    """Add a batch to the sums. Return it preprocessed, with the Gram matrix and earlier class sums to fit."""
    moments, n_classes = state.moments, len(old_counts)
    moments.add(X)
    if isinstance(moments, RunningMean):
        rows = moments.standardise(X)
        return rows, rows.T @ rows, np.zeros((n_classes, X.shape[1]))
    scale = _common_scale(moments)
    rows = np.subtract(X, moments.mean, dtype=np.float32)
    rows /= np.float32(scale)
    old_rows = pad_rows(state.class_rows, n_classes)
    state.class_rows = old_rows + class_sums(X.astype(np.float64), classes, n_classes)
    return rows, moments.scatter / scale**2, (old_rows - np.outer(old_counts, moments.mean)) / scale
