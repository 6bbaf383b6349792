"""The stage that turns kernel features into label bits when classes outnumber bits."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits.frozen import Linear, Rows, Stage
from fewbits.kernels.hashing import sharpen_scores
from fewbits.validation import row_blocks


@dataclass(frozen=True, eq=False)
class SharpenedVote(Stage):
    """The codewords, weighed by ``s + sharpness * max(s, 0)^2 / max(s)`` for a row's class scores s.

    Unsharpened, the noise in the many small scores would outvote the few large ones.
    """

    scores: Linear
    sharpness: float
    codewords: NDArray[Any]

    def __call__(self, rows: Rows) -> Rows:
        votes = np.empty((len(rows), self.codewords.shape[1]), np.float32)
        for block in row_blocks(len(rows), len(self.codewords)):
            scores = self.scores(rows[block]).astype(np.float32, copy=False)  # The kernel reads its bits.
            sharpen_scores(scores, np.float32(self.sharpness))
            np.matmul(scores, self.codewords, out=votes[block])
        return votes

    def output_width(self, input_width: int) -> int:
        return self.codewords.shape[1]
