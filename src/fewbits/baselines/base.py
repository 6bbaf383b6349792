"""What the baselines share: fixed blocks of the stream, the papers' preprocessing and their start."""

from abc import abstractmethod
from copy import deepcopy
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Tags

from fewbits.estimator import MAX_LEARNED_BITS, StreamingEncoder, require_labels
from fewbits.frozen import Centre, FrozenEncoder, Linear, Rows, Stage
from fewbits.hashers.batches import Batcher
from fewbits.hashers.moments import RunningMean
from fewbits.labels import Label, Labels, parse_labels
from fewbits.validation import check_integer, check_random_state, make_generator


class Baseline(StreamingEncoder):
    """A hasher that learns in blocks at fixed places of the stream, so that the caller's cuts change nothing.

    Rows that fill no block yet are learned by a copy of the hasher, whenever codes are needed.
    """

    n_bits: int
    random_state: Any
    _labels_a_row: ClassVar[Literal["ignored", "one", "some"]] = "some"

    @abstractmethod
    def _learn_block(self, rows: Rows, labels: Labels) -> None:
        """Learn from the next block. Only the last one can be short."""

    @abstractmethod
    def _stages(self) -> tuple[Stage, ...]:
        """The stages of the encoder for the blocks so far."""

    def _block_size(self) -> int:
        return 250

    def _check_parameters(self) -> None:
        check_integer("n_bits", self.n_bits, maximum=MAX_LEARNED_BITS)
        check_random_state(self.random_state)

    def _read_labels(self, y: Any, n_rows: int, known: tuple[Label, ...]) -> Labels:
        name = type(self).__name__
        if self._labels_a_row == "ignored":
            return parse_labels(None, n_rows)
        if n_rows:
            require_labels(y, self)
        labels = parse_labels(y, n_rows, known)
        if self._labels_a_row == "one":
            labels.single(name)
        elif not labels.counts.all():
            raise ValueError(f"{name} needs a label for every row, but row {labels.counts.argmin()} has none")
        return labels

    def _start(self) -> None:
        self.generator_ = make_generator(self.random_state)
        self.batcher_ = Batcher(self._block_size())

    def _learn(self, X: NDArray[Any], labels: Labels) -> None:
        for block in self.batcher_.push(X, labels):
            self._learn_block(*block)

    def _solve(self) -> FrozenEncoder:
        finished = self
        if waiting := self.batcher_.waiting():
            finished = deepcopy(self)
            finished._learn_block(*waiting)
        label_bits = 0 if self._labels_a_row == "ignored" else self.n_bits
        return FrozenEncoder(self.n_features_in_, finished._stages(), label_bits=label_bits)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self._labels_a_row != "ignored"
        return tags


class LinearBaseline(Baseline):
    """A baseline whose code is ``sgn((x - mean) W)``. `weights_` is W transposed, a row for each bit.

    The authors' loaders centre on the mean of all data, queries included. Here it is the mean so far.
    """

    def _start(self) -> None:
        super()._start()
        self.moments_ = RunningMean.start(self.n_features_in_)
        self.weights_ = gaussian_start(self.n_bits, self.n_features_in_, self.generator_)

    def _standardise(self, rows: Rows) -> Rows:
        """Take a block into the mean, then centre its rows and scale them to length 1."""
        self.moments_.add(rows)
        return self.moments_.standardise(rows)

    def _stages(self) -> tuple[Stage, ...]:
        return Centre(self.moments_.mean), Linear(self.weights_.T)


def gaussian_start(n_bits: int, n_features: int, generator: np.random.Generator) -> Rows:
    """A random direction of length 1 for each bit."""
    weights = generator.standard_normal((n_bits, n_features))
    return (weights / np.linalg.norm(weights, axis=1, keepdims=True)).astype(np.float32)
