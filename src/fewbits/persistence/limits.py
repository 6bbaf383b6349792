"""What loaded stages must satisfy: they fit together, and a small file asks for no huge amount of memory."""

from typing import Any

import numpy as np

from fewbits.codes import KINDS, MAX_BITS
from fewbits.frozen import Centre, Chain, FrozenEncoder, Linear, SideBySide, Stage
from fewbits.validation import check_choice, check_integer

MAX_FEATURES = 1 << 24
_MAX_TOTAL_WIDTH = 1 << 26


def check_encoder(encoder: FrozenEncoder) -> None:
    """Raise ValueError for a frozen encoder that no estimator could have made."""
    check_choice("kind", encoder.kind, KINDS)
    width = checked_width(Chain(encoder.stages), encoder.n_features)
    check_integer("label_bits", encoder.label_bits, 0, check_integer("n_bits", width, maximum=MAX_BITS))


def checked_width(stage: Stage, n_features: int) -> int:
    """The width of a stage's output, once it has been tried on a row."""
    widths: list[int] = []
    width = _width(stage, check_integer("n_features", n_features, maximum=MAX_FEATURES), widths)
    check_integer("the stages' total width", sum(widths), maximum=_MAX_TOTAL_WIDTH)
    with np.errstate(all="ignore"):
        if stage(np.zeros((1, n_features), np.float32)).shape != (1, width):
            raise ValueError("the encoder's stages do not fit together")
    return width


def _width(stage: Stage, width: int, widths: list[int]) -> int:
    """A stage's output width. That of every stage within it is appended to `widths`."""
    if isinstance(stage, Chain):
        for inner in stage.stages:
            width = _width(inner, width, widths)
    elif isinstance(stage, SideBySide):
        width = sum(_width(inner, width, widths) for inner in stage.stages)
    else:
        width = stage.output_width(width)
        if isinstance(stage, Centre | Linear):
            shift: Any = stage.mean if isinstance(stage, Centre) else stage.offset
            if np.shape(shift) not in ((), (width,)):  # Any other shape would broadcast.
                raise ValueError(f"a stage of width {width} has an offset of shape {np.shape(shift)}")
    widths.append(check_integer("a stage's width", width, maximum=MAX_FEATURES))
    return width
