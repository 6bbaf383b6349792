"""The default encoder."""

from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits.estimator import StreamingEncoder
from fewbits.frozen import (
    Centre,
    Chain,
    FrozenEncoder,
    Linear,
    Rows,
    SideBySide,
    Stage,
    UnitLength,
    unit_length,
)
from fewbits.hashers.batches import Batcher
from fewbits.hashers.codebook import HadamardCodebook
from fewbits.hashers.dsboh import MAX_LEARNED_BITS
from fewbits.hashers.kernel_features import KernelFeatures, mean_squared_distance
from fewbits.hashers.moments import RunningScatter, class_sums, pad_rows, solve_ridge
from fewbits.hashers.rotation import make_generator, random_rotation
from fewbits.labels import Labels
from fewbits.validation import check_integer


class OnlineHasher(StreamingEncoder):
    """Label bits from a ridge regression over kernel features, and geometry bits from random rotations."""

    def __init__(
        self, n_bits: int = 256, *, label_bits: int = 64, n_anchors: int = 1024, random_state: Any = None
    ) -> None:
        self.n_bits = n_bits
        self.label_bits = label_bits
        self.n_anchors = n_anchors
        self.random_state = random_state

    def _check_parameters(self) -> None:
        check_integer("n_bits", self.n_bits, maximum=MAX_LEARNED_BITS)
        check_integer("label_bits", self.label_bits, 0)
        check_integer("n_anchors", self.n_anchors)

    def _start(self) -> None:
        self.seed_ = int(make_generator(self.random_state).integers(1 << 63))
        self.batcher_ = Batcher(8192)
        self.sums_: dict[str, Any] = {"rows": RunningScatter.start(self.n_features_in_)}

    def _learn(self, X: NDArray[Any], labels: Labels) -> None:
        for batch in self.batcher_.push(X, labels):
            self._add(self.sums_, *batch)

    def _add(self, sums: dict[str, Any], rows: Rows, labels: Labels) -> None:
        rows = unit_length(rows)
        sums["rows"].add(rows)
        rows = rows[labels.rows]
        if not len(rows) or not self.label_bits:
            return
        if "map" not in sums:
            anchors = rows[np.random.default_rng(self.seed_).permutation(len(rows))[: self.n_anchors]]
            sums["map"] = KernelFeatures(anchors, max(mean_squared_distance(rows, anchors) / 4, 1e-6) ** 0.5)
            sums["features"] = RunningScatter.start(len(anchors))
            sums["classes"] = np.zeros((0, len(anchors) + 1))
        features, n_classes = sums["map"](rows), len(labels.names)
        sums["features"].add(features)
        features = np.column_stack([features, np.ones(len(rows), np.float32)])
        sums["classes"] = pad_rows(sums["classes"], n_classes) + class_sums(
            features, labels.classes, n_classes
        )

    def _solve(self) -> FrozenEncoder:
        sums, generator = deepcopy(self.sums_), np.random.default_rng(self.seed_)
        if waiting := self.batcher_.waiting():
            self._add(sums, *waiting)
        label_bits = min(self.n_bits, self.label_bits) if len(self.labels_) > 1 else 0
        parts: list[Stage] = []
        if label_bits:
            words = HadamardCodebook.start(label_bits, generator).codewords(len(self.labels_))
            moments, counts = sums["features"], sums["classes"][:, -1]
            centred = sums["classes"][:, :-1] - np.outer(counts, moments.mean)
            weights = solve_ridge(moments.scatter, 0.01, centred.T @ words)
            offset = counts @ words / counts.sum() - moments.mean @ weights
            parts.append(Chain((sums["map"], Linear(weights, offset))))
        if self.n_bits > label_bits:
            rotation = random_rotation(self.n_features_in_, self.n_bits - label_bits, generator)
            parts.append(Chain((Centre(sums["rows"].mean), Linear(rotation))))
        return FrozenEncoder(
            self.n_features_in_, (UnitLength(), SideBySide(tuple(parts))), label_bits=label_bits
        )
